"""How arrays hold images: as flat rows that fill a square, or with an axis of channels."""

from math import isqrt

import torch
from torch import Tensor

from glyphmatch.errors import GlyphmatchError

_LUMA = (0.299, 0.587, 0.114)


def square_side(pixels: int) -> int | None:
    return side if (side := isqrt(pixels)) ** 2 == pixels else None


def channel_axis(images: Tensor) -> int:
    """Of colour images, which have four dimensions."""
    return 3 if images.shape[3] <= images.shape[1] else 1


def as_grey(images: Tensor) -> Tensor:
    """uint8 images, grey or RGB, as (n, height, width)."""
    if images.ndim == 3:
        return images
    planes = images.unbind(channel_axis(images))
    if len(planes) != len(_LUMA):
        raise GlyphmatchError(f"This model needs grey or RGB images, not {len(planes)} channels.")
    grey = torch.zeros_like(planes[0], dtype=torch.float32)
    for plane, weight in zip(planes, _LUMA, strict=True):
        grey.add_(plane, alpha=weight)
    return grey.round_().byte()
