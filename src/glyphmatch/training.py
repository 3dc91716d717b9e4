"""What `glyphmatch train` does."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from glyphmatch._utils.devices import resolve_device
from glyphmatch._utils.locks import sole_writer
from glyphmatch.data.files import SAMPLE_SHEET_SUFFIX, read_labelled
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import DATASETS, SAMPLE, load_dataset
from glyphmatch.errors import GlyphmatchError
from glyphmatch.evaluation.figures.samples import draw_samples
from glyphmatch.imaging.decode import IMAGE_SUFFIXES
from glyphmatch.models.base import Classifier
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.models.files import is_model_file, load, save
from glyphmatch.models.presets import MODELS, make_model
from glyphmatch.models.teaching import teach

_SAMPLES = 24
_CLASSES_LISTED = 62
_FILE_OPTIONS = ("transpose", "label_column", "pixel_max")


def train(options: Namespace) -> None:
    resolve_device(options.device)
    if options.add_to and not options.add_to.is_file():
        raise GlyphmatchError(f"There is no model file at {options.add_to}; make one with -o.")
    output = options.output or options.add_to
    sheet = output.parent / (output.name + SAMPLE_SHEET_SUFFIX)
    _check_output(output, sheet, Path(options.data))
    # Two runs that both loaded the old model would each save it without the other's examples.
    with sole_writer(output):
        model, data, report = _extend(options) if options.add_to else _fit(options)
        save(model, output)
        report.append(f"Model: {output}")
        try:
            draw_samples(data, sheet, _SAMPLES)
            report.append(f"Samples: {sheet} (check orientation and labels)")
        except OSError as error:  # Failing now would invite adding the same examples again.
            print(f"The sheet of samples was not written: {error}", file=sys.stderr)
    print(*report, sep="\n")


def _fit(options: Namespace) -> tuple[Classifier, LabelledImages, list[str]]:
    name = options.model or "accurate"
    data = _read_data(options)
    model = make_model(name, device=options.device, pixel_max=255, normalise=True)
    model.fit(data.images, data.labels)
    classes = _counted(len(model.classes_), "class", "classes")
    summary = f"Trained {name} on {_counted(len(data), 'image')} of {classes}"
    return model, data, [f"{summary}: {_listed(model.classes_.tolist())}"]


def _extend(options: Namespace) -> tuple[Classifier, LabelledImages, list[str]]:
    model = _extendable_model(options)
    data = _read_data(options, model)
    from_pictures = options.text is not None or Path(options.data).is_dir()
    lesson = teach(model, data.images, data.labels, cut_out=from_pictures)
    report = [f"Added {_counted(len(data), 'image')}; the model now holds {len(model.images_):,}."]
    if lesson.new_classes:
        report.append(f"New classes: {_listed(lesson.new_classes)}")
    if lesson.relabelled:
        report.append(f"Relabelled {_counted(lesson.relabelled, 'identical older example')}.")
    if lesson.misread:
        report.append(f"Still misread: {lesson.misread:,}, too like an example of another class.")
    return model, data, report


def _extendable_model(options: Namespace) -> ExampleClassifier:
    model = load(options.add_to, options.device)
    if not isinstance(model, ExampleClassifier):
        raise GlyphmatchError(
            f"{options.add_to} holds an {type(model).__name__.removesuffix('Classifier')} model, "
            "which keeps no examples to add to; train it again on all the data."
        )
    if preset := MODELS.get(options.model):
        same_options = preset.options.items() <= model.get_params().items()
        if preset.classifier != type(model).__name__ or not same_options:
            raise GlyphmatchError(
                f"{options.add_to} is not a model of the kind {options.model}, and --add-to "
                "cannot change its kind; leave out --model."
            )
    return model


def _read_data(options: Namespace, model: Classifier | None = None) -> LabelledImages:
    path = Path(options.data).expanduser()
    for_files = {
        name: value for name in _FILE_OPTIONS if (value := vars(options)[name]) is not None
    }
    is_dataset = options.data in DATASETS
    if for_files and (is_dataset or options.text is not None):
        flag = next(iter(for_files)).replace("_", "-")
        raise GlyphmatchError(f"--{flag} is for files of labelled data, not {options.data}.")
    if options.text is not None:
        return _read_sheet(path, options.text, model)
    if is_dataset:
        if path.is_dir() and not options.data_dir:
            raise GlyphmatchError(
                f"{path} is both a dataset and a folder here; write ./{path} for the folder, or "
                "give --data-dir for the dataset."
            )
        if options.data == SAMPLE:
            from glyphmatch.reading.default import default_digits

            return default_digits()
        return load_dataset(options.data, options.data_dir)[0]
    if not path.exists():
        raise GlyphmatchError(f"{path} is not a file, a folder or one of {', '.join(DATASETS)}.")
    if path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES:
        raise GlyphmatchError(f"{path} is an image, so say what is written on it with --text.")
    return read_labelled(path, cut_out=model is not None, **for_files)


def _read_sheet(path: Path, text: str, model: Classifier | None) -> LabelledImages:
    from glyphmatch.reading.sheets import cut_sheet

    if not path.is_file():
        raise GlyphmatchError(f"--text goes with one image file, and {path} is not one.")
    # Shells pass on a \n between quotes as two characters.
    images, labels = cut_sheet(path, text.replace("\\n", "\n"), model)
    return LabelledImages(images, labels)


def _check_output(output: Path, sheet: Path, data: Path) -> None:
    if not output.parent.is_dir():
        raise GlyphmatchError(f"Cannot write {output}: there is no folder {output.parent}.")
    if output.is_dir():
        raise GlyphmatchError(f"{output} is a folder; give the name of a model file.")
    if data.exists() and sheet.exists() and sheet.samefile(data):
        raise GlyphmatchError(f"The samples for {output} would replace the training data, {data}.")
    is_empty = output.is_file() and output.stat().st_size == 0
    if output.exists() and not (is_empty or is_model_file(output)):
        raise GlyphmatchError(f"{output} is not a glyphmatch model file, so it is left as it is.")
    writable = (output.resolve().parent, *filter(Path.exists, [output]))
    if not all(os.access(path, os.W_OK) for path in writable):
        raise GlyphmatchError(f"Cannot write {output}: it or its folder is read-only.")


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _listed(classes: list[Any]) -> str:
    names = [str(name) if str(name).isprintable() else ascii(name) for name in classes]
    return " ".join(names[:_CLASSES_LISTED] + ["..."] * (len(names) > _CLASSES_LISTED))
