"""A sheet of mistakes, each beside the training images nearest to it."""

from glyphmatch.evaluation.figures.canvas import (
    BLACK,
    BLUE,
    GREY,
    MARGIN,
    ORANGE,
    TEXT,
    Canvas,
    Colour,
    legible,
    sheet,
    text_width,
)
from glyphmatch.evaluation.mistakes import Mistake

_LEFT_HEADING = "Most confident mistakes"
_RIGHT_HEADING = "Nearest training images"
_SIDE = 56
_GAP = 10
_LINE = TEXT + 4
_ROW_HEIGHT = _SIDE + _LINE + _GAP


def mistake_sheet(mistakes: list[Mistake], title: str) -> Canvas:
    """Blue marks the true class and orange the class that was wrongly given."""
    if not mistakes:
        return sheet(f"{title}, no mistakes", 0, 0)[0]
    words = max(text_width(line) for mistake in mistakes for line, _ in _lines(mistake))
    names = (legible(label) for mistake in mistakes for label in mistake.nearest.labels)
    step = max(_SIDE, *map(text_width, names)) + _GAP
    nearest_left = MARGIN + max(_SIDE + _GAP + words, text_width(_LEFT_HEADING)) + 3 * _GAP
    width = nearest_left + step * len(mistakes[0].nearest) - MARGIN
    width = max(width, nearest_left + text_width(_RIGHT_HEADING))
    canvas, top = sheet(title, width, 2 * _LINE + len(mistakes) * _ROW_HEIGHT)
    canvas.write(_LEFT_HEADING, MARGIN, top + _LINE // 2, align=0)
    canvas.write(_RIGHT_HEADING, nearest_left, top + _LINE // 2, align=0)
    for place, mistake in enumerate(mistakes):
        y = top + 2 * _LINE + place * _ROW_HEIGHT
        canvas.glyph(mistake.image, MARGIN, y, _SIDE)
        for number, (line, colour) in enumerate(_lines(mistake)):
            x = MARGIN + _SIDE + _GAP
            canvas.write(line, x, y + number * _LINE + _LINE // 2, colour=colour, align=0)
        _draw_nearest(canvas, mistake, nearest_left, y, step)
    return canvas


def _lines(mistake: Mistake) -> list[tuple[str, Colour]]:
    confidence = "" if mistake.confidence is None else f", confidence {mistake.confidence:.3f}"
    return [
        (f"labelled {legible(mistake.label)}", BLUE),
        (f"classified {legible(mistake.predicted)}{confidence}", ORANGE),
        (f"row {mistake.row}", GREY),
    ]


def _draw_nearest(canvas: Canvas, mistake: Mistake, left: int, y: int, step: int) -> None:
    colours = {mistake.label: BLUE, mistake.predicted: ORANGE}
    for place, label in enumerate(mistake.nearest.labels):
        centre = left + place * step + (step - _GAP) // 2
        canvas.glyph(mistake.nearest.images[place], centre - _SIDE // 2, y, _SIDE)
        colour = colours.get(label, BLACK)
        canvas.write(legible(label), centre, y + _SIDE + _LINE // 2, colour=colour)
