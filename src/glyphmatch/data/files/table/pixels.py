"""Reading a table of pixels with pandas, and checking what had to be assumed about it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.files.emnist import as_emnist
from glyphmatch.data.files.labels import parse_labels
from glyphmatch.data.files.stored import Stored, check_size
from glyphmatch.data.files.table.cells import number, numbers_in
from glyphmatch.data.files.table.columns import HOW_TO_CHOOSE, Columns, find_columns
from glyphmatch.data.files.table.head import Head, read_head
from glyphmatch.data.files.table.stray_labels import MISSING_LABELS, check_no_stray_label
from glyphmatch.data.text_tables import check_utf8, first_lines, open_text
from glyphmatch.errors import GlyphmatchError

_CELLS_PER_BLOCK = 1 << 23
_MOST_CLASSES_OF_ONE_IMAGE = 100


def read_pixel_table(path: Path, label_column: str | int | None) -> Stored:
    head = read_head(first_lines(path))
    columns = find_columns(head, label_column)
    pixels, labels = _read_rows(path, head, columns)
    if (label := columns.label) is None:
        return as_emnist(Stored(pixels.reshape(-1, *columns.shape), None, names=labels), path)
    if columns.label_is_assumed and _labels_seem_last(pixels, labels, label, columns):
        if len(set(labels)) > 1:
            raise GlyphmatchError(
                f"The labels could be in the first column or the last; {HOW_TO_CHOOSE}."
            )
        columns = find_columns(head, "last")
        pixels, labels = _read_rows(path, head, columns)
    elif columns.label_is_assumed:
        _check_not_row_names(labels, label)
    if label_column is None:
        check_no_stray_label(labels)
    return as_emnist(Stored(pixels.reshape(-1, *columns.shape), parse_labels(labels)), path)


def _read_rows(path: Path, head: Head, columns: Columns) -> tuple[NDArray[Any], list[str]]:
    """The pixels, and the cells of the label column or, failing that, of any index column."""
    text_column = columns.index if columns.label is None else columns.label
    blocks, texts, size = [], [], 0
    for rows in _blocks(path, head, columns):
        blocks.append(_pixels(rows, head, columns))
        size += blocks[-1].nbytes
        check_size(sum(map(len, blocks)), size)
        if text_column is not None:
            cells = rows[text_column].fillna("").str.strip()
            if columns.label is not None and (missing := cells.isin(MISSING_LABELS)).any():
                raise GlyphmatchError(f"Line {missing.idxmax():,} has no label.")
            texts += cells.tolist()
    check_utf8("".join(texts))
    return np.concatenate(blocks), texts


def _blocks(path: Path, head: Head, columns: Columns) -> Iterator[Any]:
    """DataFrames of the rows that hold images, indexed by line, with a spare column at the end."""
    import pandas as pd

    others = sorted(set(range(head.width + 1)) - set(columns.pixels))
    has_commas = head.separator != "," and any("," in head.rows[0][at] for at in columns.pixels)
    try:
        with open_text(path, skip=head.lines_above) as file:
            for rows in pd.read_csv(
                file,
                sep=head.separator,
                decimal="," if has_commas else ".",
                names=range(max(head.most_cells, head.width + 1)),
                dtype=dict.fromkeys(others, object),
                na_values=[""],
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=max(1, _CELLS_PER_BLOCK // head.width),
            ):
                rows.index += head.lines_above + 1
                for at in others:
                    _check_quotes(rows[at].dropna(), head)
                is_spare = _holds_no_image(rows, head, columns)
                yield rows[~is_spare] if is_spare.any() else rows
    except pd.errors.ParserError as error:
        start = f", counting from line {head.lines_above + 1:,}" if head.lines_above else ""
        raise GlyphmatchError(
            f"A row has an open quote or too many cells{start}: {error}".strip()
        ) from error


def _check_quotes(cells: Any, head: Head) -> None:
    """Two stray quotes would hide the rows between them in one cell."""
    for line, cell in cells.items():
        if "\n" in cell and cell.count(head.separator) >= head.width - 1:
            raise GlyphmatchError(f"Line {line:,} has an unmatched quote.")


def _holds_no_image(rows: Any, head: Head, columns: Columns) -> Any:
    """Empty rows, and the header again, as in files that were joined together."""
    is_spare = rows[rows[columns.pixels[0]].isna()].isna().all(axis=1)
    is_spare = is_spare.reindex(rows.index, fill_value=False)
    if head.header:
        is_header = np.ones(len(rows), bool)
        for at in (*columns.pixels[:4], *columns.pixels[-4:]):
            name = head.header[at]
            is_header &= [
                str(cell).strip() == name or cell == number(name) for cell in rows[at].tolist()
            ]
        is_spare |= is_header
    return is_spare


def _pixels(rows: Any, head: Head, columns: Columns) -> NDArray[Any]:
    """As uint8 where they are whole bytes, which takes a quarter of the memory."""
    cells = rows[columns.pixels]
    if any(kind.kind not in "biuf" for kind in cells.dtypes):
        cells = np.frompyfunc(lambda cell: number(str(cell)), 1, 1)(cells.to_numpy(object))
    with np.errstate(over="ignore"):
        values = np.asarray(cells, np.float32)
    is_whole = np.isfinite(values).all(axis=1) & rows.iloc[:, head.width :].isna().all(axis=1)
    if not is_whole.all():
        raise GlyphmatchError(_fault(rows.loc[is_whole.idxmin()], head, columns))
    narrow = values.clip(0, 255).astype(np.uint8)
    return narrow if np.array_equal(narrow, values) else values


def _fault(row: Any, head: Head, columns: Columns) -> str:
    cells, length = row.astype(object).fillna("").astype(str).tolist(), row.last_valid_index() + 1
    if not max(columns.pixels) < length <= head.width:
        return f"Line {row.name:,} has {length:,} cells where the table has {head.width:,}."
    column = next(at for at in columns.pixels if not abs(number(cells[at])) < 1e38)
    return (
        f"Line {row.name:,} has {cells[column][:20]!r} in column {column + 1:,}, "
        "where a pixel value belongs."
    )


def _labels_seem_last(
    pixels: NDArray[Any], labels: list[str], label: int, columns: Columns
) -> bool:
    """A corner pixel is close to its neighbour, and a label is not."""
    first = np.array(numbers_in(labels))
    last = pixels[:, -1].astype(np.float32)
    if label > columns.pixels[0] or len(first) < len(labels) or (last % 1).any():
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
