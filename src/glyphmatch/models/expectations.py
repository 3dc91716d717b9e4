"""What the training input looked like, so that input in another form is not misread."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from glyphmatch._utils.wording import listed
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.layouts import channel_axis
from glyphmatch.imaging.polarity import has_dark_ink

Columns = list[str | int]

_SAMPLE_IMAGES = 500
_SMALLEST_PICTURE = 8
# Of the squared difference from the value half a line further on.
_MOST_DIFFERENCE_FROM_BELOW = 0.75
_SHARE_WITH_PLAIN_INK = 0.85
_MOST_INVERTED = 0.02
# Of the brightest training pixel. A blank image with a speck is not inverted.
_DIMMEST_PAPER = 0.4


@dataclass(frozen=True)
class Expectations:
    columns: Columns | None = None
    """Of a DataFrame."""
    dark_ink: bool | None = None
    """None where the model takes either polarity, or the training images have no plain one."""

    def arrange(self, table: Any) -> Any:
        """A DataFrame with its columns in the training order. Anything else passes as it is."""
        given, wanted = column_names(table), self.columns
        if not given or not wanted or given == wanted:
            return table
        # As text, because a CSV file turns the name 7 into "7".
        by_text = dict(zip(map(str, given), table.columns, strict=True))
        if sorted(by_text) == sorted(map(str, wanted)) and len(by_text) == len(given):
            return table[[by_text[str(name)] for name in wanted]]
        if isinstance(given[0], str) and isinstance(wanted[0], str):
            missing, extra = (
                listed(map(repr, sorted(set(some) - set(others))), 5, ", ") or "none"
                for some, others in ((wanted, given), (given, wanted))
            )
            raise GlyphmatchError(
                "The feature names should match those given to fit, "
                f"but missing are {missing} and new are {extra}."
            )
        return table

    def check_polarity(self, images: Tensor, brightest: float) -> None:
        if self.dark_ink is None or len(images) == 0:
            return
        sample = grey_sample(images)
        darkest, lightest = sample.flatten(1).aminmax(dim=1)
        is_light = sample.mean(dim=(1, 2)) > _DIMMEST_PAPER * brightest
        is_inked = lightest - darkest > _DIMMEST_PAPER * brightest
        inverted = has_dark_ink(-sample if self.dark_ink else sample)
        inverted &= (is_light != self.dark_ink) | is_inked
        if inverted.float().mean() > _MOST_INVERTED:
            kinds = ("light on dark", "dark on light")
            raise GlyphmatchError(
                f"Some of these images are {kinds[not self.dark_ink]}, but the model was fitted on "
                f"{kinds[self.dark_ink]}; invert them, or fit on both kinds."
            )


def column_names(table: Any) -> Columns | None:
    names = list(getattr(table, "columns", ()))
    are_numbers = all(isinstance(name, Integral) for name in names)
    return [int(name) if are_numbers else str(name) for name in names] or None


def look_like_pictures(images: Tensor) -> bool:
    """Whether flat rows, folded into (n, height, width), resemble themselves a line further on.

    Spectra and time series do too, but they resemble themselves half a line on even more.
    """
    sample = grey_sample(images)
    if min(sample.shape[1:]) < _SMALLEST_PICTURE:
        return False
    rows, width = sample.flatten(1), sample.shape[2]
    below, aside = (
        (rows[:, lag:] - rows[:, :-lag]).square().mean(dim=1) for lag in (width, width // 2)
    )
    return bool((below / aside).nanmedian() < _MOST_DIFFERENCE_FROM_BELOW)


def plain_polarity(images: Tensor) -> bool | None:
    """Whether the ink is dark, if nearly all images plainly agree and none disagrees."""
    sample = grey_sample(images)
    if min(sample.shape[1:]) < _SMALLEST_PICTURE:
        return None
    light, dark = has_dark_ink(-sample), has_dark_ink(sample)
    for is_dark, same, opposite in ((False, light, dark), (True, dark, light)):
        if same.float().mean() >= _SHARE_WITH_PLAIN_INK and not opposite.any():
            return is_dark
    return None


def grey_sample(images: Tensor) -> Tensor:
    sample = images[:: -(-len(images) // _SAMPLE_IMAGES)].to("cpu", torch.float32)
    return sample if sample.ndim == 3 else sample.mean(dim=channel_axis(sample))
