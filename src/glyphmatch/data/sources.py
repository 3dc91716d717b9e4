"""How each public dataset is laid out on disk, which is as torchvision lays it out."""

import bz2
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.download import Download
from glyphmatch.data.idx import parse_idx, read_idx
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError

Parts = tuple[LabelledImages, LabelledImages]


@dataclass(frozen=True)
class Mnist:
    """MNIST, or a dataset in its layout. `name` is that of torchvision's class."""

    name: str
    classes: Mapping[int, Any]
    """The name of each label."""

    @property
    def folder(self) -> str:
        return f"{self.name}/raw"

    @property
    def files(self) -> list[str]:
        return _idx_files("train", "t10k")

    def copies(self, file: str) -> list[str]:
        """The names in the folder under which a file may be found, best checked first."""
        return [f"{file}.gz", file]

    def read(self, file: str, copy: Path) -> NDArray[Any]:
        return read_idx(copy)

    def assemble(self, contents: list[Any], folder: Path) -> Parts:
        return self._part(*contents[:2], folder=folder), self._part(*contents[2:], folder=folder)

    def download(self, file: str) -> Download:
        from torchvision import datasets

        published, name = getattr(datasets, self.name), f"{file}.gz"
        urls = tuple(mirror + name for mirror in published.mirrors)
        return Download(name, urls, dict(published.resources)[name])

    def _part(self, images: NDArray[Any], labels: NDArray[Any], *, folder: Path) -> LabelledImages:
        matched = images.ndim == 3 and labels.shape == images.shape[:1]
        if not (matched and images.dtype == labels.dtype == np.uint8):
            raise GlyphmatchError(f"The image and label files in {folder} do not belong together.")
        numbers = list(self.classes)
        if not np.isin(labels, numbers).all():
            raise GlyphmatchError(f"The label files in {folder} belong to another dataset.")
        names = np.array(list(self.classes.values()))
        return LabelledImages(images, names[np.searchsorted(numbers, labels)])


@dataclass(frozen=True, kw_only=True)
class Emnist(Mnist):
    """All of EMNIST is published as one archive, which is read without being unpacked."""

    name: str = "EMNIST"
    subset: str

    @property
    def files(self) -> list[str]:
        return _idx_files(f"emnist-{self.subset}-train", f"emnist-{self.subset}-test")

    def copies(self, file: str) -> list[str]:
        return [f"{file}.gz", file, f"gzip/{file}.gz", "gzip.zip"]

    def read(self, file: str, copy: Path) -> NDArray[Any]:
        if copy.suffix != ".zip":
            return read_idx(copy)
        try:
            with zipfile.ZipFile(copy) as archive, archive.open(f"gzip/{file}.gz") as member:
                return parse_idx(member, str(copy))
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
            raise GlyphmatchError(f"{copy} is cut short or damaged.") from error

    def download(self, file: str) -> Download:
        from torchvision.datasets import EMNIST

        return Download("gzip.zip", (EMNIST.url,), EMNIST.md5)

    def _part(self, images: NDArray[Any], labels: NDArray[Any], *, folder: Path) -> LabelledImages:
        stored = super()._part(images, labels, folder=folder)
        return LabelledImages(np.ascontiguousarray(stored.images.swapaxes(1, 2)), stored.labels)


class Usps:
    """Lines of "label 1:value ... 256:value", with labels from 1 and values from -1 to 1."""

    folder = ""
    files = ("usps", "usps.t")

    def copies(self, file: str) -> list[str]:
        return [f"{file}.bz2", file]

    def read(self, file: str, copy: Path) -> LabelledImages:
        content = copy.read_bytes()
        try:
            text = (bz2.decompress(content) if copy.suffix == ".bz2" else content).decode()
            lines = text.replace(":", " ").splitlines() or ["empty"]
            table = np.loadtxt(lines, np.float32, ndmin=2)
            values = table[:, 2::2].reshape(len(table), 16, 16)
        except (ValueError, OSError) as error:
            raise GlyphmatchError(f"{copy} is cut short or damaged.") from error
        # Truncated, not rounded, to give torchvision's pixels.
        images = ((values + 1) / 2 * 255).astype(np.uint8)
        return LabelledImages(images, table[:, 0].astype(np.int64) - 1)

    def assemble(self, contents: list[Any], folder: Path) -> Parts:
        return contents[0], contents[1]

    def download(self, file: str) -> Download:
        from torchvision.datasets import USPS

        url, name, md5 = USPS.split_list["train" if file == "usps" else "test"]
        return Download(name, (url,), md5)


Source = Mnist | Usps


def _idx_files(*prefixes: str) -> list[str]:
    kinds = ("images-idx3", "labels-idx1")
    return [f"{prefix}-{kind}-ubyte" for prefix in prefixes for kind in kinds]
