"""The borders between a table's rows and between its columns, from the rules that are drawn."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from glyphmatch.imaging.components import Floats
from glyphmatch.imaging.rules import Rule, crossings

_NARROWEST_CELL, _BESIDE = 0.6, 1.2  # of the writing's height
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
            # A crease may run beside a rule for part of its way.
            is_slight = (
                rule.length < 0.7 * drawn[0].length and 3 * rule.strength < drawn[0].strength
            )
            if abs(offsets[nearest]) < (_BESIDE if is_slight else _NARROWEST_CELL) * height:
                borders[nearest] = Border(guide, (*drawn, rule))
                continue
            across = guide.across + np.interp(along, rule.along, rule.across - guide.at(rule.along))
        borders.append(Border(replace(rule, along=along, across=across), (rule,)))
    span = max(
        np.ptp([rule.position for rule in crossing] or [0]),
        max((rule.length for rule in rules), default=0),
    )
    covers = np.array([sum(rule.length for rule in border.drawn) for border in borders]) / span
    if covers.max(initial=0) < 0.7:
        return []
    is_kept, places = covers > _LEAST_COVER, np.array([border.curve.position for border in borders])
    # The box for a total hangs from two of the table's own rules.
    full = [rule for rule in crossing if rule.length > np.ptp(places[is_kept]) > 0]
    is_closed = crossings([border.drawn[0] for border in borders], full).sum(axis=1) >= 2
    is_kept |= is_closed & (places > places[is_kept].max() + height)
    return sorted(compress(borders, is_kept), key=lambda border: border.curve.position)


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
