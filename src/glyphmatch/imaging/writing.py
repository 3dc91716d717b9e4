"""A picture as rules and marks of writing, level and evenly lit."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from math import ceil, sqrt
from typing import Self

import cv2
import numpy as np

from glyphmatch.imaging.components import (
    Components,
    Flags,
    Floats,
)
from glyphmatch.imaging.dashes import dashed_rules
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.desk import on_paper
from glyphmatch.imaging.ink import Contrast, measure_contrast, stroke_width
from glyphmatch.imaging.not_writing import clutter_and_faint, comb_teeth, rings, strikes_out
from glyphmatch.imaging.polarity import dark_on_light
from glyphmatch.imaging.rules import Rule, crossings, erase_rules, find_rules
from glyphmatch.imaging.shading import without_banners, without_tints
from glyphmatch.imaging.skew import estimate_skew

# In pixels. A large picture is looked at again, more closely, if its characters are too small.
_AREA, _CLOSER_AREA, _SURVEY_AREA, _LEGIBLE = 4_000_000, 16_000_000, 400_000, 11
_LEAST_SIDE, _LONGEST_SIDE = 96, 30_000
_NARROWEST_PICTURE = 4  # Less has no room for both a stroke and its paper.
_LEAST_SKEW, _STEEP = 2, 6  # degrees
_MANY_GLYPHS = 20


@dataclass(frozen=True)
class Writing:
    ink: Grey
    """How much of the paper's light each pixel takes away, without the rules."""
    lined_ink: Grey
    """The same with the horizontal rules left in."""
    marks: Components
    faint: Components
    """Probably smudges, the grain of a desk, or writing on the other side of the sheet."""
    clutter: Components
    horizontal: list[Rule]
    vertical: list[Rule]
    to_picture: Floats
    """3 x 3. Takes (x, y, 1) here to the picture that was given."""
    picture_size: tuple[int, int]
    """That picture's width and height."""

    @classmethod
    def of(cls, grey: Grey, *, may_be_light: bool = True) -> Self:
        """Without `may_be_light`, the writing is known to be darker than the paper."""
        writing = cls._at_most(grey, _AREA, may_be_light)
        if grey.size > _AREA and len(writing.marks) and writing.height < _LEGIBLE:
            return cls._at_most(grey, _CLOSER_AREA, may_be_light)
        return writing

    @cached_property
    def strength(self) -> float:
        """Of a typical character's ink."""
        return self.marks.typical(self.marks.peak)

    @cached_property
    def height(self) -> float:
        """Of a typical character."""
        return self.marks.typical(self.marks.height) if len(self.marks) else float(_LEGIBLE)

    @cached_property
    def is_solid(self) -> Flags:
        """For each label, whether it is a mark or clutter, and not just a faint patch."""
        is_solid = np.zeros(int(self.marks.label_image.max()) + 1, bool)
        is_solid[self.marks.label] = is_solid[self.clutter.label] = True
        return is_solid

    @classmethod
    def _at_most(cls, grey: Grey, area: int, may_be_light: bool) -> Self:
        size = grey.shape[1], grey.shape[0]
        if min(size) < _NARROWEST_PICTURE:
            grey = np.zeros((_NARROWEST_PICTURE, _NARROWEST_PICTURE), np.uint8)
        working, scale = _resized(grey, area)
        working = dark_on_light(working) if may_be_light else working
        small, survey_scale = _resized(working, _SURVEY_AREA)
        stroke = int(stroke_width(small) / survey_scale)
        working = without_banners(working, small) if may_be_light else working
        working = cv2.GaussianBlur(working, (3, 3), 0.6)
        contrast = measure_contrast(working, max(3 * stroke, max(working.shape) // 60))
        level = [contrast.ink, contrast.grain, contrast.paper]

        skew, is_in_rows = estimate_skew(_resized(contrast.ink, _SURVEY_AREA)[0])
        # Unless rules or rows bear it out, the angle may be only the slant of the writing.
        for angle in (skew, 0) if abs(skew) >= _LEAST_SKEW else (0,):
            (ruled_ink, grain, paper), turn = _levelled(level, angle)
            marks = Components.of(ruled_ink, grain, stroke + 2)
            horizontal, vertical = find_rules(ruled_ink, marks, noise=cv2.mean(contrast.grain)[0])
            dashed = dashed_rules(marks)
            horizontal, vertical = horizontal + dashed[0], vertical + dashed[1]
            if sum(rule.length for rule in horizontal + vertical) > max(working.shape):
                break
            if is_in_rows and abs(skew) >= _STEEP and marks.is_glyph.sum() >= _MANY_GLYPHS:
                break
        if min(len(horizontal), len(vertical)) > 2:
            ruled_ink = without_tints(ruled_ink, marks)
        ink, lined_ink, on_rules = erase_rules(ruled_ink, horizontal, vertical)
        if horizontal or vertical:
            marks = Components.of(ink, grain, stroke + 2)
        free = compress(horizontal, crossings(horizontal, vertical).sum(axis=1) == 0)
        if strikes := [rule for rule in free if strikes_out(rule, marks)]:
            horizontal = [rule for rule in horizontal if rule not in strikes]
            ink, lined_ink, on_rules = erase_rules(ruled_ink, horizontal, vertical)
            marks = Components.of(ink, grain, stroke + 2)
        is_clutter, is_faint = clutter_and_faint(
            marks, Contrast(ink, grain, paper), on_rules, stroke
        )
        kept = np.flatnonzero(~is_clutter & ~is_faint)
        if len(kept):
            teeth = np.flatnonzero(~is_clutter)[
                comb_teeth(marks[~is_clutter], horizontal, vertical)
            ]
            is_clutter[teeth] = is_clutter[kept[rings(marks[kept])]] = True
            vertical = vertical + [_as_rule(marks, number) for number in teeth]
        parts = (marks[~is_clutter & ~is_faint], marks[~is_clutter & is_faint], marks[is_clutter])
        horizontal, vertical = on_paper(horizontal, vertical, parts[0], paper)
        to_picture = np.diag([1 / scale, 1 / scale, 1]) @ np.linalg.inv(turn)
        return cls(ink, lined_ink, *parts, horizontal, vertical, to_picture, size)


def _as_rule(marks: Components, number: int) -> Rule:
    ends = np.array([marks.top[number], marks.bottom[number]], np.float64)
    return Rule(ends, np.full(2, marks.x[number]), marks.stroke[number], marks.peak[number])


def _resized(grey: Grey, area: int) -> tuple[Grey, float]:
    """By a whole factor, which is many times faster than any other."""
    height, width = grey.shape
    factor = ceil(max(sqrt(grey.size / area), max(height, width) / _LONGEST_SIDE))
    if factor > 1:
        size = max(width // factor, 1), max(height // factor, 1)
        whole = grey[: size[1] * factor, : size[0] * factor]
        return cv2.resize(whole, size, interpolation=cv2.INTER_AREA), 1 / factor
    factor = max(min(_LEAST_SIDE // min(height, width), int(sqrt(area / grey.size))), 1)
    factor = min(factor, _LONGEST_SIDE // max(height, width))
    return cv2.resize(grey, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC), factor


def _levelled(layers: list[Grey], skew: float) -> tuple[list[Grey], Floats]:
    """Turned so that a line falling by `skew` degrees is level, and the matrix that does it."""
    if skew == 0:
        return layers, np.eye(3)
    height, width = layers[0].shape
    turn = cv2.getRotationMatrix2D((0, 0), skew, 1)
    corners = turn[:, :2] @ [[0, width, 0, width], [0, 0, height, height]]
    turn[:, 2] = -corners.min(axis=1)
    size = np.ptp(corners, axis=1).astype(int) + 1
    return [cv2.warpAffine(layer, turn, size) for layer in layers], np.vstack([turn, [0, 0, 1]])
