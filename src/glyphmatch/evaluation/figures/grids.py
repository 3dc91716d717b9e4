"""Square grids of true against predicted classes: counts, or an example of each."""

from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from glyphmatch.evaluation.confusion import Confusion
from glyphmatch.evaluation.figures.page import (
    BLUE,
    LABEL_FONT,
    LABEL_WIDTH,
    ORANGE,
    Destination,
    add_axes,
    legible,
    mosaic,
    page,
)

MOST_CLASSES = 64

_TRUE, _PREDICTED = "True class", "Predicted class"
_COUNT_SIZE = 12
_HEADING = 26


def draw_confusion(
    charts: dict[str, Confusion], data: str, path: Destination, *, true_in_rows: bool = True
) -> None:
    """A chart of counts under each caption, two abreast."""
    digits = len(str(max(confusion.counts.max() for confusion in charts.values())))
    grids = [_Grid(confusion, true_in_rows) for confusion in charts.values()]
    count = len(grids[0].shown)
    side = max(8 * digits + 4, 24, min(56, 520 // count))
    margin = max(grid.margin for grid in grids)
    width = max(side * count + margin, LABEL_WIDTH * max(map(len, charts))) + 20
    height = side * count + margin + _HEADING + 20
    columns, rows = min(2, len(grids)), -(-len(grids) // 2)
    with page(path, "Confusion matrix", data, columns * width, rows * height - 20) as figure:
        for place, (caption, grid) in enumerate(zip(charts, grids, strict=True)):
            left = place % 2 * width + (width + margin - side * count) / 2
            axes = grid.axes(figure, left, place // 2 * height + _HEADING, side)
            axes.set_title(legible(caption, None) + grid.remark, size=11, y=1)
            _draw_counts(axes, grid)


def draw_examples(
    confusion: Confusion, images: NDArray[np.uint8], caption: str, data: str, path: Destination
) -> None:
    """In column c and row r, the first test image that is labelled c and classified r."""
    grid = _Grid(confusion, true_in_rows=False)
    count = len(grid.shown)
    side = 58 if count <= 16 else 30
    place = np.full(len(confusion.classes), -1)
    place[grid.shown] = np.arange(count)
    cells = np.stack([place[confusion.true_classes], place[confusion.predicted_classes]], axis=1)
    cells, firsts = np.unique(cells, axis=0, return_index=True)
    tiles = {
        (column * side + 1, row * side + 1): images[first]
        for (column, row), first in zip(cells.tolist(), firsts, strict=True)
        if min(column, row) >= 0
    }
    length = side * count
    with page(path, caption + grid.remark, data, length, length + 4) as figure:
        grid.show(grid.axes(figure, 0, 4, side), mosaic(tiles, side - 2, length, length))


def _draw_counts(axes: Axes, grid: "_Grid") -> None:
    """Blue on the diagonal and orange off it, each darker as it grows."""
    counts = grid.confusion.counts[np.ix_(grid.shown, grid.shown)]
    counts = counts if grid.true_in_rows else counts.T
    on_diagonal = np.eye(len(counts), dtype=bool)
    largest = np.where(on_diagonal, counts.diagonal().max(), (counts * ~on_diagonal).max())
    # The root keeps small counts visible beside large ones.
    depth = (counts > 0) * (0.08 + 0.92 * np.sqrt(counts / np.maximum(largest, 1)))
    hues = np.where(on_diagonal[..., None], to_rgb(BLUE), to_rgb(ORANGE))
    grid.show(axes, np.rint(255 - 255 * depth[..., None] * (1 - hues)).astype(np.uint8))
    cells = np.argwhere(counts)
    # Thousands of outlines in one collection take less time than a hundred Text artists.
    numerals = PathCollection(
        [_numeral(count) for count in counts[counts > 0].tolist()],
        offsets=cells[:, ::-1],
        offset_transform=axes.transData,
        transform=Affine2D().scale(1 / axes.figure.dpi) + axes.figure.dpi_scale_trans,
        facecolors=np.where(depth[counts > 0] > 0.75, "white", "black").tolist(),
        linewidths=0,
        in_layout=False,
    )
    axes.add_collection(numerals, autolim=False)


@cache
def _numeral(count: int) -> Path:
    outline = TextPath((0, 0), str(count), size=_COUNT_SIZE)
    points = np.asarray(outline.vertices)[np.asarray(outline.codes) != Path.CLOSEPOLY]
    return Path(outline.vertices - (points.min(axis=0) + points.max(axis=0)) / 2, outline.codes)


class _Grid:
    """Shows every class, or where there are too many to read, those of the most confused pairs."""

    def __init__(self, confusion: Confusion, true_in_rows: bool) -> None:
        self.confusion, self.true_in_rows = confusion, true_in_rows
        total, pairs = len(confusion.classes), confusion.confused_pairs(MOST_CLASSES**2)
        confused = (member for pair in pairs for member in (pair.first, pair.second))
        self.shown = sorted(list(dict.fromkeys([*confused, *range(total)]))[:MOST_CLASSES])
        self.names = [legible(name) for name in confusion.classes[self.shown]]
        self.name_width = LABEL_WIDTH * max(map(len, self.names))
        self.margin = self.name_width + 40
        self.remark = ""
        if total > MOST_CLASSES:
            self.remark = f" (the {MOST_CLASSES} most confused of {total:,} classes)"

    def axes(self, figure: Figure, left: float, top: float, side: int) -> Axes:
        count = len(self.shown)
        axes = add_axes(figure, left, top, side * count, side * count)
        turn = 90 if self.name_width > side - 2 else 0
        axes.set_xticks(range(count), self.names, family=LABEL_FONT, rotation=turn)
        axes.set_yticks(range(count), self.names, family=LABEL_FONT)
        axes.tick_params(length=0)
        down, across = (_TRUE, _PREDICTED) if self.true_in_rows else (_PREDICTED, _TRUE)
        axes.set(xlabel=across, ylabel=down, frame_on=False)
        edges = np.arange(count + 1) - 0.5
        for rule in (axes.hlines, axes.vlines):
            rule(edges, edges[0], edges[-1], color="0.87", linewidth=0.7, clip_on=False)
        return axes

    def show(self, axes: Axes, picture: NDArray[np.uint8]) -> None:
        edge = len(self.shown) - 0.5
        axes.imshow(picture, interpolation="none", extent=(-0.5, edge, edge, -0.5), aspect="auto")
