"""Reading a whole page, as lines or as tables, with any recogniser."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glyphmatch.imaging.components import Floats
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.columns import settled
from glyphmatch.reading.layout.crops import crop
from glyphmatch.reading.layout.orientation import read_upright
from glyphmatch.reading.layout.region import Box, Region
from glyphmatch.reading.layout.spacing import spaced_by_boxes
from glyphmatch.reading.layout.tables import Cell, find_tables
from glyphmatch.reading.layout.walls import Walls, find_rows, without_squared_paper
from glyphmatch.reading.line_recogniser import LineRecogniser
from glyphmatch.reading.recogniser import Recogniser
from glyphmatch.reading.results import Line, Page, Table, enclosing
from glyphmatch.reading.syntax import Syntax

_UNCLEAR_INK = 0.8  # the most confidence


def read_lines(grey: Grey, recogniser: Recogniser, syntax: Syntax) -> Page:
    """Every line of writing on a page, from the top down."""
    return _read_page(grey, recogniser, syntax, _lines)


def read_tables(grey: Grey, recogniser: Recogniser, syntax: Syntax) -> Page:
    """Every table on a page. Writing outside the tables is left out."""
    return _read_page(grey, recogniser, syntax, _tables)


def _read_page(
    grey: Grey,
    recogniser: Recogniser,
    syntax: Syntax,
    layout: Callable[[Writing, Recogniser, Syntax], Page],
) -> Page:
    def read(writing: Writing) -> Page:
        return layout(without_squared_paper(writing), recogniser, syntax)

    if isinstance(recogniser, LineRecogniser):
        return read_upright(grey, recogniser.model, read)
    return read(Writing.of(grey))  # A user's own symbols may well be each other's turned forms.


def _lines(writing: Writing, recogniser: Recogniser, syntax: Syntax) -> Page:
    walls = Walls(writing)
    rows = find_rows(writing, walls)
    regions = [crop(writing, segment) for row in rows for segment in row]
    read = iter(recogniser.read(regions, replace(syntax, is_one_value=False)))
    lines = []
    for row in rows:
        parts = [
            spaced_by_boxes(part, _centres(part, writing), walls.teeth_beside(segment.marks))
            for segment, part in zip(row, read, strict=False)
            if part.words
        ]
        lines += [Line.joined(parts)] if parts else []
    return Page(*writing.picture_size, lines)


def _tables(writing: Writing, recogniser: Recogniser, syntax: Syntax) -> Page:
    tables = find_tables(writing)
    segments = [s for cells in tables for row in cells for cell in row for s in cell.segments]
    regions = [crop(writing, segment) for segment in segments]
    read = dict(zip(segments, recogniser.read(regions, syntax), strict=True))

    def value(cell: Cell) -> Line:
        lines = [read[segment] for segment in cell.segments]
        return Line.joined(lines) if lines else Line([], 1.0, (0, 0, 0, 0))

    def placed(line: Line, cell: Cell) -> Line:
        is_unread = cell.segments and not line.words
        most = _UNCLEAR_INK if is_unread or cell.is_faint else 1.0
        box = enclosing([_on_page(cell.box, writing), *(word.box for word in line.words)])
        return replace(line, confidence=min(line.confidence, most), box=box)

    found = []
    for cells in tables:
        values = settled([list(map(value, row)) for row in cells], recogniser, syntax)
        rows = [list(map(placed, *pair)) for pair in zip(values, cells, strict=True)]
        found.append(Table(rows, enclosing(cell.box for row in rows for cell in row)))
    return Page(*writing.picture_size, tables=found, layout="table")


def _on_page(box: tuple[float, float, float, float], writing: Writing) -> Box:
    height, width = writing.ink.shape
    left, top, right, bottom = np.clip(box, 0, [width, height] * 2).tolist()
    return Region(writing.ink, writing.to_picture).box_of((left, top, right, bottom))


def _centres(line: Line, writing: Writing) -> Floats:
    """The x of each character, in the level picture where the rules were found."""
    boxes = np.array([character.box for character in line])
    centres = np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, np.ones(len(boxes))])
    return np.asarray(centres @ np.linalg.inv(writing.to_picture)[0])
