"""Fitting or extending a classifier of single characters."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from glyphmatch.data.files import ReadOptions, read_labelled
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import DATASETS, load_dataset
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import IMAGE_SUFFIXES
from glyphmatch.models.base import Classifier
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.models.presets import MODELS, make_model
from glyphmatch.models.teaching import teach
from glyphmatch.training.result import Training, counted

_CLASSES_LISTED = 62


@dataclass(frozen=True)
class Source:
    """A dataset's name, a file or folder of labelled images, or a sheet with its text."""

    name: str
    text: str | None
    data_dir: str | PathLike[str] | None
    options: ReadOptions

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


def fit(kind: str, source: Source, device: str) -> tuple[Training, LabelledImages]:
    model = make_model(kind, device=device, pixel_max=255, normalise=True)
    data = source.read()
    model.fit(data.images, data.labels)
    classes = model.classes_.tolist()
    counts = f"{counted(len(data), 'image')} of {counted(len(classes), 'class', 'classes')}"
    summary = [f"Trained {kind} on {counts}: {_listed(classes)}"]
    if len(classes) == 1:
        summary.append("With one class it gives that answer to everything, until you add others.")
    return Training(model, summary), data


def extend(
    model: Classifier, file: Path, kind: str | None, source: Source
) -> tuple[Training, LabelledImages]:
    if not isinstance(model, ExampleClassifier):
        raise GlyphmatchError(
            f"{file} holds an {type(model).__name__.removesuffix('Classifier')} model, "
            "which keeps no examples to add to; train it again on all the data."
        )
    if kind is not None and not _is_of_kind(model, kind):
        raise kind_error(file, kind)
    data = source.read(model)
    lesson = teach(model, data.images, data.labels, cut_out=data.from_pictures)
    summary = [f"Added {counted(len(data), 'image')}; the model now holds {len(model.images_):,}."]
    if lesson.new_classes:
        summary.append(f"New classes: {_listed(lesson.new_classes)}")
    if lesson.relabelled:
        summary.append(f"Relabelled {counted(lesson.relabelled, 'identical older example')}.")
    if lesson.misread:
        summary.append(f"Still misread: {lesson.misread:,}, too like an example of another class.")
    return Training(model, summary), data


def kind_error(file: Path, kind: str) -> GlyphmatchError:
    return GlyphmatchError(
        f"{file} is not a model of the kind {kind}, and --add-to cannot change its kind; "
        "leave out --model."
    )


def _is_of_kind(model: Classifier, kind: str) -> bool:
    if not (preset := MODELS.get(kind)):
        return False
    metric = model.index_.metric if isinstance(model, ExampleClassifier) else None
    same_metric = preset.options.get("metric", metric) == metric
    return preset.classifier == type(model).__name__ and same_metric


def _read_sheet(path: Path, text: str, model: Classifier | None) -> LabelledImages:
    from glyphmatch.reading.sheets import cut_sheet

    if not path.is_file():
        raise GlyphmatchError(f"--text goes with one image file, and {path} is not one.")
    return LabelledImages(*cut_sheet(path, text, model), from_pictures=True)


def _listed(classes: list[Any]) -> str:
    names = [str(name) if str(name).isprintable() else ascii(name) for name in classes]
    return " ".join(names[:_CLASSES_LISTED] + ["..."] * (len(names) > _CLASSES_LISTED))
