"""`glyphmatch read`. Heavy imports wait until the arguments are parsed, so that --help is quick."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from threading import Event, current_thread, main_thread
from typing import TYPE_CHECKING

from tqdm import tqdm

import glyphmatch
from glyphmatch._utils.atomic import check_writable
from glyphmatch._utils.wording import counted
from glyphmatch.errors import GlyphmatchError, one_sentence

if TYPE_CHECKING:
    from glyphmatch.reading.batch import Scan
    from glyphmatch.reading.results import Page

_READER_OPTIONS = "field", "table", "form", "type", "pattern", "charset", "min_confidence", "device"
_INTERRUPTED = 130
_EXAMPLES = """examples:
  glyphmatch read photo.jpg
  glyphmatch read cells/ --field --type number --format csv > values.csv
  glyphmatch read log.jpg --table -o log.xlsx
  glyphmatch read scans/ --form form.yaml --report review.html > rows.csv"""


def main(argv: list[str]) -> int:
    """Returns the exit status: 1 if any file or page could not be read."""
    return _Job(_parser().parse_intermixed_args(argv)).run()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="glyphmatch read",
        description="Read the handwriting in photos, scans and PDFs.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "images", nargs="+", type=Path, metavar="IMAGE", help="an image, a PDF or a folder of them"
    )
    layouts = parser.add_argument_group("what the images show (default: lines of writing)")
    add = layouts.add_mutually_exclusive_group().add_argument
    add("--field", action="store_true", help="each is one cropped value")
    add("--table", action="store_true", help="tables, which are printed as CSV")
    add("--form", type=_path, metavar="FILE.yaml", help="copies of a form; see `glyphmatch form`")

    add = parser.add_argument_group("what the values look like").add_argument
    add("--type", help="integer, number, date, time or capitals")
    add("--pattern", metavar="REGEX", help="a regular expression, such as '[A-D]{10}'")
    add("--charset", metavar="CHARACTERS", help="the characters to expect, such as 01 or ABCD")

    add = parser.add_argument_group("output").add_argument
    add(
        "--format",
        choices=("text", "json", "csv"),
        help="json adds boxes and confidences (default: csv for tables and forms, else text)",
    )
    add("-o", "--output", type=_path, metavar="FILE", help="a .csv, .xlsx, .json or .txt to write")
    add(
        "--report",
        type=_path,
        metavar="FILE.html",
        help="also write a page for checking and correcting the values",
    )
    add(
        "--min-confidence",
        type=float,
        default=0.0,
        metavar="P",
        help="print ? for a character whose confidence, from 0 to 1, is under P",
    )

    add = parser.add_argument_group("model").add_argument
    add("--model", type=Path, metavar="FILE", help="from `glyphmatch train` (default: built in)")
    add("--device", default="cpu", help="cpu, cuda, cuda:N or auto (default: cpu)")
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


class _Job:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.problems: list[str] = []
        self.page_count = self.value_count = self.doubtful_count = 0
        self.format = self._format()
        self.files = [file for path in options.images for file in self._files(path)]
        self.reader = glyphmatch.Reader(
            options.model, **{name: vars(options)[name] for name in _READER_OPTIONS}
        )
        self._check_outputs()
        self.review = None
        if options.report:
            from glyphmatch.reading.export.review import Review

            self.review = Review(self.reader.recogniser.example)

    def run(self) -> int:
        from glyphmatch.reading.export import WRITERS, save_pages

        with _gentle_interrupt() as interrupted:
            pages = self._pages(interrupted)
            if self.options.output:
                save_pages(pages, self.options.output)
            else:
                if isinstance(sys.stdout, TextIOWrapper):
                    # Windows would refuse symbols, and double CSV's \r.
                    sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
                WRITERS[self.format](pages, sys.stdout)
            if self.review and self.page_count:
                self.review.save(self.options.report, self.problems)
        if interrupted.is_set():
            _say(f"Interrupted. The output holds the first {counted(self.page_count, 'page')}.")
        if self.page_count:
            _say(self._summary())
        return _INTERRUPTED if interrupted.is_set() else int(bool(self.problems))

    def _format(self) -> str:
        from glyphmatch.reading.export import format_of

        options = self.options
        if not options.output:
            return options.format or ("csv" if options.table or options.form else "text")
        format = format_of(options.output)
        if options.format not in (None, format):
            raise GlyphmatchError(f"{options.output} cannot hold --format {options.format}.")
        return format

    def _files(self, path: Path) -> list[Path]:
        from glyphmatch.reading.batch import files_in

        try:
            images, others = files_in(path) if path.is_dir() else ([path], [])
        except OSError as error:
            self._fail(one_sentence(error))
            return []
        if not images:
            self._fail(f"The folder {path} holds no images (subfolders are not searched).")
        elif others:
            names = ", ".join(other.name + os.sep * other.is_dir() for other in others)
            _say(f"Left out of {path}, as hidden or not images: {names}")
        return images

    def _check_outputs(self) -> None:
        options, form = self.options, self.reader.form
        # `--report *.jpg` would otherwise replace the first photo.
        if options.report and options.report.suffix.lower() not in (".html", ".htm"):
            raise GlyphmatchError(
                f"The report's name must end in .html, and {options.report} does not."
            )
        inputs = [*self.files, options.model, options.form, form.template if form else None]
        for path in filter(None, (options.output, options.report)):
            check_writable(path, inputs)

    def _pages(self, interrupted: Event) -> Iterator["Page"]:
        from glyphmatch.reading.batch import read_files

        # A bar would tear the results if they went to the same terminal.
        is_shown = sys.stderr.isatty() and bool(self.options.output or not sys.stdout.isatty())
        total = len(self.files)
        with tqdm(total=total, unit="page", leave=False, disable=not is_shown) as bar:
            for scan in read_files(self.files, self.reader.read_pages):
                total += (scan.page_count - 1) * (scan.number == 1)
                bar.total = total
                if scan.page:
                    self._note(scan, scan.page)
                    yield scan.page
                else:
                    self._fail(scan.error)
                bar.update()
                if interrupted.is_set():
                    return

    def _note(self, scan: "Scan", page: "Page") -> None:
        self.page_count += 1
        self.value_count += len(page.values)
        self.doubtful_count += sum(value.is_doubtful for value in page.values)
        if page.problem:
            self._fail(f"{scan.name} gives no values: {page.problem}.")
        elif self.options.table and not page.tables:
            self._fail(f"{scan.name} gives no values: no table was found.")
        if self.review and scan.grey is not None:
            self.review.add(page, scan.grey)

    def _fail(self, message: str) -> None:
        self.problems.append(message)
        _say(message)

    def _summary(self) -> str:
        from glyphmatch.reading.results import DOUBTFUL_BELOW

        return (
            f"{self.doubtful_count:,} of {counted(self.value_count, 'value')} "
            f"on {counted(self.page_count, 'page')} "
            f"{'is' if self.doubtful_count == 1 else 'are'} doubtful "
            f"(confidence under {DOUBTFUL_BELOW})."
        )


@contextmanager
def _gentle_interrupt() -> Iterator[Event]:
    """The first Ctrl-C only sets a flag, so that no file is left half written."""
    interrupted = Event()
    before = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or before is not signal.default_int_handler:
        yield interrupted
        return

    def handle(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, before)

    signal.signal(signal.SIGINT, handle)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)


def _say(message: str) -> None:
    tqdm.write(f"glyphmatch: {message}", file=sys.stderr)
