"""Where a mark may be cut, if it is several characters that touch."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.marks import Mark

# In heights of the line.
_SEAM_SPACING, _LEAST_STROKE_BETWEEN = 0.11, 0.12
_MOST_SEVERED = 3.5
# Against 1 for crossing a pixel of ink.
_COST_OF_STRAYING, _COST_OF_SIDESTEP = 0.012, 0.05


@dataclass(frozen=True, eq=False)
class Seam:
    columns: NDArray[np.intp]
    """For each row of the mark, the first column to the right of the cut."""
    severed: float
    """How many strokes it cuts through."""


def find_seams(mark: Mark, height: float) -> list[Seam]:
    """From left to right, starting and ending with the mark's own sides."""
    count = max(int(mark.width / (_SEAM_SPACING * height)), 2)
    paths = _cheapest_seams(mark.mask, np.linspace(0, mark.width, count + 1)[1:-1])
    rows = np.arange(mark.height)
    severed = mark.mask[rows, paths].sum(axis=1) / mark.stroke
    areas = mark.mask.cumsum(axis=1, dtype=np.intp)[rows, paths].sum(axis=1).tolist()
    seams = {0: Seam(0 * rows, 0), mark.area: Seam(0 * rows + mark.width, 0)}
    for number in np.argsort(severed, kind="stable"):
        apart = min(abs(areas[number] - area) for area in seams) / mark.stroke
        if apart >= _LEAST_STROKE_BETWEEN * height and severed[number] <= _MOST_SEVERED:
            seams[areas[number]] = Seam(paths[number], float(severed[number]))
    return [seams[area] for area in sorted(seams)]


def between(mark: Mark, left: Seam, right: Seam) -> Mark:
    columns = np.arange(left.columns.min(), right.columns.max())
    is_inside = (left.columns[:, None] <= columns) & (columns < right.columns[:, None])
    return Mark.trimmed(
        mark.left + int(left.columns.min()), mark.top, mark.mask[:, columns] * is_inside
    )


def _cheapest_seams(mask: NDArray[np.uint8], anchors: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each anchor, the column in each row of a path down the mask that avoids its ink."""
    height, width = mask.shape
    costs = np.full((height, len(anchors), width + 2), np.inf)
    costs[:, :, 1:-1] = mask[:, None] + _COST_OF_STRAYING * abs(np.arange(width) - anchors[:, None])
    for above, row in pairwise(costs):
        aside = np.minimum(above[:, :-2], above[:, 2:]) + _COST_OF_SIDESTEP
        row[:, 1:-1] += np.minimum(above[:, 1:-1], aside)
    steps, each = np.array([0, -1, 1]), np.arange(len(anchors))[:, None]
    seams = [costs[-1].argmin(axis=1)]
    for row in costs[-2::-1]:
        options = row[each, seams[-1][:, None] + steps] + _COST_OF_SIDESTEP * abs(steps)
        seams.append(seams[-1] + steps[options.argmin(axis=1)])
    return np.asarray(np.column_stack(seams[::-1]) - 1)
