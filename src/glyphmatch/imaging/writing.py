"""A picture as rules and marks of writing, level and evenly lit."""

from dataclasses import dataclass, replace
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
    members,
    pairs_within,
)
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import Contrast, measure_contrast, rectangle, survey_strokes
from glyphmatch.imaging.rules import Rule, crossings, erase_rules, estimate_skew, find_rules

# In pixels. A large picture is looked at again, more closely, if its characters are too small.
_AREA, _CLOSER_AREA, _SURVEY_AREA, _LEGIBLE = 4_000_000, 16_000_000, 400_000, 11
_LEAST_SIDE, _LONGEST_SIDE = 96, 30_000
_NARROWEST_PICTURE = 4  # Less has no room for both a stroke and its paper.
_AROUND = 3
_FEWEST_TEETH = 4
_LEAST_SKEW = 2  # degrees
# Of 255. Ink between these is a shade or is on the other side of the sheet, unless it is sharp.
_SHOW_THROUGH = (45, 80)
_DARKEST_SHADE, _NARROWEST_SHADE = 170, 25  # of 255, and in pixels


@dataclass(frozen=True)
class Writing:
    ink: Grey
    """How much of the paper's light each pixel takes away, without the rules."""
    marks: Components
    faint: Components
    """Probably smudges, the grain of a desk, or writing on the other side of the sheet."""
    clutter: Components
    horizontal: list[Rule]
    vertical: list[Rule]
    to_picture: Floats
    """3 x 3. Takes (x, y, 1) here to the picture that was given."""

    @classmethod
    def of(cls, grey: Grey, *, may_be_light: bool = True) -> Self:
        """Without `may_be_light`, the writing is known to be darker than the paper."""
        if min(grey.shape) < _NARROWEST_PICTURE:
            grey = np.zeros((_NARROWEST_PICTURE, _NARROWEST_PICTURE), np.uint8)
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
        working, scale = _resized(grey, area)
        small, survey_scale = _resized(working, _SURVEY_AREA)
        is_dark, widest = survey_strokes(small)
        stroke = int(widest / survey_scale)
        working = cv2.GaussianBlur(
            working if is_dark or not may_be_light else ~working, (3, 3), 0.6
        )
        contrast = measure_contrast(working, max(3 * stroke, max(working.shape) // 60))
        level = [contrast.ink, contrast.grain, contrast.paper]
        to_picture = np.diag([1 / scale, 1 / scale, 1])

        skew = estimate_skew(_resized(contrast.ink, _SURVEY_AREA)[0])
        # Unless rules bear it out, the angle may be only the slant of the writing.
        for angle in (skew, 0) if abs(skew) >= _LEAST_SKEW else (0,):
            (ruled_ink, grain, paper), turn = _levelled(level, angle)
            marks = Components.of(ruled_ink, grain, stroke + 2)
            horizontal, vertical = find_rules(ruled_ink, marks, noise=float(contrast.grain.mean()))
            if sum(rule.length for rule in horizontal + vertical) > max(working.shape):
                break
        ink, on_rules = erase_rules(ruled_ink, horizontal, vertical)
        if horizontal or vertical:
            marks = Components.of(ink, grain, stroke + 2)
        free = compress(horizontal, ~crossings(horizontal, vertical).any(axis=1))
        if strikes := [rule for rule in free if _strikes_out(rule, marks)]:
            horizontal = [rule for rule in horizontal if rule not in strikes]
            ink, on_rules = erase_rules(ruled_ink, horizontal, vertical)
            marks = Components.of(ink, grain, stroke + 2)
        is_clutter, is_faint = _sort_out(marks, Contrast(ink, grain, paper), on_rules, stroke)
        writing = cls(
            ink,
            marks[~is_clutter & ~is_faint],
            marks[~is_clutter & is_faint],
            marks[is_clutter],
            horizontal,
            vertical,
            to_picture @ np.linalg.inv(turn),
        )
        return writing._without_teeth()._without_rings()

    def _without(self, clutter: list[int]) -> Self:
        kept = np.delete(np.arange(len(self.marks)), clutter)
        joined = Components.joined([self.clutter, self.marks[clutter]])
        return replace(self, marks=self.marks[kept], clutter=joined)

    def _without_teeth(self) -> Self:
        """The teeth of a comb stand on a rule, evenly spaced and more alike than written 1s."""
        marks, teeth = self.marks, list[int]()
        thin = np.flatnonzero((marks.width <= marks.stroke + 4) & (marks.height > 2 * marks.width))
        traced = np.reshape([(r.position, r.start, r.stop) for r in self.vertical], (-1, 3)).T
        x, top, bottom = np.hstack([[marks.x[thin], marks.top[thin], marks.bottom[thin]], traced])
        for rule in self.horizontal:
            stands = abs(bottom - rule.at(x)) <= rule.thickness + 4
            row = np.flatnonzero(stands & (rule.start - 4 < x) & (x < rule.stop + 4))
            if len(row) < _FEWEST_TEETH or row[0] >= len(thin):
                continue
            heights = rule.at(x[row]) - top[row]
            row = row[abs(heights - np.median(heights)) <= 2 + 0.05 * heights]
            row = row[np.argsort(x[row])]
            gaps = np.diff(x[row])
            pitch = np.median(gaps) if len(row) >= _FEWEST_TEETH else 0
            if pitch > 0.8 * self.height and np.mean(abs(gaps - pitch) < 0.05 * pitch + 1) >= 0.6:
                room = np.minimum(np.append(gaps, pitch), np.append(pitch, gaps))
                found = thin[row[(row < len(thin)) & (room > 0.75 * pitch)]]
                teeth += found[marks.peak[found] < 1.5 * rule.strength + 30].tolist()
        found = np.unique(np.array(teeth, np.intp))
        ends = np.column_stack([marks.top, marks.bottom]).astype(np.float64)
        rules = [
            Rule(ends[n], np.full(2, marks.x[n]), marks.stroke[n], marks.peak[n]) for n in found
        ]
        return replace(self._without(found.tolist()), vertical=self.vertical + rules)

    def _without_rings(self) -> Self:
        """A circle or a box round a value is no part of it."""
        marks = self.marks
        outer, inner = pairs_within(marks.top, marks.bottom, marks.y)
        holds = (marks.left[outer] < marks.left[inner]) & (marks.right[inner] < marks.right[outer])
        holds &= (marks.top[outer] < marks.top[inner]) & (marks.bottom[inner] < marks.bottom[outer])
        holds &= marks.is_glyph[inner] & (4 * marks.height[inner] > marks.height[outer])
        outer, inner, rings = outer[holds], inner[holds], []
        for pairs in members(outer):
            number = int(outer[pairs[0]])
            points = cv2.findNonZero(marks.mask(number).view(np.uint8))
            hull = cv2.convexHull(points)
            held = marks[inner[pairs]]
            centre = held.x[0] - marks.left[number], held.y[0] - marks.top[number]
            is_round = 0.8 < marks.length[number] / cv2.arcLength(hull, True) < 1.4
            if is_round and cv2.pointPolygonTest(hull, centre, True) > held.size[0] / 3:
                rings.append(number)
        return self._without(rings)


def _strikes_out(rule: Rule, marks: Components) -> bool:
    """Whether it is a stroke of the pen through the middle of a value, and little longer."""
    is_struck = marks.is_glyph & (abs(marks.y - rule.at(marks.x)) < marks.height / 4)
    is_struck &= (rule.start < marks.x) & (marks.x < rule.stop) & (marks.peak < 1.4 * rule.strength)
    is_struck &= marks.height > 4 * rule.thickness
    struck = marks[is_struck]
    return bool(
        struck.width.sum() > 0.4 * rule.length and np.ptp(struck.box[::2]) > 0.6 * rule.length
    )


def _sort_out(
    marks: Components, contrast: Contrast, on_rules: Flags, widest: int
) -> tuple[Flags, Flags]:
    """Which marks are an edge or the remains of a rule; and which are faint or on the desk."""
    if not len(marks):
        return np.zeros(0, bool), np.zeros(0, bool)
    # The darkest of the surface around each mark. Beyond the picture it is 0.
    paper = np.pad(contrast.paper, _AROUND)
    tops, lefts = marks.top + _AROUND, marks.left + _AROUND
    ground = 1.0 + np.min(
        [
            paper[ys, xs]
            for ys in (marks.top, tops + marks.height // 2, marks.bottom + 2 * _AROUND - 1)
            for xs in (marks.left, lefts + marks.width // 2, marks.right + 2 * _AROUND - 1)
        ],
        axis=0,
    )
    is_remnant = marks.mean(on_rules) > 0.8
    say = replace(marks, peak=marks.peak * (ground + 30) * np.where(is_remnant, 0.2, 1))
    strength, size = marks.peak / say.typical(marks.peak), marks.size / say.typical(marks.height)
    stroke = marks.stroke / say.typical(marks.stroke)

    steepness = marks.mean(cv2.morphologyEx(contrast.ink, cv2.MORPH_GRADIENT, rectangle(3, 3)))
    is_soft = steepness < np.interp(marks.peak, _SHOW_THROUGH, (0.45, 0)) * marks.peak
    is_soft |= (strength < 0.3) & (steepness < 0.3 * say.typical(steepness))
    is_noise = marks.mean(contrast.ink) < 2 * marks.mean(contrast.grain) + 8
    # On a blank page the survey takes a shadow for a stroke, and leaves only its ragged edge.
    is_noise |= marks.stroke < widest / 16
    is_faint = is_soft | is_noise & ((strength < 0.6) | (marks.peak < 90)) | (strength < 0.2)

    # A shadow darkens the paper as a desk does, and a tight crop cuts it off, but what is written
    # there is like the rest of the writing.
    is_compact = marks.is_glyph & (size > 0.6) & (marks.width < 1.5 * marks.height)
    is_like_writing = (stroke < 2) & (size < 2.5) & (marks.length < 7 * marks.size)
    is_like_writing &= strength > np.where(is_compact & (ground > 1), 0.45, 0.72)
    is_like_writing &= marks.is_glyph | (size < 1.2)
    is_like_writing &= (marks.stroke < _NARROWEST_SHADE) | (marks.peak > _DARKEST_SHADE)
    is_off_paper = (ground < 0.65 * say.typical(ground)) | (ground == 1)
    is_remnant &= (strength < 0.75) | (size < 0.6) | ~marks.is_glyph
    is_desk = is_off_paper & ~is_like_writing
    return is_remnant | is_desk & (size > 2), is_faint | is_desk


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
