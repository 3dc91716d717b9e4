"""Pages as text, JSON, CSV or a workbook. Each format is written as the pages arrive."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from glyphmatch.errors import GlyphmatchError
from glyphmatch.reading.export.streams import WRITERS
from glyphmatch.reading.results import Page

__all__ = ["WRITERS", "format_of", "save_pages"]

_FORMAT_OF_SUFFIX = {".csv": "csv", ".xlsx": "xlsx", ".json": "json", ".txt": "text"}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMAT_OF_SUFFIX:
        raise GlyphmatchError(
            f"The output's name must end in .csv, .xlsx, .json or .txt, and {path} does not."
        )
    return _FORMAT_OF_SUFFIX[path.suffix.lower()]


def save_pages(pages: Iterable[Page], path: Path) -> None:
    """In the format that the name ends with. If no page comes, an old file stays as it is."""
    format, pages = format_of(path), iter(pages)
    if (first := next(pages, None)) is None:
        return
    pages = chain([first], pages)
    if format == "xlsx":
        from glyphmatch.reading.export.workbook import write_workbook

        write_workbook(pages, path)
        return
    with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        WRITERS[format](pages, stream)
