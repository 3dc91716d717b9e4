"""What vertical rules mean: the walls of cells, the teeth of a comb, or only squared paper."""

from dataclasses import replace
from itertools import compress

import numpy as np

from glyphmatch.imaging.components import Components, Flags, Floats, Indices, weighted_median
from glyphmatch.imaging.rules import crossings, intersections, spans
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.lines import Segment, cut_between_lines, find_segments, join_rows

# In heights of the writing.
_WIDEST_BOX, _LONGEST_TOOTH = 2.6, 3.2
_FEWEST_SQUARES = 5


def without_squared_paper(writing: Writing) -> Writing:
    """Without rules so close that the writing pays them no heed, unless they are drawn darker."""
    height, glyphs = writing.height, writing.marks[writing.marks.is_glyph]
    long = [rule for rule in writing.vertical if rule.length > _LONGEST_TOOTH * height]
    # Nothing crosses the bars of a bar code.
    long = list(compress(long, crossings(writing.horizontal, long).sum(axis=0)))
    if len(long) < _FEWEST_SQUARES or not len(glyphs):
        return writing
    # Another table has a pitch of its own, so each rule looks only beside itself.
    x, top, bottom = spans(long)
    is_level = np.minimum.outer(bottom, bottom) - np.maximum.outer(top, top) > (bottom - top) / 2
    np.fill_diagonal(is_level, False)
    gaps = np.where(is_level, abs(x[:, None] - x), np.inf).min(axis=0)
    pitch = weighted_median(gaps, bottom - top)
    if pitch > _WIDEST_BOX * height:
        return writing
    long = list(compress(long, gaps > pitch / 2))
    is_crossed, is_inside = np.zeros((2, len(glyphs)), bool)
    for rule in long:
        offsets = abs(rule.at(glyphs.y) - glyphs.x)
        is_beside = (rule.start < glyphs.y) & (glyphs.y < rule.stop)
        is_crossed |= is_beside & (offsets < 0.35 * glyphs.width)
        is_inside |= is_beside & (offsets < pitch)
    if is_crossed.sum() <= 0.15 * is_inside.sum():
        return writing
    least = 1.6 * np.median([rule.strength for rule in long])
    horizontal, vertical = (
        [rule for rule in rules if rule.strength > least]
        for rules in (writing.horizontal, writing.vertical)
    )
    return replace(writing, horizontal=horizontal, vertical=vertical)


class Walls:
    """Rules that part values, and the teeth of combs, which part only characters."""

    def __init__(self, writing: Writing) -> None:
        rules = writing.vertical
        x, top, bottom = spans(rules)
        length = bottom - top
        # A tooth is one row long, and has others like it no further apart than a box is wide.
        is_alike = np.maximum(abs(top[:, None] - top), abs(bottom[:, None] - bottom)) < length / 2
        is_near = abs(x[:, None] - x) < np.maximum(1.35 * length, 2 * writing.height)
        is_tooth = (is_alike & is_near).sum(axis=1) >= 2
        if writing.horizontal and rules:
            _, ys = intersections(writing.horizontal, rules)
            is_midway = abs(ys - (top + bottom) / 2) < length / 3
            is_tooth &= ~(crossings(writing.horizontal, rules) & is_midway).any(axis=0)
        is_tooth &= length < 2 * _LONGEST_TOOTH * writing.height
        self._teeth = np.array([x, top, bottom])[:, is_tooth][:, np.argsort(x[is_tooth])]
        self.walls = [rule for rule, tooth in zip(rules, is_tooth, strict=True) if not tooth]

    def part(self, marks: Components, one: Indices, other: Indices) -> Flags:
        is_parted, xs, ys = np.zeros(len(one), bool), marks.x, marks.y
        for wall in self.walls:
            side = np.sign(xs - wall.at(ys)) * ((wall.start < ys) & (ys < wall.stop))
            side = side.astype(np.int8)
            is_parted |= side[one] * side[other] < 0
        return is_parted

    def teeth_beside(self, marks: Components) -> Floats:
        """The x of those on the level of these marks, among them or next to them, in order."""
        x, top, bottom = self._teeth
        order, length = np.argsort(marks.x), bottom - top
        y = np.interp(x, marks.x[order], marks.y[order])
        is_beside = (top - marks.height.max() / 2 < y) & (y < bottom)
        is_beside &= (marks.left.min() - length < x) & (x < marks.right.max() + length)
        x, least = x[is_beside], 0.3 * np.maximum(length[is_beside], marks.height.max())
        # Between separate boxes stand two sides.
        return np.asarray(x[np.diff(x, prepend=-np.inf) > least])


def find_rows(writing: Writing, walls: Walls) -> list[list[Segment]]:
    """The lines of a page, each as its segments."""
    segments = find_segments(cut_between_lines(writing.marks), walls.part)
    return join_rows([segment for segment in segments if _is_writing(segment, writing)])


def _is_writing(segment: Segment, writing: Writing) -> bool:
    """Unlike specks, a dashed line, a punched hole or a staple."""
    glyphs = segment.glyphs
    if not len(glyphs):
        return False
    is_weak = glyphs.peak.max() < 0.45 * writing.strength
    if is_weak and len(glyphs) < 3 and glyphs.height.max() < 0.7 * writing.height:
        return False
    if len(glyphs) > 1:
        return True
    is_small = glyphs.size[0] < 0.4 * writing.height
    place = np.array([glyphs.y[0], glyphs.x[0]]) / writing.ink.shape
    is_in_margin = min(*place, *(1 - place)) < 0.1 and glyphs.size[0] < min(writing.ink.shape) / 10
    is_plain = glyphs.length[0] < 1.3 * np.hypot(glyphs.width[0], glyphs.height[0])
    return not ((is_small or is_in_margin) and (is_plain or glyphs.size[0] < 5 * glyphs.stroke[0]))
