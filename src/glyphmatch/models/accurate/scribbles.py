"""Seeded scribbles and blots: what an image is compared with to tell whether it is a character."""

from functools import cache
from math import sqrt

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.embeddings.gradients import ROW_LENGTH, Gradients
from glyphmatch.embeddings.moments import SIDE
from glyphmatch.search.index import Index

_COUNT = 2000
# A few scribbles happen to look like characters, so no single one counts for much.
_NEAREST = 20
_TEXTURE_SCALE = 2 / 3
_PAGE, _MARGIN = 4 * SIDE, SIDE // 2
_CORNERS = (5, 22)
_FINEST_PEN, _BROADEST_PEN = 3, 24


def distance_to_scribbles(rows: Tensor, backend: str) -> Tensor:
    """(n,) the mean squared distance from each gradient row to its nearest scribbles.

    The densest scribble of all, a perfectly even texture, stands for noise.
    """
    to_drawn = _index(rows.device, backend).search(rows, _NEAREST)[0].double().mean(dim=1)
    along_texture = rows.sum(dim=1, dtype=torch.int32).double() / sqrt(rows.shape[1])
    to_texture = 2 * ROW_LENGTH * (ROW_LENGTH - along_texture)
    return to_drawn.minimum(_TEXTURE_SCALE * to_texture).clamp_(min=1)


@cache
@torch.inference_mode(False)
def _index(device: torch.device, backend: str) -> Index:
    # Unlike default_rng's, this stream is the same in every NumPy, and saved models rely on it.
    generator = np.random.RandomState(0)
    images = np.stack([_scribble(generator, is_rounded=n % 2 == 1) for n in range(_COUNT)])
    return Index(Gradients()(torch.from_numpy(images)), "l2", device, backend=backend)


def _scribble(generator: np.random.RandomState, is_rounded: bool) -> NDArray[np.uint8]:
    points = generator.uniform(size=(generator.randint(*_CORNERS), 2))
    for _ in range(2 if is_rounded else 0):
        points = points.repeat(2, axis=0)
        points = (points[:-2] + 2 * points[1:-1] + points[2:]) / 4
    points -= points.min(axis=0)
    points = _MARGIN + (_PAGE - 2 * _MARGIN) * points / points.max()
    pen = _FINEST_PEN * (_BROADEST_PEN / _FINEST_PEN) ** generator.uniform()
    page = np.zeros((_PAGE, _PAGE), np.uint8)
    cv2.polylines(page, [points.astype(np.int32)], False, 255, int(pen))
    return np.asarray(cv2.resize(page, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)
