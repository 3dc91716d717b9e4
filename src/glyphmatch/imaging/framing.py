"""How characters sit in a model's images."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from glyphmatch.imaging.polarity import mostly_dark_ink

SIDE = 28
"""Cut-out characters and normalised images are this many pixels square."""

NORMALISATION = 1
"""Model files record this. Raise it with any change to the pixels that `normalise` gives."""

_WIDEST_STROKE = 0.3
_SAMPLE_PIXELS = 100_000


@dataclass(frozen=True)
class Framing:
    """The defaults are what `normalise=True` gives every image."""

    extent: float = 24 / SIDE
    """A character's longer side, as a share of the image's."""
    stroke: float = 0.115
    """The width of a stroke, as a share of that span."""
    dark_ink: bool = False

    @classmethod
    def measure(cls, images: Tensor) -> Self:
        """The typical framing of uint8 images (n, height, width), from an even sample of them."""
        step = max(1, min(images.numel() // _SAMPLE_PIXELS, len(images) // 16))
        sample = images[::step].cpu().numpy()
        low, high = sample.min(axis=(1, 2)), sample.max(axis=(1, 2))
        if min(sample.shape[1:]) < 2 or not (inked := high > low).any():
            return cls()
        ink = (sample[inked] - low[inked, None, None]) / (high - low)[inked, None, None]
        if dark_ink := mostly_dark_ink(ink):
            ink = 1 - ink
        heights, widths = ((ink.max(axis=axis) > 0.3).sum(axis=1) for axis in (2, 1))
        spans = np.maximum(heights, widths)
        outlines = np.hypot(*np.gradient(ink, axis=(1, 2))).sum(axis=(1, 2))
        strokes = 2 * ink.sum(axis=(1, 2)) / outlines / spans
        return cls(
            float(np.median(spans) / max(ink.shape[1:])),
            min(float(np.median(strokes)), _WIDEST_STROKE),
            dark_ink,
        )
