"""Training examples from a written sheet and its text."""

import unicodedata
from collections.abc import Iterator
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey, read_pages
from glyphmatch.imaging.writing import Writing
from glyphmatch.models.base import Classifier
from glyphmatch.reading.classifier_recogniser import ClassifierRecogniser, find_lattice
from glyphmatch.reading.layout.crops import crop
from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.layout.walls import Walls, find_rows, without_squared_paper

_LINES_LISTED = 30
_JOINER = "\u200d"


def cut_sheet(
    path: str | PathLike[str], text: str, model: Classifier | None = None
) -> tuple[Grey, NDArray[np.str_]]:
    """The sheet's characters in reading order, (n, 28, 28), and their labels from `text`.

    Spaces do not count. If the text has several lines, each must match its line of the sheet.
    With a model, the sheet is cut as `read` would cut it with that model.
    """
    written = [_characters(line) for line in text.splitlines() if line.strip()]
    if not written:
        raise GlyphmatchError("The text of the sheet is empty.")
    labels = [label for line in written for label in line]
    wanted, failures = [len(line) for line in written], []
    for lines in _cuttings(path, model, symbols=not "".join(labels).isalnum()):
        found = [len(line) for line in lines]
        if wanted in (found, [sum(found)]):
            return np.stack([image for line in lines for image in line]), np.array(labels)
        failures.append(found)
    raise GlyphmatchError(
        f"{path} has {_counted(failures[0], 'mark')} but the text has "
        f"{_counted(wanted, 'character')}; check the text, and that the characters are whole and "
        "do not touch."
    )


def _cuttings(
    path: str | PathLike[str], model: Classifier | None, symbols: bool
) -> Iterator[list[list[Grey]]]:
    """The cut-outs of each line, found in one way after another."""
    rows = [row for page in read_pages(path) for row in _rows(page)]
    if model is not None:
        recogniser = ClassifierRecogniser(model)
        lines = ([glyph.image for glyph in recogniser.cut(row)] for row in rows)
        yield list(filter(None, lines))
    # A model doubts symbols that are new to it, and a wide symbol looks like two that touch.
    for cut in (False, True):
        lattices = (
            [find_lattice(part, symbols=symbols, cut=cut)[0] for part in row] for row in rows
        )
        lines = ([g.image for part in row if part for g in part.best({})] for row in lattices)
        yield list(filter(None, lines))


def _rows(grey: Grey) -> list[list[Region]]:
    writing = without_squared_paper(Writing.of(grey))
    return [[crop(writing, part) for part in row] for row in find_rows(writing, Walls(writing))]


def _characters(line: str) -> list[str]:
    """Accents and other modifiers stay with the character that they belong to."""
    characters: list[str] = []
    for point in unicodedata.normalize("NFC", "".join(line.split())):
        modifies = unicodedata.category(point).startswith("M") or point == _JOINER
        if characters and (modifies or characters[-1].endswith(_JOINER)):
            characters[-1] += point
        else:
            characters.append(point)
    return characters


def _counted(lines: list[int], noun: str) -> str:
    total = f"{sum(lines):,} {noun}{'s' * (sum(lines) != 1)}"
    if not 1 < len(lines) <= _LINES_LISTED:
        return total
    return f"{total} (lines of {', '.join(map(str, lines))})"
