"""The grain of the desk around a sheet, which can pass for rules and for writing."""

import cv2
import numpy as np

from glyphmatch.imaging.components import Components, Flags
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.rules import Rule, crossings

_STEP = 3  # pixels
_LEAST_COVER = 0.1
_FEWEST_GLYPHS = 6


def is_amid(marks: Components, grain: Components, reach: float) -> Flags:
    """Whether the grain covers much of the picture within reach of each mark."""
    if not len(grain):
        return np.zeros(len(marks), bool)
    sums = cv2.integral(grain.mask_within(np.s_[::_STEP, ::_STEP]).view(np.uint8))
    rows, columns = (
        (np.array([low - reach, high + reach + _STEP]) // _STEP).astype(int)
        for low, high in ((marks.top, marks.bottom), (marks.left, marks.right))
    )
    top, bottom = rows.clip(0, sums.shape[0] - 1)
    left, right = columns.clip(0, sums.shape[1] - 1)
    covered = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(covered > _LEAST_COVER * (bottom - top) * (right - left))


def on_paper(
    horizontal: list[Rule], vertical: list[Rule], marks: Components, paper: Grey
) -> tuple[list[Rule], list[Rule]]:
    """Without stray rules on a darker ground than any writing."""
    glyphs = marks[marks.is_glyph]
    if len(glyphs) < _FEWEST_GLYPHS:
        return horizontal, vertical
    least = 0.85 * np.quantile(paper[glyphs.y.astype(int), glyphs.x.astype(int)], 0.03)

    def is_kept(rule: Rule, crossed: int, ground: Grey) -> bool:
        if crossed >= 2:
            return True
        rows = rule.across.astype(int).clip(0, ground.shape[0] - 1)
        columns = rule.along.astype(int).clip(0, ground.shape[1] - 1)
        return bool(np.mean(ground[rows, columns] > least) > 0.25)

    meets = crossings(horizontal, vertical)
    return (
        [r for r, n in zip(horizontal, meets.sum(axis=1), strict=True) if is_kept(r, n, paper)],
        [r for r, n in zip(vertical, meets.sum(axis=0), strict=True) if is_kept(r, n, paper.T)],
    )
