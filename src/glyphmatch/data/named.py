"""Public datasets by name: read in place, and downloaded where missing or damaged."""

import os
from os import PathLike
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

import numpy as np

from glyphmatch._utils.locks import sole_writer
from glyphmatch.data.download import fetch
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.sources import Emnist, Mnist, Parts, Source, Usps
from glyphmatch.errors import GlyphmatchError, check_choice

SAMPLE = "mnist_sample"
SAMPLE_FILE = Path(__file__).parent / "sample" / "mnist_sample.npz"

_DIGITS = {digit: digit for digit in range(10)}
# The numbers keep the published order of the classes, on which tied votes depend.
_GARMENTS = (
    *("0 T-shirt", "1 Trouser", "2 Pullover", "3 Dress", "4 Coat"),
    *("5 Sandal", "6 Shirt", "7 Sneaker", "8 Bag", "9 Ankle boot"),
)


def emnist_classes(subset: str) -> dict[int, Any]:
    """The name of each label in one of EMNIST's six subsets."""
    if subset in ("digits", "mnist"):
        return dict(_DIGITS)
    if subset == "letters":
        return dict(enumerate(ascii_uppercase, 1))
    lower_case = ascii_lowercase if subset == "byclass" else "abdefghnqrt"
    return dict(enumerate(digits + ascii_uppercase + lower_case))


_SOURCES: dict[str, Source] = {
    "mnist": Mnist("MNIST", _DIGITS),
    **{
        f"emnist_{subset}": Emnist(subset=subset, classes=emnist_classes(subset))
        for subset in ("letters", "digits", "balanced", "byclass")
    },
    "fashion_mnist": Mnist("FashionMNIST", dict(enumerate(_GARMENTS))),
    "usps": Usps(),
}

DATASETS = (SAMPLE, *_SOURCES)


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "glyphmatch"


def load_dataset(name: str, data_dir: str | PathLike[str] | None = None) -> Parts:
    """(training part, test part), upright. Nothing is written unless a file must be fetched."""
    if check_choice("The dataset", name, DATASETS) == SAMPLE:
        return _load_sample()
    source = _SOURCES[name]
    root = default_data_dir() if data_dir is None else Path(data_dir).expanduser()
    folder = _Folder(source, root.absolute() / source.folder)
    if folder.read_missing():
        folder.download_missing(name)
    return source.assemble([folder.contents[file] for file in source.files], folder.path)


def _load_sample() -> Parts:
    with np.load(SAMPLE_FILE) as arrays:
        train, test = (
            LabelledImages(arrays[f"{part}_images"], arrays[f"{part}_labels"].astype(np.int64))
            for part in ("train", "test")
        )
    return train, test


class _Folder:
    """The files of one dataset, as far as they have been read."""

    def __init__(self, source: Source, path: Path) -> None:
        self.source = source
        self.path = path
        self.contents: dict[str, Any] = {}
        self.damage: dict[str, str] = {}

    @property
    def missing(self) -> list[str]:
        return [file for file in self.source.files if file not in self.contents]

    def read_missing(self) -> list[str]:
        """Read the first sound copy of each file, and return the files that have none."""
        for file in self.missing:
            copies = (self.path / name for name in self.source.copies(file))
            for copy in filter(Path.is_file, copies):
                try:
                    self.contents[file] = self.source.read(file, copy)
                    break
                except GlyphmatchError as error:
                    self.damage[file] = str(error).rstrip(".")
        return self.missing

    def download_missing(self, dataset: str) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with sole_writer(self.path / "download"):
                # Another process may have fetched them while this one waited.
                for download in dict.fromkeys(map(self.source.download, self.read_missing())):
                    fetch(download, self.path)
        except OSError as error:
            if self.read_missing():
                raise self._explain(dataset, str(error)) from error
        if self.read_missing():
            raise self._explain(dataset, "what arrived is unreadable")

    def _explain(self, dataset: str, reason: str) -> GlyphmatchError:
        downloads = list(dict.fromkeys(map(self.source.download, self.missing)))
        damage = [self.damage[file] for file in self.missing if file in self.damage]
        opening = f"{damage[0]}, and {dataset}" if damage else f"The dataset {dataset}"
        names = ", ".join(download.name for download in downloads)
        site = downloads[0].urls[0].rpartition("/")[0]
        return GlyphmatchError(
            f"{opening} could not be downloaded ({reason}); "
            f"put {names} from {site}/ in {self.path}, or name another data_dir."
        )
