"""Ink that is no part of any value."""

from dataclasses import replace

import cv2
import numpy as np

from glyphmatch.imaging.components import ABOVE_GRAIN, Components, Flags, members, pairs_within
from glyphmatch.imaging.desk import is_amid
from glyphmatch.imaging.ink import Contrast, rectangle
from glyphmatch.imaging.rules import Rule, spans
from glyphmatch.imaging.shading import DARKEST_SHADE, NARROWEST_SHADE

_AROUND = 3  # pixels
_FEWEST_TEETH = 4
# Of 255. Ink between these is a shade or is on the other side of the sheet, unless it is sharp.
_SHOW_THROUGH = (45, 80)


def strikes_out(rule: Rule, marks: Components) -> bool:
    """Whether it is a stroke of the pen through the middle of a value, and little longer."""
    # Erasing it may have left a character as two halves, each with an edge on the stroke.
    offsets, half = abs(marks.y - rule.at(marks.x)), marks.height / 2
    is_near = (rule.start < marks.x) & (marks.x < rule.stop) & (offsets < half + rule.thickness)
    near = marks[is_near & (marks.peak < 1.4 * rule.strength)]
    xs = np.arange(rule.start, rule.stop, 2)[:, None]
    reach = max(2 * rule.thickness, near.height.max(initial=0) / 4)
    covers = (near.left <= xs) & (xs < near.right)
    is_above = (covers & (near.top < rule.at(xs) - reach)).any(axis=1)
    is_below = (covers & (near.bottom > rule.at(xs) + reach)).any(axis=1)
    return bool(np.mean(is_above & is_below) > 0.4)


def clutter_and_faint(
    marks: Components, contrast: Contrast, on_rules: Flags, widest: int
) -> tuple[Flags, Flags]:
    """Which marks are an edge or the remains of a rule; and which are faint or on the desk."""
    if not len(marks):
        return np.zeros(0, bool), np.zeros(0, bool)
    # The surface around each mark. Beyond the picture it is 0.
    paper = np.pad(contrast.paper, _AROUND)
    middles = np.array([marks.x, marks.y], np.intp) + _AROUND
    around = np.array(
        [
            paper[ys, xs]
            for ys in (marks.top, middles[1], marks.bottom + 2 * _AROUND - 1)
            for xs in (marks.left, middles[0], marks.right + 2 * _AROUND - 1)
        ]
    )
    on_border, ground = (around == 0).any(axis=0), np.where(around, around, 255).min(axis=0)
    rim, depth = np.ones(contrast.ink.shape, bool), min(contrast.ink.shape) // 8 + 1
    rim[depth:-depth, depth:-depth] = False
    slopes = cv2.morphologyEx(contrast.ink, cv2.MORPH_GRADIENT, rectangle(3, 3))
    ink, noise, steepness, in_rim, on_rule = marks.means(
        contrast.ink, contrast.grain, slopes, rim, on_rules
    )
    # Dark marks on bright paper set the standard of what writing is like.
    is_remnant, is_sliver = on_rule > 0.8, on_border & (in_rim > 0.9)
    is_sliver |= on_border & (marks.size > 3 * np.minimum(marks.width, marks.height))
    doubt = 1 + 1.5 * on_border + 8 * is_sliver + 4 * is_remnant
    say = replace(marks, peak=marks.peak * ground / doubt)
    height = say.typical(marks.height)
    strength, size = marks.peak / say.typical(marks.peak), marks.size / height
    stroke = marks.stroke / say.typical(marks.stroke)

    is_soft = steepness < np.interp(marks.peak, _SHOW_THROUGH, (0.45, 0)) * marks.peak
    is_soft |= (strength < 0.3) & (steepness < 0.3 * say.typical(steepness))
    is_noise = ink < 2 * noise + 8
    # On a blank page the survey takes a shadow for a stroke, and leaves only its ragged edge.
    is_noise |= marks.stroke < widest / 16
    is_compact = marks.is_glyph & (size > 0.6) & (marks.width < 1.5 * marks.height)
    is_character = is_compact & ~on_border & (abs(np.log(stroke)) < 0.3) & (size < 1.5)
    if not say.typical(is_noise):  # In deep shade, a character's shape must vouch for it.
        is_noise &= ~(is_character & (strength > 0.45))
    is_faint = is_soft | is_noise & ((strength < 0.6) | (marks.peak < 90)) | (strength < 0.2)
    is_faint |= marks.peak < ABOVE_GRAIN * noise

    # A shadow darkens the paper as a desk does, and a tight crop cuts it off, but what is written
    # there is like the rest of the writing.
    is_like_writing = (stroke < 2) & (marks.height < 2.5 * height) & (marks.length < 7 * marks.size)
    is_like_writing &= strength > np.where(is_compact & ~on_border, 0.45, 0.72)
    is_like_writing &= marks.is_glyph | (size < 1.2)
    is_like_writing &= (size < 2.5) | (marks.length > 1.5 * marks.size)
    is_like_writing &= (marks.stroke < NARROWEST_SHADE) | (marks.peak > DARKEST_SHADE)
    is_off_paper = (ground < 0.65 * say.typical(ground)) | on_border
    is_remnant &= (strength < 0.75) | (size < 0.6) | ~marks.is_glyph
    # A camera's sharpening leaves a halo along a rule.
    is_remnant |= (on_rule > 0.6) & (strength < 0.5) & (size > 2)
    is_desk = is_off_paper & ~is_like_writing
    # The grain of a desk can be as dark as ink, but it lies among more of its kind.
    is_grain = (ground < 0.85 * say.typical(ground)) | on_border
    is_grain &= ~is_character & ~is_desk & ~is_faint
    if is_grain.any():
        is_desk[is_grain] = is_amid(marks[is_grain], marks[is_desk & (size > 0.7)], height)
    return is_remnant | is_desk & (size > 2), is_faint | is_desk


def comb_teeth(marks: Components, horizontal: list[Rule], vertical: list[Rule]) -> Flags:
    """The teeth of a comb stand on a rule, evenly spaced and more alike than written 1s."""
    is_tooth, height = np.zeros(len(marks), bool), marks.typical(marks.height)
    thin = np.flatnonzero((marks.width <= marks.stroke + 4) & (marks.height > 2 * marks.width))
    traced = spans(vertical)
    x, top, bottom = np.hstack([[marks.x[thin], marks.top[thin], marks.bottom[thin]], traced])
    for rule in horizontal:
        stands = abs(bottom - rule.at(x)) <= rule.thickness + 4
        row = np.flatnonzero(stands & (rule.start - 4 < x) & (x < rule.stop + 4))
        if len(row) < _FEWEST_TEETH or row[0] >= len(thin):
            continue
        heights = rule.at(x[row]) - top[row]
        row = row[abs(heights - np.median(heights)) <= 2 + 0.07 * heights]
        row = row[np.argsort(x[row])]
        gaps = np.diff(x[row])
        pitch = np.median(gaps) if len(row) >= _FEWEST_TEETH else 0
        if pitch > 0.8 * height and np.mean(abs(gaps - pitch) < 0.12 * pitch + 1) >= 0.6:
            room = np.minimum(np.append(gaps, pitch), np.append(pitch, gaps))
            found = thin[row[(row < len(thin)) & (room > 0.75 * pitch)]]
            is_proven = (row >= len(thin)).sum() >= _FEWEST_TEETH
            is_tooth[found] |= is_proven | (marks.peak[found] < 1.5 * rule.strength + 30)
    return is_tooth


def rings(marks: Components) -> Flags:
    """A circle or a box round a value is no part of it."""
    outer, inner = pairs_within(marks.top, marks.bottom, marks.y)
    holds = (marks.left[outer] < marks.left[inner]) & (marks.right[inner] < marks.right[outer])
    holds &= (marks.top[outer] < marks.top[inner]) & (marks.bottom[inner] < marks.bottom[outer])
    holds &= marks.is_glyph[inner] & (15 * marks.length[inner] > marks.length[outer])
    # An O with a speck in it is no larger than its neighbours.
    is_large = marks.height[outer] > 1.6 * marks.typical(marks.height)
    holds &= is_large | (3.5 * marks.size[inner] > marks.height[outer])
    outer, inner, is_ring = outer[holds], inner[holds], np.zeros(len(marks), bool)
    for pairs in members(outer):
        number = int(outer[pairs[0]])
        points = cv2.findNonZero(marks.mask(number).view(np.uint8))
        hull = cv2.convexHull(points)
        held = marks[inner[pairs]]
        centre = held.x[0] - marks.left[number], held.y[0] - marks.top[number]
        is_round = 0.8 < marks.length[number] / cv2.arcLength(hull, True) < 1.4
        is_ring[number] = is_round and cv2.pointPolygonTest(hull, centre, True) > held.size[0] / 3
    return is_ring
