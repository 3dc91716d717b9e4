"""A picture as marks of writing, at a standard size and without what is printed under it."""

from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.clutter import without_clutter, without_frame
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import Contrast, measure_contrast, rectangle, survey_strokes
from glyphmatch.imaging.marks import Mark, find_marks, join, stack, usual_stroke, weighted_median
from glyphmatch.imaging.rules import erase_rules, straightest_tilt

SMALLEST_CHARACTER = 7
"""In the picture's own pixels."""
BREAK = 1.5
"""The widest gap within one stroke, in stroke widths."""

# In pixels. The first look comes closer if the characters are not legible in it.
_SURVEY_AREA, _CLOSER_SURVEY_AREA, _SURVEY_LEAST_SIDE, _LEGIBLE = 1_000_000, 9_000_000, 64, 9
_WORKING_HEIGHT, _WORKING_STROKE, _WORKING_AREA = 44, 2.0, 16_000_000
_QUICK_AREA, _QUICK_DETAIL = 3_000_000, 0.7
_LONGEST_SIDE = 16_000  # OpenCV turns nothing much longer.
_NARROWEST_PICTURE = 4  # Less has no room for both a stroke and its paper.
_TALLEST = 3.5  # typical characters


@dataclass(frozen=True)
class View:
    """A scaled and turned copy of a picture's ink."""

    contrast: Contrast
    from_picture: NDArray[np.float64]
    """3 x 3. Takes a pixel of the picture to its place in this view."""
    picture_shape: tuple[int, ...]

    @classmethod
    def of(cls, grey: Grey, shape: tuple[int, ...], reach: int) -> Self:
        """`grey` is a dark-on-light copy, at any scale, of a picture of the given shape."""
        y, x = np.divide(grey.shape, shape)
        scaling = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        contrast = measure_contrast(cv2.GaussianBlur(grey, (3, 3), 0.6), reach)
        return cls(without_frame(contrast), scaling, shape)

    @property
    def scale(self) -> float:
        return float(np.hypot(*self.from_picture[0, :2]))

    def levelled(self, tilt: float) -> Self:
        """Turned so that a line falling by `tilt` degrees is level."""
        if tilt == 0:
            return self
        height, width = self.contrast.ink.shape
        turn = cv2.getRotationMatrix2D((0, 0), tilt, 1)
        corners = turn[:, :2] @ [[0, width, 0, width], [0, 0, height, height]]
        turn[:, 2] = -corners.min(axis=1)
        size = np.ptp(corners, axis=1).astype(int) + 1
        layers = (cv2.warpAffine(layer, turn, size) for layer in vars(self.contrast).values())
        from_picture = np.vstack([turn, [0, 0, 1]]) @ self.from_picture
        return replace(self, contrast=Contrast(*layers), from_picture=from_picture)

    def without_rules(self, tilt: float, side: float, across: float, down: float) -> Self:
        level = self.levelled(tilt)
        clean = erase_rules(level.contrast, side, across, down)
        return self if clean is None else replace(level, contrast=clean)

    def box_of(self, mark: Mark) -> tuple[int, int, int, int]:
        """Left, top, right and bottom in the picture; the last two lie just outside the mark."""
        points = cv2.findNonZero(mark.mask).reshape(-1, 1, 2) + np.array(
            [mark.left, mark.top], np.float32
        )
        points = cv2.transform(points, np.linalg.inv(self.from_picture)[:2])[:, 0] + 0.5
        reach, limits = 0.5 / self.scale, np.array(self.picture_shape[::-1])
        left, top = np.floor(points.min(axis=0) - reach).clip(0, limits - 1)
        right, bottom = np.ceil(points.max(axis=0) + reach).clip(1, limits)
        return int(left), int(top), int(right), int(bottom)


@dataclass(frozen=True)
class Page:
    view: View
    marks: list[Mark]
    height: float
    """Of a typical character; 0 on a blank page."""

    @classmethod
    def of(cls, view: View, reach: int) -> Self:
        strokes = without_clutter(find_marks(view.contrast, reach), view.contrast)
        groups = stack(strokes, BREAK * usual_stroke(strokes))
        wholes = [join(group) for group in groups]
        height = _character_height(wholes, SMALLEST_CHARACTER * view.scale)
        marks = [mark for mark in strokes if mark.height < _TALLEST * height]
        return cls(view, marks, height)

    @property
    def stroke(self) -> float:
        return usual_stroke(self.marks)

    def levelled(self, tilt: float) -> Self:
        if tilt == 0:
            return self
        # Only the writing turns: clutter is known by being level, and would come back.
        contrast, writing = self.view.contrast, np.zeros_like(self.view.contrast.ink)
        for mark in self.marks:
            writing[mark.window] |= mark.mask
        contrast = replace(contrast, ink=contrast.ink * cv2.dilate(writing, rectangle(5, 5)))
        view = replace(self.view, contrast=contrast).levelled(tilt)
        return self.of(view, _edge_reach(self.height))


def find_writing(grey: Grey) -> Page:
    """Look once to learn the ink's polarity, size and tilt, and again to suit them."""
    if min(grey.shape) < _NARROWEST_PICTURE:
        grey = np.zeros_like(grey)
    survey = _survey(grey, _SURVEY_AREA)
    if survey.has_marks and survey.page.height < _LEGIBLE and grey.size > 4 * _SURVEY_AREA:
        survey = _survey(grey, _CLOSER_SURVEY_AREA)
    page = survey.page
    if not page.marks:
        return page
    height, stroke = page.height / page.view.scale, page.stroke / page.view.scale
    scale = max(_WORKING_HEIGHT / height, _WORKING_STROKE / stroke)
    # A page of small writing gives up some detail for speed, and a huge one gives up more.
    scale = min(scale, max(_scale_for(grey, _QUICK_AREA), _QUICK_DETAIL * scale))
    scale = min(scale, _scale_for(grey, _WORKING_AREA))
    working, height = scaled(grey, scale), height * scale
    reach = int(max(0.7 * height, 3 * stroke * scale, 3))
    view = View.of(working if survey.is_dark else ~working, grey.shape, reach)
    view = view.without_rules(survey.tilt, 0.95 * height, 2.6 * height, 2.6 * height)
    return Page.of(view, _edge_reach(height))


class _Survey(NamedTuple):
    page: Page
    is_dark: bool
    tilt: float
    has_marks: bool


def _survey(grey: Grey, area: int) -> _Survey:
    """The characters' height is not yet known, so lengths go by the width of the strokes."""
    small = scaled(grey, min(_scale_for(grey, area), max(_SURVEY_LEAST_SIDE / min(grey.shape), 1)))
    is_dark, widest = survey_strokes(small)
    reach = max(4 * widest, max(small.shape) // 25)
    view = View.of(small if is_dark else ~small, grey.shape, reach)
    tilt, marks = straightest_tilt(view.contrast), find_marks(view.contrast, 2 * widest)
    stroke = usual_stroke(marks)
    view = view.without_rules(tilt, 14 * stroke, 40 * stroke, max(0.93 * len(small), 60 * stroke))
    return _Survey(Page.of(view, 2 * widest), is_dark, tilt, bool(marks))


def _scale_for(grey: Grey, area: int) -> float:
    return min(sqrt(area / grey.size), _LONGEST_SIDE / int(max(grey.shape)))


def scaled(grey: Grey, scale: float) -> Grey:
    height, width = (max(1, round(side * scale)) for side in grey.shape)
    # OpenCV's area mean is many times faster for halving than for other factors.
    while grey.shape[0] >= 2 * height and grey.shape[1] >= 2 * width:
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_LINEAR
    return cv2.resize(grey, (width, height), interpolation=method)


def _edge_reach(height: float) -> int:
    return int(height / 5)


def _character_height(marks: list[Mark], least: float) -> float:
    strokes = [mark for mark in marks if not mark.is_blob and mark.size >= least]
    if not strokes:
        return 0.0
    strokes = [mark for mark in strokes if not mark.is_flat] or strokes
    heights = [max(mark.height, min(mark.width / 4, 10 * mark.stroke)) for mark in strokes]
    lengths = [mark.length for mark in strokes]
    # One long edge or crease must not outweigh several characters.
    return weighted_median(heights, np.minimum(lengths, 60 * usual_stroke(strokes)))
