"""Finding the writing in a region, and cropping it to the size that the recogniser knows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.darkness import Darkness, darkness, stretched
from glyphmatch.reading.network import HEIGHT, STRIDE, WRITING_HEIGHT

Locator = Callable[[Sequence[Darkness]], list[Darkness]]
"""For each image, (frames, pairs of rows): the probability that the main line lies there."""

_WIDEST_CROP = 400 * HEIGHT
_MARGIN = 1.2
"""Beside the writing, in its heights."""
_INK, _PRESENT = 0.2, 0.15
# Closer in, a lone dash or speck would grow into a shape.
_CLOSEST_ZOOM = 6


@dataclass(frozen=True)
class Crop:
    """A window `HEIGHT` high on to a region, in the region's pixels. It may lean with the line."""

    left: float
    right: float
    middle: float
    """Halfway down the window, at its left edge."""
    height: float
    slope: float = 0.0
    stretch: float = 1.0
    coverage: float = 1.0
    """How much of the writing that the locator saw lies in the window."""

    @property
    def scales(self) -> tuple[float, float]:
        """The window's pixels for each of the region's, across and down."""
        down = HEIGHT / self.height
        return min(down * self.stretch, _WIDEST_CROP / (self.right - self.left)), down

    def to_region(self, x: float, y: float) -> tuple[float, float]:
        across, down = self.scales
        return self.left + x / across, self.middle + self.slope * x / across + (
            y - HEIGHT / 2
        ) / down

    def varied(self, zoom: float, stretch: float) -> "Crop":
        return replace(self, height=self.height / zoom, stretch=stretch)

    def rounded(self) -> "Crop":
        """Free of the float noise that differs between batches, so that an image recurs exactly."""
        sides = self.left, self.right, self.middle, self.height
        left, right, middle, height = (round(8 * side) / 8 for side in sides)
        slope = round(256 * self.slope) / 256
        return Crop(left, max(right, left + 1), middle, max(height, 1), slope, 1, self.coverage)

    def image(self, grey: Grey) -> Darkness:
        across, down = self.scales
        width = STRIDE * max(ceil((self.right - self.left) * across / STRIDE), 4)
        ends = self.middle, self.middle + self.slope * (self.right - self.left)
        top, left = max(floor(min(ends) - self.height / 2), 0), max(floor(self.left), 0)
        part = grey[top : max(ceil(max(ends) + self.height / 2), 0), left : ceil(self.right)]
        if not part.size:
            return np.zeros((HEIGHT, width), np.float32)
        size = max(round(part.shape[1] * across), 1), max(round(part.shape[0] * down), 1)
        resized = cv2.resize(
            part, size, interpolation=cv2.INTER_AREA if down < 1 else cv2.INTER_CUBIC
        )
        lean = self.slope * down / across
        x, y = (self.left - left) * across, (self.middle - top) * down - HEIGHT / 2
        matrix = np.array([[1, 0, round(x)], [lean, 1, y if lean else round(y)]], np.float32)
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        dark = darkness(resized, WRITING_HEIGHT)
        return stretched(
            np.asarray(cv2.warpAffine(dark, matrix, (width, HEIGHT), flags=flags), np.float32)
        )


def locate(greys: Sequence[Grey], locator: Locator) -> list[Crop]:
    """For each region, the window that shows its main line of writing."""
    windows = [_around_ink(grey) for grey in greys]
    bands = locator([image for _, image in windows])
    crops = [_around_band(window, band) for (window, _), band in zip(windows, bands, strict=True)]
    # Writing that was small in the first look is measured again from closer by.
    small = [at for at, crop in enumerate(crops) if crop.height < 0.5 * windows[at][0].height]
    closer = [_widened(crops[at], greys[at].shape[1]) for at in small]
    bands = locator([window.image(greys[at]) for at, window in zip(small, closer, strict=True)])
    for at, window, band in zip(small, closer, bands, strict=True):
        crops[at] = _around_band(window, band)
    return [crop.rounded() for crop in crops]


def _widened(crop: Crop, width: int) -> Crop:
    middle = crop.middle - crop.slope * crop.left
    return replace(crop, left=0, right=width, middle=middle, height=1.3 * crop.height)


def _around_ink(grey: Grey) -> tuple[Crop, Darkness]:
    """The whole region, less any wide blank margins above and below, and its image."""
    height, width = grey.shape
    whole = Crop(0, width, height / 2, height)
    image = whole.image(grey)
    rows = np.flatnonzero(image.max(axis=1) > _INK) * height / HEIGHT
    if len(rows):
        closer = max(1.7 * float(np.ptp(rows) + height / HEIGHT), height / _CLOSEST_ZOOM, HEIGHT)
        if closer < 0.7 * height:
            window = Crop(0, width, (rows[0] + rows[-1] + height / HEIGHT) / 2, closer)
            return window, window.image(grey)
    return whole, image


def _around_band(window: Crop, band: Darkness) -> Crop:
    """The window that frames the strongest line in the locator's answer."""
    if band.max() < _PRESENT:
        return window
    x, rows = STRIDE * (np.arange(len(band)) + 0.5), np.arange(1, HEIGHT, 2)
    profile = (band**4).sum(axis=0)
    above_half = np.concatenate([[False], profile > profile.max() / 3, [False]])
    runs = np.flatnonzero(np.diff(above_half)).reshape(-1, 2)
    top, bottom = 2 * max(runs, key=lambda run: profile[run[0] : run[1]].sum())
    mean_x, mean_y, slope, size = 0.0, (top + bottom) / 2, 0.0, float(bottom - top)
    # Each round fits a straight band to what lies near the last, and so passes over other lines.
    for _ in range(3):
        offsets = rows - (mean_y + slope * (x - mean_x))[:, None]
        line = band * (np.abs(offsets) < 0.8 * size + 1) + 1e-6
        strength = line.max(axis=1)
        y = np.square(line) @ rows / np.square(line).sum(axis=1)
        weights = strength**4 * np.exp(-np.square((y - mean_y - slope * (x - mean_x)) / size * 2))
        weights = (weights + 1e-30) / (weights + 1e-30).sum()
        size = max(2 * float(weights @ (line.sum(axis=1) / strength)), 3.0)
        mean_x, mean_y = float(weights @ x), float(weights @ y)
        # A few characters say little about the slope.
        spread = weights @ np.square(x - mean_x) + size**2
        slope = float(weights @ ((x - mean_x) * (y - mean_y)) / spread)
    written = x[strength >= min(_PRESENT, strength.max())]
    start, stop = written[0] - _MARGIN * size, written[-1] + _MARGIN * size
    start, stop = max(start, -0.8 * size), min(stop, x[-1] + 0.8 * size)
    across, down = window.scales
    left, middle = window.to_region(start, mean_y + slope * (start - mean_x))
    return Crop(
        left,
        window.to_region(stop, 0)[0],
        middle,
        size / down * HEIGHT / WRITING_HEIGHT,
        window.slope + slope * across / down,
        coverage=window.coverage * min(float(np.square(line).sum() / np.square(band).sum()), 1),
    )
