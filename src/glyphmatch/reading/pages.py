"""Reading a whole page, as lines or as tables, with any recogniser."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from math import prod

import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.rules import Rule
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.classifier_recogniser import ClassifierRecogniser
from glyphmatch.reading.layout.crops import crop
from glyphmatch.reading.layout.lines import Segment
from glyphmatch.reading.layout.orientation import upright
from glyphmatch.reading.layout.region import Box, Region
from glyphmatch.reading.layout.tables import Cell, find_tables
from glyphmatch.reading.layout.walls import Walls, find_rows, without_squared_paper
from glyphmatch.reading.recogniser import Recogniser
from glyphmatch.reading.results import Character, Line, Page, Table, Word, enclosing
from glyphmatch.reading.syntax import Syntax


def read_lines(grey: Grey, recogniser: Recogniser, syntax: Syntax) -> Page:
    """Every line of writing on a page, from the top down."""
    page, writing = _upright_page(grey, recogniser)
    walls, syntax = Walls(writing), replace(syntax, is_one_value=False)
    rows = find_rows(writing, walls)
    read = _read_all(
        (s for row in rows for s in row), lambda s: crop(writing, s), recogniser, syntax
    )
    lines = (
        [
            _spaced_by_comb(read[s], walls.teeth_beside(s.marks), writing)
            for s in row
            if read[s].words
        ]
        for row in rows
    )
    return replace(page, lines=[Line.joined(parts) for parts in lines if parts])


def read_tables(grey: Grey, recogniser: Recogniser, syntax: Syntax) -> Page:
    """Every table on a page. Writing outside the tables is left out."""
    page, writing = _upright_page(grey, recogniser)
    tables = find_tables(writing)
    segments = (s for cells in tables for row in cells for cell in row for s in cell.segments)
    least = 0.6 * writing.height

    def cut_out(segment: Segment) -> Region:
        return crop(writing, segment, 0 if len(segment.glyphs) else least)

    read = _read_all(segments, cut_out, recogniser, syntax)

    def value(cell: Cell) -> Line:
        box = _on_page(cell.box, writing)
        if not cell.segments:
            return Line([], 1.0, box)
        line = Line.joined([read[segment] for segment in cell.segments])
        return replace(line, box=enclosing([box, *(word.box for word in line.words)]))

    values = ([list(map(value, row)) for row in cells] for cells in tables)
    found = [Table(rows, enclosing(cell.box for row in rows for cell in row)) for rows in values]
    return replace(page, tables=found, layout="table")


def _upright_page(grey: Grey, recogniser: Recogniser) -> tuple[Page, Writing]:
    def legibility(regions: list[Region]) -> list[float]:
        return [line.confidence * bool(line.words) for line in recogniser.read(regions)]

    # A user's own symbols may well be each other's turned forms.
    may_turn = not isinstance(recogniser, ClassifierRecogniser)
    writing, turns = upright(grey, legibility) if may_turn else (Writing.of(grey), 0)
    height, width = np.rot90(grey, turns).shape
    return Page(width, height, quarter_turns=turns), without_squared_paper(writing)


def _read_all(
    segments: Iterable[Segment],
    cut_out: Callable[[Segment], Region],
    recogniser: Recogniser,
    syntax: Syntax,
) -> dict[Segment, Line]:
    regions = {segment: cut_out(segment) for segment in segments}
    return dict(zip(regions, recogniser.read(list(regions.values()), syntax), strict=True))


def _on_page(box: tuple[float, float, float, float], writing: Writing) -> Box:
    height, width = writing.ink.shape
    left, top, right, bottom = np.clip(box, 0, [width, height] * 2).tolist()
    return Region(writing.ink, writing.to_picture).box_of((left, top, right, bottom))


def _spaced_by_comb(line: Line, teeth: list[Rule], writing: Writing) -> Line:
    """In a comb, only an empty box is a space. Boxes that hold longer values are cells."""
    if not teeth:
        return line
    to_level = np.linalg.inv(writing.to_picture)
    boxes = np.array([character.box for character in line])
    xs = to_level[0] @ np.vstack([(boxes[:, :2] + boxes[:, 2:]).T / 2, np.ones(len(boxes))])
    walls = np.array([tooth.position for tooth in teeth])
    slots = np.searchsorted(walls, xs)
    pitch = np.median(np.diff(walls)) if len(walls) > 1 else np.inf
    is_boxed = (xs > walls[0] - pitch) & (xs < walls[-1] + pitch)
    # A tooth that the writing touches may have been missed.
    is_crowded = (np.diff(slots) == 0) & (np.diff(xs) < 0.55 * pitch) & is_boxed[1:] & is_boxed[:-1]
    is_comb = is_crowded.sum() <= 0.15 * is_boxed.sum()
    spaces = [False]
    for before, after in pairwise(range(len(line))):
        if not (is_boxed[before] and is_boxed[after]):
            spaces.append(line[after].space_before or bool(slots[before] != slots[after]))
        else:
            spaces.append(bool(slots[after] - slots[before] > is_comb))
    return replace(line, words=_words(line, spaces))


def _words(line: Line, spaces: list[bool]) -> list[Word]:
    """Each new word is as doubtful as all the words that it takes characters from."""
    sources = [number for number, word in enumerate(line.words) for _ in word.characters]
    groups: list[list[tuple[Character, int]]] = [[]]
    for character, source, space in zip(line, sources, spaces, strict=True):
        groups += [[]] * space
        groups[-1].append((replace(character, space_before=space), source))
    return [
        Word([c for c, _ in group], prod(line.words[n].confidence for n in {n for _, n in group}))
        for group in groups
    ]
