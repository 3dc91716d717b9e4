"""Parquet files: image files in a column, as Hugging Face stores them, or pixels as numbers."""

import json
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from glyphmatch.data.files.columns import find_columns, known_label_column
from glyphmatch.data.files.labels import named, parse_labels
from glyphmatch.data.files.pictures import stack_pictures
from glyphmatch.data.files.stored import ReadOptions, Stored, check_size
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Pages

_SAMPLE_ROWS = 50


def read_parquet(shards: list[Path], options: ReadOptions) -> Stored:
    table = _load(shards)
    names, choice = [name.casefold() for name in table.column_names], options.get("label_column")
    image_columns = [column for column in table.columns if _holds_images(column.type)]
    if not image_columns:
        rows = [list(map(str, row.values())) for row in table[:_SAMPLE_ROWS].to_pylist()]
        columns = find_columns(table.column_names, rows, choice)
        pixels = np.column_stack([table.column(at) for at in columns.pixels])
        return Stored(pixels.reshape(-1, *columns.shape), _labels(table, columns.label))
    label = known_label_column(names, choice)
    return Stored(_images(image_columns[0], options), _labels(table, label))


def _load(shards: list[Path]) -> pa.Table:
    try:
        files = [pq.read_metadata(shard) for shard in shards]
        groups = [file.row_group(at) for file in files for at in range(file.num_row_groups)]
        check_size(sum(g.num_rows for g in groups), sum(g.total_byte_size for g in groups))
        table = pa.concat_tables(pq.ParquetFile(shard).read() for shard in shards)
    except (pa.ArrowException, OSError) as error:
        raise GlyphmatchError("It is not a parquet file, or is truncated or damaged.") from error
    if not len(table):
        raise GlyphmatchError("There are no images.")
    return table


def _holds_images(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return "bytes" in kind.names
    return bool(pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()))


def _images(column: pa.ChunkedArray, options: ReadOptions) -> NDArray[Any]:
    if pa.types.is_struct(column.type):
        column = column.combine_chunks().field("bytes")
    if column.null_count:
        raise GlyphmatchError("Some rows hold no image, or only its path.")
    if not pa.types.is_nested(column.type):
        files = enumerate(column.to_pylist(), 1)
        pictures = (Pages(BytesIO(file), f"Image {number:,}").picture(0) for number, file in files)
        return stack_pictures(pictures, options | {"cut_out": False}, is_dataset=True)
    values, shape = column.combine_chunks(), [len(column)]
    while hasattr(values, "value_lengths"):
        if len(lengths := values.value_lengths().unique()) != 1:
            raise GlyphmatchError("Its images differ in size.")
        values, shape = values.flatten(), [*shape, lengths[0].as_py()]
    return np.asarray(values).reshape(shape)


def _labels(table: pa.Table, column: int | None) -> NDArray[Any] | None:
    if column is None:
        return None
    values = table.column(column).to_pylist()
    if set(map(str, values)) <= {"-1", "None"}:  # How Hugging Face withholds a test part's labels.
        return None
    if None in values:
        raise GlyphmatchError(f"Image {values.index(None) + 1:,} has no label.")
    class_names = []
    with suppress(TypeError, KeyError, ValueError):
        features = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
        class_names = list(map(str, features[table.column_names[column]]["names"]))
    if class_names:
        return named(np.array(values), dict(enumerate(parse_labels(class_names).tolist())))
    return parse_labels(values) if isinstance(values[0], str) else np.array(values)
