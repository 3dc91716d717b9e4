"""Finding printed lines and boxes, and erasing them from under the writing."""

from dataclasses import replace
from math import cos, radians, sin

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import FAINTEST_INK, Contrast, rectangle
from glyphmatch.imaging.patches import Patches

MOST_TILT = 14.0
"""Degrees."""

_TILT_SAMPLES = 6_000
_LEAST_SLENDERNESS = 10
_LEAST_BLANKS, _MOST_BLANKS = 4, 3_000
# Ink on a rule is writing if it is this much stronger than the rule; a run, this much heavier.
_STRONGER, _HEAVIER = 1.35, 1.5


class _Runs(Patches):
    """Straight stretches of ink, at least `length` long, along the rows of an image."""

    def __init__(self, ink: Grey, faintest: Grey, length: float) -> None:
        # Widening first lets a run bend or lean a little, as rules do in a photograph.
        widened = cv2.dilate(ink, rectangle(1, 3))
        self.ink = cv2.morphologyEx(widened, cv2.MORPH_OPEN, rectangle(length, 1), borderValue=0)
        nearby = cv2.convertScaleAbs(cv2.dilate(self.ink, rectangle(1, 5)), alpha=0.4)
        super().__init__(self.ink > cv2.max(faintest, nearby))
        self.lengths = self.widths
        self.weights = self.total(self.ink) / self.lengths.clip(1)
        thicknesses = (self.areas / self.lengths.clip(1) - 2).clip(0)
        self.is_slender = self.lengths > _LEAST_SLENDERNESS * thicknesses
        self.crosses_page = self.lengths >= np.maximum(0.97 * ink.shape[1], 30 * thicknesses)


def straightest_tilt(contrast: Contrast) -> float:
    """The angle in degrees, clockwise, at which most ink falls into rows and columns."""
    points = np.flatnonzero(contrast.ink > _faintest(contrast))
    if len(points) == 0:
        return 0.0
    chance = np.random.default_rng(0)
    ys, xs = np.divmod(chance.choice(points, _TILT_SAMPLES), contrast.ink.shape[1])
    # Whole-pixel positions would line up by themselves at exactly 0 degrees.
    ys, xs = np.add([ys, xs], chance.random((2, _TILT_SAMPLES)), dtype=np.float32)

    def sharpness(degrees: float) -> int:
        sine, cosine = sin(radians(degrees)), cos(radians(degrees))
        turned = (ys * cosine - xs * sine, xs * cosine + ys * sine)
        counts = (np.bincount(((axis - axis.min()) / 2).astype(np.intp)) for axis in turned)
        return sum(int(np.square(count[2:] - count[:-2]).sum()) for count in counts)

    return float(max(np.arange(-MOST_TILT, MOST_TILT + 0.1, 0.5), key=sharpness))


def erase_rules(contrast: Contrast, side: float, across: float, down: float) -> Contrast | None:
    """A level page without its rules, or None if it has none.

    A rule is a side, at least `side` long, of a closed box; or it runs for `across` pixels along
    the page or `down` pixels down it; or it is one of a row of blanks to fill in.
    """
    faintest = _faintest(contrast)
    rows = _Runs(contrast.ink, faintest, 0.7 * side)
    columns = _Runs(cv2.transpose(contrast.ink), cv2.transpose(faintest), 0.7 * side)
    is_row, is_column = _box_sides(rows, columns, side)
    is_row |= rows.is_slender & (rows.lengths >= across)
    is_column |= columns.is_slender & (columns.lengths >= down)
    is_row |= rows.crosses_page | _blanks(rows, side)
    if not (is_row.any() or is_column.any()):
        return None
    ink, under_rows = _erase(contrast.ink, rows, is_row)
    ink, under_columns = map(cv2.transpose, _erase(cv2.transpose(ink), columns, is_column))
    printed = cv2.dilate(under_rows | under_columns, rectangle(3, 3))
    return replace(contrast, ink=ink, printed=printed)


def _faintest(contrast: Contrast) -> Grey:
    return np.maximum(contrast.grain, FAINTEST_INK // 2)


def _box_sides(
    rows: _Runs, columns: _Runs, side: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The runs that meet two runs of the other direction, which each do the same."""
    met = columns.labels[rows.xs, rows.ys]
    pairs = np.unique(rows.owners[met > 0] * columns.count + met[met > 0])
    row, column = np.divmod(pairs, columns.count)
    meets = rows.is_slender[row] & columns.is_slender[column]
    meets &= (rows.lengths[row] >= side) & (columns.lengths[column] >= side)
    # A pen stroke that happens to join two rules is heavier than they are.
    for runs, own, others, other in ((rows, row, columns, column), (columns, column, rows, row)):
        heaviest_met = np.zeros(runs.count)
        np.maximum.at(heaviest_met, own[meets], others.weights[other[meets]])
        is_frame = runs.lengths[own] >= 2 * side
        meets &= is_frame | (runs.weights[own] <= _HEAVIER * heaviest_met[own])
    while True:
        is_row = np.bincount(row[meets], minlength=rows.count) >= 2
        is_column = np.bincount(column[meets], minlength=columns.count) >= 2
        remaining = meets & is_row[row] & is_column[column]
        if np.array_equal(remaining, meets):
            return is_row, is_column
        meets = remaining


def _blanks(rows: _Runs, side: float) -> NDArray[np.bool_]:
    """Short rules to write one character on. The bars of E and T are not so close and so alike."""
    labels = np.flatnonzero(rows.is_slender & (rows.lengths >= 1.1 * side))[:_MOST_BLANKS]
    lengths, tops, lefts = rows.lengths[labels], rows.tops[labels], rows.lefts[labels]
    is_alike = abs(lengths[:, None] - lengths) <= 0.03 * lengths + 1
    is_alike &= abs(tops[:, None] - tops) <= 2
    is_alike &= abs(lefts[:, None] - lefts) <= 1.6 * (_LEAST_BLANKS - 1) * lengths
    return np.isin(np.arange(rows.count), labels[is_alike.sum(axis=1) >= _LEAST_BLANKS])


def _erase(ink: Grey, runs: _Runs, is_rule: NDArray[np.bool_]) -> tuple[Grey, Grey]:
    """The ink without the rules, and where they were. A thicker or stronger stroke stays."""
    ink, printed = ink.copy(), np.zeros_like(ink)
    for label in np.flatnonzero(is_rule):
        left, top, height = runs.lefts[label], runs.tops[label], runs.heights[label]
        around = slice(max(top - height - 4, 0), top + 2 * height + 4)
        window = around, slice(left, left + runs.lengths[label])
        on_rule, strip = runs.labels[window] == label, ink[window]
        strength = np.median((runs.ink[window] * on_rule).max(axis=0))
        thickness = np.median(((strip > strength * 0.4) & on_rule).sum(axis=0))
        crossing = cv2.morphologyEx(strip, cv2.MORPH_OPEN, rectangle(1, 1.2 * thickness + 2.5))
        band = cv2.dilate(on_rule.view(np.uint8), rectangle(1, 3)).view(np.bool_)
        np.copyto(strip, crossing, where=band & (strip <= _STRONGER * strength))
        printed[window][band] = 255
    return ink, printed
