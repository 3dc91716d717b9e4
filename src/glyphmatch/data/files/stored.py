"""Pixels and labels as a file stores them, and how they become upright bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.tensors import as_tensor
from glyphmatch.data.files.labels import clean_labels
from glyphmatch.data.idx import MAX_BYTES
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.layouts import as_grey, square_side
from glyphmatch.imaging.polarity import mostly_dark_ink
from glyphmatch.imaging.scale import PixelScale

MAX_IMAGES = 2_000_000

SAMPLE_SHEET_SUFFIX = ".samples.png"
"""Ends the name of the picture beside a model, which is never training data."""


class ReadOptions(TypedDict, total=False):
    """`read_labelled` describes them."""

    transpose: bool | None
    label_column: str | int | None
    pixel_max: float | None
    classes: str | Sequence[Any] | None
    colour: bool
    cut_out: bool


@dataclass(frozen=True)
class Stored:
    pixels: NDArray[Any]
    labels: NDArray[Any] | None
    transposed: bool = False
    """Whether the file's layout or name says that pixels run column by column."""
    names: list[str] | None = None
    """What the file calls its images, where they have no labels."""
    from_pictures: bool = False

    def upright(self, options: ReadOptions) -> NDArray[np.uint8]:
        images = _images(self.pixels)
        check_size(len(images))
        values = as_tensor(images, "images")
        values = PixelScale.settle(values, options.get("pixel_max")).to_bytes(values)
        levels = (values if options.get("colour") else as_grey(values)).numpy()
        if self.transposed if (transpose := options.get("transpose")) is None else transpose:
            levels = levels.swapaxes(1, 2)
        if levels.ndim == 3 and mostly_dark_ink(levels):
            levels = 255 - levels
        return np.ascontiguousarray(levels)

    def labelled(self, options: ReadOptions) -> LabelledImages:
        images = self.upright(options)
        if self.labels is None:
            raise GlyphmatchError(
                "It has images but no labels, like Kaggle's test.csv. Labels come from a label "
                "column, a folder for each class, a table of file names, or a file of labels "
                "beside it and named alike."
            )
        return LabelledImages(images, clean_labels(self.labels, len(images)), self.from_pictures)


def check_size(images: int = 0, unpacked_bytes: int = 0) -> None:
    if images > MAX_IMAGES:
        raise GlyphmatchError(f"There are more than the limit of {MAX_IMAGES:,} images.")
    if unpacked_bytes > MAX_BYTES:
        raise GlyphmatchError(f"The data takes more than the limit of {MAX_BYTES >> 30} GiB.")


def has_colour(pixels: NDArray[Any]) -> bool:
    """Whether the channels, which come last, differ anywhere."""
    return bool((pixels[..., 1:] != pixels[..., :1]).any())


def _images(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.size == 0:
        raise GlyphmatchError("There are no images.")
    if pixels.dtype.kind not in "biuf":
        raise GlyphmatchError("The images must be an array of numbers.")
    if pixels.ndim == 4 and pixels.shape[1] in (1, 3) and pixels.shape[3] not in (1, 3):
        pixels = np.moveaxis(pixels, 1, 3)
    if pixels.ndim == 4 and pixels.shape[3] in (1, 3):
        return pixels if has_colour(pixels) else pixels[..., 0]
    if pixels.ndim == 3:
        return pixels
    if pixels.ndim == 2 and (side := square_side(pixels.shape[1])):
        return pixels.reshape(-1, side, side)
    raise GlyphmatchError(
        "The images must have shape (n, height, width), with or without colour channels, or be "
        f"flat rows that fill a square, not {pixels.shape}."
    )
