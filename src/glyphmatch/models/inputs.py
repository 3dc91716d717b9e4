"""Checks on the images and labels that users give a classifier."""

from math import isqrt, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.tensors import as_tensor
from glyphmatch.errors import GlyphmatchError


def as_images(values: Any, fitted_shape: tuple[int, int] | None = None) -> Tensor:
    """(n, height, width). Flat rows take the fitted shape, or else a square where they fill one."""
    images = as_tensor(values, "images")
    if images.ndim == 4 and images.shape[1] == 1:
        images = images[:, 0]
    elif images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    given = tuple(images.shape[1:])
    if images.ndim not in (2, 3) or 0 in given:
        raise GlyphmatchError(
            "The images must have shape (n, pixels), (n, height, width) or (n, 1, height, width), "
            f"not {tuple(images.shape)}."
        )
    shape = fitted_shape or _natural_shape(given)
    is_flat = len(given) == 1 or shape[0] == 1
    if prod(given) != prod(shape) or not (is_flat or given == shape):
        raise GlyphmatchError(
            f"The images have {' x '.join(map(str, given))} pixels, but the model was fitted on "
            f"{shape[0]} x {shape[1]} ({prod(shape)})."
        )
    return images.reshape(len(images), *shape)


def _natural_shape(given: tuple[int, ...]) -> tuple[int, int]:
    if len(given) == 2:
        return given[0], given[1]
    side = isqrt(given[0])
    return (side, side) if side * side == given[0] else (1, given[0])


def as_labels(values: Any, count: int) -> NDArray[Any]:
    """One number or string for each of `count` images."""
    labels = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    # NumPy turns a list's numbers and NaNs into text if they stand among strings.
    if labels.dtype.kind == "T" or (labels.dtype.kind == "U" and isinstance(values, list | tuple)):
        labels = np.array(values, dtype=object)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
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
        raise GlyphmatchError("The labels must be integers or strings, not NaN or fractions.")
    return labels


def check_same_kind(labels: NDArray[Any], classes: NDArray[Any]) -> None:
    kinds = {labels.dtype.kind, classes.dtype.kind}
    if len(kinds) > 1 and kinds & {"U", "S"}:
        raise GlyphmatchError(
            f"These labels are like {labels[0].item()!r}, but the model's classes are like "
            f"{classes[0].item()!r}."
        )
