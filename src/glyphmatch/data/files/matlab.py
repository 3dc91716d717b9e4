"""MATLAB files of format 7 or earlier, with plain arrays or structs."""

import os
import pickle
import struct
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.files.arrays import pair_names
from glyphmatch.data.files.emnist import mapped
from glyphmatch.data.files.labels import named, parse_labels
from glyphmatch.data.files.stored import Stored, check_size
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.layouts import square_side

_PARSER = Path(__file__).with_name("matlab_parser.py")
_PARSER_BYTES, _PARSER_BYTES_PER_BYTE = 1 << 30, 16
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
_FORMAT_7_3 = 0x0200
_MATRIX, _COMPRESSED = 14, 15
_SAMPLE = 1024
_DAMAGED = "It is not a MATLAB file, or is truncated or damaged."


def read_matlab(path: Path) -> list[Stored]:
    arrays = dict(_flattened(_load(path)))
    return [_stored(arrays, images, labels) for images, labels in pair_names(arrays)]


def _flattened(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, value


def _load(path: Path) -> dict[str, Any]:
    size = _unpacked_size(path)
    check_size(unpacked_bytes=size)
    memory = _PARSER_BYTES + _PARSER_BYTES_PER_BYTE * size
    with subprocess.Popen(
        [sys.executable, "-P", _PARSER, path, str(memory)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # Each BLAS thread would take its share of the memory.
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    ) as parser:
        try:
            # The parser made this pickle from plain arrays; the user's file holds none.
            return dict(pickle.load(cast(IO[bytes], parser.stdout)))
        except (EOFError, pickle.UnpicklingError) as error:
            raise GlyphmatchError(_DAMAGED) from error


def _unpacked_size(path: Path) -> int:
    """From the tag of each variable, which for a compressed one opens its zlib stream."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(128)
        if not (order := _BYTE_ORDERS.get(header[126:])):
            return size  # Format 4, which has no compression.
        if struct.unpack(f"{order}H", header[124:126])[0] == _FORMAT_7_3:
            raise GlyphmatchError(
                "It is in MATLAB's format 7.3; save it again with save(..., '-v7')."
            )
        tag = struct.Struct(f"{order}II")
        try:
            while opening := file.read(tag.size):
                kind, length = tag.unpack(opening)
                if kind not in (_MATRIX, _COMPRESSED):
                    raise GlyphmatchError(_DAMAGED)
                end = file.tell() + length
                if kind == _COMPRESSED:
                    inner = zlib.decompressobj().decompress(file.read(1024), tag.size)
                    size += tag.unpack(inner)[1] - length
                file.seek(end)
        except (struct.error, zlib.error) as error:
            raise GlyphmatchError(_DAMAGED) from error
    return size


def _stored(arrays: dict[str, Any], images_name: str, labels_name: str | None) -> Stored:
    pixels = np.asarray(arrays[images_name])
    if labels_name is None:
        images = np.moveaxis(pixels, -1, 0) if _images_are_last(pixels, None) else pixels
        return Stored(images, None, transposed=pixels.ndim == 2)
    fields = {name.rpartition(".")[2]: value for name, value in arrays.items()}
    labels = np.atleast_1d(arrays[labels_name])
    if labels.dtype.kind in "OU":
        labels = _texts(arrays[labels_name])
    elif "mapping" in fields:
        labels = mapped(labels, np.asarray(fields["mapping"]))
    elif "key" in fields:
        labels = named(labels, dict(enumerate(_texts(fields["key"]).tolist(), start=1)))
    if labels.ndim == 2 and labels.shape[0] not in pixels.shape[:1] + pixels.shape[-1:]:
        labels = labels.T  # One-hot columns.
    is_column_major = pixels.ndim <= 2
    if len(labels) == 1:  # Loading drops dimensions of size 1.
        pixels, is_column_major = pixels[None], pixels.ndim == 1
    elif _images_are_last(pixels, len(labels)):
        pixels = np.moveaxis(pixels, -1, 0)
        # The layout of mldata.org's mnist-original.mat, whose pixels run row by row.
        is_column_major &= (images_name, labels_name) != ("data", "label")
    return Stored(pixels, labels, transposed=is_column_major)


def _images_are_last(pixels: NDArray[Any], count: int | None) -> bool:
    """Whether images run along the last axis. Without a `count`, they are taken to be square."""
    if pixels.ndim < 2 or pixels.dtype.kind not in "biuf" or not pixels.size:
        return False
    first_fits, last_fits = (
        length == count if count else bool(square_side(pixels.size // length))
        for length in (pixels.shape[0], pixels.shape[-1])
    )
    if not (first_fits and last_fits):
        return last_fits
    # Neighbouring images differ more than neighbouring pixels do.
    sample = pixels[:_SAMPLE, ..., :_SAMPLE].astype(np.float32)
    first_step, last_step = (np.square(np.diff(sample, axis=axis)).mean() for axis in (0, -1))
    return bool(last_step > first_step)


def _texts(value: Any) -> NDArray[Any]:
    """Names from a cell array, a padded character matrix or one row of characters."""
    names = list(value) if isinstance(value, str) else np.ravel(value).tolist()
    if not all(isinstance(name, str | int | float) and str(name).strip() for name in names):
        raise GlyphmatchError("Its class names must be text or numbers, and none may be empty.")
    return parse_labels([str(name).strip() for name in names])
