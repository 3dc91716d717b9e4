"""Cutting segments out of a page, level and without their neighbours' ink."""

import cv2
import numpy as np

from glyphmatch.imaging.ink import rectangle
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.lines import Segment
from glyphmatch.reading.layout.region import Region

_MARGIN = 0.35  # of the writing's height
_LEVEL_ENOUGH = 0.02  # slope


def crop(writing: Writing, segment: Segment, least_height: float = 0) -> Region:
    """`least_height` gives a lone dash the room that a character would have."""
    marks, slope = segment.marks, segment.centre_line[0]
    angle = np.arctan(slope) if abs(slope) > _LEVEL_ENOUGH else 0.0
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centres = turn.T @ [marks.x, marks.y]
    halves = np.array([marks.width, marks.height]) / 2
    low, high = (centres - halves).min(axis=1), (centres + halves).max(axis=1)
    margin = np.full(2, _MARGIN * max(segment.height, least_height) + 1)
    margin[1] += max(least_height - (high - low)[1], 0) / 2
    low, high = np.floor(low - margin), np.ceil(high + margin)
    to_level = np.vstack([np.column_stack([turn, turn @ low]), [0, 0, 1]])
    width, height = (high - low).astype(int).tolist()

    left, top, right, bottom = Region(np.empty((height, width), np.uint8), to_level).box
    window = np.s_[top:bottom, left:right]
    is_own = marks.mask_within(window)
    is_foreign = writing.is_solid.take(writing.marks.label_image[window]) & ~is_own
    # The blurred edge of a stroke lies outside its mask.
    reach = rectangle(*[2 + min(marks.stroke.max(), 6)] * 2)
    is_foreign = cv2.dilate(is_foreign.view(np.uint8), reach) > is_own * np.uint8(255)
    ink = np.where(is_foreign, np.uint8(0), writing.ink[window])
    # OpenCV counts from the centre of a pixel, and boxes from its corner.
    to_window = to_level[:2] + np.column_stack([np.zeros((2, 2)), turn @ [0.5, 0.5] - 0.5])
    to_window[:, 2] -= left, top
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if angle else cv2.INTER_NEAREST)
    ink, mask = (
        cv2.warpAffine(layer, to_window, (width, height), flags=flags)
        for layer in (ink, is_own * np.uint8(255))
    )
    return Region(~ink, writing.to_picture @ to_level, cv2.compare(mask, 127, cv2.CMP_GT))
