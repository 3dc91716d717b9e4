"""`glyphmatch train`: the arguments of `glyphmatch.train`."""

import argparse
import sys

from glyphmatch.models.presets import MODELS

_EXAMPLES = """examples:
  glyphmatch train corrected.csv --model reader -o mine.safetensors
  glyphmatch train more.csv --add-to mine.safetensors
  glyphmatch train symbols/ -o symbols.safetensors
  glyphmatch train sheet.jpg --text "+-=" --add-to symbols.safetensors"""


def main(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    if not (options.output or options.add_to):
        parser.error("give -o FILE for a new model, or --add-to FILE to extend one")

    from glyphmatch.training.run import train

    if options.text:  # Shells pass on a \n between quotes as two characters.
        options.text = options.text.replace("\\n", "\n")
    training = train(**vars(options))
    for reason in training.left_out:
        print(f"glyphmatch: left out: {reason}", file=sys.stderr)
    print(training)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="glyphmatch train",
        description="Make a model file from labelled images, or add examples to one.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "data",
        metavar="DATA",
        help="a CSV of corrected values, "
        "a dataset's name (mnist_sample, mnist, emnist_letters, ...), a folder with a folder "
        "of images for each class, a table of file names and labels, an npz, idx, CSV, parquet "
        "or MATLAB file, a zip of any of these, or an image with --text",
    )
    add("-o", "--output", metavar="FILE", help="the model file to write")
    add(
        "--model",
        choices=["reader", *MODELS],
        help="the kind of a new model (default: reader for file,text rows, else accurate)",
    )
    add("--text", help="what is written on the image DATA, in reading order")
    add("--form", metavar="FILE.yaml", help="the form whose corrected rows DATA holds")
    add(
        "--add-to",
        metavar="FILE",
        help="extend this reader or nearest-neighbour model, in place unless -o is given",
    )
    add(
        "--transpose",
        action=argparse.BooleanOptionalAction,
        help="pixels are stored column by column (default: only in MATLAB files and in files "
        "named like EMNIST's)",
    )
    add(
        "--label-column",
        metavar="COLUMN",
        help="a table's column of labels: a name, a position from 1, first or last",
    )
    add(
        "--classes",
        metavar="NAMES",
        help="names for numbered classes, in order, such as A-Z or cat,dog",
    )
    add(
        "--pixel-max",
        type=float,
        metavar="VALUE",
        help="the value of full ink (default: 1 if no pixel is much above 1, else 255)",
    )
    add("--device", default="auto", help="cpu, cuda, cuda:N or auto (default: auto)")
    add("--data-dir", metavar="DIR", help="where named datasets are kept")
    return parser
