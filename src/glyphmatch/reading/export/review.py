"""The review page: one HTML file, with no network, for checking and correcting values."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader

from glyphmatch._utils.atomic import write_atomically
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.export.rows import located_rows, rounded
from glyphmatch.reading.layout.region import Box
from glyphmatch.reading.results import Line, Page, Word, enclosing

EXACT_COLUMN, UNCHECKED = "exact", "?"
"""The saved CSV repeats each row's values as JSON, which a spreadsheet does not rewrite. The key
of a doubtful value that nobody has checked ends with `UNCHECKED`."""

_SHEET_SIZE, _CROP_SIZE, _EXAMPLE_SIZE = (1200, 1200), (900, 72), (96, 48)
_EXAMPLES_SHOWN = 3


class Review:
    """Keeps small pictures only, so that a long batch holds none of its pages in memory."""

    def __init__(self, example: Callable[[int], tuple[Grey, str]]) -> None:
        self._example = example
        self._examples: dict[int, tuple[str, str]] = {}
        self._pages: list[Page] = []
        self._sheets: list[dict[str, Any]] = []
        self._values: list[dict[str, Any]] = []
        self._number_of: dict[int, int] = {}

    def add(self, page: Page, grey: Grey) -> None:
        """`grey` is the page as it was decoded, before any turn."""
        upright = np.ascontiguousarray(np.rot90(grey, page.quarter_turns))
        is_field = page.layout == "field"
        whole = (0, 0, page.width, page.height)
        page = page.mapped(lambda value: self._added(value, upright, whole if is_field else None))
        self._pages.append(page)
        if page.values:
            picture = None if is_field else _data_url(upright, _SHEET_SIZE, quality=50)
            self._sheets.append({"name": page.name, "size": whole[2:], "picture": picture})

    def save(self, path: Path, problems: list[str]) -> None:
        header, *rows = [
            [{"value": self._number_of[id(c)]} if isinstance(c, Line) else c for c in row]
            for row in located_rows(self._pages)
        ] or [[]]
        readings = repr([rows, [(value["text"], value["crop"]) for value in self._values]])
        data = {
            "key": sha256(readings.encode(errors="replace")).hexdigest()[:16],
            "exactColumn": EXACT_COLUMN,
            "unchecked": UNCHECKED,
            "header": header,
            "rows": rows,
            "values": self._values,
            "sheets": self._sheets,
            "examples": self._examples,
        }
        environment = Environment(loader=PackageLoader(__package__), autoescape=True)
        html = environment.get_template("review.html").render(data=data, problems=problems)
        write_atomically(path, html.encode(errors="replace"))

    def _added(self, value: Line, upright: Grey, box: Box | None) -> Line:
        """Notes what the page will show of a value, and returns the value without its pixels."""
        box = box or enclosing([value.box, *(word.box for word in value.words)])
        evidence = [
            {
                "label": character.label,
                "confidence": round(character.confidence, 2),
                "others": [(label, round(share, 2)) for label, share in character.runners_up],
                "examples": self._kept(character.examples[:_EXAMPLES_SHOWN]),
            }
            for character in value
        ]
        self._values.append(
            {
                "text": value.text,
                "confidence": rounded(value.confidence),
                "doubtful": value.is_doubtful,
                "sheet": len(self._sheets),
                "box": list(map(int, box)),
                "crop": _data_url(_cropped(upright, box), _CROP_SIZE),
                "characters": evidence,
            }
        )
        words = [
            Word([replace(character, image=None) for character in word.characters], word.confidence)
            for word in value.words
        ]
        light = Line(words, value.confidence, value.box)
        self._number_of[id(light)] = len(self._values) - 1
        return light

    def _kept(self, examples: Sequence[int]) -> list[int]:
        for number in set(examples) - self._examples.keys():
            image, label = self._example(number)
            self._examples[number] = _data_url(np.asarray(image), _EXAMPLE_SIZE), label
        return list(examples)


def _cropped(upright: Grey, box: Box) -> Grey:
    left, top, right, bottom = box
    margin, (height, width) = min(right - left, bottom - top) // 6 + 1, upright.shape
    left, top = np.clip([left - margin, top - margin], 0, [width - 1, height - 1])
    return upright[top : bottom + margin, left : right + margin]


def _data_url(grey: Grey, size: tuple[int, int], quality: int = 75) -> str:
    """A JPEG that fits within a width and height."""
    height, width = grey.shape
    if (scale := min(size[0] / width, size[1] / height)) < 1:
        fitted = max(round(width * scale), 1), max(round(height * scale), 1)
        grey = cv2.resize(grey, fitted, interpolation=cv2.INTER_AREA)
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    content = cv2.imencode(".jpeg", grey, settings)[1].tobytes()
    return f"data:image/jpeg;base64,{b64encode(content).decode()}"
