"""Telling dark ink on a light ground from light ink on a dark one."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from glyphmatch._utils.tensors import as_tensor

_LIGHT_RIM = 0.7
_DATASET_SAMPLE = 500
_PAGE_SIDE, _STROKE_WIDTHS = 512, (5, 11, 25)
# Most writing is dark, so a page is left as it is in a near tie.
_LEAD_TO_INVERT = 1.05


def has_dark_ink(images: Tensor | ArrayLike) -> Tensor:
    """(n,) for images (n, height, width): whether each is mostly light, and its rim plainly so."""
    values = as_tensor(images, "images").float()
    darkest, lightest = values.amin(dim=(1, 2)), values.amax(dim=(1, 2))
    rim = torch.cat([values[:, 0], values[:, -1], values[:, :, 0], values[:, :, -1]], dim=1)
    has_light_rim = rim.mean(dim=1) > darkest.lerp(lightest, _LIGHT_RIM)
    is_mostly_light = values.mean(dim=(1, 2)) > darkest.lerp(lightest, 0.5)
    return has_light_rim & is_mostly_light & (darkest < lightest)


def mostly_dark_ink(images: Tensor | ArrayLike) -> bool:
    """Whether most of a set of images, blank ones aside, have dark ink. A sample decides."""
    values = as_tensor(images, "images")
    sample = values[:: max(1, len(values) // _DATASET_SAMPLE)].float()
    inked = sample.amax(dim=(1, 2)) > sample.amin(dim=(1, 2))
    return bool(2 * has_dark_ink(sample).sum() > inked.sum())


def dark_on_light(page: NDArray[Any]) -> NDArray[Any]:
    """A uint8 page or field with its writing dark, inverted if need be.

    A page's rim may be a desk, so this asks whether wiping out thin dark strokes (a closing) or
    thin light ones (an opening) removes more of the picture's edges.
    """
    import cv2

    def edges(image: NDArray[Any]) -> float:
        return cv2.sumElems(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((2, 2))))[0]

    step = -(-max(page.shape) // _PAGE_SIDE)
    height, width = (max(side // step, 1) for side in page.shape)
    small = cv2.resize(page, (width, height), interpolation=cv2.INTER_AREA)
    all_edges, brushes = edges(small), [np.ones((side, side)) for side in _STROKE_WIDTHS]
    dark, light = (
        sum(all_edges - edges(cv2.morphologyEx(small, wipe, brush)) for brush in brushes)
        for wipe in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN)
    )
    return 255 - page if light > _LEAD_TO_INVERT * dark else page
