"""A sheet of labelled images, which shows at a glance whether data was read the right way up."""

from os import PathLike

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.evaluation.figures.canvas import TITLE, legible, sheet, text_width

_COLUMNS = 4
_SIDE = 112
_GAP = 20


def draw_samples(data: LabelledImages, path: str | PathLike[str], count: int = 12) -> None:
    """Write a PNG of `count` images under their labels, of as many classes as there is room for."""
    rows = _varied_rows(data, count)
    names = [legible(label) for label in data.labels[rows]]
    cell_width = max([_SIDE, *(text_width(name, TITLE) for name in names)]) + _GAP
    cell_height = _SIDE + TITLE + 2 * _GAP
    title = f"{len(rows)} of {len(data):,} labelled images"
    canvas, top = sheet(title, _COLUMNS * cell_width, -(-len(rows) // _COLUMNS) * cell_height)
    left = (canvas.image.width - _COLUMNS * cell_width) // 2
    for place, (row, name) in enumerate(zip(rows, names, strict=True)):
        centre = left + place % _COLUMNS * cell_width + cell_width // 2
        y = top + place // _COLUMNS * cell_height
        canvas.write(name, centre, y + TITLE, TITLE)
        canvas.glyph(data.images[row], centre - _SIDE // 2, y + 2 * TITLE, _SIDE)
    canvas.save(path)


def _varied_rows(data: LabelledImages, count: int) -> NDArray[np.int64]:
    """One image of every class comes before a second of any."""
    shuffled = np.random.default_rng(0).permutation(len(data))
    by_class = shuffled[np.argsort(data.labels[shuffled], kind="stable")]
    labels = data.labels[by_class]
    place_in_class = np.empty(len(data), np.int64)
    place_in_class[by_class] = np.arange(len(data)) - np.searchsorted(labels, labels)
    rows = shuffled[np.argsort(place_in_class[shuffled], kind="stable")[:count]]
    return rows[np.argsort(data.labels[rows], kind="stable")]
