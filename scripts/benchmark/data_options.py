"""The options by which the model benchmarks name their training and test images."""

from pathlib import Path

from glyphmatch.data.files import read_labelled
from glyphmatch.data.named import DATASETS, SAMPLE, load_dataset


def add_data_options(parser):
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--dataset", choices=DATASETS, default=SAMPLE)
    source.add_argument("--files", nargs=2, type=Path, metavar=("TRAIN", "TEST"))
    parser.add_argument("--data-dir", type=Path)


def load_parts(options):
    """(train, test)."""
    if options.files:
        return tuple(map(read_labelled, options.files))
    return load_dataset(options.dataset, options.data_dir)
