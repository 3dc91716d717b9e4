"""Seeded imitations of filled-in tables and other sheets, with given text."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from written_pages import Style, photograph, retraced

from glyphmatch.data.named import SAMPLE, load_dataset

# The strokes of signs, in heights of the writing, from the top left.
_SIGNS = {
    ".": [[(0.1, 0.93), (0.12, 0.95)]],
    ",": [[(0.16, 0.88), (0.15, 1.0), (0.05, 1.15)]],
    ":": [[(0.1, 0.35), (0.12, 0.37)], [(0.1, 0.8), (0.12, 0.82)]],
    "-": [[(0.05, 0.52), (0.55, 0.5)]],
    "/": [[(0.6, -0.1), (0.05, 1.1)]],
    " ": [],
}


@cache
def _sample_digits():
    _, test = load_dataset(SAMPLE)
    return test.images, test.labels


class Sheet:
    """Ink to write, print and rule on, and then to photograph. Lengths are in pixels."""

    def __init__(self, width, height, digits=None, seed=0):
        """`digits` are (images, labels) to write with; by default, the sample's test part."""
        self.ink = np.zeros((height, width), np.float32)
        self._images, self._labels = digits or _sample_digits()
        self._rng = np.random.default_rng(seed)

    def write(self, text, left, top, height, darkness=1.0, pen=0.08):
        """By hand. Returns where the writing ends."""
        for symbol in text:
            ink, margin = self._sign(symbol, height, pen), height // 4
            if ink is None:
                ink = retraced(self._images[self._labels == int(symbol)], height, pen, self._rng)
                margin = (len(ink) - height) // 2
            self._add(ink * darkness, left, top - margin)
            left += ink.shape[1] + round(height * self._rng.uniform(0.1, 0.22))
        return left

    def print(self, text, left, top, size):
        font = ImageFont.load_default(size)
        image = Image.new("L", font.getbbox(text)[2:])
        ImageDraw.Draw(image).text((0, 0), text, 255, font)
        self._add(np.asarray(image, np.float32) / 255, left, top)

    def rule(self, start, stop, weight=2, darkness=0.9, wobble=0.0):
        points = np.linspace(start, stop, 8) + self._rng.normal(0, wobble, (8, 2))
        line = np.zeros(self.ink.shape, np.uint8)
        cv2.polylines(line, [np.int32(points * 16)], False, 255, weight - 1, cv2.LINE_AA, 4)
        at = line > 0
        self.ink[at] = np.maximum(self.ink[at], line[at] * (darkness / 255))

    def bend(self, depth):
        """As the page of an open book does."""
        ys, xs = np.indices(self.ink.shape, np.float32)
        self.ink = cv2.remap(self.ink, xs, ys + depth * np.sin(xs * (3.5 / xs.max())), 1)

    def photo(self, height=30, **conditions):
        """`height` is that of the writing, and the conditions are those of a `Style`."""
        return photograph(self.ink, Style(height=height, **conditions), self._rng)

    def _sign(self, symbol, height, pen):
        if symbol not in _SIGNS:
            return None
        right = max((x for stroke in _SIGNS[symbol] for x, _ in stroke), default=0.7) + 0.1
        ink = np.zeros((round(1.5 * height), round(right * height)), np.uint8)
        for stroke in _SIGNS[symbol]:
            points = np.int32((np.array(stroke) + np.array([0, 0.25])) * height)
            weight = pen * height * (1.4 if symbol in ".:" else 0.8)
            cv2.polylines(ink, [points], False, 230, max(round(weight), 1), cv2.LINE_AA)
        return ink / np.float32(255)

    def _add(self, ink, left, top):
        area = self.ink[top:, left:][: len(ink), : ink.shape[1]]
        np.maximum(area, ink[: len(area), : area.shape[1]], out=area)


@dataclass(frozen=True)
class Ruling:
    """Lengths are shares of the writing's height, unless they say otherwise."""

    height: int = 30  # pixels
    cell: tuple[float, float] = (4.6, 1.8)
    across: bool = True
    down: bool = True
    frame: bool = True
    darkness: float = 0.9
    wobble: float = 0.0
    stray: float = 0.06
    bend: float = 0.0


def table_sheet(rows, ruling=None, header=None, digits=None, seed=0):
    """A table with the given texts written in its cells, under a printed header."""
    ruling, rng = ruling or Ruling(), np.random.default_rng(seed)
    height, margin = ruling.height, 2 * ruling.height
    wide, tall = (round(side * height) for side in ruling.cell)
    xs = margin + wide * np.arange(len(rows[0]) + 1)
    ys = margin + tall * np.arange(len(rows) + 1 + bool(header))
    sheet = Sheet(xs[-1] + margin, ys[-1] + margin, digits, seed)
    inner = slice(None) if ruling.frame else slice(1, -1)
    ends = [((xs[0], y), (xs[-1], y)) for y in ys[inner]] * ruling.across
    for start, stop in ends + [((x, ys[0]), (x, ys[-1])) for x in xs[inner]] * ruling.down:
        sheet.rule(start, stop, max(height // 20, 2), ruling.darkness, ruling.wobble * height)
    for x, text in zip(xs, header or [], strict=False):
        sheet.print(text, x + height // 3, ys[0] + (tall - height) // 2, round(0.85 * height))
    for y, row in zip(ys[bool(header) :], rows, strict=False):
        for x, text in zip(xs, row, strict=False):
            shift = rng.uniform(-ruling.stray, ruling.stray, 2) * height
            left, top = np.int32(shift + np.array([x + 0.4 * height, y + (tall - height) / 2]))
            sheet.write(text, left, top, height)
    if ruling.bend:
        sheet.bend(ruling.bend * height)
    return sheet


def random_rows(count, columns, seed=0, empty=0.15):
    """Whole numbers, and some empty cells below the first row."""
    rng = np.random.default_rng(seed)
    values = rng.integers(2, 10 ** rng.integers(1, 4, (count, columns))).astype(str)
    values[1:, 1:][rng.random((count - 1, columns - 1)) < empty] = ""
    return values.tolist()


def logbook_photo():
    """About 12 megapixels, of 300 written cells."""
    ruling = replace(Ruling(), height=66, cell=(5.2, 1.5), bend=0.3)
    sheet = table_sheet(random_rows(30, 10, empty=0), ruling)
    return sheet.photo(66, shadow=True, tilt=2, perspective=True)
