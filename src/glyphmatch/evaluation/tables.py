"""Rows as aligned text, CSV and JSON."""

import json
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from glyphmatch._utils.spreadsheets import write_csv

FIGURE_FORMATS = ("png", "pdf", "svg")


def printable(value: Any) -> str:
    """A user's text with nothing in it that a terminal would act on."""
    text = str(value)
    return text if text.isprintable() else repr(text)


def text_table(rows: Sequence[Sequence[Any]], text_columns: int = 1) -> str:
    """The first `text_columns` columns are set to the left, and the rest to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def save_csv(path: Path, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        write_csv(stream, [header, *rows])


def save_records(path: Path, records: Sequence[dict[str, Any]]) -> None:
    save_csv(path, records[0], (record.values() for record in records))


def save_json(path: Path, content: dict[str, Any]) -> None:
    """One line for each key, so that a confusion matrix does not run to thousands of lines."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def remove_outputs(folder: Path, tables: Iterable[str], figures: Iterable[str]) -> None:
    for names, suffixes in ((tables, ["csv"]), (figures, FIGURE_FORMATS)):
        for name, suffix in product(names, suffixes):
            (folder / f"{name}.{suffix}").unlink(missing_ok=True)
