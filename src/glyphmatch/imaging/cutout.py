"""A character's ink as a small square image."""

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.framing import SIDE, Framing
from glyphmatch.imaging.writing import Writing

_SPAN, _OVERSAMPLING = 24, 3


def cut_out(mask: Grey) -> Grey:
    """(28, 28), light on dark, from a mask that is 1 for ink and has no blank margin.

    A thin stroke is widened first, or shrinking would lose it.
    """
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    stroke = 2 * cv2.countNonZero(mask) / sum(cv2.arcLength(line, True) + 3 for line in contours)
    side, span = SIDE * _OVERSAMPLING, _SPAN * _OVERSAMPLING
    widening = max(span * (Framing.stroke - stroke / max(mask.shape)), 0)
    scale = (span - widening) / max(mask.shape)
    height, width = (max(1, round(length * scale)) for length in mask.shape)
    method = cv2.INTER_LINEAR if scale > 1 else cv2.INTER_AREA
    ink = cv2.resize(mask * np.uint8(255), (width, height), interpolation=method)
    canvas = np.zeros((side, side), np.uint8)
    canvas[(side - height) // 2 :, (side - width) // 2 :][:height, :width] = ink
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(widening) + 1,) * 2)
    return cv2.resize(cv2.dilate(canvas, pen), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def cut_out_only_character(grey: Grey) -> Grey:
    """All the writing in a picture as one character, without distant specks."""
    marks = Writing.of(grey).marks
    if not len(marks):
        return np.zeros((SIDE, SIDE), np.uint8)
    is_body = marks.area >= marks.area.max() / 6
    left, top, right, bottom = marks[is_body].box
    offsets = np.maximum(abs(marks.x - (left + right) / 2), abs(marks.y - (top + bottom) / 2))
    is_near = offsets < 0.8 * max(right - left, bottom - top)
    marks = marks[is_body | is_near & (marks.area >= marks.stroke[is_body].mean() ** 2 / 2)]
    left, top, right, bottom = marks.box
    return cut_out(marks.mask_within(np.s_[top:bottom, left:right]).view(np.uint8))
