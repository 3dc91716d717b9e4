"""A text table with one image to a row: finding its data, and checking what had to be assumed."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv
from torch import get_num_threads

from glyphmatch.data.files.columns import (
    HOW_TO_CHOOSE,
    Columns,
    counts_up,
    find_columns,
    number,
    numbers_in,
)
from glyphmatch.data.files.emnist import as_emnist
from glyphmatch.data.files.labels import MISSING_LABELS, check_no_stray_label, parse_labels
from glyphmatch.data.files.stored import Stored, check_size
from glyphmatch.data.text_tables import Head, Row, TextTable, cell_text, unpadded
from glyphmatch.errors import GlyphmatchError

Block = tuple[NDArray[Any], list[str]]
"""Rows of pixels, with the cells of the label column or, failing that, of any index column."""

_FEWEST_PIXELS = 4
_MOST_NUMBERS_IN_A_TITLE = 40
_MOST_CLASSES_OF_ONE_IMAGE = 100


def read_pixel_table(path: Path, head: Head, label_column: str | int | None) -> Stored:
    table, sample = _find_table(path, head)
    columns = find_columns(table.header, sample, label_column)
    pixels, labels = _read_rows(table, columns, sample)
    if (label := columns.label) is None:
        return as_emnist(Stored(pixels.reshape(-1, *columns.shape), None, names=labels), path)
    if columns.label_is_assumed and _labels_seem_last(pixels, labels, label, columns):
        if len(set(labels)) > 1:
            raise GlyphmatchError(
                f"The labels could be in the first column or the last; {HOW_TO_CHOOSE}."
            )
        columns = find_columns(table.header, sample, "last")
        pixels, labels = _read_rows(table, columns, sample)
    elif columns.label_is_assumed and len(set(labels)) == len(labels) > _MOST_CLASSES_OF_ONE_IMAGE:
        raise GlyphmatchError(
            f"Column {label + 1:,} differs in every row, so it seems to hold names or row numbers "
            f"and not labels; {HOW_TO_CHOOSE}."
        )
    if label_column is None:
        check_no_stray_label(labels)
    return as_emnist(Stored(pixels.reshape(-1, *columns.shape), parse_labels(labels)), path)


def _find_table(path: Path, head: Head) -> tuple[TextTable, list[list[str]]]:
    """The table under any titles, and its first rows of data."""
    numbers = {mark: [numbers_in(row.cells) for row in rows] for mark, rows in head.items()}
    separator = max(head, key=lambda mark: sum(map(len, numbers[mark])))
    rows, found = head[separator], numbers[separator]
    least = (max(_FEWEST_PIXELS, sum(map(bool, row.cells)) / 2) for row in rows)
    start = next((at for at, count in enumerate(least) if len(found[at]) >= count), len(rows))
    if start < len(rows) and _are_column_numbers(found[start]):
        start += 1
    above, below = rows[:start], rows[start:]
    if not below and (open_row := next((row for row in above if row.has_open_quote), None)):
        raise GlyphmatchError(f"Line {open_row.line:,} has an unmatched quote.")
    width = Counter(len(row.cells) for row in below).most_common(1)[0][0] if below else 0
    header = _find_header(above, width)
    if len(header) == width - 1 and counts_up([row.cells[0] for row in below]):
        header = ["", *header]  # R gives its column of row numbers no heading.
    width = len(header) or width
    if not (sample := [(row.cells + [""] * width)[:width] for row in below if row.cells != header]):
        raise GlyphmatchError(
            "It has no rows of pixel values, and no column that names image files."
        )
    return TextTable(path, separator, header, below[0].line, width), sample


def _are_column_numbers(numbers: list[float]) -> bool:
    steps = sum(after - before == 1 for before, after in pairwise(numbers))
    return steps >= max(_FEWEST_PIXELS - 1, len(numbers) - 2)


def _find_header(above: list[Row], width: int) -> list[str]:
    """The row with most names among those above the data. The others are titles."""
    wide = [row.cells for row in above if len(set(row.cells)) > width / 2]
    for line, cells, _ in above:
        figures = re.findall(r"[0-9]+", " ".join(cells))
        if cells not in wide and len(figures) > _MOST_NUMBERS_IN_A_TITLE:
            raise GlyphmatchError(f"Line {line:,} is neither a header nor a row like those below.")
    return max(reversed(wide), key=lambda cells: len(set(cells)), default=[])


def _read_rows(table: TextTable, columns: Columns, sample: list[list[str]]) -> Block:
    text_column = columns.index if columns.label is None else columns.label
    spellings = set().union(*map(itemgetter(*columns.pixels), sample))
    are_bytes = all(cell.isdecimal() and number(cell) < 256 for cell in spellings)
    types = {f"f{at}": pa.uint8() if are_bytes else pa.float32() for at in columns.pixels}
    options = csv.ConvertOptions(
        column_types={f"f{text_column}": pa.string()} | types,
        null_values=[""],
        decimal_point="," if any("," in cell for cell in spellings) else ".",
    )

    def parse(block: tuple[int, list[str]]) -> Block:
        regular = _regular_block(block[1], table, columns, text_column, options)
        pixels, cells = regular or _any_block(list(table.rows_in(*block)), columns, text_column)
        return _narrowed(pixels), cells

    # On tables this wide, a thread for each block is faster than pyarrow's own threads.
    parsed: list[Block] = []
    blocks, threads = table.blocks(), get_num_threads()
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(islice(blocks, threads)):
            parsed += pool.map(parse, batch)
            check_size(sum(len(p) for p, _ in parsed), sum(p.nbytes for p, _ in parsed))
    return np.concatenate([p for p, _ in parsed]), [cell for _, cells in parsed for cell in cells]


def _narrowed(pixels: NDArray[Any]) -> NDArray[Any]:
    """As uint8 where they are whole bytes, which takes a quarter of the memory."""
    narrow = pixels.clip(0, 255).astype(np.uint8)
    return narrow if np.array_equal(narrow, pixels) else pixels


def _regular_block(
    lines: list[str], table: TextTable, columns: Columns, text_column: int | None, options: Any
) -> Block | None:
    """pyarrow converts the numbers itself, many times faster, where each line is a whole image."""
    content = unpadded(lines, table.separator).encode()
    reading = csv.ReadOptions(
        use_threads=False,
        block_size=max(1 << 20, len(content) // 4),
        autogenerate_column_names=True,
    )
    try:
        cells = csv.read_csv(
            pa.py_buffer(content), reading, csv.ParseOptions(delimiter=table.separator), options
        )
        batches = cells.select(columns.pixels).to_batches()
        pixels = np.concatenate([batch.to_tensor(row_major=False) for batch in batches])
        texts = [] if text_column is None else list(map(cell_text, cells[text_column].to_pylist()))
    except (pa.ArrowException, IndexError):
        return None
    names = [number(table.header[at]) if table.header else np.nan for at in columns.pixels[:8]]
    is_regular = (
        len(cells) == len(lines) - lines.count("\n")
        and all(cells[at].null_count == len(cells) for at in range(table.width, cells.num_columns))
        and MISSING_LABELS.isdisjoint(texts)
        and (pixels.dtype == np.uint8 or np.isfinite(pixels).all())
        and not (pixels[:, :8] == names).all(axis=1).any()
    )
    return (pixels, texts) if is_regular else None


def _any_block(rows: list[Row], columns: Columns, text_column: int | None) -> Block:
    """Cell by cell, which also finds the first fault."""
    pixels = np.empty((len(rows), len(columns.pixels)), np.float32)
    pick = itemgetter(*columns.pixels)
    for values, (line, cells, _) in zip(pixels, rows, strict=True):
        with np.errstate(over="ignore"):
            values[:] = list(map(number, pick(cells)))
        if not np.isfinite(values).all():
            at = columns.pixels[np.isfinite(values).argmin()]
            raise GlyphmatchError(
                f"Line {line:,} has {cells[at][:20]!r} in column {at + 1:,}, where a pixel belongs."
                if any(cells[at:])
                else f"Line {line:,} has {at:,} cells where the table has {len(cells):,}."
            )
        if columns.label is not None and cells[columns.label] in MISSING_LABELS:
            raise GlyphmatchError(f"Line {line:,} has no label.")
        if columns.label is not None and "\n" in cells[columns.label]:
            raise GlyphmatchError(f"Line {line:,} has an unmatched quote.")
    return pixels, [row.cells[text_column] for row in rows] if text_column is not None else []


def _labels_seem_last(
    pixels: NDArray[Any], labels: list[str], label: int, columns: Columns
) -> bool:
    """A corner pixel is close to its neighbour, and a label is not."""
    first = np.array(numbers_in(labels))
    last = pixels[:, -1].astype(np.float32)
    if label > columns.pixels[0] or len(first) < len(labels) or (last % 1).any():
        return False
    first_step, last_step = abs(first - pixels[:, 0]), abs(last - pixels[:, -2])
    if np.ptp(first) == np.median(first_step) == 0 < np.median(last_step):
        return True  # The corner is always blank, and its neighbour mostly.
    return bool(
        2 * first_step.mean() < last_step.mean() and np.median(first_step) <= np.median(last_step)
    )
