"""The borders between a table's rows and between its columns, from the rules that are drawn."""

from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Self

import numpy as np

from glyphmatch.imaging.components import (
    Floats,
    Indices,
    connected_groups,
    members,
    weighted_median,
)
from glyphmatch.imaging.rules import Rule, crossings
from glyphmatch.imaging.writing import Writing

_NARROWEST_CELL = 0.6  # of the writing's height
_FEWEST_CROSSINGS = 3
_SURELY_DRAWN = 30  # ink, of 255
_LEAST_COVER = 0.4  # of the table's width or height, for a rule to part rows or columns


@dataclass(frozen=True)
class Border:
    """Between two rows or two columns, for the whole length of the table."""

    curve: Rule
    drawn: tuple[Rule, ...] = ()
    """The rules that lie on it, if any."""

    def shifted(self, by: float) -> Self:
        return type(self)(replace(self.curve, across=self.curve.across + by))

    def is_drawn_at(self, along: float) -> bool:
        return any(rule.start <= along <= rule.stop for rule in self.drawn)


def ruled_groups(writing: Writing) -> list[tuple[list[Rule], list[Rule]]]:
    """Rules that meet, or that run side by side and end at no other rule.

    A lattice keeps only the rules that share its bounds.
    """
    rules = writing.horizontal + writing.vertical
    if not rules:
        return []
    # Rules on the other side of the sheet show through.
    usual = weighted_median([rule.strength for rule in rules], [rule.length for rule in rules])
    horizontal, vertical = (
        [rule for rule in way if rule.strength > min(usual / 4, _SURELY_DRAWN)]
        for way in (writing.horizontal, writing.vertical)
    )
    rules, count = horizontal + vertical, len(horizontal)
    across, down = np.nonzero(crossings(horizontal, vertical, writing.height / 2))
    start, stop, position = np.array([(r.start, r.stop, r.position) for r in rules]).T
    is_vertical, is_open = np.arange(len(rules)) >= count, stop - start > 3 * writing.height
    for rule, other in ((across, down + count), (down + count, across)):
        to_end = np.minimum(abs(position[other] - start[rule]), abs(position[other] - stop[rule]))
        is_open[rule[to_end < 0.05 * (stop - start)[rule] + writing.height / 2]] = False
    lattice = _lattices(rules, count, across, down + count, writing.height)
    lengths = stop - start
    shared = np.minimum.outer(stop, stop) - np.maximum.outer(start, start)
    shared /= np.maximum.outer(lengths, lengths)
    # A box round the header belongs with the open rules below it, if they are just as long.
    is_parallel = is_open[:, None] & np.where(
        is_open, shared > 0.6, (shared > 0.93) & (lattice < 0)
    )
    one, other = np.nonzero(is_parallel & (is_vertical[:, None] == is_vertical))
    one, other = np.append(across, one), np.append(down + count, other)
    is_kept = lattice[one] == lattice[other]
    groups = connected_groups(len(rules), one[is_kept], other[is_kept])
    return [
        ([rules[n] for n in group if n < count], [rules[n] for n in group if n >= count])
        for group in members(groups)
        if len(group) > 1
    ]


def _lattices(
    rules: list[Rule], count: int, across: Indices, down: Indices, slack: float
) -> Indices:
    """For each rule, the number of the lattice that it belongs to, or -1.

    The first `count` rules are horizontal, and those in `across` meet those in `down`.
    """
    while True:
        is_woven = np.bincount(np.append(across, down), minlength=len(rules)) >= _FEWEST_CROSSINGS
        if (is_kept := is_woven[across] & is_woven[down]).all():
            break
        across, down = across[is_kept], down[is_kept]
    lattice = np.where(is_woven, connected_groups(len(rules), across, down), -1)
    start, stop, position = np.array([(r.start, r.stop, r.position) for r in rules]).T
    is_vertical = np.arange(len(rules)) >= count
    for number, vertical in product(np.unique(lattice[is_woven]), (False, True)):
        is_own, is_alike = (lattice == number) & is_woven, is_vertical == vertical
        (first, last), (low, high) = (
            np.median([start[is_own & way], stop[is_own & way]], axis=1)
            for way in (is_alike, ~is_alike)
        )
        is_within = (low - slack < position) & (position < high + slack)
        shared = np.minimum(stop, last) - np.maximum(start, first)
        least = np.where(
            is_within, (stop - start) / 2, 0.85 * np.maximum(stop - start, last - first)
        )
        lattice[is_alike & (shared > least) & (lattice < 0)] = number
    return lattice


def is_ruled_through(sides: list[Border], crossing: list[Border], corners: Floats) -> bool:
    """Whether a row or column is drawn, and is not just the space beside a table."""
    runs_through = [
        border.is_drawn_at(middle)
        for border, middle in zip(crossing, corners.mean(axis=0), strict=True)
        if border.drawn
    ]
    return all(side.drawn for side in sides) and 2 * sum(runs_through) >= len(runs_through)


def straight_border(place: float, slope: float, length: float) -> Border:
    along = np.array([0, length / 2, length])
    return Border(Rule(along, place + slope * along, 0, 0))


def drawn_borders(
    rules: list[Rule], crossing: list[Rule], limit: int, height: float
) -> list[Border]:
    """Rules, with their pieces and doubles gathered. A short one bends as its neighbour does."""
    along, borders = np.linspace(0, limit, limit // 16 + 2), list[Border]()
    for rule in sorted(rules, key=lambda rule: -rule.length):
        across = rule.at(along)
        if borders:
            gaps = [rule.across - border.curve.at(rule.along) for border in borders]
            offsets = np.median(gaps, axis=1)
            nearest = int(np.abs(offsets).argmin())
            guide, drawn = borders[nearest].curve, borders[nearest].drawn
            if abs(offsets[nearest]) < _NARROWEST_CELL * height:
                borders[nearest] = Border(guide, (*drawn, rule))
                continue
            across = guide.across + np.interp(along, rule.along, rule.across - guide.at(rule.along))
        borders.append(Border(replace(rule, along=along, across=across), (rule,)))
    places = [rule.position for rule in crossing]
    span = max(np.ptp(places or [0]), max((rule.length for rule in rules), default=0))
    covers = np.array([sum(rule.length for rule in border.drawn) for border in borders]) / span
    if covers.max(initial=0) < 0.7:
        return []
    borders = list(compress(borders, covers > _LEAST_COVER))
    return sorted(borders, key=lambda border: border.curve.position)


def with_outer_borders(
    borders: list[Border], crossing: list[Border], limit: int, height: float, reach: float
) -> list[Border]:
    """With a border on each side that is open: where the crossing rules end, or within reach."""
    if (borders and len(crossing) < 2) or not crossing:
        borders = borders or [straight_border(0, 0, limit)]
        return [borders[0].shifted(-reach), *borders, borders[-1].shifted(reach)]
    starts = [min(rule.start for rule in border.drawn) for border in crossing]
    stops = [max(rule.stop for rule in border.drawn) for border in crossing]
    places = [border.curve.position for border in crossing]
    curve = crossing[0].curve
    slope = (curve.across[0] - curve.across[-1]) / curve.length
    guides = borders or [straight_border(0, slope, limit)]
    before = float(np.median(starts - guides[0].curve.at(places)))
    after = float(np.median(stops - guides[-1].curve.at(places)))
    first = [guides[0].shifted(before)] if before < -height or not borders else []
    last = [guides[-1].shifted(after)] if after > height or not borders else []
    closed = [*first, *borders, *last]
    return closed if closed[1:] else [*closed, closed[0].shifted(height)]
