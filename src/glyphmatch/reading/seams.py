"""Ways to cut a mark in two, where it may be two characters that touch."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.marks import Mark

_SEAMS, _MOST_CUTS = 9, 5
# Against 1 for crossing a pixel of ink.
_COST_OF_STRAYING, _COST_OF_SIDESTEP = 0.012, 0.05


def cuts_of(mark: Mark, height: float) -> list[tuple[Mark, Mark, float]]:
    """The likeliest left and right parts, each with the number of strokes that the cut severs."""
    # In a long run of characters, look only for the end of the first.
    anchors = np.linspace(0.12 * height, min(mark.width - 0.12 * height, 1.3 * height), _SEAMS)
    seams = _cheapest_seams(mark.mask, anchors)
    severed = mark.mask[np.arange(mark.height), seams].sum(axis=1) / mark.stroke
    cuts: list[tuple[Mark, Mark, float]] = []
    areas = [0, mark.area]
    for number in np.argsort(severed, kind="stable"):
        left = mark.mask * (np.arange(mark.width) < seams[number, :, None])
        if min(abs(np.count_nonzero(left) - area) for area in areas) < 0.1 * height * mark.stroke:
            continue
        areas.append(np.count_nonzero(left))
        first, second = (Mark.trimmed(mark.left, mark.top, m) for m in (left, mark.mask - left))
        if min(first.height, second.height) >= 0.45 * height:
            cuts.append((first, second, float(severed[number])))
    return cuts[:_MOST_CUTS]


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
    return np.array(seams[::-1]).T - 1
