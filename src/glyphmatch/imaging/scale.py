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
        """The stated scale, or else 0-1 where no pixel is above 1, or else 0-255."""
        _, brightest = value_range(images, "images")
        if pixel_max is None:
            unit = 0 < brightest <= 1 or images.dtype == torch.bool
            return cls(1.0 if unit else 255.0, brightest)
        if not isinstance(pixel_max, Real) or not 0 < float(pixel_max) < inf:
            raise GlyphmatchError(f"pixel_max must be a positive number, not {pixel_max!r}.")
        return cls(float(pixel_max), brightest)

    def to_bytes(self, images: Tensor) -> Tensor:
        """The images as uint8, rounded to the nearest of 256 levels. May return its input."""
        if images.dtype == torch.bool:
            return images.to(torch.uint8) * 255
        self._check_range(*value_range(images, "images"))
        if self.pixel_max == 255 and not images.is_floating_point():
            return images.to(torch.uint8)
        values = images.reshape(-1)
        levels = torch.empty_like(values, dtype=torch.uint8)
        for block in blocks(len(values), _VALUES_PER_BLOCK):
            levels[block] = (values[block].double() * (255 / self.pixel_max)).round_()
        return levels.view(images.shape)

    def _check_range(self, low: float, high: float) -> None:
        # Resampling leaves floats a hair outside their range, which rounding takes back.
        slack = self.pixel_max / 255 / 4
        if low < -slack or high > self.pixel_max + slack:
            raise GlyphmatchError(
                f"Pixels must lie in 0-{self.pixel_max:g}, but these run from {low:g} to "
                f"{high:g}; rescale them, or state their scale with pixel_max when fitting."
            )
        if 0 < high <= 1 and self.brightest >= _PLAINLY_ABOVE_ONE:
            raise GlyphmatchError(
                f"These pixels lie in 0-1, but the model was fitted on 0-{self.pixel_max:g}; "
                "scale them like the training images."
            )
