"""Text tables as people and spreadsheets save them: with any separator, titles and empty rows."""

import csv
import gzip
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from glyphmatch._utils.spreadsheets import without_formula_guard
from glyphmatch.errors import GlyphmatchError

SEPARATORS = ",;\t| "
MAX_LINE_LENGTH = 4 << 20
NOT_UTF8 = 'It is not UTF-8 text; save it again as "CSV UTF-8".'

_HEAD_LINES, _HEAD_ROWS, _HEAD_CHARACTERS = 1000, 50, 4 << 20


class Row(NamedTuple):
    line: int
    """Where the row starts, counting from 1."""
    cells: list[str]
    """Without their padding, and without the empty ones that end the row."""


def read_text_table(path: str | PathLike[str], required: Collection[str]) -> list[dict[str, str]]:
    """The rows under the header that names the `required` columns, keyed by lower-case name.

    Every cell is text, so 007 keeps its zeros. Titles, empty rows and a repeated header are
    passed over.
    """
    try:
        lines = first_lines(Path(path))
        for separator in SEPARATORS:
            for header in first_rows(lines, separator):
                if set(required) <= set(names := [cell.lower() for cell in header.cells]):
                    if twice := [name for name in required if names.count(name) > 1]:
                        raise GlyphmatchError(f"It has two columns named {twice[0]}.")
                    rows = rows_below(Path(path), separator, header, len(names))
                    return [dict(zip(names, row.cells, strict=True)) for row in rows]
        raise GlyphmatchError(f"It needs a header that names the columns {', '.join(required)}.")
    except GlyphmatchError as error:
        raise GlyphmatchError(f"{path}: {error}") from error


def rows_below(path: Path, separator: str, header: Row, width: int) -> Iterator[Row]:
    """The filled rows of a small table, each padded to `width` cells."""
    with open_text(path, skip=header.line) as file:
        reader, line = _split(file, separator), header.line + 1
        try:
            for cells in map(_trimmed, reader):
                if len(cells) > width:
                    raise GlyphmatchError(
                        f"Line {line:,} has {len(cells):,} cells where the table has {width:,}; "
                        f"put quotes around a value that holds {separator!r}."
                    )
                if cells and cells != header.cells:
                    check_utf8("".join(cells))
                    padding = [""] * (width - len(cells))
                    yield Row(line, [*map(without_formula_guard, cells), *padding])
                line = header.line + reader.line_num + 1
        except csv.Error as error:
            raise GlyphmatchError(f"Line {line:,} has an unmatched quote.") from error


@contextmanager
def open_text(path: Path, skip: int = 0) -> Iterator[TextIO]:
    """The file after its first `skip` lines. See `check_utf8` for the cells that matter."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for _ in range(skip):
                file.readline()
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GlyphmatchError("It is truncated or damaged.") from error


def check_utf8(text: str) -> None:
    """Excel's plain CSV is in the system's code page, which does no harm in a title."""
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise GlyphmatchError(NOT_UTF8)


def first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    characters = 0
    with open_text(path) as file:
        while len(lines) < _HEAD_LINES and (line := file.readline(MAX_LINE_LENGTH)):
            if "\0" in line:
                raise GlyphmatchError(NOT_UTF8)
            if len(line) == MAX_LINE_LENGTH:
                raise GlyphmatchError(f"A line is over {MAX_LINE_LENGTH >> 20} MiB long.")
            lines.append(line)
            if (characters := characters + len(line)) > _HEAD_CHARACTERS and len(lines) > 10:
                break
    return lines


def first_rows(lines: list[str], separator: str) -> list[Row]:
    """The first filled rows, titles included."""
    reader = _split(lines, separator)
    rows: list[Row] = []
    while len(rows) < _HEAD_ROWS and (lines_above := reader.line_num) < len(lines):
        try:
            cells = _trimmed(next(reader))
        except csv.Error:  # A title may have stray quotes. A row of data is named later.
            cells = _trimmed(lines[lines_above].split(separator))
        if cells:
            rows.append(Row(lines_above + 1, cells))
    return rows


def _split(lines: Iterable[str], separator: str) -> Any:
    """A `csv.reader`, whose type has no public name."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _trimmed(cells: list[str]) -> list[str]:
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row
