"""Filled cells: a tint behind the writing, or a dark banner with light print."""

from collections.abc import Iterator

import cv2
import numpy as np

from glyphmatch.imaging.components import Components
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import rectangle

NARROWEST_SHADE = 25  # pixels
_PALEST_SHADE, DARKEST_SHADE = 12, 170  # of 255
_FEWEST_GLYPHS = 12

_DARK = 0.65  # of the paper's light
_LOWEST, _LEAST_ASPECT, _LEAST_WIDTH = 9, 4, 1 / 6  # pixels; heights; and of the page
_LEAST_PRINT, _MOST_PRINT = 0.005, 0.35  # of the band


def without_tints(ink: Grey, marks: Components) -> Grey:
    """Less the tint of any cell that was narrow enough to be taken for ink."""
    if marks.is_glyph.sum() < _FEWEST_GLYPHS:
        return ink
    # Reducing the picture evens out the dots of a printed tint.
    side = max(marks.typical(marks.height), NARROWEST_SHADE)
    step = int(min(side / 7, *ink.shape))
    small = cv2.resize(ink, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    tint = cv2.morphologyEx(small, cv2.MORPH_OPEN, rectangle(side / step, side / step))
    tint[(tint > DARKEST_SHADE) | (tint < _PALEST_SHADE)] = 0
    if not tint.any():
        return ink
    tint = cv2.resize(cv2.dilate(tint, rectangle(3, 3)), ink.shape[::-1])
    return cv2.divide(cv2.subtract(ink, tint), cv2.bitwise_not(tint), scale=255)


def without_banners(page: Grey, small: Grey) -> Grey:
    """With each banner as dark print in a frame. `small` is the page reduced."""
    result = page
    for window, inside, paper in _banners(small):
        step = page.shape[1] // small.shape[1]
        area = tuple(slice(step * part.start, step * part.stop) for part in window)
        grey = page[area]
        size, side = grey.shape[::-1], step * inside.sum(axis=0).max() / 2
        band = cv2.morphologyEx(grey, cv2.MORPH_OPEN, rectangle(side, side))
        inverted = cv2.subtract(cv2.resize(paper, size), cv2.subtract(grey, band))
        result = page.copy() if result is page else result
        np.copyto(result[area], inverted, where=cv2.resize(inside * 255, size) > 127)
    return result


def _banners(page: Grey) -> Iterator[tuple[tuple[slice, slice], Grey, Grey]]:
    """Each band's window, the mask of all but its rim, and the paper that it covers."""
    reach = max(page.shape) / 8
    paper = cv2.morphologyEx(page, cv2.MORPH_CLOSE, rectangle(3, reach))
    dark = (page < cv2.convertScaleAbs(paper, alpha=_DARK)).view(np.uint8)
    solid = cv2.morphologyEx(dark, cv2.MORPH_OPEN, rectangle(_LOWEST, 3))
    # Light lines may part the cells of a header.
    solid = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, rectangle(5, 1))
    for outline in cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        height, length = sorted(cv2.minAreaRect(outline)[1])
        if height < _LOWEST or length < max(_LEAST_ASPECT * height, _LEAST_WIDTH * page.shape[1]):
            continue
        left, top, wide, tall = cv2.boundingRect(outline)
        window, margin = np.s_[top : top + tall, left : left + wide], int(height) + 1
        mask = np.zeros((tall + 2 * margin, wide + 2 * margin), np.uint8)
        cv2.fillPoly(mask, [outline], (1,), offset=(margin - left, margin - top))
        whole = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, rectangle(height, height))
        inside = cv2.erode(whole, rectangle(3, 3))[margin:-margin, margin:-margin]
        if _is_even(whole[:, margin:-margin]) and _has_light_print(
            page[window], dark[window], inside, height
        ):
            yield window, inside, paper[window]


def _is_even(band: Grey) -> bool:
    """Whether it keeps one thickness, as a blot does not."""
    thicknesses = band.sum(axis=0)
    usual = np.median(thicknesses)
    return bool(usual >= _LOWEST and np.mean(abs(thicknesses - usual) < 0.15 * usual + 1) > 0.8)


def _has_light_print(grey: Grey, dark: Grey, inside: Grey, height: float) -> bool:
    """And no dark writing, which a shaded row would lose by being inverted."""
    ground = (dark & inside).astype(np.float32)
    total, count = (cv2.blur(part, (int(height),) * 2) for part in (grey * ground, ground))
    darker = np.mean(((grey + 10.0) * count < 0.75 * total)[inside > 0])
    lighter = 1 - cv2.mean(dark, inside)[0]
    return bool(_LEAST_PRINT + 3 * darker < lighter < _MOST_PRINT)
