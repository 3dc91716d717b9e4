"""A character's ink as a small square image."""

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.framing import SIDE, Framing
from glyphmatch.imaging.marks import Mark, join
from glyphmatch.imaging.page import find_writing

_SPAN, _OVERSAMPLING = 24, 3


def cut_out(mark: Mark) -> Grey:
    """(28, 28), light on dark. A thin stroke is widened first, or shrinking would lose it."""
    side, span = SIDE * _OVERSAMPLING, _SPAN * _OVERSAMPLING
    widening = max(span * (Framing.stroke - mark.stroke / mark.size), 0)
    scale = (span - widening) / mark.size
    size = max(1, round(mark.width * scale)), max(1, round(mark.height * scale))
    method = cv2.INTER_LINEAR if scale > 1 else cv2.INTER_AREA
    ink = cv2.resize(mark.mask * np.uint8(255), size, interpolation=method)
    canvas = np.zeros((side, side), np.uint8)
    canvas[(side - size[1]) // 2 :, (side - size[0]) // 2 :][: size[1], : size[0]] = ink
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(widening) + 1,) * 2)
    return cv2.resize(cv2.dilate(canvas, pen), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def cut_out_only_character(grey: Grey) -> Grey:
    """All the writing in a picture as one character, without distant specks."""
    marks = find_writing(grey).marks
    if not marks:
        return np.zeros((SIDE, SIDE), np.uint8)
    largest = max(mark.area for mark in marks)
    body = join([mark for mark in marks if mark.area >= largest / 6])
    reach = 0.8 * body.size
    near = [mark for mark in marks if max(abs(mark.x - body.x), abs(mark.y - body.y)) < reach]
    return cut_out(join([mark for mark in near if mark.area >= body.stroke**2 / 2] or [body]))
