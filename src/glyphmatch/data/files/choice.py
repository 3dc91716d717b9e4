"""Choosing the reader for a path."""

import os
from pathlib import Path

from glyphmatch.data.files.npz import read_npz
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError


def read_labelled(
    path: str | os.PathLike[str],
    *,
    transpose: bool | None = None,
    label_column: str | int | None = None,
    pixel_max: float | None = None,
) -> LabelledImages:
    """The labelled images in a file or folder; the training part, where it has two."""
    return read_parts(path, transpose=transpose, label_column=label_column, pixel_max=pixel_max)[0]


def read_parts(
    path: str | os.PathLike[str],
    *,
    transpose: bool | None = None,
    label_column: str | int | None = None,
    pixel_max: float | None = None,
) -> list[LabelledImages]:
    """[training part], or [training part, test part] where the file or folder has both."""
    try:
        return [part.upright(transpose, pixel_max) for part in read_npz(Path(path))]
    except GlyphmatchError as error:
        raise GlyphmatchError(f"{path}: {error}") from error
