"""Cutting writing out of a page, level and without its neighbours' ink."""

import cv2
import numpy as np

from glyphmatch.imaging.components import Components
from glyphmatch.imaging.ink import rectangle
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.lines import Segment
from glyphmatch.reading.layout.region import Region

_MARGIN = 0.35  # of the writing's height
_LEVEL_ENOUGH = 0.02  # slope


def crop(writing: Writing, segment: Segment) -> Region:
    slope = segment.centre_line[0]
    return crop_marks(writing, segment.marks, np.arctan(slope) * (abs(slope) > _LEVEL_ENOUGH))


def crop_marks(writing: Writing, marks: Components, angle: float = 0) -> Region:
    """`angle` is how steeply the marks' line falls, in radians."""
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centres = turn.T @ [marks.x, marks.y]
    halves = np.array([marks.width, marks.height]) / 2
    low, high = (centres - halves).min(axis=1), (centres + halves).max(axis=1)
    # A lone dash gets the room that a character would have.
    size = marks.typical(marks.height) if marks.is_glyph.any() else writing.height
    margin = _MARGIN * size + 1 + np.array([0, max(size - (high - low)[1], 0) / 2])
    low, high = np.floor(low - margin), np.ceil(high + margin)
    to_level = np.vstack([np.column_stack([turn, turn @ low]), [0, 0, 1]])
    width, height = (high - low).astype(int).tolist()

    left, top, right, bottom = Region(np.empty((height, width), np.uint8), to_level).box
    window = np.s_[top:bottom, left:right]
    own = marks.mask_within(window) * np.uint8(255)
    foreign = writing.is_solid.take(writing.marks.label_image[window]) & (own == 0)
    # The blurred edge of a stroke lies outside its mask.
    reach = 2 + min(marks.stroke.max(), 6)
    is_foreign = cv2.dilate(foreign.view(np.uint8), rectangle(reach, reach)) > own
    # Erasing a rule takes with it any stroke that lies along it, so one that is touched stays.
    plain, lined = writing.ink[window], writing.lined_ink[window]
    erased = cv2.minMaxLoc(cv2.subtract(lined, plain), cv2.dilate(own, rectangle(3, 3)))[1]
    ink = np.where(is_foreign, np.uint8(0), lined if erased > marks.peak.max() / 3 else plain)

    # OpenCV counts from the centre of a pixel, and boxes from its corner.
    shift = turn @ (low + 0.5) - 0.5 - (left, top)
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if angle else cv2.INTER_NEAREST)
    level_ink, level_own = (
        cv2.warpAffine(layer, np.column_stack([turn, shift]), (width, height), flags=flags)
        for layer in (ink, own)
    )
    mask = cv2.threshold(level_own, 127, 255, cv2.THRESH_BINARY)[1]
    return Region(cv2.bitwise_not(level_ink), writing.to_picture @ to_level, mask)
