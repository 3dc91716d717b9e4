"""Marks that the pen did not make: the grain of a desk, the paper's edge, remains of rules."""

from collections import Counter
from dataclasses import replace
from itertools import compress, product

import cv2
import numpy as np

from glyphmatch.imaging.ink import FAINTEST_INK, Contrast, rectangle
from glyphmatch.imaging.marks import Mark, weighted_median
from glyphmatch.imaging.patches import Patches

_AROUND, _LEAST_TICKS, _LEAST_DASHES = 3, 4, 12
_NEARLY_LEVEL = list(product(range(-3, 4), repeat=2))


def without_frame(contrast: Contrast) -> Contrast:
    """Erase slivers of desk or of a box that hug the border and outgrow what lies within it."""
    ink = contrast.ink
    strongest = max(int(side.max()) for side in (ink[0], ink[-1], ink[:, 0], ink[:, -1]))
    if strongest < 3 * FAINTEST_INK:
        return contrast
    patches, (height, width) = Patches(ink > strongest // 3), ink.shape
    ys, xs = patches.ys, patches.xs
    depths = np.minimum(np.minimum(ys, height - 1 - ys), np.minimum(xs, width - 1 - xs))
    sizes = np.maximum(patches.widths, patches.heights)
    contact = np.bincount(patches.owners[depths == 0], minlength=patches.count)
    hugs = (contact > sizes / 2) & (patches.highest(depths) < min(height, width) / 6)
    within = patches.heights[~hugs].max()
    # In a tight crop, a 1 or the bar of a 5 hugs the border too.
    is_beyond = (patches.widths > patches.heights) & (within < 0.8 * height)
    is_frame = hugs & (is_beyond | (sizes > 1.15 * within)) & (8 * within > sizes)
    frame = np.zeros_like(ink)
    frame.put(patches.points[is_frame[patches.owners]], 255)
    return replace(contrast, ink=cv2.subtract(ink, cv2.dilate(frame, rectangle(5, 5))))


def without_clutter(marks: list[Mark], contrast: Contrast) -> list[Mark]:
    marks = _without_remains_of_rules(marks, contrast)
    # The teeth of a form's comb, and the dashes of a line, are more alike than any writing.
    printed = _in_rows([mark for mark in marks if _is_tick(mark, contrast)], _LEAST_TICKS)
    printed |= _in_rows([mark for mark in marks if mark.is_flat], _LEAST_DASHES)
    marks = [mark for mark in marks if mark not in printed]
    if all(_is_shade(mark, contrast) for mark in marks):
        return []
    traits = np.array(
        [(_strength(m, contrast), _ground(m, contrast), m.stroke, m.height) for m in marks]
    ).T
    say = np.array([mark.size / (100 if mark.is_blob else 1) for mark in marks])
    say *= (traits[0] * traits[1]) ** 2
    strength, ground, stroke, height = (trait / weighted_median(trait, say) for trait in traits)
    # Shadow darkens the ground as a desk does, so a bold character there is known by its height.
    is_like_a_character = (abs(height - 1) <= 0.3) & (ground >= 0.55) & (stroke <= 3.5)
    is_same_pen = (strength >= 0.7) & ((stroke <= 1.8) | is_like_a_character)
    is_on_paper = (ground >= 0.8) & (strength * stroke >= 0.3)
    marks = list(compress(marks, is_same_pen | is_on_paper))
    return [] if _is_all_clutter(marks, contrast) else marks


def _is_all_clutter(marks: list[Mark], contrast: Contrast) -> bool:
    """With no writing to set the standard, streaks and remains pass the tests above."""
    strokes = [mark for mark in marks if not mark.is_blob]
    is_clutter = np.array([_share_on_rules(mark, contrast) > 0.75 for mark in strokes], bool)
    if len(strokes) >= 5:
        is_clutter |= [mark.is_flat for mark in strokes]
    lengths = np.array([mark.length for mark in strokes])
    if lengths @ is_clutter <= 0.7 * lengths.sum():
        return False
    # Streaks may outweigh the writing, but a character towers over them.
    towering = 5 * np.median([mark.height for mark in compress(strokes, is_clutter)])
    return not any(mark.height > towering for mark in compress(strokes, ~is_clutter))


def _is_shade(mark: Mark, contrast: Contrast) -> bool:
    """Light that fades towards a side or a corner leaves a patch that lies along the border."""
    height, width = contrast.ink.shape
    ys, xs = np.nonzero(mark.mask) + np.array([[mark.top], [mark.left]])
    contact = np.count_nonzero((ys == 0) | (ys == height - 1) | (xs == 0) | (xs == width - 1))
    # A tightly cropped character lies along it too, but reaches the middle and is no full ring.
    reaches_middle = mark.left <= width / 2 <= mark.right and mark.top <= height / 2 <= mark.bottom
    return bool(contact >= (1.8 * (width + height) if reaches_middle else 0.75 * mark.size))


def _is_tick(mark: Mark, contrast: Contrast) -> bool:
    is_upright = mark.width <= 1.3 * mark.stroke + 1.5 < mark.height / 2
    return is_upright and bool(contrast.printed[mark.bottom - 1, int(mark.x)])


def _in_rows(marks: list[Mark], least: int) -> set[Mark]:
    """The marks of which at least this many share a top and a bottom."""
    counts = Counter((mark.top, mark.bottom) for mark in marks)
    return {
        mark
        for mark in marks
        if sum(counts[mark.top + a, mark.bottom + b] for a, b in _NEARLY_LEVEL) >= least
    }


def _without_remains_of_rules(marks: list[Mark], contrast: Contrast) -> list[Mark]:
    """Where two rules meet they are darker than either, and that survives their erasure."""
    remains = {m for m in marks if _share_on_rules(m, contrast) >= 0.85 and m.size < 6 * m.stroke}
    if remains and (others := [mark for mark in marks if mark not in remains]):
        # A narrow character may lie along a rule, but is as tall and as dark as the rest.
        lengths = [mark.length for mark in others]
        height = weighted_median([mark.height for mark in others], lengths)
        strength = weighted_median([_strength(mark, contrast) for mark in others], lengths)
        remains = {
            mark
            for mark in remains
            if mark.height < 0.7 * height or _strength(mark, contrast) < 0.85 * strength
        }
    return [mark for mark in marks if mark not in remains]


def _share_on_rules(mark: Mark, contrast: Contrast) -> float:
    return np.count_nonzero(contrast.printed[mark.window] * mark.mask) / mark.area


def _strength(mark: Mark, contrast: Contrast) -> float:
    return float((contrast.ink[mark.window] * mark.mask).max())


def _ground(mark: Mark, contrast: Contrast) -> float:
    """The darkest of the surface around the mark. Where the picture ends, it counts as darker."""
    top, left = max(mark.top - _AROUND, 0), max(mark.left - _AROUND, 0)
    paper = contrast.paper[top : mark.bottom + _AROUND, left : mark.right + _AROUND]
    is_whole = paper.shape == (mark.height + 2 * _AROUND, mark.width + 2 * _AROUND)
    return (float(paper.min()) + 1) / (1 if is_whole else 2)
