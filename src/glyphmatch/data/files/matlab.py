"""MATLAB files that hold a struct `dataset`, in EMNIST's layout or with a `key`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.files.emnist import mapped
from glyphmatch.data.files.labels import named, parse_labels
from glyphmatch.data.files.stored import Stored, check_size
from glyphmatch.errors import GlyphmatchError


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
    from scipy.io import loadmat

    check_size(unpacked_bytes=path.stat().st_size)
    with path.open("rb") as file:
        try:
            return dict(loadmat(file, simplify_cells=True))
        except NotImplementedError as error:
            raise GlyphmatchError(
                "It is in MATLAB's format 7.3; save it again with save(..., '-v7')."
            ) from error
        except Exception as error:  # SciPy answers damage with errors of a dozen kinds.
            raise GlyphmatchError("It is not a MATLAB file, or is truncated or damaged.") from error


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
