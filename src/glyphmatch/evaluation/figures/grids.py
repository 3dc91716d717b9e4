"""Square grids of true against predicted classes: counts, or an example of each."""

import numpy as np
from numpy.typing import NDArray

from glyphmatch.evaluation.confusion import Confusion
from glyphmatch.evaluation.figures.canvas import (
    BLACK,
    BLUE,
    ORANGE,
    RULE,
    TEXT,
    WHITE,
    Canvas,
    legible,
    sheet,
    text_width,
)

MOST_CLASSES = 64

_TRUE, _PREDICTED = "True class", "Predicted class"
_COUNT_SIZE = 12
_PAD = 8


def confusion_chart(confusion: Confusion, title: str, *, true_in_rows: bool = True) -> Canvas:
    """Counts, blue on the diagonal and orange off it, each darker as it grows."""
    shown = _shown_classes(confusion)
    counts = (confusion.counts if true_in_rows else confusion.counts.T)[np.ix_(shown, shown)]
    side = max(text_width(str(counts.max()), _COUNT_SIZE) + 6, 24, min(56, 520 // len(shown)))
    grid = _Grid(confusion, shown, side, title, true_in_rows)
    on_diagonal = np.eye(len(shown), dtype=bool)
    largest = np.where(on_diagonal, counts.diagonal().max(), (counts * ~on_diagonal).max())
    # The root keeps small counts visible beside large ones.
    depth = 0.08 + 0.92 * np.sqrt(counts / np.maximum(largest, 1))
    hues = np.where(on_diagonal[..., None], BLUE, ORANGE)
    colours = np.rint(255 - depth[..., None] * (255 - hues)).astype(int).tolist()
    for row, column in np.argwhere(counts).tolist():
        x, y = grid.corner(row, column)
        grid.canvas.draw.rectangle((x, y, x + side - 2, y + side - 2), tuple(colours[row][column]))
        ink = WHITE if depth[row, column] > 0.75 else BLACK
        middle = (side - 1) // 2
        grid.canvas.write(str(counts[row, column]), x + middle, y + middle, _COUNT_SIZE, ink)
    return grid.canvas


def example_grid(confusion: Confusion, images: NDArray[np.uint8], title: str) -> Canvas:
    """In column c and row r, the first test image that is labelled c and classified r."""
    shown = _shown_classes(confusion)
    side = 56 if len(shown) <= 16 else 28
    grid = _Grid(confusion, shown, side + 1, title, true_in_rows=False)
    place = np.full(len(confusion.classes), -1)
    place[shown] = np.arange(len(shown))
    cells = np.stack([place[confusion.predicted_classes], place[confusion.true_classes]], axis=1)
    cells, firsts = np.unique(cells, axis=0, return_index=True)
    for (row, column), first in zip(cells.tolist(), firsts, strict=True):
        if min(row, column) >= 0:
            grid.canvas.glyph(images[first], *grid.corner(row, column), side)
    return grid.canvas


def _shown_classes(confusion: Confusion) -> list[int]:
    """Every class, or where there are too many to read, those of the most confused pairs."""
    pairs = confusion.confused_pairs(MOST_CLASSES**2)
    confused = (member for pair in pairs for member in (pair.first, pair.second))
    ranked = dict.fromkeys([*confused, *range(len(confusion.classes))])
    return sorted(list(ranked)[:MOST_CLASSES])


class _Grid:
    """A canvas with ruled cells, class names on both axes, and the axes named."""

    def __init__(
        self, confusion: Confusion, shown: list[int], side: int, title: str, true_in_rows: bool
    ) -> None:
        if len(shown) < len(confusion.classes):
            title += f" (the {len(shown)} most confused of {len(confusion.classes):,} classes)"
        names = [legible(name) for name in confusion.classes[shown]]
        widest = max(map(text_width, names))
        upwards = widest > side - 2
        gutter, length = 2 * TEXT + widest + _PAD, side * len(shown)
        header = 2 * TEXT + (widest if upwards else TEXT) + _PAD
        self.canvas, top = sheet(
            title, gutter + length, header + max(length, text_width(_PREDICTED))
        )
        left = (self.canvas.image.width - gutter - length) // 2
        self.side, self.left, self.top = side, left + gutter, top + header
        down, across = (_TRUE, _PREDICTED) if true_in_rows else (_PREDICTED, _TRUE)
        self.canvas.write(across, self.left + length // 2, top + TEXT // 2)
        self.canvas.write(down, left + TEXT // 2, self.top + length // 2, upwards=True)
        self._name_classes(names, upwards)
        for offset in range(-1, length, side):
            x, y = self.left + offset, self.top + offset
            self.canvas.draw.line((x, self.top - 1, x, self.top + length - 1), RULE)
            self.canvas.draw.line((self.left - 1, y, self.left + length - 1, y), RULE)

    def corner(self, row: int, column: int) -> tuple[int, int]:
        return self.left + column * self.side, self.top + row * self.side

    def _name_classes(self, names: list[str], upwards: bool) -> None:
        for place, name in enumerate(names):
            x, y = (start + self.side // 2 for start in self.corner(place, place))
            self.canvas.write(name, self.left - _PAD, y, align=1)
            if upwards:
                self.canvas.write(name, x, self.top - _PAD, align=0, upwards=True)
            else:
                self.canvas.write(name, x, self.top - _PAD - TEXT // 2)
