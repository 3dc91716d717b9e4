"""One size, centre and stroke width for every character."""

from math import prod, sqrt

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel
from glyphmatch._utils.threads import blocks, run_all
from glyphmatch.imaging.framing import SIDE, Framing
from glyphmatch.imaging.polarity import has_dark_ink

Images = NDArray[np.uint8]
Plane = NDArray[np.float32]

_STANDARD = Framing()
_IMAGES_PER_TASK = 1024
_PIXELS_PER_BLOCK = 1 << 18
# Shares of the way from the ground to the strongest ink.
_OUTLINE_LEVEL, _GROUND_LEVEL, _FULL_LEVEL = 0.3, 0.08, 0.85
_FULL_OVER_MEAN = 1.15
# In pixels. Thinning further would break a character's finer strokes.
_MOST_THINNING, _MOST_THICKENING = 0.5, 2.0


def normalise(
    images: Images, shape: tuple[int, int] = (SIDE, SIDE), framing: Framing = _STANDARD
) -> Images:
    """Redraw images (n, any height, any width) of one character each, in the given framing.

    Each image may have light ink or dark.
    """
    images = np.require(images, np.uint8, ["C", "W"])
    redrawn = np.zeros((len(images), *shape), np.uint8)
    extent, stroke = float(framing.extent), float(framing.stroke)
    is_dark = np.zeros(len(images), np.bool_)
    for rows in blocks(len(images), max(1, _PIXELS_PER_BLOCK // prod(images.shape[1:]))):
        is_dark[rows] = has_dark_ink(images[rows]).numpy()
    run_all(
        lambda rows: _redraw(images[rows], is_dark[rows], extent, stroke, redrawn[rows]),
        blocks(len(images), _IMAGES_PER_TASK),
    )
    return 255 - redrawn if framing.dark_ink else redrawn


@kernel
def _redraw(
    images: Images, is_dark: NDArray[np.bool_], extent: float, stroke: float, redrawn: Images
) -> None:
    _, height, width = redrawn.shape
    ink = np.empty(images.shape[1:], np.float32)
    halfway = np.empty((height, images.shape[2]), np.float32)
    # A blank rim spares the loops below their checks at the border.
    plane = np.empty((height + 2, width + 2), np.float32)
    spare = np.zeros((height + 2, width + 2), np.float32)
    for number in range(len(images)):
        if not _lift_ink(images[number], is_dark[number], ink):
            continue
        span = _place(ink, extent, halfway, plane)
        _saturate(plane)
        growth = (stroke * span - _stroke_width(plane)) / 2
        growth = min(max(growth, -_MOST_THINNING), _MOST_THICKENING)
        passes = int(abs(growth)) + 1
        for _ in range(passes):
            _grow(plane, growth / passes, spare)
            plane, spare = spare, plane
        _store(plane, redrawn[number])


@kernel
def _lift_ink(image: Images, is_dark: bool, ink: Plane) -> bool:
    """Fill `ink` with 0 for the ground to 1 for the strongest ink. False if the image is flat."""
    height, width = image.shape
    levels, lifted = image.reshape(-1), ink.reshape(-1)
    low, high = 255, 0
    for at in range(len(levels)):
        low, high = min(low, levels[at]), max(high, levels[at])
    if low == high:
        return False
    count = total = 0
    for y in range(height):
        for x in range(0, width, 1 if y == 0 or y == height - 1 else max(width - 1, 1)):
            if (image[y, x] > (low + high) / 2) == is_dark:
                count, total = count + 1, total + image[y, x]
    ground, full = total / count if count else low, low if is_dark else high
    gain, offset = np.float32(1 / (full - ground)), np.float32(ground / (full - ground))
    for at in range(len(levels)):
        lifted[at] = max(levels[at] * gain - offset, np.float32(0))
    return True


@kernel
def _place(ink: Plane, extent: float, halfway: Plane, plane: Plane) -> float:
    """Resample `ink` into `plane`, scaled and centred. Returns the character's new span."""
    top, left, bottom, right = ink.shape[0], ink.shape[1], 0, 0
    mass = sum_y = sum_x = 0.0
    for y in range(ink.shape[0]):
        for x in range(ink.shape[1]):
            if ink[y, x] > _OUTLINE_LEVEL:
                top, bottom, left, right = min(top, y), y + 1, min(left, x), max(right, x + 1)
                mass += ink[y, x]
                sum_y += ink[y, x] * y
                sum_x += ink[y, x] * x
    height, width = plane.shape[0] - 2, plane.shape[1] - 2
    size = max(bottom - top, right - left)
    step = max(size / max(height, width) / extent, (bottom - top) / height, (right - left) / width)
    first_y = _first_sample(sum_y / mass, top, bottom, height, step)
    first_x = _first_sample(sum_x / mass, left, right, width, step)
    halfway[:] = 0
    plane[:] = 0
    for y in range(height):
        centre = first_y + y * step
        for source in range(max(int(centre - step), 0), min(int(centre + step) + 2, len(ink))):
            weight = _weight(source - centre, step)
            for x in range(ink.shape[1]):
                halfway[y, x] += weight * ink[source, x]
    for x in range(width):
        centre = first_x + x * step
        for source in range(max(int(centre - step), 0), min(int(centre + step) + 2, ink.shape[1])):
            weight = _weight(source - centre, step)
            for y in range(height):
                plane[y + 1, x + 1] += weight * halfway[y, source]
    return float(size / step)


@kernel
def _first_sample(centre: float, start: int, stop: int, count: int, step: float) -> float:
    """Where sampling starts, so that the centre of mass is central unless that would cut ink."""
    first = centre - (count - 1) / 2 * step
    return min(max(first, stop - 0.5 - (count - 0.5) * step), start - 0.5 + step / 2)


@kernel
def _weight(offset: float, step: float) -> np.float32:
    """The share of a sample that a pixel covers: an area mean, or linear when enlarging."""
    reach = max(step, 1.0)
    return np.float32(min(max((reach + 1) / 2 - abs(offset), 0.0), 1.0) / reach)


@kernel
def _saturate(plane: Plane) -> None:
    """Bring a typical stroke to full ink, though it be faint or thinner than a pixel."""
    levels = plane.reshape(-1)
    total = squares = 0.0
    for level in levels:
        total += float(level)
        squares += float(level * level)
    gain = np.float32(total / max(_FULL_OVER_MEAN * squares, 1e-12))
    for at in range(len(levels)):
        levels[at] = min(levels[at] * gain, np.float32(1))


@kernel
def _stroke_width(plane: Plane) -> float:
    """Twice the area over the outline."""
    area = outline = 0.0
    for y in range(len(plane) - 1):
        for x in range(plane.shape[1] - 1):
            falling, rising = plane[y + 1, x + 1] - plane[y, x], plane[y + 1, x] - plane[y, x + 1]
            area += float(plane[y, x])
            outline += sqrt(falling * falling + rising * rising)
    return 2 * area / max(outline / sqrt(2), 1e-6)


@kernel
def _grow(plane: Plane, pixels: float, grown: Plane) -> None:
    """Move every outline outwards by up to a pixel, or inwards if `pixels` is negative."""
    sign, share = np.float32(1 if pixels > 0 else -1), np.float32(abs(pixels))
    for y in range(len(plane) - 2):
        above, row, below, result = plane[y], plane[y + 1], plane[y + 2], grown[y + 1]
        for x in range(len(row) - 2):
            here = row[x + 1]
            down = max(sign * (above[x + 1] - here), sign * (below[x + 1] - here), np.float32(0))
            across = max(sign * (row[x] - here), sign * (row[x + 2] - here), np.float32(0))
            result[x + 1] = here + sign * share * max(down, across)


@kernel
def _store(plane: Plane, image: Images) -> None:
    peak = np.float32(1e-6)
    for level in plane.reshape(-1):
        peak = max(peak, level)
    ground = np.float32(_GROUND_LEVEL * peak)
    gain = np.float32(255 / (_FULL_LEVEL * peak - ground))
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            level = (plane[y + 1, x + 1] - ground) * gain + np.float32(0.5)
            image[y, x] = np.uint8(min(max(level, np.float32(0)), np.float32(255)))
