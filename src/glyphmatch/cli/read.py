"""`glyphmatch read`. Heavy imports wait until the arguments are parsed, so that --help is quick."""

import argparse
from pathlib import Path

_EXAMPLES = """examples:
  glyphmatch read photo.jpg
  glyphmatch read cells/ --field --type number --format csv > values.csv
  glyphmatch read log.jpg --table -o log.xlsx
  glyphmatch read scans/ --form form.yaml --report review.html > rows.csv"""


def main(argv: list[str]) -> int:
    """Returns the exit status: 1 if any file or page could not be read."""
    options = _parser().parse_intermixed_args(argv)

    from glyphmatch.cli.read_job import ReadJob

    return ReadJob(options).run()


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
