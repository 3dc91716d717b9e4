"""What `glyphmatch read` does."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path

from glyphmatch.atomic import write_atomically
from glyphmatch.cli.main import one_sentence
from glyphmatch.cli.read_formats import WRITERS, Source
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import is_image, read_pages
from glyphmatch.reading.reader import Reader
from glyphmatch.reading.report import Report
from glyphmatch.reading.results import PageReading


def read_all(options: Namespace) -> int:
    """Returns the exit status: 1 if any file could not be read."""
    if options.report:
        _check_report_path(options.report)
    reader = Reader(
        options.model,
        charset=options.charset,
        min_confidence=options.min_confidence,
        device=options.device,
    )
    if isinstance(sys.stdout, TextIOWrapper):  # Windows would refuse symbols and double CSV's \r.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    batch = _Batch(reader, Report(reader) if options.report else None)
    WRITERS[options.format](batch.pages(options.images), sys.stdout)
    if batch.report:
        write_atomically(options.report, batch.report.html().encode(errors="replace"))
    return int(batch.has_failed)


class _Batch:
    """Goes on past a bad file or page, after naming it."""

    def __init__(self, reader: Reader, report: Report | None) -> None:
        self.reader = reader
        self.report = report
        self.has_failed = False

    def pages(self, paths: list[Path]) -> Iterator[tuple[Source, PageReading]]:
        for path in paths:
            try:
                yield from self.pages(_images_in(path)) if path.is_dir() else self._pages_of(path)
            except (GlyphmatchError, OSError) as error:
                self._fail(one_sentence(error))

    def _pages_of(self, path: Path) -> Iterator[tuple[Source, PageReading]]:
        for number, grey in enumerate(read_pages(path), 1):
            source = Source(str(path), number)
            try:
                page = self.reader.read_page(grey)
            except GlyphmatchError as error:
                self._fail(f"{source}: {error}")
                continue
            if self.report:
                self.report.add_page(str(source), grey, page)
            yield source, page

    def _fail(self, message: str) -> None:
        self.has_failed = True
        print(f"glyphmatch: {message}", file=sys.stderr)
        if self.report:
            self.report.add_failure(message)


def _images_in(folder: Path) -> list[Path]:
    """In the order of a file manager, which puts page2 before page10."""
    files = (path for path in folder.iterdir() if not path.name.startswith("."))
    images = [path for path in files if path.is_file() and is_image(path)]
    if not images:
        raise GlyphmatchError(f"The folder {folder} holds no images (subfolders are not searched).")
    return sorted(images, key=lambda p: (re.sub(r"\d+", _padded, p.name.casefold()), p.name))


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(20)


def _check_report_path(path: Path) -> None:
    # `--report *.jpg` would otherwise replace the first photo.
    if path.suffix.lower() not in (".html", ".htm"):
        raise GlyphmatchError(f"The report's name must end in .html, and {path} does not.")
    if not path.parent.is_dir():
        raise GlyphmatchError(f"Cannot write {path}: there is no folder {path.parent}.")
