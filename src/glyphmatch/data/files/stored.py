"""Pixels and labels as a file stores them, and how they become upright bytes."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.tensors import as_tensor
from glyphmatch.data.files.labels import clean_labels
from glyphmatch.data.idx import MAX_BYTES
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.scale import PixelScale

MAX_IMAGES = 2_000_000

SAMPLE_SHEET_SUFFIX = ".samples.png"
"""Ends the name of the picture beside a model, which is never training data."""

_POLARITY_SAMPLE = 500
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Stored:
    pixels: NDArray[Any]
    labels: NDArray[Any]
    transposed: bool = False
    """Whether the file's layout or name says that pixels run column by column."""

    def upright(self, transpose: bool | None, pixel_max: float | None) -> LabelledImages:
        images = _grey_images(self.pixels)
        check_size(len(images))
        labels = clean_labels(self.labels, len(images))
        values = as_tensor(images, "images")
        levels = PixelScale.settle(values, pixel_max).to_bytes(values).numpy()
        if self.transposed if transpose is None else transpose:
            levels = levels.transpose(0, 2, 1)
        if _is_dark_on_light(levels):
            levels = 255 - levels
        return LabelledImages(np.ascontiguousarray(levels), labels)


def check_size(images: int = 0, unpacked_bytes: int = 0) -> None:
    if images > MAX_IMAGES:
        raise GlyphmatchError(f"There are more than the limit of {MAX_IMAGES:,} images.")
    if unpacked_bytes > MAX_BYTES:
        raise GlyphmatchError(f"The data takes more than the limit of {MAX_BYTES >> 30} GiB.")


def square_side(pixels: int) -> int | None:
    return side if (side := isqrt(pixels)) ** 2 == pixels else None


def _grey_images(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.size == 0:
        raise GlyphmatchError("There are no images.")
    if pixels.dtype.kind not in "biuf":
        raise GlyphmatchError("The images must be an array of numbers.")
    if pixels.ndim == 4 and pixels.shape[1] in (1, 3) and pixels.shape[3] not in (1, 3):
        pixels = np.moveaxis(pixels, 1, 3)
    if pixels.ndim == 4 and pixels.shape[3] in (1, 3):
        return pixels[..., 0] if pixels.shape[3] == 1 else _luma(pixels)
    if pixels.ndim == 3:
        return pixels
    if pixels.ndim == 2 and (side := square_side(pixels.shape[1])):
        return pixels.reshape(-1, side, side)
    raise GlyphmatchError(
        "The images must have shape (n, height, width), with or without colour channels, or be "
        f"flat rows that fill a square, not {pixels.shape}."
    )


def _luma(colours: NDArray[Any]) -> NDArray[Any]:
    grey = np.einsum("nyxc,c->nyx", colours, _LUMA)
    # Rounding must not lift white above 1, which would change the scale.
    return np.asarray(grey.clip(max=colours.max()))


def _is_dark_on_light(images: NDArray[np.uint8]) -> bool:
    """Whether nearly every image has marks well below the level of its edge, and none above."""
    sample = images[:: -(-len(images) // _POLARITY_SAMPLE)]
    edges = np.hstack([sample[:, 0], sample[:, -1], sample[:, :, 0], sample[:, :, -1]])
    ground = np.median(edges, axis=1)
    darker, lighter = ground - sample.min(axis=(1, 2)), sample.max(axis=(1, 2)) - ground
    return bool(np.sum(darker > 2 * lighter) > 0.8 * np.sum(darker + lighter > 0))
