"""The output of `glyphmatch read`, written page by page."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from glyphmatch._utils.spreadsheets import write_csv
from glyphmatch.reading.results import Character, Page

_EDGES = ("left", "top", "right", "bottom")
_RUNNER_UP_COLUMNS = [f"runner_up_{rank}{part}" for rank in (1, 2, 3) for part in ("", "_share")]


@dataclass(frozen=True)
class Source:
    file: str
    page: int

    def __str__(self) -> str:
        return self.file if self.page == 1 else f"{self.file}, page {self.page}"


Pages = Iterable[tuple[Source, Page]]


def _write_text(pages: Pages, stream: TextIO) -> None:
    for number, text in enumerate(page.text for _, page in pages if page.lines):
        print("\n" * bool(number) + text, file=stream, flush=True)


def _write_json(pages: Pages, stream: TextIO) -> None:
    stream.write("[")
    for number, (source, page) in enumerate(pages):
        lines = [
            {"text": line.text, "characters": [_described(c) for c in line]} for line in page.lines
        ]
        size = {"width": page.width, "height": page.height}
        described = vars(source) | size | {"text": page.text, "lines": lines}
        stream.write("," * bool(number) + "\n" + json.dumps(described))
    stream.write("\n]\n")


def _described(character: Character) -> dict[str, Any]:
    return {
        "text": character.text,
        "label": character.label,
        "confidence": round(character.confidence, 4),
        "box": dict(zip(_EDGES, character.box, strict=True)),
        "space_before": character.space_before,
        "runners_up": [
            {"label": label, "share": round(share, 4)} for label, share in character.runners_up
        ],
    }


def _write_csv(pages: Pages, stream: TextIO) -> None:
    places = ["file", "page", "line", "word"]
    write_csv(stream, [[*places, "text", "label", "confidence", *_EDGES, *_RUNNER_UP_COLUMNS]])
    for source, page in pages:
        write_csv(stream, _rows(source, page))


def _rows(source: Source, page: Page) -> Iterator[list[Any]]:
    for number, line in enumerate(page.lines, 1):
        word = 1
        for character in line:
            word += character.space_before
            answer = [character.text, character.label, round(character.confidence, 4)]
            others = [cell for label, p in character.runners_up for cell in (label, round(p, 4))]
            others += [""] * (len(_RUNNER_UP_COLUMNS) - len(others))
            yield [source.file, source.page, number, word, *answer, *character.box, *others]


WRITERS: dict[str, Callable[[Pages, TextIO], None]] = {
    "text": _write_text,
    "json": _write_json,
    "csv": _write_csv,
}
