"""What all figures share: a titled Matplotlib figure, legible labels, and images in a mosaic."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from numpy.typing import NDArray
from PIL import Image, ImageOps

Destination = str | PathLike[str]

BLUE, ORANGE, GREY = "#0072bd", "#d95319", "#696969"
DPI = 100
LABEL_FONT = "DejaVu Sans Mono"
"""It tells I from l, and O from 0."""
LABEL_WIDTH = 8.4
"""The pixels that a character of `LABEL_FONT` takes."""

_STYLE: Any = {
    "font.family": ["DejaVu Sans", LABEL_FONT],
    "font.size": 10,
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.image_inline": True,
}
_LONGEST_LABEL = 20


@contextmanager
def page(path: Destination, title: str, data: str, width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in pixels, under a title and its data's name, saved on leaving.

    The suffix of `path` sets the format. The file grows to hold labels that stick out.
    """
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width / DPI, height / DPI), dpi=DPI)
        yield figure
        lines = textwrap.wrap(legible(data, None), max(70, int(width / 7))) if data else []
        for text, rise, style in (
            ("\n".join(lines), 6, {"color": GREY, "size": 9}),
            (legible(title, None), 12 + 15 * len(lines), {"size": 12}),
        ):
            figure.text(0.5, 1 + rise / height, text, style, ha="center", va="bottom")
        figure.savefig(path, dpi=DPI, bbox_inches="tight", pad_inches=0.15)


def add_axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Axes placed in pixels from the figure's top left."""
    across, down = figure.get_size_inches() * DPI
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )


def legible(label: Any, longest: int | None = _LONGEST_LABEL) -> str:
    """A label on one short line. What the font cannot show appears as its code point."""
    text = str(label) if str(label).strip() else repr(str(label))
    if longest and len(text) > longest:
        text = f"{text[: longest - 8]}…{text[-7:]}"
    return "".join(char if _in_font(char) else f"‹{ord(char):04X}›" for char in text)  # noqa: RUF001


def mosaic(
    images: dict[tuple[int, int], NDArray[np.uint8]], side: int, width: int, height: int
) -> NDArray[np.uint8]:
    """Each grey or colour image, fitted into the square at its (x, y), on white.

    Matplotlib draws one large image many times faster than a hundred small ones.
    """
    whole = Image.new("RGB", (width, height), "white")
    for corner, pixels in images.items():
        shrinks = max(pixels.shape[:2]) > side
        tile = Image.fromarray(pixels).convert("RGB")
        if max(tile.size) >= side * min(tile.size):  # A thin strip would shrink to nothing.
            tile = tile.resize((side, side))
        resampling = Image.Resampling.BOX if shrinks else Image.Resampling.NEAREST
        whole.paste(ImageOps.pad(tile, (side, side), resampling, "white"), corner)
    return np.asarray(whole)


def pixel_axes(figure: Figure, picture: NDArray[np.uint8]) -> Axes:
    """Bare axes that fill the figure with a picture, and count in its pixels."""
    height, width = picture.shape[:2]
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.imshow(picture, interpolation="none", extent=(0, width, height, 0), aspect="auto")
    return axes


@cache
def _in_font(char: str) -> bool:
    return char.isprintable() and bool(get_font(findfont(LABEL_FONT)).get_char_index(ord(char)))
