"""Users' pixel values, on whatever scale, as 0-255."""

from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Self

import torch
from torch import Tensor

from glyphmatch._utils.tensors import value_range
from glyphmatch._utils.threads import blocks
from glyphmatch.errors import GlyphmatchError

OVERSHOOT = 0.3
"""How far past their range, as a share of it, resampling may leave pixels."""

# Fractions that stay under this level of 255 would lose most of their detail to rounding.
_FEWEST_LEVELS = 32
# Beside training pixels this bright, a batch that stays within 0-1 is on another scale.
_PLAINLY_ABOVE_ONE = 8
_VALUES_PER_BLOCK = 1 << 20


@dataclass(frozen=True)
class PixelScale:
    """The value that means full ink, and the largest value that training showed."""

    pixel_max: float
    brightest: float

    @classmethod
    def settle(cls, images: Tensor, pixel_max: float | None = None) -> Self:
        """The stated scale, or else 0-1 where no pixel is far above 1, or else 0-255."""
        darkest, brightest = value_range(images, "images")
        if pixel_max is None:
            is_unit = 0 < brightest <= 1 + OVERSHOOT or images.dtype == torch.bool
            scale = cls(1.0 if is_unit else 255.0, brightest)
            if brightest * scale.gain < _FEWEST_LEVELS and _has_fractions(images, scale.gain):
                raise GlyphmatchError(
                    f"These values run from {darkest:g} to {brightest:g}, so they are not pixels "
                    "on 0-1 or 0-255; rescale them, or state their scale with pixel_max."
                )
            return scale
        if not isinstance(pixel_max, Real) or not 0 < float(pixel_max) < inf:
            raise GlyphmatchError(f"pixel_max must be a positive number, not {pixel_max!r}.")
        return cls(float(pixel_max), brightest)

    @property
    def gain(self) -> float:
        """Levels of 255 for each unit of the pixels."""
        return 255 / self.pixel_max

    def to_bytes(self, images: Tensor) -> Tensor:
        """The images as uint8, rounded to the nearest of 256 levels. May return its input."""
        if images.dtype == torch.bool:
            return images.to(torch.uint8) * 255
        self._check_range(images)
        if self.pixel_max == 255 and not images.is_floating_point():
            return images.to(torch.uint8)
        values = images.reshape(-1)
        levels = torch.empty_like(values, dtype=torch.uint8)
        for block in blocks(len(values), _VALUES_PER_BLOCK):
            levels[block] = (values[block].double() * self.gain).round_().clamp_(0, 255)
        return levels.view(images.shape)

    convert = to_bytes

    def check_not_unit(self, high: float) -> None:
        """Refuse pixels up to `high` that are on 0-1, if the training images were not."""
        if 0 < high <= 1 + OVERSHOOT and self.brightest >= _PLAINLY_ABOVE_ONE:
            raise GlyphmatchError(
                f"These pixels lie in 0-1, but the model was fitted on 0-{self.pixel_max:g}; "
                "scale them like the training images."
            )

    def _check_range(self, images: Tensor) -> None:
        low, high = value_range(images, "images")
        excess = max(-low, high - self.pixel_max)
        is_overshoot = excess <= OVERSHOOT * min(self.brightest, self.pixel_max)
        # Whole numbers were not resampled, so theirs is no overshoot.
        if excess * self.gain > 0.25 and not (is_overshoot and _has_fractions(images)):
            raise GlyphmatchError(
                f"Pixels must lie in 0-{self.pixel_max:g}, but these run from {low:g} to "
                f"{high:g}; rescale them, or state their scale with pixel_max when fitting."
            )
        self.check_not_unit(high)


def _has_fractions(images: Tensor, gain: float = 1) -> bool:
    if not images.is_floating_point():
        return False
    parts = (part.double() * gain for part in torch.split(images.reshape(-1), _VALUES_PER_BLOCK))
    return any(bool(((part - part.round()).abs() > 1e-4).any()) for part in parts)
