"""Cutting writing out of a page, level and without its neighbours' ink."""

import math

import cv2
import numpy as np

from glyphmatch.imaging.components import Components, Floats, Indices
from glyphmatch.imaging.ink import rectangle
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.lines import Segment
from glyphmatch.reading.layout.region import Region

_MARGIN, _LEAST_RULE, _LEAST_SIZE = 0.35, 1.9, 0.8  # of the writing's height
_LEVEL_ENOUGH = 0.02  # slope


def crop(writing: Writing, segment: Segment) -> Region:
    slope = segment.centre_line[0]
    return crop_marks(writing, segment.marks, np.arctan(slope) * (abs(slope) > _LEVEL_ENOUGH))


def crop_marks(writing: Writing, marks: Components, angle: float = 0) -> Region:
    """`angle` is how steeply the marks' line falls, in radians."""
    cos, sin = math.cos(angle), math.sin(angle)
    xs, ys = cos * marks.x + sin * marks.y, cos * marks.y - sin * marks.x
    x, width = _span(xs, marks.width)
    y, height = _span(ys, marks.height)
    # A lone dash gets the room that a character would have.
    size = marks.typical(marks.height) if marks.is_glyph.any() else writing.height
    if len(marks) == 1:  # It may be just the darkest part of a faint character.
        size = max(size, _LEAST_SIZE * writing.height)
    margin = _MARGIN * size + 1
    # Erasing a rule takes with it any stroke that lies along it, so one that is touched stays.
    # Enough of it must show, or it would turn a 1 into a 7.
    is_lined = _touches_rule(writing, marks)
    x, width = _widened(x, width, max(margin, is_lined * (_LEAST_RULE * size - width) / 2))
    y, height = _widened(y, height, margin + max(size - height, 0) / 2)
    to_level = np.array([[cos, -sin, cos * x - sin * y], [sin, cos, sin * x + cos * y], [0, 0, 1]])

    left, top, right, bottom = Region(np.empty((height, width), np.uint8), to_level).box
    window = np.s_[top:bottom, left:right]
    own = marks.mask_within(window) * np.uint8(255)
    foreign = writing.is_solid.take(writing.marks.label_image[window]) & (own == 0)
    # The blurred edge of a stroke lies outside its mask.
    reach = 2 + min(marks.stroke.max(), 6)
    is_foreign = cv2.dilate(foreign.view(np.uint8), rectangle(reach, reach)) > own
    ink = np.where(
        is_foreign, np.uint8(0), (writing.lined_ink if is_lined else writing.ink)[window]
    )

    # OpenCV counts from the centre of a pixel, and boxes from its corner.
    to_window = to_level[:2].copy()
    to_window[:, 2] += (cos - sin - 1) / 2 - left, (sin + cos - 1) / 2 - top
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if angle else cv2.INTER_NEAREST)
    level_ink, level_own = (
        cv2.warpAffine(layer, to_window, (width, height), flags=flags) for layer in (ink, own)
    )
    mask = cv2.threshold(level_own, 127, 255, cv2.THRESH_BINARY)[1]
    return Region(cv2.bitwise_not(level_ink), writing.to_picture @ to_level, mask)


def _touches_rule(writing: Writing, marks: Components) -> bool:
    left, top, right, bottom = marks.box
    window = np.s_[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]
    erased = cv2.subtract(writing.lined_ink[window], writing.ink[window])
    if (is_strong := erased > marks.peak.max() / 3).any():
        near = cv2.dilate(marks.mask_within(window).view(np.uint8), rectangle(3, 3))
        return bool(near[is_strong].any())
    return False


def _span(centres: Floats, sizes: Indices) -> tuple[float, float]:
    """The start and the length of what holds them all."""
    start = min((centres - sizes / 2).tolist())
    return start, max((centres + sizes / 2).tolist()) - start


def _widened(start: float, length: float, margin: float) -> tuple[int, int]:
    first = math.floor(start - margin)
    return first, math.ceil(start + length + margin) - first
