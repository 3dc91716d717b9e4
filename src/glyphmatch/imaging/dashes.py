"""Dashed and dotted rules, which are many small marks in a row."""

import numpy as np

from glyphmatch.imaging.components import (
    Components,
    Indices,
    connected_groups,
    members,
    pairs_within,
)
from glyphmatch.imaging.rules import Rule

_FEWEST_DASHES = 10
_LONGEST_DASH, _WIDEST_GAP = 8, 3  # in widths of its stroke


def dashed_rules(marks: Components) -> tuple[list[Rule], list[Rule]]:
    """The horizontal and the vertical ones."""
    ways = marks, marks.transposed()
    chains = [_chains(way) for way in ways]
    # The dots of a printed shade line up both ways.
    uses = np.bincount(np.concatenate([[len(marks)], *chains[0], *chains[1]]))
    horizontal, vertical = (
        [_as_rule(way[chain]) for chain in found if uses[chain].mean() < 1.5]
        for way, found in zip(ways, chains, strict=True)
    )
    return horizontal, vertical


def _chains(marks: Components) -> list[Indices]:
    """Level rows of close dots or dashes, each from left to right."""
    is_dash = (marks.height <= marks.stroke + 3) & (marks.width < _LONGEST_DASH * marks.stroke)
    numbers = np.flatnonzero(is_dash)[np.argsort(marks.x[is_dash])]
    dashes = marks[numbers]
    widest = np.maximum(dashes.width, _WIDEST_GAP * dashes.stroke)
    one, other = pairs_within(dashes.y - dashes.stroke, dashes.y + dashes.stroke, dashes.y)
    # A dash is lost where writing or another rule crosses it.
    is_next = (one < other) & (dashes.left[other] - dashes.right[one] < 3 * widest[one])
    return [
        numbers[chain]
        for chain in members(connected_groups(len(dashes), one[is_next], other[is_next]))
        if len(chain) >= _FEWEST_DASHES
        and np.mean(dashes.left[chain[1:]] - dashes.right[chain[:-1]] <= widest[chain[1:]]) > 0.7
    ]


def _as_rule(dashes: Components) -> Rule:
    """It goes on by one dash at each end, where a corner may have taken the last."""
    pitch = np.median(np.diff(dashes.x))
    along = np.concatenate([dashes.x[:1] - pitch, dashes.x, dashes.x[-1:] + pitch])
    thickness, strength = float(np.median(dashes.height)), float(np.median(dashes.peak))
    return Rule(along, np.pad(dashes.y, 1, "edge"), thickness, strength)
