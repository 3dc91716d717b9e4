"""Input that a model compares just as it is given: features, or pixels on any scale."""

from dataclasses import dataclass
from math import prod
from typing import Self

import torch
from torch import Tensor

from glyphmatch._utils.tensors import value_range
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.scale import OVERSHOOT, PixelScale
from glyphmatch.models.expectations import grey_sample, look_like_pictures
from glyphmatch.models.inputs import FEWEST_PIXELS

_VALUES_PER_BLOCK = 1 << 17
_SAMPLE_ROWS = 200
# That a batch like the centred training images has not one negative pixel.
_LEAST_CHANCE = 1e-3


@dataclass(frozen=True)
class FeatureScale:
    """Stands in for `PixelScale` where nothing may be rounded."""

    pixel_max: float
    brightest: float
    """As for `PixelScale`, in case the values are pixels."""
    gain: float
    """Stored values over given ones: 255 for bytes that were divided by 255, and otherwise 1."""
    is_picture: bool
    darkest: float = 0.0
    centred: float = 0.0
    """The share of the pictures that were centred on zero, as by torchvision's `Normalize`."""

    @classmethod
    def settle(cls, values: Tensor, is_picture: bool) -> Self:
        low, high = value_range(values, "images")
        is_unit = 0 < high <= 1 + OVERSHOOT or values.dtype == torch.bool
        sample = values[:: max(1, len(values) // _SAMPLE_ROWS)]
        were_bytes = is_unit and bool(_as_levels(sample)[1].all())
        centred = _centred_share(values) if is_picture and low < 0 else 0.0
        pixel_max, gain = 1.0 if is_unit else 255.0, 255.0 if were_bytes else 1.0
        return cls(pixel_max, high, gain, is_picture, low, centred)

    def convert(self, values: Tensor) -> Tensor:
        """The values times `gain`, as bytes if that loses nothing. May return its input."""
        if values.dtype == torch.bool:
            values = values.to(torch.uint8) * int(self.pixel_max if self.is_picture else 1)
        self._check_scale(values)
        if self.gain == 1:
            return values
        parts = []
        for part in torch.split(values.reshape(-1), _VALUES_PER_BLOCK):
            levels, is_exact = _as_levels(part)
            parts.append(
                levels.byte() if is_exact.all() else levels.where(is_exact, part.double() * 255)
            )
        return torch.cat(parts).view(values.shape)

    def _check_scale(self, values: Tensor) -> None:
        low, high = value_range(values, "images")
        # A scaler that was fitted on other images can put a few pixels far out, but not most.
        limit = 2 * max(self.brightest, -self.darkest, 1)
        is_too_bright = high > limit and values.mean(dtype=torch.float32) > limit
        if self.is_picture:
            if max(low, self.darkest) >= 0:
                PixelScale(self.pixel_max, self.brightest).check_not_unit(high)
            differs = is_too_bright or self._differs_in_centring(values, low)
        else:
            # Features may lie anywhere, so only wide rows of bytes are taken for a slip.
            is_wide = prod(values.shape[1:]) >= FEWEST_PIXELS
            differs = is_too_bright and is_wide and high <= 255 and not (values % 1).any()
        if differs and self.darkest < self.brightest:
            raise GlyphmatchError(
                f"These values run from {low:.3g} to {high:.3g}, but the model was fitted on "
                f"{self.darkest:.3g} to {self.brightest:.3g}; scale them like the training images."
            )

    def _differs_in_centring(self, images: Tensor, low: float) -> bool:
        if low < 0:
            if grey_sample(images).median() < self.darkest - 0.1 * (self.brightest - self.darkest):
                return True
            return low < 2 * self.darkest and self.centred == 0 and _centred_share(images) > 0.5
        if self.centred < 0.5 or len(images) == 0:
            return False
        darkest, lightest = grey_sample(images).flatten(1).aminmax(dim=1)
        return (1 - self.centred) ** int((darkest < lightest).sum()) < _LEAST_CHANCE


def _centred_share(images: Tensor) -> float:
    """Of images whose zero is no longer black. Noise and resampling alone do not do that."""
    if not look_like_pictures(images):
        return 0.0
    pixels = grey_sample(images).flatten(1)
    darkest, lightest = pixels.aminmax(dim=1)
    is_mostly_negative = pixels.median(dim=1).values < -0.001 * (lightest - darkest)
    return float((is_mostly_negative | (darkest < -0.9 * lightest.abs())).float().mean())


def _as_levels(values: Tensor) -> tuple[Tensor, Tensor]:
    """The nearest of 0-255 to each value times 255, and whether the value is that over 255."""
    values = values if values.dtype == torch.float64 else values.float()
    scaled = values * 255
    levels = scaled.round().clamp_(0, 255)
    return levels, scaled.sub_(levels).abs_() <= levels * (2 * torch.finfo(values.dtype).eps)
