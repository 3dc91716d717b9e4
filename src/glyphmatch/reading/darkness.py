"""Grey pixels as the networks see them: 0 on bare paper, and near 1 on the darkest ink."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.decode import Grey

Darkness = NDArray[np.float32]

# Faint marks are strengthened, but never as far as real ink: faintness is evidence too.
_FAINT = 0.05


def darkness(grey: Grey, reach: int) -> Darkness:
    """The fraction of the paper's light that each pixel lacks. Strokes are under `reach` wide."""
    window = (reach | 1, reach | 1)
    paper = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones(window, np.uint8)), window)
    dark = 1 - (grey + np.float32(8)) / (paper + np.float32(8))
    sample = dark.ravel()[::7]
    grain = np.partition(sample, 2 * len(sample) // 5)[2 * len(sample) // 5]
    result: Darkness = np.maximum(dark - min(grain, 0.2), 0)
    return result


def stretched(dark: Darkness) -> Darkness:
    # Partitioning all pixels is slow, since most are equal. The 12 darkest lie in these columns.
    peak = np.sort(dark[:, dark.max(axis=0).argsort()[-12:]], axis=None)[-12]
    result: Darkness = np.minimum(dark / (peak + np.float32(_FAINT)), 1)
    return result
