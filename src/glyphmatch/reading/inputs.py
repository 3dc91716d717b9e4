"""Pictures as Python callers give them: files, Pillow images, arrays and tensors."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

import torch
from PIL import Image

from glyphmatch._utils.tensors import as_tensor, value_range
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey, read_pages, to_grey
from glyphmatch.imaging.polarity import dark_on_light
from glyphmatch.imaging.scale import PixelScale
from glyphmatch.reading.layout.region import Region


def field_of(image: Any) -> Grey:
    """One value's picture, dark on light. A region is that already."""
    return image.image if isinstance(image, Region) else dark_on_light(next(pages_of(image)))


def pages_of(image: Any) -> Iterator[Grey]:
    if isinstance(image, str | PathLike):
        return read_pages(image)
    return iter([to_grey(image if isinstance(image, Image.Image) else _from_pixels(image))])


def _from_pixels(values: Any) -> Image.Image:
    pixels = as_tensor(values, "pixels").cpu()
    if pixels.ndim == 3 and len(pixels) in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = pixels.permute(1, 2, 0).contiguous()  # torchvision puts the channels first.
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not pixels.numel():
        raise GlyphmatchError(
            "The image must have shape (height, width), with or without 1, 3 or 4 channels, "
            f"not {tuple(pixels.shape)}."
        )
    if pixels.dtype != torch.uint8:
        pixels = pixels.float() - pixels.float().min().clamp(max=0)
        pixels = PixelScale(value_range(pixels, "pixels")[1] or 1.0, 0).to_bytes(pixels)
    return Image.fromarray(pixels.reshape(*pixels.shape[:2], -1).squeeze(2).numpy())
