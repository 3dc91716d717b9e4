"""What the user gave to learn from."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from glyphmatch.data.files import ReadOptions, read_labelled
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import DATASETS, load_dataset
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import IMAGE_SUFFIXES
from glyphmatch.models.base import Classifier


@dataclass(frozen=True)
class Source:
    """A dataset's name, a file or folder of labelled images, or a sheet with its text."""

    name: str
    text: str | None
    data_dir: str | PathLike[str] | None
    options: ReadOptions
    form: str | PathLike[str] | None = None

    @property
    def path(self) -> Path:
        return Path(self.name).expanduser()

    def read(self, model: Classifier | None = None) -> LabelledImages:
        """Pictures are cut as `read` would cut them for `model`."""
        path = self.path
        if self.text is not None:
            self.refuse_options()
            return _read_sheet(path, self.text, model)
        if self.name in DATASETS:
            self.refuse_options()
            if path.is_dir() and not self.data_dir:
                raise GlyphmatchError(
                    f"{path} is both a dataset and a folder here; write ./{path} for the folder, "
                    "or give --data-dir for the dataset."
                )
            return load_dataset(self.name, self.data_dir)[0]
        if not path.exists():
            raise GlyphmatchError(
                f"{path} is not a file, a folder or one of {', '.join(DATASETS)}."
            )
        if path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES:
            raise GlyphmatchError(f"{path} is an image, so say what is written on it with --text.")
        return read_labelled(path, **self.options | {"cut_out": model is not None, "colour": False})

    def refuse_options(self) -> None:
        if given := [name for name, value in self.options.items() if value is not None]:
            flag = given[0].replace("_", "-")
            raise GlyphmatchError(f"--{flag} is for files of labelled characters, not {self.name}.")


def _read_sheet(path: Path, text: str, model: Classifier | None) -> LabelledImages:
    from glyphmatch.reading.sheets import cut_sheet

    if not path.is_file():
        raise GlyphmatchError(f"--text goes with one image file, and {path} is not one.")
    return LabelledImages(*cut_sheet(path, text, model), from_pictures=True)
