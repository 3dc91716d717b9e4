"""Finding the writing in a region, and cropping it to the size that the recogniser knows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, floor

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.grouping import runs_of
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
    windows, images = zip(*map(_around_ink, greys), strict=True)
    crops = _around_bands(windows, locator(images))
    # Writing that was small in the first view is measured again from closer by.
    small = [at for at, crop in enumerate(crops) if crop.height < 0.5 * windows[at].height]
    closer = [_widened(crops[at], greys[at].shape[1]) for at in small]
    bands = locator([window.image(greys[at]) for at, window in zip(small, closer, strict=True)])
    for at, crop in zip(small, _around_bands(closer, bands), strict=True):
        crops[at] = crop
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


def _around_bands(windows: Sequence[Crop], bands: Sequence[Darkness]) -> list[Crop]:
    """For each of the locator's answers, the window that frames its strongest line, if any."""
    crops = list(windows)
    found = [at for at, band in enumerate(bands) if band.max() >= _PRESENT]
    lines = _main_lines([bands[at] for at in found]).tolist() if found else []
    for at, (left, right, middle, slope, size, coverage) in zip(found, lines, strict=True):
        window = windows[at]
        across, down = window.scales
        start = window.to_region(left, middle)
        crops[at] = Crop(
            start[0],
            window.to_region(right, 0)[0],
            start[1],
            size / down * HEIGHT / WRITING_HEIGHT,
            window.slope + slope * across / down,
            coverage=window.coverage * coverage,
        )
    return crops


def _main_lines(bands: Sequence[Darkness]) -> NDArray[np.float64]:
    """Each band's left, right, middle at the left, slope, size and coverage, in its own pixels."""
    counts = np.array([len(band) for band in bands])
    firsts, owners = counts.cumsum() - counts, np.repeat(np.arange(len(bands)), counts)
    total = partial(np.add.reduceat, indices=firsts, axis=-1)
    band, rows = np.concatenate(bands).T.copy(), np.arange(1, HEIGHT, 2)[:, None]
    x = STRIDE * (np.arange(len(owners)) - firsts[owners] + 0.5)
    top, bottom = 2 * _strongest_runs(total(np.square(np.square(band))).T)
    mean_y, size = (top + bottom) / 2, bottom - top
    expected_y = mean_y[owners]
    # Each round fits a straight band to what lies near the last, and so passes over other lines.
    for _ in range(3):
        line = band * (np.abs(rows - expected_y) < 0.8 * size[owners] + 1) + 1e-6
        strength, squares = line.max(axis=0), np.square(line)
        y = (squares * rows).sum(axis=0) / squares.sum(axis=0)
        weights = strength**4 * np.exp(-np.square((y - expected_y) / size[owners] * 2)) + 1e-30
        weights /= total(weights)[owners]
        size = np.maximum(2 * total(weights * line.sum(axis=0) / strength), 3)
        mean_x, mean_y = total(weights * x), total(weights * y)
        dx = x - mean_x[owners]
        # A few characters say little about the slope.
        slope = total(weights * dx * (y - mean_y[owners])) / (total(weights * dx**2) + size**2)
        expected_y = mean_y[owners] + slope[owners] * dx
    is_written = strength >= np.maximum.reduceat(strength, firsts).clip(max=_PRESENT)[owners]
    first = np.minimum.reduceat(np.where(is_written, x, np.inf), firsts)
    last = np.maximum.reduceat(x * is_written, firsts)
    left = np.maximum(first - _MARGIN * size, -0.8 * size)
    right = np.minimum(last + _MARGIN * size, STRIDE * (counts - 0.5) + 0.8 * size)
    coverage = (total(squares.sum(axis=0)) / total(np.square(band).sum(axis=0))).clip(max=1)
    return np.column_stack([left, right, mean_y + slope * (left - mean_x), slope, size, coverage])


def _strongest_runs(profiles: Darkness) -> NDArray[np.intp]:
    """The starts and the stops, one for each profile, of the runs of high values that hold most."""
    length = profiles.shape[1] + 1  # A zero ends each.
    high = np.zeros((len(profiles), length))
    high[:, :-1] = profiles * (profiles > profiles.max(axis=1, keepdims=True) / 3)
    runs = runs_of(high.ravel())
    owners = runs[:, 0] // length
    order = np.lexsort((-np.add.reduceat(high.ravel(), runs[:, 0]), owners))
    return np.asarray(runs[order[owners.searchsorted(np.arange(len(profiles)))]].T % length)
