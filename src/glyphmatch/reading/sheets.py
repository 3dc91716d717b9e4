"""Training examples from a written sheet and its text."""

from os import PathLike

import numpy as np
from numpy.typing import NDArray

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey, read_pages
from glyphmatch.imaging.normalise import frame_glyph
from glyphmatch.models.base import Classifier


def cut_sheet(
    path: str | PathLike[str], text: str, model: Classifier | None = None
) -> tuple[Grey, NDArray[np.str_]]:
    """The sheet's characters in reading order, (n, 28, 28), and their labels from `text`."""
    import cv2

    labels = list("".join(text.split()))
    images = []
    for page in read_pages(path):
        _, mask = cv2.threshold(page, 0, 255, cv2.THRESH_OTSU | cv2.THRESH_BINARY_INV)
        for x, y, w, h, _ in sorted(cv2.connectedComponentsWithStats(mask)[2][1:].tolist()):
            images.append(frame_glyph(np.pad(mask[y : y + h, x : x + w], max(w, h))))
    if len(images) != len(labels):
        raise GlyphmatchError(f"{path} has {len(images)} marks but the text has {len(labels)}.")
    return np.stack(images), np.array(labels)
