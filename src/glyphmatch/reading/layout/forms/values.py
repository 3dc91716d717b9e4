"""From the writing in each field of an aligned scan to its value."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.layout.forms.alignment import Alignment
from glyphmatch.reading.layout.forms.dropout import writing_in
from glyphmatch.reading.layout.forms.fields import Field
from glyphmatch.reading.layout.forms.marks import mark_boxes, within
from glyphmatch.reading.layout.forms.strip import Strip
from glyphmatch.reading.layout.forms.window import LINE_HEIGHT, View, Window
from glyphmatch.reading.layout.region import Box, Region
from glyphmatch.reading.recogniser import Recogniser
from glyphmatch.reading.results import Character, Line, Word
from glyphmatch.reading.syntax import Syntax

# These confidences only rank values for review: no model stands behind them.
_CLEAR, _UNCLEAR, _AGAINST_RULES = 0.99, 0.5, 0.2
_FAINTEST_WRITING = 14  # of 255
_LEAST_PRINT = 0.3
_SPECK, _SMALLEST_TICK, _PLAIN_TICK = 0.1, 0.2, 0.35  # across, in heights of the box


def read_values(
    windows: list[Window],
    alignment: Alignment,
    recogniser: Recogniser,
    charset: Collection[str] | None,
) -> dict[str, Line]:
    views = [window.look(alignment) for window in windows]
    values: dict[str, Line] = {}
    batches: dict[Syntax, list[tuple[Window, Strip]]] = {}
    looks = zip(views, *writing_in(views), _are_covered(views), strict=True)
    for view, writing, may_be_print, is_covered in looks:
        window, field, unclear = view.window, view.window.field, may_be_print or is_covered
        box = alignment.upright_box(field.box)
        values[field.name] = Line([], _UNCLEAR if unclear else _CLEAR, box)
        if field.is_tick:
            values[field.name] = _tick(view, writing, box, unclear)
        elif _extent(writing) >= _SPECK and cv2.blur(writing, (3, 3)).max() >= _FAINTEST_WRITING:
            strip = Strip.of(writing, window.comb.boxes, field.allows_spaces)
            syntax = field.syntax(charset, is_one_word=strip.spaces == [])
            batches.setdefault(syntax, []).append((window, strip))
    for syntax, batch in batches.items():
        lines = recogniser.read([Region.whole(strip.image) for _, strip in batch], syntax)
        for (window, strip), line in zip(batch, lines, strict=True):
            if strip.contradicts(line):
                line = _counted(line, window.field, strip, recogniser, charset)
            line = _checked(strip.spaced(line), window.field, strip)
            values[window.field.name] = _placed(line, window, strip, alignment)
    return values


def _are_covered(views: list[View]) -> list[bool]:
    """Whether a field has lost the print that the others keep, as under a sticker or a thumb."""
    fixed = [view.window.fixed for view in views]
    shares = [
        (view.found(marks) + 1) / (cv2.countNonZero(marks) + 1)
        for view, marks in zip(views, fixed, strict=True)
    ]
    return [bool(share < _LEAST_PRINT * np.median(shares)) for share in shares]


def _extent(writing: Grey) -> float:
    """Of the largest mark, in heights of a line."""
    return float(mark_boxes(writing)[:, 2:].max(initial=0) / LINE_HEIGHT)


def _tick(view: View, writing: Grey, box: Box, is_unclear: bool) -> Line:
    extent = _extent(within(view.mask, view.window.middle) if view.window.is_solid else writing)
    is_unclear |= _SPECK < extent < _PLAIN_TICK
    # What a solid mark on the template hides may be a printed letter.
    is_unclear |= view.window.is_solid and extent > _SPECK and not view.is_solid
    is_ticked = view.is_solid or (extent >= _SMALLEST_TICK and not view.window.is_solid)
    text, confidence = "yes" if is_ticked else "no", _UNCLEAR if is_unclear else _CLEAR
    return Line([Word([Character(text, text, confidence, box)], confidence)], confidence, box)


def _counted(
    line: Line, field: Field, strip: Strip, recogniser: Recogniser, charset: Collection[str] | None
) -> Line:
    """Doubtful, and read again with a character for each filled box if any was missed."""
    if len(line) < strip.filled_boxes and not (field.pattern or field.choices or field.length):
        syntax = replace(field, length=strip.filled_boxes).syntax(charset, strip.spaces == [])
        (again,) = recogniser.read([Region.whole(strip.image)], syntax)
        line = again if len(again) == strip.filled_boxes else line
    return _capped(line, _UNCLEAR)


def _capped(line: Line, confidence: float) -> Line:
    words = [replace(word, confidence=min(word.confidence, confidence)) for word in line.words]
    return replace(line, words=words, confidence=min(line.confidence, confidence))


def _checked(line: Line, field: Field, strip: Strip) -> Line:
    """A choice takes the spelling of the form's file. What breaks a rule is kept, but doubted."""
    text = field.choice_for(line.text) or line.text
    if text != line.text and len(text) == len(line.text):
        letters = iter(text.replace(" ", ""))
        words = [
            replace(word, characters=[replace(c, text=next(letters)) for c in word.characters])
            for word in line.words
        ]
        line = replace(line, words=words) if len(line) == len(text.replace(" ", "")) else line
    if not line.words:
        return _capped(line, _UNCLEAR) if strip.is_plain else line
    return line if field.accepts(line.text) else _capped(line, _AGAINST_RULES)


def _placed(line: Line, window: Window, strip: Strip, alignment: Alignment) -> Line:
    """With boxes on the upright scan."""

    def on_page(character: Character) -> Character:
        box: Any = strip.in_field(character.box) / window.scale + np.tile(window.box[:2], 2)
        return replace(character, box=alignment.upright_box(box))

    words = [replace(word, characters=list(map(on_page, word.characters))) for word in line.words]
    box = left, top, right, bottom = alignment.upright_box(window.field.box)
    height, width = strip.image.shape
    stretch = [[(right - left) / width, 0, left], [0, (bottom - top) / height, top], [0, 0, 1]]
    return Line(words, line.confidence, box, Region(strip.image, np.array(stretch)))
