"""Pen paths as dense points: from control points, and from the skeletons of images."""

from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Points = NDArray[np.float32]
"""Rows of x and y, in heights of a capital with the baseline at y=1, then any pen pressure."""
Stroke = tuple[Points, list[int]]
"""Control points, and the positions of the corners among them."""

SPACING = 0.02


def read_allographs() -> dict[str, list[list[Stroke]]]:
    allographs: dict[str, list[list[Stroke]]] = {}
    for line in Path(__file__).with_name("allographs.txt").read_text("utf-8").splitlines():
        if line[2].isalpha():  # A comment; "#" itself is a character.
            continue
        strokes = [stroke.split() for stroke in line[2:].split(";")]
        allographs.setdefault(line[0], []).append([_parsed(stroke) for stroke in strokes])
    return allographs


def _parsed(words: list[str]) -> Stroke:
    points = np.array([word.rstrip("!").split(",") for word in words], np.float32) / 10
    return points, [at for at, word in enumerate(words) if word.endswith("!")]


def drawn(strokes: list[Stroke], rng: Generator, jitter: float, haste: float) -> Points:
    """One attempt at an allograph. Haste rounds corners and drags the pen between strokes."""
    paths: list[Points] = []
    for points, corners in strokes:
        size = min(1.0, 0.15 + float(np.ptp(points, axis=0).max()))
        moved = points + rng.normal(0, jitter * size, points.shape) + rng.normal(0, jitter / 2, 2)
        ends = [0, *corners, len(points) - 1]
        pieces = [curve(moved[a : b + 1]) for a, b in pairwise(ends)]
        path = np.concatenate(pieces)
        if paths and len(path) > 12 and len(paths[-1]) > 30 and rng.random() < 0.12 * haste:
            path = np.concatenate([paths.pop(), path])
        paths.append(_smoothed(resampled(path), haste * rng.uniform(0, 4)))
    return np.concatenate([pressed(path, rng) for path in paths])


def pressed(path: Points, rng: Generator) -> Points:
    """As a pen leaves it: light on the way up and at the end, with ends that hook or fall short."""
    if len(path) < 25:
        return np.column_stack([path, np.ones(len(path))]).astype(np.float32)
    for _ in ("start", "end"):
        roll, onward = rng.random(), path[0] - path[3]
        if roll < 0.1:
            path = path[int(min(len(path) / 12, 9) * rng.random()) :]
        elif roll < 0.26:
            tip = path[0] + rng.uniform(0, 1.8) * onward + rng.normal(0, 0.05, 2)
            path = resampled(np.concatenate([[tip], path]))
        path = path[::-1]
    descent = _smoothed(np.gradient(path, axis=0) / SPACING, 3)[:, 1]
    along = SPACING * np.arange(len(path))
    ends = np.minimum(0.7 + 3 * along, 0.45 + along[::-1] / rng.uniform(0.1, 0.7)).clip(max=1)
    return np.column_stack([path, ends * (0.85 + 0.3 * descent).clip(max=1)]).astype(np.float32)


def curve(points: Points) -> Points:
    """The Catmull-Rom spline through the points."""
    padded = np.concatenate([[2 * points[0] - points[1]], points, [2 * points[-1] - points[-2]]])
    spans = np.stack([padded[i : len(padded) - 3 + i] for i in range(4)], axis=1)
    return resampled((_BASIS @ spans).reshape(-1, 2))


_BASIS = np.vander(np.linspace(0, 1, 7), 4) @ (
    np.array([[-1, 3, -3, 1], [2, -5, 4, -1], [-1, 0, 1, 0], [0, 2, 0, 0]]) / 2
)


def resampled(path: Points) -> Points:
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])
    steps = np.linspace(0, along[-1], int(along[-1] / SPACING) + 2)
    return np.stack([np.interp(steps, along, axis) for axis in path.T], axis=1).astype(np.float32)


def _smoothed(path: Points, sigma: float) -> Points:
    if sigma < 0.5 or len(path) < 12:
        return path
    return cv2.GaussianBlur(path, (1, 0), 0, sigmaY=sigma, borderType=cv2.BORDER_REPLICATE)


def skeleton(image: NDArray[np.uint8], side: int = 52) -> tuple[Points, float]:
    """The centre lines of light ink, in pixels of the image, and the pen's width over the size."""
    from skimage.morphology import skeletonize

    left, top, width, height = cv2.boundingRect((image > image.max() // 4).view(np.uint8))
    scale = side / max(width, height, 1)
    crop = np.pad(image, 2)[top : top + height + 4, left : left + width + 4].astype(np.float32)
    method = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    ink = cv2.GaussianBlur(
        cv2.resize(crop, None, fx=scale, fy=scale, interpolation=method), (0, 0), 1
    )
    ink /= max(ink.max(), 1)
    # Keeping only the ridges opens the loops that blur has filled.
    mask = (ink > 0.25) & (ink > cv2.GaussianBlur(ink, (0, 0), side / 11) + 0.03)
    is_centre = skeletonize(mask)
    points = (np.argwhere(is_centre)[:, ::-1] + 0.5) / scale + (left - 2, top - 2)
    pen = (ink > 0.5).sum() / max(len(points), 1) / side
    return np.column_stack([points, np.minimum(1.1 * ink[is_centre], 1)]), float(pen)


def whole_ink(image: NDArray[np.uint8], scale: float) -> Points:
    """Every inked pixel, with its shade as the pressure."""
    ink = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    return np.column_stack([np.argwhere(ink > 100)[:, ::-1] + 0.5, ink[ink > 100] / ink.max()])
