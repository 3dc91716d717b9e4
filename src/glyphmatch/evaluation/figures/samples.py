"""A sheet of labelled images, which shows at a glance whether data was read the right way up."""

import numpy as np

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.splits import Rows, shuffled_by_class
from glyphmatch.evaluation.figures.page import (
    LABEL_FONT,
    LABEL_WIDTH,
    Destination,
    legible,
    mosaic,
    page,
    pixel_axes,
)

_COLUMNS = 4
_SIDE = 112
_GAP = 20
_LABEL_HEIGHT = 36


def draw_samples(data: LabelledImages, path: Destination, count: int = 12, name: str = "") -> None:
    """Draw `count` images under their labels, of as many classes as there is room for."""
    rows = _varied_rows(data, count)
    labels = [legible(label) for label in data.labels[rows]]
    across = max(_SIDE, round(LABEL_WIDTH * max(map(len, labels)))) + _GAP
    down = _SIDE + _LABEL_HEIGHT
    corners = [
        (
            place % _COLUMNS * across + (across - _SIDE) // 2,
            place // _COLUMNS * down + _LABEL_HEIGHT,
        )
        for place in range(len(rows))
    ]
    width, height = min(_COLUMNS, len(rows)) * across, corners[-1][1] + _SIDE
    picture = mosaic(dict(zip(corners, data.images[rows], strict=True)), _SIDE, width, height)
    with page(path, f"{len(rows)} of {len(data):,} labelled images", name, width, height) as figure:
        axes = pixel_axes(figure, picture)
        for (x, y), label in zip(corners, labels, strict=True):
            axes.text(x + _SIDE / 2, y - 7, label, ha="center", family=LABEL_FONT)


def _varied_rows(data: LabelledImages, count: int) -> Rows:
    """One image of every class comes before a second of any."""
    by_class = shuffled_by_class(data.labels, seed=0)
    labels = data.labels[by_class]
    place_in_class = np.arange(len(data)) - np.searchsorted(labels, labels)
    luck = np.random.default_rng(0).random(len(data))
    return by_class[np.sort(np.lexsort((luck, place_in_class))[:count])]
