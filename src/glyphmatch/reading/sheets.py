"""Training examples from a written sheet and its text."""

import unicodedata
from collections.abc import Iterator
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.cutout import cut_out
from glyphmatch.imaging.decode import Grey, read_pages
from glyphmatch.imaging.marks import Mark
from glyphmatch.models.base import Classifier
from glyphmatch.reading.reader import Reader
from glyphmatch.reading.segment import find_characters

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
            return np.stack([cut_out(mark) for line in lines for mark in line]), np.array(labels)
        failures.append(found)
    raise GlyphmatchError(
        f"{path} has {_counted(failures[0], 'mark')} but the text has "
        f"{_counted(wanted, 'character')}; check the text, and that the characters are whole and "
        "do not touch."
    )


def _cuttings(
    path: str | PathLike[str], model: Classifier | None, symbols: bool
) -> Iterator[list[list[Mark]]]:
    if model is not None:
        reader = Reader(model)
        yield [line for page in read_pages(path) for line in reader.find(page)[1]]
    # A model doubts symbols that are new to it, and a wide symbol looks like two that touch.
    for cut in (False, True):
        pages = (find_characters(page, symbols=symbols, cut=cut) for page in read_pages(path))
        yield [line for _, lines in pages for line in lines]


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
