"""Reading a whole page, as lines or as tables, with any recogniser."""

from dataclasses import replace

import numpy as np

from glyphmatch.imaging.components import Floats
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.crops import crop
from glyphmatch.reading.layout.lines import Segment
from glyphmatch.reading.layout.orientation import upright
from glyphmatch.reading.layout.region import Box, Region
from glyphmatch.reading.layout.spacing import spaced_by_boxes
from glyphmatch.reading.layout.tables import Cell, find_tables
from glyphmatch.reading.layout.walls import Walls, find_rows, without_squared_paper
from glyphmatch.reading.line_recogniser import LineRecogniser
from glyphmatch.reading.recogniser import Recogniser
from glyphmatch.reading.results import Line, Page, Table, enclosing
from glyphmatch.reading.syntax import Syntax

# The types that a column may show itself to have, the narrowest first.
_COLUMN_TYPES = ("integer", "number", "time", "date")
_FEWEST_OF_A_TYPE, _LEAST_SHARE_OF_A_TYPE = 4, 0.5
_GUESSED_TYPE = _UNREAD_INK = 0.8  # the most confidence


def read_lines(grey: Grey, recogniser: Recogniser, syntax: Syntax) -> Page:
    """Every line of writing on a page, from the top down."""
    page, writing = _upright_page(grey, recogniser)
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
    return replace(page, lines=lines)


def read_tables(grey: Grey, recogniser: Recogniser, syntax: Syntax) -> Page:
    """Every table on a page. Writing outside the tables is left out."""
    page, writing = _upright_page(grey, recogniser)
    tables = find_tables(writing)
    columns = [
        [segment for cell in column for segment in cell.segments]
        for cells in tables
        for column in zip(*cells, strict=True)
    ]
    regions = {segment: crop(writing, segment) for column in columns for segment in column}
    read = dict(zip(regions, recogniser.read(list(regions.values()), syntax), strict=True))
    if syntax.is_free:
        read |= _read_by_column_type(columns, read, recogniser)

    def value(cell: Cell) -> Line:
        box = _on_page(cell.box, writing)
        if not cell.segments:
            return Line([], 1.0, box)
        line = Line.joined([read[segment] for segment in cell.segments])
        if not line.words:  # Something is there, though it could not be read.
            line = replace(line, confidence=min(line.confidence, _UNREAD_INK))
        return replace(line, box=enclosing([box, *(word.box for word in line.words)]))

    values = ([list(map(value, row)) for row in cells] for cells in tables)
    found = [Table(rows, enclosing(cell.box for row in rows for cell in row)) for rows in values]
    return replace(page, tables=found, layout="table")


def _upright_page(grey: Grey, recogniser: Recogniser) -> tuple[Page, Writing]:
    if isinstance(recogniser, LineRecogniser):
        writing, turns = upright(grey, recogniser.model)
    else:  # A user's own symbols may well be each other's turned forms.
        writing, turns = Writing.of(grey), 0
    height, width = np.rot90(grey, turns).shape
    return Page(width, height, quarter_turns=turns), without_squared_paper(writing)


def _read_by_column_type(
    columns: list[list[Segment]], read: dict[Segment, Line], recogniser: Recogniser
) -> dict[Segment, Line]:
    """Better readings of doubtful cells that are unlike the rest of their column.

    The type is only a guess, so these stay doubtful.
    """
    odd_ones: dict[str, list[Segment]] = {type: [] for type in _COLUMN_TYPES}
    for column in columns:
        texts = {segment: read[segment].text for segment in column if read[segment].words}
        fitting = {t: sum(map(Syntax(t).fits, texts.values())) for t in _COLUMN_TYPES}
        type = max(fitting, key=fitting.__getitem__)
        if fitting[type] >= max(_FEWEST_OF_A_TYPE, _LEAST_SHARE_OF_A_TYPE * len(texts)):
            unlike = (segment for segment, text in texts.items() if not Syntax(type).fits(text))
            odd_ones[type] += [segment for segment in unlike if read[segment].is_doubtful]
    better = {}
    for type, segments in odd_ones.items():
        regions = [region for segment in segments if (region := read[segment].region)]
        for segment, line in zip(segments, recogniser.read(regions, Syntax(type)), strict=True):
            is_likely = line.confidence > read[segment].confidence / 4
            if line.words and Syntax(type).fits(line.text) and is_likely:
                confidence = min(line.confidence, _GUESSED_TYPE)
                words = [replace(word, confidence=confidence) for word in line.words]
                better[segment] = replace(line, words=words, confidence=confidence)
    return better


def _on_page(box: tuple[float, float, float, float], writing: Writing) -> Box:
    height, width = writing.ink.shape
    left, top, right, bottom = np.clip(box, 0, [width, height] * 2).tolist()
    return Region(writing.ink, writing.to_picture).box_of((left, top, right, bottom))


def _centres(line: Line, writing: Writing) -> Floats:
    """The x of each character, in the level picture where the rules were found."""
    boxes = np.array([character.box for character in line])
    centres = np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, np.ones(len(boxes))])
    return np.asarray(centres @ np.linalg.inv(writing.to_picture)[0])
