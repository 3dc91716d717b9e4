"""Text tables as people and spreadsheets save them: with any separator, titles and empty rows."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
from pyarrow import csv

from glyphmatch._utils.spreadsheets import without_formula_guard
from glyphmatch.errors import GlyphmatchError, blamed_on

MAX_LINE_LENGTH = 4 << 20
_SEPARATORS = ",;\t| "
_NOT_UTF8 = 'It is not UTF-8 text; save it again as "CSV UTF-8".'
_HEAD_LINES, _HEAD_ROWS, _HEAD_CHARACTERS = 1000, 50, 1 << 20
_BLOCK_CHARACTERS, _BLOCK_CHARACTERS_PER_COLUMN = 1 << 22, 1024
_ROW_END = "\x1e"


class Row(NamedTuple):
    line: int
    """Where the row starts, counting from 1."""
    cells: list[str]
    """Without their padding, and without the empty ones that end the row."""
    has_open_quote: bool = False


Head = dict[str, list[Row]]
"""A table's first filled rows, titles included, as each possible separator would split them."""


@dataclass(frozen=True)
class TextTable:
    path: Path
    separator: str
    header: list[str]
    """Empty where the table has none."""
    first_line: int
    """Where the data starts."""
    width: int

    def records(self) -> list[dict[str, str]]:
        """The rows, keyed by the header's names in lower case. Every cell is text, even 007."""
        with blamed_on(self.path):
            rows = [row.cells for row in self.rows()]
            check_utf8("".join(map("".join, rows)))
        return [dict(zip(map(str.lower, self.header), cells, strict=True)) for cells in rows]

    def rows(self) -> Iterator[Row]:
        return (row for block in self.blocks() for row in self.rows_in(*block))

    def blocks(self) -> Iterator[tuple[int, list[str]]]:
        """The lines of data, many at a time, with the number of the first."""
        size = max(_BLOCK_CHARACTERS, _BLOCK_CHARACTERS_PER_COLUMN * self.width)
        with open_text(self.path) as file:
            first_line = 1 + len(list(islice(file, self.first_line - 1)))
            while lines := file.readlines(size):
                if sum(line.count('"') for line in lines if '"' in line) % 2:
                    lines += _until_quotes_close(file)
                yield first_line, lines
                first_line += len(lines)

    def rows_in(self, first_line: int, lines: list[str]) -> Iterator[Row]:
        """A block's rows of data, each padded to `width` cells."""
        for line, cells, has_open_quote in _split_rows(lines, self.separator, first_line):
            # Two stray quotes would hide the rows between them in one cell.
            hidden = (cell.count(self.separator) for cell in cells if "\n" in cell)
            if has_open_quote or max(hidden, default=-1) >= self.width - 1:
                raise GlyphmatchError(f"Line {line:,} has an unmatched quote.")
            if len(cells) > self.width:
                raise GlyphmatchError(
                    f"Line {line:,} has {len(cells):,} cells where the table has {self.width:,}; "
                    f"put quotes around a value that holds {self.separator!r}."
                )
            if cells != self.header:
                yield Row(line, cells + [""] * (self.width - len(cells)))


def find_text_table(path: Path, required: Collection[str]) -> TextTable | None:
    """The table under the header that names the `required` columns, in any letter case."""
    with blamed_on(path):
        head = read_head(path)
    for separator, rows in head.items():
        for line, header, _ in rows:
            if set(required) <= set(names := [cell.lower() for cell in header]):
                if twice := [name for name in required if names.count(name) > 1]:
                    raise GlyphmatchError(f"{path}: It has two columns named {twice[0]}.")
                return TextTable(path, separator, header, line, len(header))
    return None


def read_head(path: Path) -> Head:
    lines: list[str] = []
    filled = characters = 0
    with open_text(path) as file:
        while line := file.readline(MAX_LINE_LENGTH):
            if "\0" in line:
                raise GlyphmatchError(_NOT_UTF8)
            if len(line) == MAX_LINE_LENGTH:
                raise GlyphmatchError(f"A line is over {MAX_LINE_LENGTH >> 20} MiB long.")
            lines.append(line)
            filled, characters = filled + any(map(str.isalnum, line)), characters + len(line)
            is_long = characters > _HEAD_CHARACTERS and filled > 10
            if is_long or filled == _HEAD_ROWS or len(lines) == _HEAD_LINES:
                break
    return {separator: list(_split_rows(lines, separator)) for separator in _SEPARATORS}


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Excel's plain CSV is in the system's code page, which matters only in cells that are used."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GlyphmatchError("It is truncated or damaged.") from error


def check_utf8(text: str) -> None:
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise GlyphmatchError(_NOT_UTF8)


def unpadded(lines: list[str], separator: str) -> str:
    """The lines without the spaces that pyarrow would take for cells, or that hide a quote."""
    if separator == " ":
        lines = [
            " ".join(line.split()) + "\n" if "  " in line else line.strip(" ") for line in lines
        ]
    text = "".join(lines)
    if '"' not in text or ' "' not in text:  # The first search is far quicker.
        return text
    return re.sub(rf'(?m)(^|[{separator}]) *((?:"[^"]*")+)', r"\1\2", text)


def cell_text(cell: str) -> str:
    return without_formula_guard(cell.strip())


def _split_rows(lines: list[str], separator: str, line: int = 1) -> Iterator[Row]:
    """The filled rows, which may differ in length, as titles and short rows do.

    pyarrow takes only rows of one length, so each cell is put on a line of its own and `_ROW_END`
    follows each row. Inside quotes, that is undone afterwards.
    """
    end = f"\n{_ROW_END}\n"
    text = unpadded(lines, separator).removesuffix("\n") + "\n"
    content = text.replace("\n", end).replace(separator, "\n").encode()
    column = csv.read_csv(
        pa.py_buffer(content),
        csv.ReadOptions(column_names=["cell"], block_size=len(content) + 1),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(column_types={"cell": pa.string()}),
    )["cell"]
    cells: list[str] = []
    line_count = 1
    for cell in column.to_pylist():
        if cell == _ROW_END:
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)
            cells, line, line_count = [], line + line_count, 1
            continue
        if "\n" in cell:  # It was in quotes.
            parts = [part.replace("\n", separator) for part in cell.split(end)]
            cell, line_count = "\n".join(parts), line_count + len(parts) - 1
        cells.append(cell_text(cell))
    if cells:
        yield Row(line, cells, has_open_quote=True)


def _until_quotes_close(file: TextIO) -> Iterator[str]:
    for line in islice(file, _HEAD_LINES):
        yield line
        if line.count('"') % 2:
            return
