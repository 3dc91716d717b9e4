"""Small operations on ink, which is 0 on bare paper. A mask is ink of 0 and 255 only."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import rectangle


def strokes(ink: Grey, faintest: int = 14) -> Grey:
    """A mask of each stroke down to a share of its own strength, so that faint ones count too."""
    return exceeding(ink, np.maximum(scaled(grown(ink, 7), 0.3), faintest))


def exceeding(ink: Grey, level: Grey | int = 0) -> Grey:
    return np.asarray((ink > level).view(np.uint8) * np.uint8(255))


def within(ink: Grey, mask: Grey) -> Grey:
    return cv2.bitwise_and(ink, mask)


def outside(ink: Grey, mask: Grey) -> Grey:
    return cv2.bitwise_and(ink, cv2.bitwise_not(mask))


def grown(ink: Grey, side: float) -> Grey:
    return cv2.dilate(ink, rectangle(side, side))


def near(ink: Grey, side: float) -> Grey:
    return grown(exceeding(ink), side)


def scaled(ink: Grey, factor: float, offset: float = 0) -> Grey:
    return cv2.convertScaleAbs(ink, alpha=factor, beta=offset)


def straight_runs(
    ink: Grey, length: float, gap: float = 0, lean: int = 3, vertical: bool = False
) -> Grey:
    """The ink that runs on for this length, over gaps and leaning a little at most."""
    along, bridge, across = (
        kernel.T if vertical else kernel
        for kernel in (rectangle(length, 1), rectangle(gap, 1), rectangle(1, lean))
    )
    joined = cv2.morphologyEx(cv2.dilate(ink, across), cv2.MORPH_CLOSE, bridge)
    return cv2.morphologyEx(joined, cv2.MORPH_OPEN, along, borderValue=0)


def mark_boxes(ink: Grey) -> NDArray[Any]:
    """Left, top, width and height of each connected component."""
    return cv2.connectedComponentsWithStats(ink)[2][1:, :4]


def looks_written(marks: Grey, box_height: int) -> bool:
    """Whether the marks in a box are too uneven for print, which keeps to a baseline."""
    _, tops, _, heights = mark_boxes(marks).T
    is_tall = heights > max(0.2 * box_height, 0.6 * heights.max(initial=0))
    tops, heights = tops[is_tall], heights[is_tall]
    if len(tops) < 2:
        return bool(len(tops))
    bottoms, slack = tops + heights, 0.03 * heights.max() + 0.6
    is_level = abs(bottoms[:, None] - bottoms) <= slack
    is_twin = is_level & (abs(tops[:, None] - tops) <= slack)
    is_set = (is_level.mean(axis=1) > 0.6) & (is_twin.sum(axis=1) > 1)
    return bool(is_set.mean() < 0.6)
