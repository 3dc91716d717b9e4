"""MATLAB files that hold a struct `dataset`, in EMNIST's layout or with a `key`."""

import os
import pickle
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.files.emnist import mapped
from glyphmatch.data.files.labels import named, parse_labels
from glyphmatch.data.files.stored import Stored, check_size
from glyphmatch.errors import GlyphmatchError

_PARSER = Path(__file__).with_name("matlab_parser.py")
_PARSER_BYTES, _PARSER_BYTES_PER_BYTE = 1 << 30, 16
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
_FORMAT_7_3 = 0x0200
_MATRIX, _COMPRESSED = 14, 15
_DAMAGED = "It is not a MATLAB file, or is truncated or damaged."


def read_matlab(path: Path) -> list[Stored]:
    variables = _load(path)
    dataset = variables.get("dataset", variables)
    if isinstance(dataset, dict):
        parts = [dataset[name] for name in ("train", "test") if name in dataset] or [dataset]
        if all(isinstance(part, dict) and {"images", "labels"} <= set(part) for part in parts):
            return [_stored(part, dataset) for part in parts]
    raise GlyphmatchError(
        "It needs a struct named dataset with images and labels, or with train.images and "
        "train.labels."
    )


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


def _stored(part: dict[str, Any], dataset: dict[str, Any]) -> Stored:
    pixels, labels = np.asarray(part["images"]), np.atleast_1d(part["labels"])
    if labels.dtype.kind in "OU":
        labels = _texts(part["labels"])
    elif "mapping" in dataset:
        labels = mapped(labels, np.asarray(dataset["mapping"]))
    elif "key" in dataset:
        labels = named(labels, dict(enumerate(_texts(dataset["key"]).tolist(), start=1)))
    if len(labels) == 1:  # Loading drops dimensions of size 1.
        pixels = pixels[None]
    elif pixels.ndim > 1 and pixels.shape[0] != len(labels) == pixels.shape[-1]:
        pixels = np.moveaxis(pixels, -1, 0)
    return Stored(pixels, labels, transposed=pixels.ndim == 2)


def _texts(value: Any) -> NDArray[Any]:
    """Names from a cell array, a padded character matrix or one row of characters."""
    names = list(value) if isinstance(value, str) else np.ravel(value).tolist()
    if not all(isinstance(name, str | int | float) and str(name).strip() for name in names):
        raise GlyphmatchError("Its class names must be text or numbers, and none may be empty.")
    return parse_labels([str(name).strip() for name in names])
