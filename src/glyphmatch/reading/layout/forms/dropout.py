"""Form dropout: taking the template's print out of a field, which leaves what was written."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import measure_contrast, rectangle
from glyphmatch.reading.layout.forms.alignment import Alignment, Reference
from glyphmatch.reading.layout.forms.combs import Comb
from glyphmatch.reading.layout.forms.fields import Field

LINE_HEIGHT = 56  # pixels: each field is enlarged or reduced to about this
_FAINTEST_EDGE, _FAINTEST_MARK = 14, 30  # of 255
_MOST_SHIFT, _MOST_SEPARATORS = 4, 4


class Window:
    """A field and its surroundings on the template, at a scale that suits the field.

    Beside the lines of its `comb`, it has `outer` print, which every copy has too, and `inner`
    marks: captions or dots on a blank template, and somebody's writing on a filled one.
    """

    def __init__(self, field: Field, page: Reference) -> None:
        self.field = field
        left, top, right, bottom = field.box
        side = min(right - left, bottom - top)
        line_height = min(side, 70 / page.scale[0])
        self.scale = LINE_HEIGHT / line_height
        margin = round(0.5 * line_height)
        self.box = left - margin, top - margin, right + margin, bottom + margin
        extent = right - left + 2 * margin, bottom - top + 2 * margin
        self.size = round(extent[0] * self.scale), round(extent[1] * self.scale)
        inset = round(margin * self.scale)
        self.inside = np.s_[inset : self.size[1] - inset, inset : self.size[0] - inset]
        self.slack = 2 * round(np.clip(0.6 * self.scale / page.scale[0], 2, 4)) + 1

        ink = self._ink(Alignment.identity(page))
        view = View(self, ink, strokes(ink))
        longest = 0.45 * LINE_HEIGHT if field.is_tick else 2 * LINE_HEIGHT
        self.comb = Comb.find(
            view.mask, LINE_HEIGHT, min(longest, 0.6 * (right - left) * self.scale)
        )
        self.lines = cv2.min(self.comb.traced(ink, 1), cv2.dilate(ink, rectangle(3, 3)))
        marks = self._without(view, self.comb.traced(ink, 3))
        self.is_solid = field.is_tick and view.is_solid
        """Whether the template's own mark fills the box, and so hides what is printed there."""
        if not field.is_tick:
            self.inner = self._own_marks(marks, self.lines)
        else:  # Whatever its shape, the printed outline leaves the middle clear.
            self.inner = np.zeros_like(ink) if self.is_solid else marks & self.middle
        self.outer = marks & ~_grown(self.inner, 3)
        self.fixed = cv2.max(self.lines, self.outer)

    @cached_property
    def middle(self) -> Grey:
        centre = self.size[0] // 2, self.size[1] // 2
        return cv2.circle(np.zeros(self.size[::-1], np.uint8), centre, LINE_HEIGHT // 4, (255,), -1)

    def look(self, alignment: Alignment) -> "View":
        ink = self._ink(alignment)
        if self.fixed.any() and not self.is_solid:
            border = np.s_[_MOST_SHIFT:-_MOST_SHIFT, _MOST_SHIFT:-_MOST_SHIFT]
            scores = cv2.matchTemplate(ink, self.fixed[border], cv2.TM_CCORR)
            offsets = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
            # Along a rule every shift scores alike, so the smallest is preferred.
            scores *= 1 - 0.002 * (offsets[:, None] ** 2 + offsets**2)
            best = np.unravel_index(scores.argmax(), scores.shape)
            ink = np.roll(ink, -offsets[list(best)], axis=(0, 1))
        return View(self, ink, strokes(ink))

    def writing(self, view: "View", captions: Grey | None = None) -> Grey:
        """The ink of a copy that belongs to this field, without print and these inner marks."""
        printed = self.outer if captions is None else cv2.max(self.outer, captions)
        spread = cv2.dilate(printed, rectangle(self.slack + 2, self.slack + 2))
        spread = cv2.convertScaleAbs(cv2.GaussianBlur(spread, (0, 0), 1.5), alpha=view.gain)
        explained = cv2.max(spread, view.lines)
        return self._own_marks(self._without(view, explained), explained)

    def _ink(self, alignment: Alignment) -> Grey:
        reach = (1.3 if self.field.is_tick else 0.5) * LINE_HEIGHT
        return measure_contrast(alignment.crop(self.box, self.size), round(reach)).ink

    def _without(self, view: "View", printed: Grey) -> Grey:
        """Strokes that are darker than the print, or that cross it, stay whole."""
        ink = view.ink & view.mask
        kept = cv2.compare(ink, cv2.convertScaleAbs(printed, alpha=1.25, beta=12), cv2.CMP_GT)
        writing = ink & cv2.morphologyEx(kept, cv2.MORPH_CLOSE, rectangle(3, 3))
        for lines, step in (
            (self.comb.rules, rectangle(1, 3)),
            (self.comb.dividers, rectangle(3, 1)),
        ):
            erased = ink & _grown(lines, self.slack) & _grown(printed, 1)
            for _ in range(3):
                writing = cv2.max(cv2.min(cv2.dilate(writing, step), erased), writing)
        return cv2.min(cv2.morphologyEx(writing, cv2.MORPH_CLOSE, rectangle(7, 7)), ink)

    def _own_marks(self, ink: Grey, printed: Grey) -> Grey:
        """Without specks, the ragged edges of print, and what lies mostly outside the box."""
        count, labels = cv2.connectedComponents(cv2.compare(ink, 0, cv2.CMP_GT))
        is_inked = ink > 0
        areas = np.bincount(labels[is_inked], minlength=count)
        within = np.bincount(labels[self.inside][is_inked[self.inside]], minlength=count)
        peaks = np.zeros(count, np.uint8)
        np.maximum.at(peaks, labels[is_inked], ink[is_inked])
        is_clear = ink > cv2.convertScaleAbs(
            cv2.dilate(printed, rectangle(5, 5)), alpha=1.8, beta=12
        )
        clear = np.bincount(labels[is_clear], minlength=count)
        is_own = (
            (2 * within > areas) & (clear >= np.maximum(6, areas / 5)) & (peaks >= _FAINTEST_MARK)
        )
        is_own &= peaks >= 0.3 * peaks[is_own].max(initial=0)
        return np.asarray(ink * is_own[labels])

    @cached_property
    def inner_words(self) -> list[tuple[Grey, int]]:
        """The inner marks in groups: the ink of each, and the number of marks in it."""
        mask = cv2.compare(self.inner, 0, cv2.CMP_GT)
        count, labels = cv2.connectedComponents(cv2.dilate(mask, rectangle(LINE_HEIGHT / 4, 5)))
        words = (self.inner * (labels == label) for label in range(1, count))
        return [(word, cv2.connectedComponents(word)[0] - 1) for word in words]

    @cached_property
    def looks_written(self) -> bool:
        return looks_written(self.inner, LINE_HEIGHT)


@dataclass(frozen=True)
class View:
    """What a scan shows in a window."""

    window: Window
    ink: Grey
    mask: Grey

    @cached_property
    def lines(self) -> Grey:
        return self.window.comb.traced(self.ink, self.window.slack + 2)

    @cached_property
    def gain(self) -> float:
        """How much darker the print is than on the template."""
        ours, theirs = (cv2.dilate(ink, rectangle(5, 5)) for ink in (self.ink, self.window.fixed))
        is_print = self.window.fixed > _FAINTEST_MARK
        return float(np.median(ours[is_print] / theirs[is_print])) if is_print.any() else 1.0

    @property
    def is_solid(self) -> bool:
        return bool(self.mask[self.window.middle > 0].mean() > 0.85 * 255)

    def found(self, ink: Grey) -> int:
        """How many of these pixels of the template the scan has too."""
        return cv2.countNonZero(ink & _grown(self.mask, self.window.slack))


def writing_in(views: list[View]) -> tuple[list[Grey], list[bool]]:
    """The handwriting in each field of a page, and whether any might have been taken for print."""
    windows = [view.window for view in views]
    new = [view.window.writing(view, view.window.inner) for view in views]
    is_unclear = [False] * len(views)
    inner = sum(cv2.countNonZero(window.inner) for window in windows)
    if sum(view.found(view.window.inner) for view in views) < 0.9 * inner:
        # The template is somebody else's copy.
        return [view.window.writing(view, _shared_captions(view)) for view in views], is_unclear
    if sum(map(cv2.countNonZero, new)) < 0.05 * inner:
        # This is the template's own copy, so only their look tells whether its marks are print.
        written = [window for window in windows if window.looks_written]
        if 3 * sum(cv2.countNonZero(w.inner) for w in written) > inner and 5 * len(written) >= len(
            views
        ):
            return [view.window.writing(view) for view in views], is_unclear
        is_unclear = [window.looks_written for window in windows]
    return [
        _with_separators(view, writing) for view, writing in zip(views, new, strict=True)
    ], is_unclear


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
    separators = cv2.fillPoly(np.zeros_like(writing), between, (255,))
    return cv2.max(writing, view.ink & view.mask & _grown(separators, window.slack))


def _shared_captions(view: View) -> Grey:
    """One stroke may fall where the template's writer put one, but not a whole word."""
    printed = np.zeros_like(view.ink)
    for word, parts in view.window.inner_words:
        if parts >= 3 and view.found(word) > 0.97 * cv2.countNonZero(word):
            printed = cv2.max(printed, word)
    return printed


def looks_written(marks: Grey, box_height: int) -> bool:
    """Whether the marks in a box are too uneven for print, which keeps to a baseline."""
    _, tops, _, heights = cv2.connectedComponentsWithStats(marks)[2][1:, :4].T
    is_tall = heights > max(0.2 * box_height, 0.6 * heights.max(initial=0))
    tops, heights = tops[is_tall], heights[is_tall]
    if len(tops) < 2:
        return bool(len(tops))
    bottoms, slack = tops + heights, 0.03 * heights.max() + 0.6
    is_level = abs(bottoms[:, None] - bottoms) <= slack
    is_twin = is_level & (abs(tops[:, None] - tops) <= slack)
    is_set = (is_level.mean(axis=1) > 0.6) & (is_twin.sum(axis=1) > 1)
    return bool(is_set.mean() < 0.6)


def strokes(ink: Grey) -> Grey:
    """Each stroke down to a share of its own strength, so that faint ones count too."""
    outline = cv2.convertScaleAbs(cv2.dilate(ink, rectangle(7, 7)), alpha=0.3)
    return cv2.compare(ink, np.maximum(outline, _FAINTEST_EDGE), cv2.CMP_GT)


def _grown(image: Grey, side: int) -> Grey:
    return cv2.dilate(cv2.compare(image, 0, cv2.CMP_GT), rectangle(side, side))
