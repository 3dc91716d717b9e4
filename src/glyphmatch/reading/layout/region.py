"""A piece of a page, cut out for the recogniser."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.decode import Grey

Box = tuple[int, int, int, int]
"""Left, top, right and bottom; the last two lie just outside, as in Pillow's `crop`."""

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Region:
    """One line segment, table cell or form field."""

    image: Grey = field(repr=False)
    """Dark writing on light paper, roughly level, of any size."""
    to_page: NDArray[np.float64] = field(repr=False)
    """3 x 3. Takes (x, y, 1) in the image to the upright page; (0, 0) is a pixel's corner."""
    mask: Grey | None = field(default=None, repr=False)
    """255 on the writing and 0 elsewhere, if layout analysis has already found it."""

    @classmethod
    def whole(cls, grey: Grey) -> Self:
        return cls(grey, np.eye(3))

    @property
    def box(self) -> Box:
        """The region's bounding box on the page."""
        height, width = self.image.shape
        return self.box_of((0, 0, width, height))

    def box_of(self, box: tuple[float, float, float, float]) -> Box:
        """The bounding box on the page of a box in the image."""
        left, top, right, bottom = box
        return self.box_around([(left, top), (right, top), (right, bottom), (left, bottom)])

    def box_around(self, points: Iterable[tuple[float, float]]) -> Box:
        """The bounding box on the page of a few points of the image."""
        # On so few numbers, NumPy would take several times as long.
        (a, b, c), (d, e, f), (g, h, i) = self.to_page.tolist()
        xs, ys = [], []
        for x, y in points:
            depth = g * x + h * y + i
            xs.append(max((a * x + b * y + c) / depth, 0))
            ys.append(max((d * x + e * y + f) / depth, 0))
        left, top = round(min(xs)), round(min(ys))
        return left, top, max(round(max(xs)), left + 1), max(round(max(ys)), top + 1)


def in_reading_order(items: Iterable[Item], box: Callable[[Item], Sequence[float]]) -> list[Item]:
    """From the top down, and from the left among those that stand side by side."""
    rows: list[list[Item]] = []
    for item in sorted(items, key=lambda item: sum(box(item)[1::2])):
        if rows and box(item)[1] < sum(box(rows[-1][0])[1::2]) / 2:
            rows[-1].append(item)
        else:
            rows.append([item])
    return [item for row in rows for item in sorted(row, key=lambda item: box(item)[0])]
