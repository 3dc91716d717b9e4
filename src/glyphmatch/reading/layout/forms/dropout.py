"""Form dropout: taking the template's print out of a page's fields, which leaves the writing.

Nobody says whether a template is blank or filled in. Its inner marks are print if the scan has
them too, beside writing of its own. On the template's own copy, only their look can tell.
"""

from itertools import compress

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import rectangle
from glyphmatch.reading.layout.forms.marks import looks_written, mark_boxes, near, within
from glyphmatch.reading.layout.forms.window import LINE_HEIGHT, View

_MOST_SEPARATORS, _FEWEST_SAMPLES = 4, 200


def writing_in(views: list[View]) -> tuple[list[Grey], list[bool]]:
    """The handwriting in each field, and whether any might have been taken for print."""
    inners, strength = [view.window.inner for view in views], _print_strength(views)
    area, is_written = _area(inners), [looks_written(inner, LINE_HEIGHT) for inner in inners]
    written = list(compress(inners, is_written))
    looks_filled = 3 * _area(written) > area and 5 * len(written) >= len(views)
    never = [False] * len(views)
    # A poor scan loses some of the print, and another writer repeats some of the strokes.
    if sum(map(View.found, views, inners)) < (0.9 if looks_filled else 0.6) * area:
        return [view.writing(_shared_captions(view), strength) for view in views], never
    new = [view.writing(view.window.inner, strength) for view in views]
    is_own_copy = _area(new) < 0.05 * area
    if is_own_copy and looks_filled:
        return [view.writing(np.zeros_like(view.ink), strength) for view in views], never
    return list(map(_with_separators, views, new)), is_written if is_own_copy else never


def _area(inks: list[Grey]) -> int:
    return sum(map(cv2.countNonZero, inks))


def _print_strength(views: list[View]) -> float:
    """How much darker the print is than on the template. Lines may fade where letters do not."""
    for marks in ([v.window.outer for v in views], [v.window.fixed for v in views]):
        samples = np.concatenate([[], *map(View.strengths, views, marks)])
        if len(samples) > _FEWEST_SAMPLES:
            return float(np.median(samples))
    return 1.0


def _shared_captions(view: View) -> Grey:
    """One stroke may fall where the template's writer put one, but not a whole word."""
    inner, captions = view.window.inner, np.zeros_like(view.ink)
    for left, top, width, height in mark_boxes(cv2.dilate(inner, rectangle(LINE_HEIGHT / 4, 5))):
        word, place = np.zeros_like(inner), np.s_[top : top + height, left : left + width]
        word[place] = inner[place]
        if len(mark_boxes(word[place])) >= 3 and view.found(word) > 0.97 * _area([word]):
            captions[place] = word[place]
    return captions


def _with_separators(view: View, writing: Grey) -> Grey:
    """A printed point, colon or slash between written digits is part of the value."""
    window, columns = view.window, np.flatnonzero(writing.any(axis=0))
    if window.field.type not in ("number", "date", "time") or not len(columns):
        return writing
    outlines = cv2.findContours(window.inner, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    thin = [outline for outline in outlines if min(cv2.minAreaRect(outline)[1]) < LINE_HEIGHT / 5]
    between = [outline for outline in thin if columns[0] < outline[..., 0].mean() < columns[-1]]
    if not between or len(thin) > _MOST_SEPARATORS:  # More are a dotted line.
        return writing
    separators = near(cv2.fillPoly(np.zeros_like(writing), between, (255,)), window.slack)
    return cv2.max(writing, within(within(view.ink, view.mask), separators))
