"""Which of a page's rules belong to one table."""

from itertools import product

import numpy as np

from glyphmatch.imaging.components import Flags, Indices, connected_groups, members, weighted_median
from glyphmatch.imaging.rules import Rule, crossings, spans
from glyphmatch.imaging.writing import Writing

_SURELY_DRAWN = 30  # ink, of 255
_FEWEST_CROSSINGS = 3
# Shares of the longer rule that lie beside the other.
_ALONGSIDE, _ALIKE, _THE_SAME = 0.6, 0.85, 0.93


def ruled_groups(writing: Writing) -> list[tuple[list[Rule], list[Rule]]]:
    """Rules that meet, or that run side by side and end at no other rule."""
    rules = writing.horizontal + writing.vertical
    if not rules:
        return []
    # Rules on the other side of the sheet show through.
    usual = weighted_median([rule.strength for rule in rules], [rule.length for rule in rules])
    horizontal, vertical = (
        [rule for rule in way if rule.strength > min(usual / 4, _SURELY_DRAWN)]
        for way in (writing.horizontal, writing.vertical)
    )
    ruling = _Ruling(horizontal, vertical, writing.height)
    links = ruling.meets | ruling.side_by_side()
    # A lattice is plainly a table, so the print around it cannot join it by one stray rule.
    lattice = ruling.lattices(links)
    groups = connected_groups(len(links), *np.nonzero(links & (lattice[:, None] == lattice)))
    count = len(horizontal)
    return [
        (
            [horizontal[n] for n in group if n < count],
            [vertical[n - count] for n in group if n >= count],
        )
        for group in members(groups)
        if len(group) > 1
    ]


class _Ruling:
    """Each array has a place for each rule, the horizontal ones first."""

    def __init__(self, horizontal: list[Rule], vertical: list[Rule], height: float) -> None:
        rules, count, self.height = horizontal + vertical, len(horizontal), height
        self.position, self.start, self.stop = spans(rules)
        self.length, self.is_vertical = self.stop - self.start, np.arange(len(rules)) >= count
        self.meets = np.zeros((len(rules), len(rules)), bool)
        self.meets[:count, count:] = crossings(horizontal, vertical, height / 2)
        self.meets |= self.meets.T

    def side_by_side(self) -> Flags:
        start, stop, length = self.start, self.stop, self.length
        rule, other = np.nonzero(self.meets)
        to_end = np.min(abs(self.position[other] - [start[rule], stop[rule]]), axis=0)
        is_open = length > 3 * self.height
        is_open[rule[to_end < 0.05 * length[rule] + self.height / 2]] = False
        shared = np.minimum.outer(stop[is_open], stop) - np.maximum.outer(start[is_open], start)
        shared /= np.maximum.outer(length[is_open], length)
        # A box round the header belongs with the open rules below it.
        is_box, pairs = self.meets.sum(axis=0) == 2, np.zeros_like(self.meets)
        pairs[is_open] = is_open & (shared > _ALONGSIDE) | is_box & (shared > _THE_SAME)
        return np.asarray((pairs | pairs.T) & (self.is_vertical[:, None] == self.is_vertical))

    def lattices(self, links: Flags) -> Indices:
        """The number of each rule's lattice, or -1. It takes in the rules that share its bounds."""
        is_woven = np.ones(len(links), bool)
        while (is_loose := is_woven & (self.meets[is_woven].sum(axis=0) < _FEWEST_CROSSINGS)).any():
            is_woven &= ~is_loose
        woven = np.nonzero(self.meets & is_woven & is_woven[:, None])
        lattice = np.where(is_woven, connected_groups(len(links), *woven), -1)
        for number, vertical in product(np.unique(lattice[is_woven]), (False, True)):
            is_own, is_parallel = (lattice == number) & is_woven, self.is_vertical == vertical
            (first, last), (low, high) = (
                np.median([self.start[is_own & way], self.stop[is_own & way]], axis=1)
                for way in (is_parallel, ~is_parallel)
            )
            shared = np.minimum(self.stop, last) - np.maximum(self.start, first)
            is_within = (low - self.height < self.position) & (self.position < high + self.height)
            is_alike = shared > _ALIKE * np.maximum(self.length, last - first)
            fits = is_within & (shared > self.length / 2) | is_alike & links[is_own].any(axis=0)
            # The box for a total hangs from two of its rules.
            is_inside = (first - self.height < self.start) & (self.stop < last + self.height)
            fits |= is_inside & (self.meets[is_own].sum(axis=0) >= 2)
            lattice[is_parallel & fits & (lattice < 0)] = number
        return lattice
