"""The connected parts of a mask, measured in time that follows the ink rather than the page."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.decode import Grey


class Patches:
    """Arrays hold one value for each label. Label 0 is the ground, and is empty."""

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        self.count, self.labels = cv2.connectedComponents(mask.view(np.uint8))
        self.points = np.flatnonzero(mask)
        self.owners = self.labels.take(self.points).astype(np.intp)
        self.ys, self.xs = np.divmod(self.points, mask.shape[1])
        self.areas = np.bincount(self.owners, minlength=self.count)
        self.lefts, self.widths = self._spans(self.xs)
        self.tops, self.heights = self._spans(self.ys)

    def highest(self, values: NDArray[np.integer]) -> NDArray[np.intp]:
        """The most that each patch reaches, given a value for each of `points`."""
        highest = np.zeros(self.count, np.intp)
        np.maximum.at(highest, self.owners, values.astype(np.intp, copy=False))
        return highest

    def total(self, image: Grey) -> NDArray[np.float64]:
        return np.bincount(self.owners, image.take(self.points), self.count).astype(np.float64)

    def mask_of(self, label: int) -> Grey:
        rows = self.labels[self.tops[label] :][: self.heights[label]]
        mask: NDArray[np.bool_] = rows[:, self.lefts[label] :][:, : self.widths[label]] == label
        return mask.view(np.uint8)

    def _spans(self, positions: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        stops = self.highest(positions + 1)
        lengths = self.highest(stops[self.owners] - positions)
        return stops - lengths, lengths
