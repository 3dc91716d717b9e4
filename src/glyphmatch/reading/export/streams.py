"""Text, JSON and CSV. Each page is flushed, so what was written survives an interruption."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TextIO

from glyphmatch._utils.spreadsheets import write_csv
from glyphmatch.reading.export.rows import Row, rounded, value_rows
from glyphmatch.reading.layout.region import Box
from glyphmatch.reading.results import Character, Line, Page

_EDGES = ("left", "top", "right", "bottom")
_RUNNER_UP_COLUMNS = [f"runner_up_{rank}{part}" for rank in (1, 2, 3) for part in ("", "_share")]


def _write_text(pages: Iterable[Page], stream: TextIO) -> None:
    gap = ""
    for page in pages:
        if page.layout == "field":
            print(page.text, file=stream, flush=True)
        elif page.text:
            print(gap + page.text, file=stream, flush=True)
            gap = "\n"


def _write_json(pages: Iterable[Page], stream: TextIO) -> None:
    stream.write("[")
    for number, page in enumerate(pages):
        stream.write("," * bool(number) + "\n" + json.dumps(_page_entry(page)))
        stream.flush()
    stream.write("\n]\n")


def _page_entry(page: Page) -> dict[str, Any]:
    entry = {
        "file": page.file,
        "page": page.number,
        "width": page.width,
        "height": page.height,
        "quarter_turns": page.quarter_turns,
        "text": page.text,
        "lines": list(map(_line_entry, page.lines)),
    }
    if page.layout == "field":
        entry["confidence"] = rounded(page.lines[0].confidence)
    elif page.layout == "table":
        entry["tables"] = [
            {"box": _edges(table.box), "rows": [list(map(_line_entry, row)) for row in table.rows]}
            for table in page.tables
        ]
    elif page.layout == "form":
        entry["form_page"], entry["problem"] = page.form_page, page.problem or None
        entry["fields"] = {name: _line_entry(value) for name, value in page.fields.items()}
    return entry


def _line_entry(line: Line) -> dict[str, Any]:
    return {
        "text": line.text,
        "confidence": rounded(line.confidence),
        "box": _edges(line.box),
        "words": [
            {"text": word.text, "confidence": rounded(word.confidence), "box": _edges(word.box)}
            for word in line.words
        ],
        "characters": list(map(_character_entry, line)),
    }


def _character_entry(character: Character) -> dict[str, Any]:
    return {
        "text": character.text,
        "label": character.label,
        "confidence": round(character.confidence, 4),
        "box": _edges(character.box),
        "space_before": character.space_before,
        "runners_up": [
            {"label": label, "share": round(share, 4)} for label, share in character.runners_up
        ],
    }


def _edges(box: Box) -> dict[str, int]:
    return dict(zip(_EDGES, map(int, box), strict=True))


def _write_csv(pages: Iterable[Page], stream: TextIO) -> None:
    pages = iter(pages)
    if (first := next(pages, None)) is None:
        return
    rows = _character_rows if first.layout == "lines" else value_rows
    for row in rows(chain([first], pages)):
        write_csv(stream, [[cell.text if isinstance(cell, Line) else cell for cell in row]])
        stream.flush()


def _character_rows(pages: Iterable[Page]) -> Iterator[Row]:
    places = ["file", "page", "line", "word"]
    yield [*places, "text", "label", "confidence", *_EDGES, *_RUNNER_UP_COLUMNS, "word_confidence"]
    for page in pages:
        for line_number, line in enumerate(page.lines, 1):
            for word_number, word in enumerate(line.words, 1):
                place: Row = [page.file, page.number, line_number, word_number]
                for character in word.characters:
                    yield [*place, *_character_cells(character), rounded(word.confidence)]


def _character_cells(character: Character) -> Row:
    others: Row = []
    for label, share in character.runners_up:
        others += [label, round(share, 4)]
    others += [""] * (len(_RUNNER_UP_COLUMNS) - len(others))
    confidence = round(character.confidence, 4)
    return [character.text, character.label, confidence, *character.box, *others]


WRITERS: dict[str, Callable[[Iterable[Page], TextIO], None]] = {
    "text": _write_text,
    "json": _write_json,
    "csv": _write_csv,
}
