"""Forms of digits that are common in the world but rare in MNIST, whose writers were American."""

from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.imaging.cutout import cut_out
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.marks import Mark

# Points as x + iy, with the digit's height as the unit and y running down.
Strokes = list[list[complex]]
Between = Callable[[float, float], float]

_TURNED_SIXES = 150
_HEIGHT, _PEN = 60, 6


def with_other_styles(digits: LabelledImages) -> LabelledImages:
    """MNIST digits, followed by drawn 1s and 4s, and by curly 9s made of turned 6s."""
    between = np.random.default_rng(0).uniform
    forms = [(1, _flagged_one)] * 200 + [(1, _footed_one)] * 50 + [(4, _closed_four)] * 100
    drawn = [_drawn(form(between), between) for _, form in forms]
    nines = digits.images[digits.labels == 6][:_TURNED_SIXES, ::-1, ::-1]
    return LabelledImages(
        np.concatenate([digits.images, drawn, nines]),
        np.concatenate([digits.labels, [label for label, _ in forms], [9] * len(nines)]),
    )


def _flagged_one(between: Between) -> Strokes:
    """The upstroke climbs steeply, unlike the bar of a 7."""
    drop = between(0.15, 0.7)
    return [[complex(-drop * between(0.45, 1.1), drop), 0, 1j]]


def _footed_one(between: Between) -> Strokes:
    flag = complex(-between(0.15, 0.3), between(0.12, 0.3))
    return [[flag, 0, 1j], [1j - between(0.18, 0.35), 1j + between(0.18, 0.35)]]


def _closed_four(between: Between) -> Strokes:
    bar = between(0.55, 0.78)
    corner = complex(-between(0.38, 0.62), bar)
    return [[1j, 0, corner, complex(between(0.1, 0.3), bar + between(-0.08, 0.03))]]


def _drawn(strokes: Strokes, between: Between) -> Grey:
    canvas, slant = np.zeros((3 * _HEIGHT, 3 * _HEIGHT), np.uint8), between(-0.1, 0.3)
    along = np.linspace(0, 1, 9)
    for stroke in strokes:
        for start, end in pairwise(stroke):
            bow = 1j * between(-0.2, 0.2) * along * (1 - along)
            path = start + (end - start) * (along + bow)
            points = np.column_stack([path.real - slant * path.imag + 1.7, path.imag + 1])
            cv2.polylines(canvas, [(points * _HEIGHT).astype(np.int32)], False, 1, _PEN)
    return cut_out(Mark.trimmed(0, 0, canvas))
