"""Seeded 28 x 28 images that are not characters."""

import cv2
import numpy as np

_STEPS = np.linspace(0, 1, 200)


def noise(count):
    return np.random.default_rng(0).integers(0, 256, (count, 28, 28), dtype=np.uint8)


def scribbles(count, strokes):
    """Straight strokes from one random point to the next, with pens of several widths."""
    generator = np.random.default_rng(strokes)
    return np.stack(
        [_drawn(generator.integers(14, 98, (strokes + 1, 2)), generator) for _ in range(count)]
    )


def doodles(count, kind):
    """Lines of one of the `DOODLES`, at any angle."""
    generator = np.random.default_rng(0)
    images = []
    for _ in range(count):
        path = DOODLES[kind](generator) * _turns(generator.uniform())
        points = np.column_stack([path.real, path.imag])
        points -= points.min(axis=0)
        images.append(_drawn(14 + 84 * points / points.max(), generator))
    return np.stack(images)


def blots(count):
    generator = np.random.default_rng(0)
    pages = np.zeros((count, 112, 112), np.uint8)
    for page in pages:
        for _ in range(generator.integers(1, 6)):
            centre, axes = generator.normal(56, 10, 2), generator.uniform(25, 60, 2)
            cv2.ellipse(page, (tuple(centre), tuple(axes), generator.uniform(0, 180)), 255, -1)
    return np.stack([_shrunk(page) for page in pages])


def _drawn(points, generator):
    page = np.zeros((112, 112), np.uint8)
    pen = int(generator.integers(4, 10))
    cv2.polylines(page, [points.astype(np.int32)], False, 255, pen, cv2.LINE_AA)
    return _shrunk(page)


def _shrunk(page):
    return cv2.resize(page, (28, 28), interpolation=cv2.INTER_AREA)


def _turns(count):
    """Paths are complex numbers, and this is the unit circle."""
    return np.exp(2j * np.pi * count)


def _spiral(generator):
    return _STEPS * _turns(generator.choice([-1, 1]) * generator.uniform(2, 4) * _STEPS)


def _loops(generator):
    return _turns(generator.uniform(3, 6) * _STEPS) + generator.uniform(1, 4) * _STEPS


def _zigzag(generator):
    count = generator.integers(6, 13)
    sides = np.arange(count) % 2 + generator.normal(0, 0.08, count)
    return np.linspace(0, 1, count) + 1j * generator.uniform(0.5, 1) * sides


def _walk(generator):
    return _turns(generator.normal(0, 0.15, generator.integers(30, 80)).cumsum()).cumsum()


DOODLES = {"spirals": _spiral, "loops": _loops, "zigzags": _zigzag, "random walks": _walk}
