"""The rules of a field and the dividers of its comb, on a template that may be filled in."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.grouping import runs_of
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import rectangle
from glyphmatch.reading.layout.forms.marks import grown, straight_runs, within


@dataclass(frozen=True)
class Comb:
    """Any field's ruled lines. Without dividers it is only an underline, or nothing."""

    rules: Grey
    dividers: Grey
    """Masks of the horizontal lines, and of the sides of boxes or a comb's teeth."""
    places: NDArray[np.float64]
    """Of the dividers, from left to right."""
    rule_length: float
    divider_length: float

    @classmethod
    def find(cls, mask: Grey, height: float, shortest_rule: float) -> Self:
        """Around the middle row of a mask, where a box is about `height` tall."""
        # Shorter runs count if they line up, as the tops of separate boxes do.
        piece = min(0.45 * height, shortest_rule)
        rules = straight_runs(straight_runs(mask, piece), shortest_rule, gap=piece, lean=0)
        rules = cv2.dilate(rules, rectangle(7, 1))
        rows, middle = np.arange(len(mask))[:, None], len(mask) // 2
        tops = np.where(rules[:middle], rows[:middle], -1).max(axis=0) + 1
        bottoms = np.where(rules[middle:], rows[middle:], len(mask)).min(axis=0)
        is_between = (tops <= rows) & (rows < bottoms)
        lengths = bottoms - tops
        for gap in (0, 5):  # Bridging the gaps of dashed dividers also joins strokes of writing.
            is_ink = straight_runs(grown(mask, 3), 1, gap, lean=1, vertical=True) > 0
            is_side = ((is_ink & is_between).sum(axis=0) > 0.9 * lengths) & (lengths > 0.3 * height)
            columns = _without_strays(runs_of(is_side & (bottoms < len(mask))))
            if len(columns) > 4:
                break
        if len(columns) <= 2:
            rises = bottoms - 1 - np.where(~is_ink & is_between, rows, -1).max(axis=0)
            teeth = runs_of((rises > 0.12 * height) & (bottoms < len(mask)))
            teeth = _evenly_spaced(teeth, np.array([rises[a:b].max() for a, b in teeth]))
            lengths = np.where(is_side, lengths, rises) if len(teeth) else lengths
            columns = np.vstack([columns, teeth])
        is_divider = np.zeros(mask.shape[1], bool)
        for start, stop in columns:
            is_divider[start:stop] = True
        dividers = is_divider & (bottoms - lengths <= rows) & (rows < bottoms)
        length = np.quantile(lengths[is_divider], 0.3) if is_divider.any() else height
        places = np.sort(columns.mean(axis=1))
        return cls(
            rules,
            dividers.astype(np.uint8) * 255,
            places,
            min(shortest_rule, 0.6 * height),
            float(length),
        )

    def traced(self, ink: Grey, slack: int) -> Grey:
        """The lines as this picture has them, each within `slack` of its place on the template."""
        across = straight_runs(ink, self.rule_length, gap=9)
        down = straight_runs(ink, self.divider_length, gap=7, vertical=True)
        across = within(across, grown(self.rules, slack))
        return cv2.max(across, within(down, grown(self.dividers, slack)))

    @property
    def boxes(self) -> NDArray[np.float64]:
        """Left and right of each box, if there are several."""
        if len(self.places) < 3:
            return np.zeros((0, 2))
        boxes = np.column_stack([self.places[:-1], self.places[1:]])
        return np.asarray(boxes[np.diff(self.places) > 0.6 * pitch_of(self.places)])


def pitch_of(places: NDArray[np.float64]) -> float:
    """The width of the boxes, and not of the gaps between separate ones."""
    gaps = np.sort(np.diff(places))
    return float(gaps[np.searchsorted(gaps.cumsum(), gaps.sum() / 2)])


def _without_strays(columns: NDArray[np.intp]) -> NDArray[np.intp]:
    """A written 1 may reach from rule to rule, but it parts one box into two narrow ones."""
    if len(columns) < 4:
        return columns
    places = columns.mean(axis=1)
    distances = abs(places[:, None] - places) / pitch_of(places)
    is_regular = (abs(distances - 1) < 0.1).any(axis=1)
    regular = np.concatenate([[-np.inf], places[is_regular], [np.inf]])
    around = np.diff(regular)[np.searchsorted(regular, places) - 1]
    return columns.compress(is_regular | (around > 1.15 * pitch_of(places)), axis=0)


def _evenly_spaced(columns: NDArray[np.intp], lengths: NDArray[Any]) -> NDArray[np.intp]:
    """Print repeats a length and a gap more exactly than writing does."""
    if len(columns) < 5:
        return columns[:0]
    is_alike = abs(lengths[:, None] - lengths) <= 2
    columns = columns[is_alike[is_alike.sum(axis=1).argmax()]]
    gaps = np.diff(columns.mean(axis=1))
    is_even = len(gaps) >= 4 and np.mean(abs(gaps / np.median(gaps) - 1) < 0.06) > 0.6
    return np.asarray(columns if is_even else columns[:0])
