"""Checks on the images and labels that users give a classifier."""

import sys
import warnings
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.tensors import as_tensor
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.layouts import square_side

_MOST_SPARSE_VALUES = 1 << 29
FEWEST_PIXELS = 64

# scikit-learn's estimator checks look for some of the words in these messages.


def as_batch(values: Any) -> Tensor:
    """Rows, grey images or colour images, as they are."""
    if hasattr(values, "toarray"):
        if prod(values.shape) > _MOST_SPARSE_VALUES:
            raise GlyphmatchError(
                f"Sparse input is made dense, up to {_MOST_SPARSE_VALUES:,} values, and this has "
                f"shape {values.shape}; reduce its columns first."
            )
        values = values.toarray()
    batch = as_tensor(values, "images")
    shape = tuple(batch.shape)
    if batch.ndim not in (2, 3, 4):
        raise GlyphmatchError(
            f"Reshape your data from shape {shape} to (n, features) or (n, height, width), with "
            "or without an axis of channels."
        )
    if 0 in shape[1:]:
        raise GlyphmatchError(
            f"There are 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    return batch.float() if batch.is_floating_point() and batch.itemsize < 4 else batch


def as_images(values: Any, fitted_shape: tuple[int, ...] | None = None) -> Tensor:
    """(n, height, width), with an axis of channels if there are several.

    Flat rows take the fitted shape, or else a square where they fill one, or else a height of 1.
    """
    images = as_batch(values)
    if images.ndim == 4 and 1 in (images.shape[1], images.shape[3]):
        images = images.squeeze(1 if images.shape[1] == 1 else 3)
    given = tuple(images.shape[1:])
    shape = fitted_shape or _natural_shape(given)
    if len(given) == 1 and given[0] != prod(shape):
        hint = _extra_column_hint(given[0] - 1 == prod(shape))
        raise GlyphmatchError(
            f"X has {given[0]} features, but glyphmatch is expecting {prod(shape)} features as "
            f"input, the number that it was fitted on{hint}."
        )
    if prod(given) != prod(shape) or not (len(given) == 1 or shape[0] == 1 or given == shape):
        given_size, fitted_size = (" x ".join(map(str, sides)) for sides in (given, shape))
        raise GlyphmatchError(
            f"The images have {given_size} pixels, but the model was fitted on {fitted_size}."
        )
    return images.reshape(len(images), *shape)


def _natural_shape(given: tuple[int, ...]) -> tuple[int, ...]:
    if len(given) > 1:
        return given
    return (side, side) if (side := square_side(given[0])) else (1, given[0])


def _extra_column_hint(is_likely: bool) -> str:
    return "; a column of labels or row numbers may have been left in X" if is_likely else ""


def check_not_flat(images: Tensor) -> None:
    """For models that look at shapes, which rows of unknown width do not have."""
    if images.ndim == 3 and images.shape[1] == 1:
        width = images.shape[2]
        is_near_square = width > 2 and bool(square_side(width - 1) or square_side(width - 2))
        raise GlyphmatchError(
            f"Rows of {width} pixels fill no square, so this model needs the images in shape "
            f"(n, height, width){_extra_column_hint(is_near_square)}."
        )


def check_no_label_column(images: Tensor, labels: NDArray[Any]) -> None:
    """Refuse a table of square images that still has its labels at either end."""
    pixels = images.shape[2] - 1
    if images.shape[1:] != (1, pixels + 1) or pixels < FEWEST_PIXELS or not square_side(pixels):
        return
    for name, column in (("first", 0), ("last", -1)):
        values = images[:, 0, column].double().cpu().numpy()
        if np.ptp(values) and labels.dtype.kind in "iuf" and (values == labels).all():
            raise GlyphmatchError(f"The {name} column of X holds the labels; leave it out.")


def as_labels(values: Any, count: int) -> NDArray[Any]:
    """One number or string for each of `count` images."""
    if values is None:
        raise GlyphmatchError("A classifier requires y to be passed, but the target y is None.")
    labels = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    # NumPy turns a list's numbers and NaNs into text if they stand among strings.
    if labels.dtype.kind == "T" or (labels.dtype.kind == "U" and isinstance(values, list | tuple)):
        labels = np.array(values, dtype=object)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
        if exceptions := sys.modules.get("sklearn.exceptions"):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, exceptions.DataConversionWarning, stacklevel=3)
    if labels.ndim != 1:
        raise GlyphmatchError(f"The labels must have shape (n,), not {labels.shape}.")
    if len(labels) != count:
        raise GlyphmatchError(f"There are {count:,} images but {len(labels):,} labels.")
    if labels.dtype == object:
        if len({isinstance(label, str) for label in labels}) > 1:
            raise GlyphmatchError("The labels mix text with numbers or missing values.")
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biufUS":
        raise GlyphmatchError("The labels must be integers or strings.")
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise GlyphmatchError("The labels must be classes, not NaN or continuous fractions.")
    return labels


def check_same_kind(labels: NDArray[Any], classes: NDArray[Any]) -> None:
    kinds = {labels.dtype.kind, classes.dtype.kind}
    if len(kinds) > 1 and kinds & {"U", "S"}:
        raise GlyphmatchError(
            f"These labels are like {labels[0].item()!r}, but the model's classes are like "
            f"{classes[0].item()!r}."
        )
