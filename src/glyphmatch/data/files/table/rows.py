"""A table's rows, a block at a time."""

import csv
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.files.table.cells import number, trimmed
from glyphmatch.data.files.table.columns import Columns
from glyphmatch.data.files.table.head import Head, split_rows
from glyphmatch.errors import GlyphmatchError

_CELLS_PER_BLOCK = 1 << 20
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
_MISSING = frozenset({"", "nan", "NaN", "N/A", "n/a", *_SPREADSHEET_ERRORS})

Block = tuple[NDArray[Any], list[str]]


@dataclass(frozen=True)
class RowReader:
    head: Head
    columns: Columns

    def blocks(self, lines: Iterator[str]) -> Iterator[Block]:
        """(pixels, labels) for every row in `lines`, which begin at the top of the file."""
        done = sum(1 for _ in islice(lines, self.head.lines_above))
        while block := list(islice(lines, max(1, _CELLS_PER_BLOCK // self.head.width))):
            if plain := self._plain_block(block):
                yield plain
                done += len(block)
            else:
                # A quoted cell may run on past the block's last line.
                reader = split_rows(chain(block, lines), self.head.separator)
                yield self._checked_block(reader, len(block), done)
                done += reader.line_num

    def _plain_block(self, lines: list[str]) -> Block | None:
        """NumPy's parser is several times faster, where the rows are whole and unquoted."""
        pixels, label = self.columns.pixels, self.columns.label
        start, stop = pixels[0], pixels[0] + len(pixels)
        if pixels != list(range(start, stop)) or any('"' in line for line in lines):
            return None
        decimal_commas = self.head.separator != "," and any("," in line for line in lines)
        if decimal_commas:
            lines = [line.replace(",", ".") for line in lines]
        if (table := self._parse(lines, start, stop)) is None:
            return None
        cells = table["before"][:, label] if label < start else table["after"][:, label - stop]
        labels = [cell.strip() for cell in cells]
        doubtful = (
            _MISSING.intersection(labels)
            or (decimal_commas and "." in "".join(labels))
            or not np.isfinite(table["pixels"]).all()
            or (table["pixels"] == self._header_as_pixels).all(axis=1).any()
        )
        return None if doubtful else (_narrowed(table["pixels"]), labels)

    def _parse(self, lines: list[str], start: int, stop: int) -> NDArray[Any] | None:
        for pixel_type in (np.uint8, np.float32):
            layout = [
                ("before", object, (start,)),
                ("pixels", pixel_type, (stop - start,)),
                ("after", object, (self.head.width - stop,)),
            ]
            # Before 2.3, NumPy only warns as it cuts a fraction down to an integer.
            with suppress(ValueError, Warning), warnings.catch_warnings(action="error"):
                return np.loadtxt(lines, layout, None, self.head.separator, ndmin=1)
        return None

    @cached_property
    def _header_as_pixels(self) -> NDArray[np.float32]:
        header = self.head.header or [""] * self.head.width
        return np.array([number(header[column]) for column in self.columns.pixels], np.float32)

    def _checked_block(self, reader: Any, line_count: int, lines_above: int) -> Block:
        pick = itemgetter(*self.columns.pixels)
        values = np.empty((line_count, len(self.columns.pixels)), np.float32)
        labels: list[str] = []
        while reader.line_num < line_count:
            line = lines_above + reader.line_num + 1
            try:
                cells = next(reader)
            except csv.Error as error:
                raise GlyphmatchError(f"Line {line:,} has an unmatched quote.") from error
            if self._holds_no_image(cells):
                continue
            self._check_cells(cells, line)
            row = values[len(labels)]
            with np.errstate(over="ignore"):
                row[:] = np.fromiter(map(number, pick(cells)), np.float32, len(row))
            if not np.isfinite(row).all():
                column = self.columns.pixels[np.isfinite(row).argmin()]
                raise GlyphmatchError(
                    f"Line {line:,} has {cells[column][:20]!r} in column {column + 1:,}, "
                    "where a pixel value belongs."
                )
            labels.append(cells[self.columns.label].strip())
        return _narrowed(values[: len(labels)]), labels

    def _holds_no_image(self, cells: list[str]) -> bool:
        """An empty row, or the header again, as in files that were joined together."""
        if not any(map(str.strip, cells)):
            return True
        header = self.head.header
        return bool(header) and cells[0].strip() == header[0] and trimmed(cells) == header

    def _check_cells(self, cells: list[str], line: int) -> None:
        width = self.head.width
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise GlyphmatchError(
                f"Line {line:,}, which starts with {cells[0][:20]!r}, has "
                f"{len(trimmed(cells)):,} cells where the table has {width:,}."
            )
        if cells[self.columns.label].strip() in _MISSING:
            raise GlyphmatchError(f"Line {line:,} has no label.")


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Whole bytes as uint8, which takes a quarter of the memory."""
    narrow = values.clip(0, 255).astype(np.uint8)
    return narrow if np.array_equal(narrow, values) else values
