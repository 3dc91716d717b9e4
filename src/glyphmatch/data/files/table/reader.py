"""Reading a whole table, and checking what had to be assumed about it."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.files.emnist import as_emnist
from glyphmatch.data.files.labels import parse_labels, spelled_integer
from glyphmatch.data.files.stored import Stored, check_size
from glyphmatch.data.files.table.cells import number, numbers_in
from glyphmatch.data.files.table.columns import HOW_TO_CHOOSE, Columns, find_columns
from glyphmatch.data.files.table.head import Head, read_head
from glyphmatch.data.files.table.rows import RowReader
from glyphmatch.errors import GlyphmatchError

MAX_LINE_LENGTH = 4 << 20

_HEAD_LINES = 1000
_HEAD_CHARACTERS = 4 << 20
_MOST_CLASSES_OF_ONE_IMAGE = 100
_MOST_SLIPS = 3
_NO_VALUE = ("na", "null", "none", "inf", "-inf")
_NOT_UTF8 = 'It is not UTF-8 text; save it again as "CSV UTF-8".'


def read_table(path: Path, label_column: str | int | None) -> Stored:
    head = read_head(_first_lines(path))
    columns = find_columns(head, label_column)
    pixels, labels = _read_rows(path, head, columns)
    if columns.label_is_assumed and _labels_seem_last(pixels, labels, columns):
        if len(set(labels)) > 1:
            raise GlyphmatchError(
                f"The labels could be in the first column or the last; {HOW_TO_CHOOSE}."
            )
        columns = find_columns(head, "last")
        pixels, labels = _read_rows(path, head, columns)
    if columns.label_is_assumed:
        _check_not_row_names(labels, columns.label)
    if label_column is None:
        _check_no_stray_label(labels)
    return as_emnist(Stored(pixels.reshape(-1, *columns.shape), parse_labels(labels)), path)


def _lines(path: Path) -> Iterator[str]:
    open_text: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # Excel's plain CSV is in the system's code page, which matters only in the labels.
        with open_text(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            while line := file.readline(MAX_LINE_LENGTH):
                if "\0" in line:
                    raise GlyphmatchError(_NOT_UTF8)
                if len(line) == MAX_LINE_LENGTH:
                    raise GlyphmatchError(f"A line is over {MAX_LINE_LENGTH >> 20} MiB long.")
                yield line
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GlyphmatchError("It is truncated or damaged.") from error


def _first_lines(path: Path) -> list[str]:
    lines, characters = [], 0
    for line in islice(_lines(path), _HEAD_LINES):
        lines.append(line)
        if (characters := characters + len(line)) > _HEAD_CHARACTERS and len(lines) > 10:
            break
    return lines


def _read_rows(path: Path, head: Head, columns: Columns) -> tuple[NDArray[Any], list[str]]:
    blocks, labels, size = [], [], 0
    for pixels, block_labels in RowReader(head, columns).blocks(_lines(path)):
        if "\N{REPLACEMENT CHARACTER}" in "".join(block_labels):
            raise GlyphmatchError(_NOT_UTF8)
        blocks.append(pixels)
        labels += block_labels
        size += pixels.nbytes
        check_size(len(labels), size)
    return np.concatenate(blocks), labels


def _labels_seem_last(pixels: NDArray[Any], labels: list[str], columns: Columns) -> bool:
    """A corner pixel is close to its neighbour, and a label is not."""
    first = np.array(numbers_in(labels))
    last = pixels[:, -1].astype(np.float32)
    if columns.label > columns.pixels[0] or len(first) < len(labels) or (last % 1).any():
        return False
    first_step, last_step = abs(first - pixels[:, 0]), abs(last - pixels[:, -2])
    return bool(
        2 * first_step.mean() < last_step.mean() and np.median(first_step) <= np.median(last_step)
    )


def _check_not_row_names(labels: list[str], column: int) -> None:
    if len(set(labels)) == len(labels) > _MOST_CLASSES_OF_ONE_IMAGE:
        raise GlyphmatchError(
            f"Column {column + 1:,} differs in every row, so it seems to hold names or row numbers "
            f"and not labels; {HOW_TO_CHOOSE}."
        )


def _check_no_stray_label(labels: list[str]) -> None:
    """Among numbers and single characters, a slip would silently become a class."""
    counts = Counter(labels)
    others = [label for label in counts if len(label) > 1 and spelled_integer(label) is None]
    is_rare = sum(counts[label] for label in others) < len(labels) / 4
    for label in others:
        is_fraction = number(label) % 1 > 0
        is_slip = label.lower() in _NO_VALUE or (counts[label] == 1 and re.search(r"\d", label))
        if is_fraction or (is_slip and is_rare and len(others) <= _MOST_SLIPS):
            raise GlyphmatchError(
                f"Image {labels.index(label) + 1:,} has the label {label[:20]!r}, which looks like "
                "a mistake; mend it, or confirm the labels with the label column option."
            )
