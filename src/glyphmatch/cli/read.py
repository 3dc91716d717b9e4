"""`glyphmatch read`. Heavy imports wait until the arguments are parsed, so that --help is quick."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING

from glyphmatch._utils.atomic import write_atomically
from glyphmatch.errors import GlyphmatchError, one_sentence

if TYPE_CHECKING:
    from glyphmatch.cli.read_formats import Source
    from glyphmatch.reading.reader import Reader
    from glyphmatch.reading.report import Report
    from glyphmatch.reading.results import Page

_EXAMPLES = """examples:
  glyphmatch read photo.jpg
  glyphmatch read scans/ --model letters.safetensors --format csv > characters.csv
  glyphmatch read form.png --min-confidence 0.9 --report form.html"""


def main(argv: list[str]) -> int:
    """Returns the exit status: 1 if any file could not be read."""
    options = _parser().parse_intermixed_args(argv)

    from glyphmatch.cli.read_formats import WRITERS
    from glyphmatch.reading.reader import Reader
    from glyphmatch.reading.report import Report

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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="glyphmatch read",
        description="Print the separate hand-printed characters in images, line by line.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "images",
        nargs="+",
        type=Path,
        metavar="IMAGE",
        help="a PNG, JPEG, TIFF, BMP, WebP or HEIC file, or a folder of them",
    )
    add("--model", type=Path, metavar="FILE", help="from `glyphmatch train` (default: digits)")
    add(
        "--format",
        choices=("text", "json", "csv"),
        default="text",
        help="json and csv add each character's box, confidence and runners-up (default: text)",
    )
    add(
        "--min-confidence",
        type=float,
        default=0.0,
        metavar="P",
        help="print ? for a character whose confidence, from 0 to 1, is under P",
    )
    add("--charset", metavar="CHARACTERS", help="answer only with these, such as 01 or ABCD")
    add(
        "--report",
        type=Path,
        metavar="FILE.html",
        help="also write a page with the boxes and the evidence for each character",
    )
    add("--device", default="cpu", help="cpu, cuda, cuda:N or auto (default: cpu)")
    return parser


class _Batch:
    """Goes on past a bad file or page, after naming it."""

    def __init__(self, reader: Reader, report: Report | None) -> None:
        self.reader = reader
        self.report = report
        self.has_failed = False

    def pages(self, paths: list[Path]) -> Iterator[tuple[Source, Page]]:
        for path in paths:
            try:
                yield from self.pages(_images_in(path)) if path.is_dir() else self._pages_of(path)
            except (GlyphmatchError, OSError) as error:
                self._fail(one_sentence(error))

    def _pages_of(self, path: Path) -> Iterator[tuple[Source, Page]]:
        from glyphmatch.cli.read_formats import Source
        from glyphmatch.imaging.decode import read_pages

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
    from glyphmatch.imaging.decode import is_image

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
