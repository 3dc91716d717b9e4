"""The functions that read users' data, and the choice of a format for each path."""

import logging
import os
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from glyphmatch.data.files.arrays import is_array_file, read_array_file
from glyphmatch.data.files.folder import (
    TABLE_SUFFIXES,
    folder_parts,
    format_suffix,
    read_image_folder,
)
from glyphmatch.data.files.image_list import find_image_list
from glyphmatch.data.files.labels import with_class_names
from glyphmatch.data.files.matlab import read_matlab
from glyphmatch.data.files.parquet import read_parquet
from glyphmatch.data.files.pixel_table import read_pixel_table
from glyphmatch.data.files.stored import ReadOptions, Stored, check_size
from glyphmatch.data.labelled import LabelledImages, UnlabelledImages
from glyphmatch.data.text_tables import open_text, read_head
from glyphmatch.errors import GlyphmatchError, blamed_on

_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), 'Save the sheet as "CSV UTF-8".'),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz"), "Unpack the archive first."),
    **dict.fromkeys((".arrow", ".feather", ".json", ".jsonl"), "Convert it to parquet or CSV."),
    **dict.fromkeys(
        (".h5", ".hdf5", ".pkl", ".pickle", ".pt", ".pth", ".tfrecord"),
        "Convert it with numpy.savez(file, images=..., labels=...).",
    ),
}
_FORMS = (
    "It is not labelled images in a known form; convert it to a folder for each class, or to an "
    "npz, idx, CSV, parquet or MATLAB file."
)


def read_labelled(path: str | os.PathLike[str], **options: Unpack[ReadOptions]) -> LabelledImages:
    """The labelled images in a file, folder or zip; the training part, where it has two.

    Args:
        path: a folder for each class, a table of file names and labels, or an npz, npy, idx, CSV,
            parquet or MATLAB file; or a folder or zip that holds one of these.
        transpose: whether pixels are stored column by column. By default only flat rows in MATLAB
            files, and files named like EMNIST's, are taken to be.
        label_column: a table's column of labels: a name, a position from 1, "first" or "last".
        pixel_max: the value of full ink. By default 1 if no pixel is much above 1, else 255.
        classes: names for numbered labels, as a list or as text such as "A-Z" or "cat,dog".
        colour: keep colour images as (n, height, width, 3), and do not turn them grey.
        cut_out: cut even small, clean image files as `read` would, which is slower.

    Example:
        >>> import numpy as np
        >>> np.savez("two.npz", images=np.zeros((2, 8, 8)), labels=[0, 1])
        >>> read_labelled("two.npz", classes="no,yes").labels.tolist()
        ['no', 'yes']
    """
    with _stored_parts(path, options) as parts:
        return _labelled([next(parts)], options)[0]


def read_parts(
    path: str | os.PathLike[str], **options: Unpack[ReadOptions]
) -> list[LabelledImages]:
    """Like `read_labelled`, but [training part, test part] where both are there with labels."""
    with _stored_parts(path, options) as parts:
        train, *test = parts
        if test and test[0].labels is None:
            logging.getLogger(__name__).warning(
                "The test part of %s has no labels; name it as the test data to predict it.", path
            )
            test = []
        return _labelled([train, *test], options)


def read_test(
    path: str | os.PathLike[str], **options: Unpack[ReadOptions]
) -> LabelledImages | UnlabelledImages:
    """Like `read_labelled`, but the test part where there are two, and it may lack labels."""
    with _stored_parts(path, options) as parts:
        *_, test = parts
        if test.labels is not None:
            return _labelled([test], options)[0]
        images = test.upright(options)
        return UnlabelledImages(images, test.names or [str(n + 1) for n in range(len(images))])


def _labelled(parts: list[Stored], options: ReadOptions) -> list[LabelledImages]:
    labelled = [part.labelled(options) for part in parts]
    if (classes := options.get("classes")) is None:
        return labelled
    return with_class_names(labelled, classes)


@contextmanager
def _stored_parts(path: str | os.PathLike[str], options: ReadOptions) -> Iterator[Iterator[Stored]]:
    """The training part, then any test part, each read when asked for. Errors name the path."""
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}.")
    given = Path(path).expanduser()
    with blamed_on(given), closing(_read(given, options)) as parts:
        yield parts


def _read(path: Path, options: ReadOptions) -> Generator[Stored, None, None]:
    suffix = format_suffix(path)
    if path.is_dir():
        yield from _read_folder(path, options)
    elif not path.is_file():
        raise GlyphmatchError("There is no such file or folder.")
    elif suffix in _ADVICE:
        raise GlyphmatchError(_ADVICE[suffix])
    elif suffix == ".zip":
        yield from _read_zip(path, options)
    elif suffix == ".parquet":
        yield read_parquet([path], options)
    elif suffix == ".mat" or is_array_file(path):
        _refuse_label_column(options)
        yield from read_matlab(path) if suffix == ".mat" else read_array_file(path)
    elif suffix not in TABLE_SUFFIXES and not _is_text(path):
        raise GlyphmatchError(_FORMS)
    elif listed := find_image_list(path, head := read_head(path)):
        yield from listed.read(options)
    else:
        yield read_pixel_table(path, head, options.get("label_column"))


def _read_folder(folder: Path, options: ReadOptions) -> Iterator[Stored]:
    parts = folder_parts(folder, options.get("label_column"))
    if not parts:
        _refuse_label_column(options)
        yield read_image_folder(folder, options)
    for paths in parts:
        with blamed_on(paths[0]):
            if len(paths) > 1:
                yield read_parquet(paths, options)
            else:
                yield from islice(_read(paths[0], options), 2 // len(parts))


def _read_zip(path: Path, options: ReadOptions) -> Iterator[Stored]:
    with TemporaryDirectory(prefix="glyphmatch-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                entries = archive.infolist()
                check_size(len(entries), sum(entry.file_size for entry in entries))
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise GlyphmatchError(f"It cannot be unpacked: {error}.") from error
        try:
            yield from _read_folder(Path(folder), options)
        except GlyphmatchError as error:
            raise GlyphmatchError(str(error).replace(folder, str(path))) from error


def _is_text(path: Path) -> bool:
    with open_text(path) as file:
        return not {"\0", "\N{REPLACEMENT CHARACTER}"} & set(file.read(1024))


def _refuse_label_column(options: ReadOptions) -> None:
    if options.get("label_column") is not None:
        raise GlyphmatchError("Only a table, such as a CSV file, has a label column to choose.")
