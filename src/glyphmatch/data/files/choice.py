"""Choosing the reader for a path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glyphmatch.data.files.idx import is_idx_name, read_idx_pair
from glyphmatch.data.files.matlab import read_matlab
from glyphmatch.data.files.npz import read_npz
from glyphmatch.data.files.stored import Stored
from glyphmatch.data.files.table.reader import read_table
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), 'Save the sheet as "CSV UTF-8".'),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z"), "Unpack the archive first."),
    ".npy": "Put images and labels in one file, with numpy.savez.",
}


def read_labelled(
    path: str | os.PathLike[str],
    *,
    transpose: bool | None = None,
    label_column: str | int | None = None,
    pixel_max: float | None = None,
    cut_out: bool = False,
) -> LabelledImages:
    """The labelled images in a file or folder; the training part, where it has two.

    Args:
        path: a folder for each class, or an npz, idx, CSV or MATLAB file.
        transpose: whether pixels are stored column by column. By default only those of MATLAB
            files and of files named like EMNIST's are taken to be.
        label_column: a CSV's column of labels: a name, a position from 1, "first" or "last".
        pixel_max: the value of full ink. By default 1 if no pixel is above 1, else 255.
        cut_out: cut even a folder's small, clean images as `read` would, which is slower.
    """
    with _blamed_on(path):
        parts = _stored_parts(Path(path), label_column, cut_out)
        return next(parts).upright(transpose, pixel_max)


def read_parts(
    path: str | os.PathLike[str],
    *,
    transpose: bool | None = None,
    label_column: str | int | None = None,
    pixel_max: float | None = None,
) -> list[LabelledImages]:
    """Like `read_labelled`, but [training part, test part] where the file or folder has both."""
    with _blamed_on(path):
        parts = _stored_parts(Path(path), label_column, cut_out=False)
        return [part.upright(transpose, pixel_max) for part in parts]


def _stored_parts(path: Path, label_column: str | int | None, cut_out: bool) -> Iterator[Stored]:
    path = path.expanduser()
    name = path.name.lower()
    if not (path.is_file() or path.is_dir()):
        raise GlyphmatchError("There is no such file or folder.")
    if path.is_file() and name.removesuffix(".gz").endswith(_TABLE_SUFFIXES):
        yield read_table(path, label_column)
    elif label_column is not None:
        raise GlyphmatchError("Only a CSV file has a label column to choose.")
    elif path.is_dir():
        from glyphmatch.data.files.folder import class_roots, read_folder

        yield from (read_folder(root, cut_out) for root in class_roots(path))
    elif name.endswith(".npz"):
        yield from read_npz(path)
    elif name.endswith(".mat"):
        yield from read_matlab(path)
    elif path.suffix.lower() not in _ADVICE and is_idx_name(path):
        yield read_idx_pair(path)
    else:
        forms = "Labelled images must be a folder for each class, or an npz, idx, CSV or mat file."
        raise GlyphmatchError(_ADVICE.get(path.suffix.lower(), forms))


@contextmanager
def _blamed_on(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except GlyphmatchError as error:
        if str(error).startswith((f"{Path(path)} ", f"{Path(path)}{os.sep}")):
            raise
        raise GlyphmatchError(f"{path}: {error}") from error
