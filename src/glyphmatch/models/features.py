"""Input that a model compares just as it is given: features, or pixels on any scale."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from glyphmatch._utils.tensors import value_range
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.scale import OVERSHOOT, PixelScale

_VALUES_PER_BLOCK = 1 << 17
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class FeatureScale:
    """Stands in for `PixelScale` where nothing may be rounded."""

    pixel_max: float
    brightest: float
    """As for `PixelScale`, in case the values are pixels."""
    gain: float
    """Stored values over given ones: 255 for bytes that were divided by 255, and otherwise 1."""
    is_picture: bool

    @classmethod
    def settle(cls, values: Tensor, is_picture: bool) -> Self:
        low, high = value_range(values, "images")
        is_unit = 0 < high <= 1 + OVERSHOOT or values.dtype == torch.bool
        sample = values[:: max(1, len(values) // _SAMPLE_ROWS)]
        were_bytes = is_unit and bool(_as_levels(sample)[1].all())
        is_picture &= low >= -OVERSHOOT * high
        return cls(1.0 if is_unit else 255.0, high, 255.0 if were_bytes else 1.0, is_picture)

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
        if not self.is_picture or low < -OVERSHOOT * max(high, 1):
            return
        PixelScale(self.pixel_max, self.brightest).check_not_unit(high)
        # A scaler that was fitted on other images can put a few pixels far out, but not most.
        limit = 2 * max(self.brightest, 1)
        if self.brightest > 0 and high > limit and values.mean(dtype=torch.float32) > limit:
            raise GlyphmatchError(
                f"These pixels run up to {high:g}, but the model was fitted on "
                f"0-{max(self.brightest, 1):.3g}; scale them like the training images."
            )


def _as_levels(values: Tensor) -> tuple[Tensor, Tensor]:
    """The nearest of 0-255 to each value times 255, and whether the value is that over 255."""
    values = values if values.dtype == torch.float64 else values.float()
    scaled = values * 255
    levels = scaled.round().clamp_(0, 255)
    return levels, scaled.sub_(levels).abs_() <= levels * (2 * torch.finfo(values.dtype).eps)
