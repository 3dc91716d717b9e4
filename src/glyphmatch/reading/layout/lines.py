"""Grouping marks into segments, each one stretch of a line of writing, and segments into rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from glyphmatch.imaging.components import (
    Components,
    Flags,
    Floats,
    Indices,
    connected_groups,
    highest,
    members,
    pairs_within,
)

Barrier = Callable[[Components, Indices, Indices], Flags]
"""Whether something, such as a rule, parts each pair of marks."""

# In heights of the writing.
_WIDEST_GAP, _UNLIKE, _BAND = 2.5, 2.2, 0.8
_TOWERING = 3.2
_STEEPEST = 0.4
_ENOUGH_TO_COMPARE = 12  # glyphs


@dataclass(frozen=True, eq=False)
class Segment:
    marks: Components
    slope: float
    """Of the lines around it."""

    @classmethod
    def joined(cls, segments: Sequence[Self]) -> Self:
        return cls(Components.joined([segment.marks for segment in segments]), segments[0].slope)

    @cached_property
    def glyphs(self) -> Components:
        return self.marks[self.marks.is_glyph]

    @cached_property
    def height(self) -> float:
        return self.marks.typical(self.marks.height)

    @cached_property
    def centre_line(self) -> tuple[float, float]:
        """Slope and intercept. A few characters alone say little about the slope."""
        marks = self.marks
        weights = marks.height * (marks.is_glyph | ~marks.is_glyph.any())
        prior, weights = (3 * self.height) ** 2 / np.count_nonzero(weights), weights / weights.sum()
        mean_x, mean_y = weights @ marks.x, weights @ marks.y
        x, y = marks.x - mean_x, marks.y - mean_y
        slope = float((weights @ (x * y) + prior * self.slope) / (weights @ x**2 + prior))
        return slope, float(mean_y - slope * mean_x)

    def y_at(self, x: float) -> float:
        slope, intercept = self.centre_line
        return intercept + slope * x


def find_segments(marks: Components, is_parted: Barrier | None = None) -> list[Segment]:
    """Every mark in a segment, whatever the sizes of writing on the page."""
    if not len(marks):
        return []
    pairs = _Pairs(marks, is_parted)
    if (pieces := pairs.pieces()).max() + 1 < len(marks):
        pairs = _Pairs(marks.merged(pieces), is_parted)
    return [Segment(pairs.marks[group], pairs.slope) for group in members(pairs.gathered())]


def cut_between_lines(marks: Components) -> Components:
    """With a cut wherever characters of two lines touch."""
    return marks.cut(_Pairs(marks, None).bridges()) if len(marks) else marks


def join_rows(segments: list[Segment]) -> list[list[Segment]]:
    """Segments that lie side by side, however far apart, in reading order."""
    if not segments:
        return []
    slope = segments[0].slope
    left, _, right, _ = np.array([segment.marks.box for segment in segments]).T
    height = np.array([segment.height for segment in segments])
    # Where each begins and ends, with the page's skew taken out.
    first_y, last_y = (
        np.array([segment.y_at(x) for segment, x in zip(segments, xs, strict=True)]) - slope * xs
        for xs in (left, right)
    )
    reach = np.maximum(height, 3 * np.median(height))
    before, after = pairs_within(last_y - reach, last_y + reach, first_y)
    offset = abs(first_y[after] - last_y[before])
    fits = (left[after] > left[before]) & (left[after] > right[before] - height[before])
    fits &= offset < 0.65 * np.maximum(height[before], height[after])
    costs = left[after] - right[before] + 2 * offset
    rows = members(_chains(len(segments), before[fits], after[fits], costs[fits]))
    rows.sort(key=lambda row: float(np.average(first_y[row], weights=right[row] - left[row])))
    return [[segments[n] for n in row[np.argsort(left[row])]] for row in rows]


class _Pairs:
    """The pairs of marks that are near enough to share a line, each in both orders."""

    def __init__(self, marks: Components, is_parted: Barrier | None) -> None:
        self.marks, size = marks, marks.size
        # A long word reaches no further than a character does.
        reach = np.minimum(size, 3 * marks.height + 4 * marks.stroke)
        one, other = pairs_within(marks.y - 1.25 * reach, marks.y + 1.25 * reach, marks.y)
        near = (one != other) & (self._gaps(one, other) < _WIDEST_GAP * reach[one])
        one, other = one[near], other[near]
        if is_parted:
            free = ~is_parted(marks, one, other)
            one, other = one[free], other[free]
        self.one, self.other = np.append(one, other), np.append(other, one)
        self.gap = self._gaps(self.one, self.other)
        self.slope, self.y = 0.0, marks.y
        self.slope = self._skew(self._chained())
        self.y = marks.y - self.slope * marks.x
        self.chains = self._chained()

    def _gaps(self, one: Indices, other: Indices) -> Indices:
        left, right = self.marks.left, self.marks.right
        gaps: Indices = np.maximum(left[one] - right[other], left[other] - right[one])
        return gaps

    def _chained(self) -> Indices:
        """Runs of glyphs of like size, each beside the next."""
        marks, one, other = self.marks, self.one, self.other
        x, height, is_glyph = marks.x, marks.height, marks.is_glyph
        taller = np.maximum(height[one], height[other])
        shorter = np.minimum(height[one], height[other])
        offset = abs(self.y[one] - self.y[other])
        fits = is_glyph[one] & is_glyph[other] & (x[one] < x[other]) & (offset < 0.55 * taller)
        fits &= (taller < _UNLIKE * shorter) & (self.gap < _WIDEST_GAP * taller)
        costs = x[other] - x[one] + 2 * offset
        return _chains(len(marks), one[fits], other[fits], costs[fits])

    def _skew(self, chains: Indices) -> float:
        """One slope fitted to all the chains at once, and drawn towards level if they are short."""
        marks, counts = self.marks, np.bincount(chains)
        x, y = (
            (values - (np.bincount(chains, values) / counts)[chains]) / marks.height
            for values in (marks.x, marks.y)
        )
        return float(np.clip(x @ y / (x @ x + 3), -_STEEPEST, _STEEPEST))

    def pieces(self) -> Indices:
        """Groups that are one broken character: a plain stroke all but on top of another mark."""
        marks, one, other = self.marks, self.one, self.other
        apart = np.maximum(
            marks.top[one] - marks.bottom[other], marks.top[other] - marks.bottom[one]
        )
        stroke = np.minimum(marks.stroke[one], marks.stroke[other])
        size, neighbours = marks.size, np.bincount(self.chains)[self.chains] - 1
        is_alone = (neighbours[one] == 0) & (neighbours[other] == 0)
        widest = np.maximum(1.3 * stroke, 0.2 * np.minimum(size[one], size[other]) * is_alone)
        fits = (self.gap < 0) & (abs(apart) < widest) & (size[other] < 6 * size[one])
        fits &= (marks.length < 1.5 * size)[one] & (neighbours[one] < 2) & (apart != 0)
        if marks.is_glyph.sum() >= _ENOUGH_TO_COMPARE:
            together = marks.height[one] + apart + marks.height[other]
            fits &= together < 1.6 * marks.typical(marks.height)
        return connected_groups(len(marks), one[fits], other[fits])

    def _spanning(self) -> dict[int, tuple[float, float]]:
        """Marks beside two lines: their height in lines' heights, and the y between the lines."""
        marks, one, other, y = self.marks, self.one, self.other, self.y
        height, counts = marks.height, np.bincount(self.chains)
        line_height = (np.bincount(self.chains, height) / counts)[self.chains]
        is_in_line = counts[self.chains] >= 2
        if marks.is_glyph.sum() >= _ENOUGH_TO_COMPARE:
            is_in_line |= marks.is_glyph & (abs(height / marks.typical(height) - 1) < 0.3)
        beside = is_in_line[other] & (self.gap < 1.5 * line_height[other])
        beside &= height[one] > 1.8 * line_height[other]
        beside &= abs(y[other] - y[one]) < height[one] / 2
        beside &= marks.stroke[one] < 1.5 * marks.stroke[other]
        one, other, found = one[beside], other[beside], {}
        for pairs in members(one):
            number, offsets = int(one[pairs[0]]), y[other[pairs]] - y[one[pairs]]
            usual = line_height[other[pairs]].mean()
            if np.ptp(offsets) > usual:
                middle = marks.y[number] + (offsets.min() + offsets.max()) / 2
                found[number] = height[number] / usual, middle
        return found

    def bridges(self) -> dict[int, tuple[float, bool]]:
        """Where to cut marks in which characters of two lines touch."""
        return {n: (y, False) for n, (ratio, y) in self._spanning().items() if ratio < _TOWERING}

    def gathered(self) -> Indices:
        """Chains take in the dots, dashes, loose strokes and other chains that lie along them."""
        marks, guest, host, groups = self.marks, self.one, self.other, self.chains
        y, is_glyph = self.y.copy(), marks.is_glyph
        # Pieces of one character, such as the bars of =, can only go by their width.
        own_height = np.where(is_glyph, marks.height, np.minimum(marks.size, 9 * marks.stroke) / 2)
        # A brace or a drawing beside several lines belongs to none of them.
        is_open = ~np.isin(host, list(self._spanning()))
        is_open &= 2 * marks.size[guest] > marks.stroke[host]
        while True:
            weights = np.where(is_glyph, marks.length, 1e-3)
            heights = np.bincount(groups, weights * own_height) / np.bincount(groups, weights)
            count, line_height = len(heights), heights[groups]
            right = highest(groups, marks.right, count)
            widths = highest(groups, right[groups] - marks.left, count)[groups]
            rank = np.argsort(np.argsort(heights))[groups]
            height, offset = line_height[host], abs(y[guest] - y[host])
            is_alike = (_UNLIKE * line_height[guest] > height) & (offset < 0.55 * height)
            is_small = (widths[guest] < 2 * height) & (offset < _BAND * height)
            is_small &= np.bincount(groups, is_glyph)[groups[guest]] <= 3
            is_small &= line_height[guest] < 0.7 * height
            reach = np.where(4 * marks.size[guest] > height, _WIDEST_GAP, 0.6) * height
            fits = (rank[guest] < rank[host]) & (is_alike | is_small) & (self.gap < reach) & is_open
            if not fits.any():
                return groups
            costs = (self.gap.clip(0) + 2 * offset)[fits]
            best = np.flatnonzero(fits)[_cheapest(groups[guest[fits]], costs)]
            # What joins a line stands for the middle of that line from now on.
            moved = best[_UNLIKE * line_height[guest[best]] < height[best]]
            y[guest[moved]] = y[host[moved]]
            groups = connected_groups(count, groups[guest[best]], groups[host[best]])[groups]


def _cheapest(keys: Indices, costs: Floats) -> Indices:
    """For each distinct key, the position of its lowest cost."""
    order = np.argsort(costs, kind="stable")
    return np.asarray(order[np.unique(keys[order], return_index=True)[1]])


def _chains(count: int, before: Indices, after: Indices, costs: Floats) -> Indices:
    """Groups joined by the links that are the cheapest for both of their ends."""
    mutual = np.intersect1d(_cheapest(before, costs), _cheapest(after, costs))
    return connected_groups(count, before[mutual], after[mutual])
