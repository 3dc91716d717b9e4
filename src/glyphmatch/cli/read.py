"""The arguments of `glyphmatch read`. The work, and torch, are in `reading`."""

import argparse
from pathlib import Path

_EXAMPLES = """examples:
  glyphmatch read photo.jpg
  glyphmatch read scans/ --model letters.safetensors --format csv > characters.csv
  glyphmatch read form.png --min-confidence 0.9 --report form.html"""


def main(argv: list[str]) -> int:
    options = _parser().parse_intermixed_args(argv)

    from glyphmatch.cli.reading import read_all

    return read_all(options)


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
