"""NumPy's archives of arrays."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from glyphmatch.data.files.stored import Stored, check_size
from glyphmatch.errors import GlyphmatchError

# Names of (images, labels), in lower case.
_TRAINING_NAMES = (
    ("images", "labels"),
    ("x_train", "y_train"),
    ("train_images", "train_labels"),
    ("x", "y"),
    ("images", "target"),
    ("data", "target"),
    ("arr_0", "arr_1"),
)
_TEST_NAMES = (("x_test", "y_test"), ("test_images", "test_labels"))

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, TokenError)


def read_npz(path: Path) -> list[Stored]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as packed:
                check_size(unpacked_bytes=sum(entry.file_size for entry in packed.infolist()))
            return _parts(NpzFile(file, allow_pickle=False))
        except (*_DAMAGE, OSError) as error:
            raise GlyphmatchError("It is not an npz file, or is truncated or damaged.") from error


def _parts(archive: NpzFile) -> list[Stored]:
    if not (train := _find_part(archive, _TRAINING_NAMES)):
        held = ", ".join(archive.files[:10]) or "none"
        raise GlyphmatchError(f"It needs arrays named images and labels, but holds {held}.")
    return train + _find_part(archive, _TEST_NAMES)


def _find_part(archive: NpzFile, pairs: tuple[tuple[str, str], ...]) -> list[Stored]:
    names = {name.lower(): name for name in archive.files}
    for images, labels in pairs:
        if images in names and labels in names:
            return [Stored(_array(archive, names[images]), _array(archive, names[labels]))]
    return []


def _array(archive: NpzFile, name: str) -> NDArray[Any]:
    try:
        return np.asarray(archive[name])
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise zipfile.BadZipFile from error
        raise GlyphmatchError(
            f"The array {name} holds pickled Python objects, which could run code; save it again "
            "as numbers, or as text with .astype(str)."
        ) from error
