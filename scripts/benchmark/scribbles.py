"""Seeded 28 x 28 images that are not characters."""

import cv2
import numpy as np


def noise(count):
    return np.random.default_rng(0).integers(0, 256, (count, 28, 28), dtype=np.uint8)


def scribbles(count, strokes):
    """Straight strokes from one random point to the next, with pens of several widths."""
    generator = np.random.default_rng(strokes)
    images = np.zeros((count, 28, 28), np.uint8)
    for image in images:
        page = np.zeros((112, 112), np.uint8)
        corners = generator.integers(14, 98, (strokes + 1, 2), dtype=np.int32)
        cv2.polylines(page, [corners], False, 255, int(generator.integers(4, 10)), cv2.LINE_AA)
        image[:] = cv2.resize(page, (28, 28), interpolation=cv2.INTER_AREA)
    return images
