"""A white picture that takes text and glyphs."""

from functools import cache, lru_cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

BLACK: Colour = (25, 25, 25)
WHITE: Colour = (255, 255, 255)
GREY: Colour = (105, 105, 105)
RULE: Colour = (222, 222, 222)
BLUE: Colour = (0, 114, 189)
ORANGE: Colour = (217, 83, 25)

MARGIN = 16
TEXT = 14
TITLE = 17

_LONGEST_LABEL = 20
_UNASSIGNED = "\U0010ffff"


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), WHITE)
        self.draw = ImageDraw.Draw(self.image)

    def write(
        self,
        text: str,
        x: int,
        y: int,
        size: int = TEXT,
        colour: Colour = BLACK,
        *,
        align: float = 0.5,
        upwards: bool = False,
    ) -> None:
        """One line centred on (x, y); with `align` 0 it starts there, and with 1 it ends there."""
        mask = _lettering(text, size)
        if upwards:
            mask = mask.transpose(Image.Transpose.ROTATE_90)
            corner = x - mask.width // 2, y - round(mask.height * (1 - align))
        else:
            corner = x - round(mask.width * align), y - mask.height // 2
        self.image.paste(colour, corner, mask)

    def glyph(self, pixels: NDArray[np.uint8], x: int, y: int, side: int) -> None:
        """An image as the model sees it, fitted into the square whose top left is (x, y)."""
        scale = side / max(pixels.shape)
        height, width = (max(1, round(length * scale)) for length in pixels.shape)
        resampling = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX
        picture = Image.fromarray(pixels).resize((width, height), resampling)
        self.image.paste(picture, (x + (side - width) // 2, y + (side - height) // 2))

    def save(self, path: str | PathLike[str]) -> None:
        self.image.save(path, "PNG", compress_level=1)


def sheet(title: str, width: int, height: int) -> tuple[Canvas, int]:
    """A canvas with room for a drawing of this size under a title, and the drawing's top."""
    top = MARGIN + 2 * TITLE
    canvas = Canvas(max(width, text_width(title, TITLE)) + 2 * MARGIN, top + height + MARGIN)
    canvas.write(title, canvas.image.width // 2, MARGIN + TITLE // 2, TITLE)
    return canvas, top


def two_abreast(panels: list[Canvas]) -> Canvas:
    width = max(panel.image.width for panel in panels)
    height = max(panel.image.height for panel in panels)
    whole = Canvas(2 * width, -(-len(panels) // 2) * height)
    for place, panel in enumerate(panels):
        whole.image.paste(panel.image, (place % 2 * width, place // 2 * height))
    return whole


def text_width(text: str, size: int = TEXT) -> int:
    return _lettering(text, size).width


def legible(label: Any) -> str:
    """A label on one short line. What the font cannot show appears as its code point."""
    text = str(label) if str(label).strip() else repr(str(label))
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL - 8]}…{text[-7:]}"
    return "".join(char if _in_font(char) else f"‹{ord(char):04X}›" for char in text)  # noqa: RUF001


@cache
def _in_font(char: str) -> bool:
    return char.isprintable() and (
        char.isascii() or _lettering(char, TITLE) != _lettering(_UNASSIGNED, TITLE)
    )


@lru_cache(maxsize=8192)
def _lettering(text: str, size: int) -> Image.Image:
    font = _font(size)
    mask = Image.new("L", (int(font.getlength(text)) + 2, sum(font.getmetrics())))
    ImageDraw.Draw(mask).text((1, 0), text, fill=255, font=font)
    return mask


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """A font that tells I from l and O from 0, taken from Matplotlib without importing it."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    fonts = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(fonts / "DejaVuSansMono.ttf", size)
