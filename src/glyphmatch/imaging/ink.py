"""Telling ink from paper, whatever the light."""

from dataclasses import dataclass

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey

_EDGE_SAMPLES = 20_000
_GRAIN_SAMPLES = 12
_MARGIN = 32


@dataclass(frozen=True)
class Contrast:
    ink: Grey
    """How much of the paper's light each pixel takes away, above the paper's grain."""
    grain: Grey
    """The level that the surface reaches without ink."""
    paper: Grey
    """The picture without its ink."""


def stroke_width(grey: Grey) -> int:
    """A width that most dark strokes stay within.

    A median wider than a stroke wipes it out but keeps the edge of a shadow or a desk, so what
    it removes from the sharpest edges is ink.
    """
    slopes = cv2.magnitude(*(cv2.Sobel(grey, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))))
    edges = np.flatnonzero(slopes > slopes.max() / 8)
    edges = edges[:: 1 + len(edges) // _EDGE_SAMPLES]
    if len(edges) == 0:
        return 4
    weights, levels = slopes.take(edges), grey.take(edges).astype(np.float32)
    ys, xs = (axis[None].astype(np.float32) + _MARGIN for axis in np.divmod(edges, grey.shape[1]))
    # A margin like the border gives a tightly cropped character its paper back.
    border = np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    coarse = np.pad(grey, _MARGIN, constant_values=border)
    evidence: list[float] = []
    while max(coarse.shape) >= 8:
        step, coarse = 1 << len(evidence), cv2.medianBlur(coarse, 5)
        ground, unevenness = (
            cv2.remap(layer, xs / step, ys / step, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)[0]
            for layer in (coarse, cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, rectangle(3, 3)))
        )
        # An edge that the median has only moved, as it does at a sheet's corner, has no say.
        removed = np.sign(ground - levels) * (np.abs(ground - levels) - 2.0 * unevenness).clip(0)
        evidence.append(float(np.average(removed, weights=weights)))
        coarse = coarse[::2, ::2]
    steps = 2.0 ** np.arange(len(evidence))
    return 3 << int(np.argmax(steps**-0.6 * evidence))  # Thin things count for more.


def measure_contrast(grey: Grey, reach: int) -> Contrast:
    """Dark marks narrower than `reach`. Anything wider is shadow, or is not paper."""
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, rectangle(reach, reach))
    # In deep shade a ratio would turn the sensor's noise into ink.
    light = np.maximum(paper, np.uint8(max(np.quantile(paper[::4, ::4], 0.95) * 0.45, 24)))
    ink = cv2.divide(cv2.subtract(paper, grey), light, scale=255)
    grain = _grain(ink, 3 * reach)
    return Contrast(cv2.subtract(ink, grain), grain, paper)


def rectangle(width: float, height: float) -> Grey:
    """A structuring element with odd sides, so that opening and closing shift nothing."""
    return np.ones((int(height) | 1, int(width) | 1), np.uint8)


def _grain(ink: Grey, block: int) -> Grey:
    """A low quantile of each block, which even dense writing leaves to the paper."""
    height, width = ink.shape
    rows, columns, side = max(1, height // block), max(1, width // block), _GRAIN_SAMPLES
    samples = cv2.resize(ink, (columns * side, rows * side), interpolation=cv2.INTER_NEAREST)
    samples = samples.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1)
    # A crop no wider than a few strokes may be mostly ink.
    rank = side * side // (3 if 2 * min(height, width) > block else 12)
    levels = np.sort(samples, kind="stable")[:, :, rank]
    return cv2.resize(levels, (width, height), interpolation=cv2.INTER_LINEAR)
