"""A field with its surroundings: what the template prints there, and what a scan adds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import measure_contrast, rectangle
from glyphmatch.reading.layout.forms.alignment import Alignment, Reference
from glyphmatch.reading.layout.forms.combs import Comb
from glyphmatch.reading.layout.forms.fields import Field
from glyphmatch.reading.layout.forms.marks import (
    exceeding,
    grown,
    near,
    outside,
    scaled,
    strokes,
    within,
)

LINE_HEIGHT = 56
"""Each field is enlarged or reduced until a line of it is this many pixels tall."""

_TALLEST_LINE = 40  # in the template's thumbnail; a taller box holds several lines
_FAINTEST_EDGE, _FAINTEST_MARK, _PLAIN_MARK = 5, 13, 30  # of 255
_MOST_SHIFT = 4


class Window:
    """The template around one field.

    Beside the lines of its `comb` it has `outer` print, which every copy has too, and `inner`
    marks: captions or dots on a blank template, and somebody's writing on a filled one.
    """

    def __init__(self, field: Field, page: Reference) -> None:
        self.field = field
        left, top, right, bottom = field.box
        tallest = np.inf if field.is_tick else _TALLEST_LINE / page.scale[0]
        line_height = min(right - left, bottom - top, tallest)
        self.scale = LINE_HEIGHT / line_height
        margin = round(line_height / 2)
        self.box = left - margin, top - margin, right + margin, bottom + margin
        inset = round(margin * self.scale)
        width, height = round((right - left) * self.scale), round((bottom - top) * self.scale)
        self.size = width + 2 * inset, height + 2 * inset
        self.inside = np.s_[inset : inset + height, inset : inset + width]
        self.slack = 2 * round(np.clip(0.6 * self.scale / page.scale[0], 2, 4)) + 1
        """The side of the square within which a scan's print is expected."""

        view = self._view(Alignment.identity(page))
        rule_length = (0.45 if field.is_tick else 2) * LINE_HEIGHT
        self.comb = Comb.find(strokes(view.ink), LINE_HEIGHT, min(rule_length, 0.6 * width))
        lines = cv2.min(self.comb.traced(view.ink, 1), grown(view.ink, 3))
        marks = view.without(self.comb.traced(view.ink, 3))
        self.is_solid = field.is_tick and view.is_solid
        """Whether the template's own mark fills the box, and so hides what is printed there."""
        if not field.is_tick:
            self.inner = view.own_marks(marks, lines)
        else:  # Whatever its shape, the printed outline leaves the middle clear.
            self.inner = np.zeros_like(marks) if self.is_solid else within(marks, self.middle)
        self.outer = outside(marks, near(self.inner, 3))
        self.fixed: Grey = cv2.max(lines, self.outer)

    @cached_property
    def middle(self) -> Grey:
        centre = self.size[0] // 2, self.size[1] // 2
        return cv2.circle(np.zeros(self.size[::-1], np.uint8), centre, LINE_HEIGHT // 4, (255,), -1)

    def look(self, alignment: Alignment) -> "View":
        """With a last small shift, to where the print fits best."""
        view = self._view(alignment)
        if self.fixed.any() and not self.is_solid:
            border = np.s_[_MOST_SHIFT:-_MOST_SHIFT, _MOST_SHIFT:-_MOST_SHIFT]
            offsets = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
            # Along a rule every shift scores alike, so the smallest is preferred.
            preference = 1 - 0.002 * (offsets[:, None] ** 2 + offsets**2)
            scores = cv2.matchTemplate(view.ink, self.fixed[border], cv2.TM_CCORR) * preference
            best = np.unravel_index(scores.argmax(), scores.shape)
            return replace(view, ink=np.roll(view.ink, -offsets[list(best)], axis=(0, 1)))
        return view

    def _view(self, alignment: Alignment) -> "View":
        reach = (1.3 if self.field.is_tick else 0.5) * LINE_HEIGHT
        contrast = measure_contrast(alignment.crop(self.box, self.size), round(reach))
        return View(self, contrast.ink, float(np.median(contrast.grain[::8, ::8])))


@dataclass(frozen=True)
class View:
    """The ink that a page has in a window."""

    window: Window
    ink: Grey
    noise: float

    @cached_property
    def mask(self) -> Grey:
        return strokes(self.ink, max(round(self.noise), _FAINTEST_EDGE))

    @property
    def is_solid(self) -> bool:
        return bool(self.mask[self.window.middle > 0].mean() > 0.85 * 255)

    def found(self, marks: Grey) -> int:
        """How many pixels of these marks of the template this page has too."""
        return cv2.countNonZero(within(marks, grown(self.mask, self.window.slack)))

    def strengths(self, marks: Grey) -> NDArray[Any]:
        """How much darker these marks of the template are here, pixel by pixel."""
        is_marked = marks > _PLAIN_MARK
        return np.asarray(grown(self.ink, 5)[is_marked] / grown(marks, 5)[is_marked])

    def writing(self, captions: Grey, strength: float) -> Grey:
        """What belongs to the field, without its lines, its outer print and these inner marks."""
        window = self.window
        printed = grown(cv2.max(window.outer, captions), window.slack + 2)
        explained = cv2.max(scaled(cv2.GaussianBlur(printed, (0, 0), 1.5), strength), self._lines)
        return self.own_marks(self.without(explained), explained)

    def without(self, printed: Grey) -> Grey:
        """Strokes that are darker than the print, or that cross it, stay whole."""
        ink, comb = within(self.ink, self.mask), self.window.comb
        is_darker = exceeding(ink, _ceiling(printed, 1.25))
        writing = within(ink, cv2.morphologyEx(is_darker, cv2.MORPH_CLOSE, rectangle(3, 3)))
        for lines, across in ((comb.rules, rectangle(1, 3)), (comb.dividers, rectangle(3, 1))):
            erased = within(within(ink, grown(lines, self.window.slack)), exceeding(printed))
            for _ in range(3):
                writing = cv2.max(cv2.min(cv2.dilate(writing, across), erased), writing)
        return cv2.min(cv2.morphologyEx(writing, cv2.MORPH_CLOSE, rectangle(7, 7)), ink)

    def own_marks(self, ink: Grey, printed: Grey) -> Grey:
        """Without noise, the ragged edges of print, and what lies mostly outside the box.

        Faint marks stay, since a decimal point is often one. The recogniser judges them.
        """
        labels: Any
        count, labels = cv2.connectedComponents(ink)
        is_inked, inside = ink > 0, self.window.inside
        areas = np.bincount(labels[is_inked], minlength=count)
        in_box = np.bincount(labels[inside][is_inked[inside]], minlength=count)
        clear = np.bincount(labels[ink > _ceiling(grown(printed, 5), 1.8)], minlength=count)
        peaks = np.zeros(count, np.uint8)
        np.maximum.at(peaks, labels[is_inked], ink[is_inked])
        faintest = _PLAIN_MARK if self.window.field.is_tick else _FAINTEST_MARK
        is_own = (2 * in_box > areas) & (clear >= np.maximum(6, areas / 5))
        is_own &= peaks >= max(faintest, 2 * self.noise, 0.12 * peaks[is_own].max(initial=0))
        return np.asarray(ink * is_own[labels])

    @cached_property
    def _lines(self) -> Grey:
        return self.window.comb.traced(self.ink, self.window.slack + 2)


def _ceiling(printed: Grey, factor: float) -> Grey:
    """The most ink that print can account for."""
    return within(scaled(printed, factor, 12), exceeding(printed))
