"""The idx format in which MNIST and its relatives are published."""

import gzip
import zlib
from math import prod
from os import PathLike
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from glyphmatch.errors import GlyphmatchError

MAX_BYTES = 4 << 30

_GZIP_MAGIC = b"\x1f\x8b"
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: str | PathLike[str]) -> NDArray[Any]:
    """The array in an idx file, zipped with gzip or not, whatever its name. It is read-only."""
    with Path(path).open("rb") as stream:
        return parse_idx(stream, str(path))


def parse_idx(stream: IO[bytes], name: str) -> NDArray[Any]:
    """Like `read_idx`, from an open file. `name` stands for it in errors."""
    zipped = stream.read(2) == _GZIP_MAGIC
    stream.seek(0)
    try:
        return _parse(cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if zipped else stream, name)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GlyphmatchError(f"{name} is cut short or damaged.") from error


def _parse(stream: IO[bytes], name: str) -> NDArray[Any]:
    magic = stream.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _DTYPES or not 1 <= magic[3] <= 4:
        raise GlyphmatchError(f"{name} is not an idx file.")
    dtype = np.dtype(_DTYPES[magic[2]])
    shape = np.frombuffer(_exactly(stream, 4 * magic[3]), ">u4").tolist()
    if (size := prod(shape) * dtype.itemsize) > MAX_BYTES:
        raise GlyphmatchError(f"{name} declares more than the limit of {MAX_BYTES >> 30} GiB.")
    values = np.frombuffer(_exactly(stream, size), dtype).reshape(shape)
    # Reading to the end also makes gzip test its checksum.
    if stream.read(1):
        raise GlyphmatchError(f"{name} is longer than its header says.")
    return values.astype(dtype.newbyteorder("="), copy=False)


def _exactly(stream: IO[bytes], size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise EOFError
    return content
