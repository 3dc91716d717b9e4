"""Marks that the pen did not make: the grain of a desk, the paper's edge, remains of rules."""

from itertools import compress

import numpy as np

from glyphmatch.imaging.ink import Contrast
from glyphmatch.imaging.marks import Mark, weighted_median

_AROUND = 3


def without_clutter(marks: list[Mark], contrast: Contrast) -> list[Mark]:
    marks = [mark for mark in marks if not _is_left_of_a_rule(mark, contrast)]
    if not marks:
        return []
    traits = np.array([(_strength(m, contrast), _ground(m, contrast), m.stroke) for m in marks]).T
    say = [mark.size / (100 if mark.is_blob else 1) for mark in marks] * (
        traits[0] * traits[1]
    ) ** 2
    strength, ground, stroke = (trait / weighted_median(trait, say) for trait in traits)
    is_same_pen = (strength >= 0.7) & (stroke <= 1.8)
    is_on_paper = (ground >= 0.8) & (strength * stroke >= 0.3)
    marks = list(compress(marks, is_same_pen | is_on_paper))
    return [] if _is_all_clutter(marks, contrast) else marks


def _is_all_clutter(marks: list[Mark], contrast: Contrast) -> bool:
    """With no writing to set the standard, streaks and remains pass the tests above."""
    strokes = [mark for mark in marks if not mark.is_blob]
    is_streak = [len(strokes) >= 5 and _is_streak(mark) for mark in strokes]
    is_remnant = [_share_on_rules(mark, contrast) > 0.75 for mark in strokes]
    lengths = np.array([mark.length for mark in strokes])
    return bool(lengths @ np.logical_or(is_streak, is_remnant) > 0.7 * lengths.sum())


def _is_streak(mark: Mark) -> bool:
    return mark.width > 2.2 * mark.height and mark.length < 2 * mark.width


def _is_left_of_a_rule(mark: Mark, contrast: Contrast) -> bool:
    """Where two rules meet they are darker than either, and that survives their erasure."""
    return _share_on_rules(mark, contrast) >= 0.85 and mark.size < 6 * mark.stroke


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
