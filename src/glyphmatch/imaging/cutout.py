"""A character's ink as a small square image."""

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.framing import SIDE


def cut_out_only_character(grey: Grey) -> Grey:
    _, mask = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)
    mask = 255 - mask if mask.mean() > 127 else mask
    x, y, width, height = cv2.boundingRect(mask)
    framed = np.zeros((SIDE, SIDE), np.uint8)
    if width:
        w, h = (max(1, round(24 * side / max(width, height))) for side in (width, height))
        left, top = (SIDE - w) // 2, (SIDE - h) // 2
        framed[top : top + h, left : left + w] = cv2.resize(
            mask[y : y + height, x : x + width], (w, h), interpolation=cv2.INTER_AREA
        )
    return framed
