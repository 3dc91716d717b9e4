"""How far a page leans."""

from functools import cache

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey

_USUAL, _MOST = 20, 45  # degrees
_SAMPLES = 8_000
_CLEAR_PEAK, _SHARPER_ROWS = 2, 1.5


def estimate_skew(ink: Grey) -> tuple[int, bool]:
    """The degrees at which rows and columns of ink line up most sharply, and whether rows do.

    If only the columns line up, the angle may be just the slant of the writing.
    """
    points = np.flatnonzero(ink > max(int(ink.max()) // 8, 12))
    if len(points) == 0:
        return 0, False
    random = np.random.default_rng(0)
    ys, xs = np.divmod(random.choice(points, _SAMPLES), ink.shape[1])
    # Without the jitter, the pixels' own rows and columns would line up best of all.
    places = np.array([xs, ys], np.float32) + random.random((2, _SAMPLES), np.float32)
    places /= max(max(ink.shape) / 250, 2)

    @cache
    def columns_and_rows(angle: int) -> list[float]:
        turned = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2].astype(np.float32) @ places
        profiles = (np.bincount((axis - axis.min()).astype(np.intp)) for axis in turned)
        return [float(np.square(profile[1:] - profile[:-1]).sum()) for profile in profiles]

    def sharpness(angle: int) -> float:
        return sum(columns_and_rows(angle))

    angles = sorted(range(-_MOST, _MOST + 1), key=abs)
    usual = angles[: 2 * _USUAL + 1]
    best = max(usual, key=sharpness)
    clear = _CLEAR_PEAK * float(np.median(list(map(sharpness, usual))))
    if sharpness(best) < clear:
        steep = max(angles, key=sharpness)
        if sharpness(steep) < clear:
            return best, False
        best = steep
    return best, columns_and_rows(best)[1] > _SHARPER_ROWS * columns_and_rows(0)[1]
