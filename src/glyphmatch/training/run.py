"""From users' data to a model file, losing nothing if it fails."""

import logging
import os
from pathlib import Path
from typing import Unpack

from glyphmatch._utils.atomic import check_writable
from glyphmatch._utils.devices import resolve_device
from glyphmatch._utils.locks import sole_writer
from glyphmatch.data.files import SAMPLE_SHEET_SUFFIX, ReadOptions
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError
from glyphmatch.models.files import is_model_file
from glyphmatch.reading.model import ReaderModel
from glyphmatch.saving import load, save
from glyphmatch.training import classifier, reader
from glyphmatch.training.corrections import is_about_pages
from glyphmatch.training.result import Training
from glyphmatch.training.source import Source

_SAMPLES = 24

StrPath = str | os.PathLike[str]


def train(
    data: StrPath,
    output: StrPath | None = None,
    *,
    model: str | None = None,
    add_to: StrPath | None = None,
    text: str | None = None,
    form: StrPath | None = None,
    device: str = "auto",
    data_dir: StrPath | None = None,
    **options: Unpack[ReadOptions],
) -> Training:
    """Make a model file from labelled images, or add examples to one, as `glyphmatch train` does.

    Args:
        data: a dataset's name, a file or folder of labelled images, a CSV file of corrected values
            with the columns file and text, or an image with `text`.
        output: the model file to write; by default `add_to`.
        model: the kind of a new model, by default "reader" for corrected values, else "accurate".
        add_to: a model file to extend.
        text: what is written on the image `data`, in reading order.
        form: the YAML file of the form whose corrected rows `data` holds.
        device: "auto", "cpu", "cuda" or "cuda:N".
        data_dir: where named datasets are kept.
        options: how to read the file `data`, as for `read_labelled`.

    Example:
        >>> training = train("mnist_sample", "digits.safetensors", model="l2")
        >>> training.model.classes_.tolist()
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    """
    resolve_device(device)
    if not (target := output or add_to):
        raise GlyphmatchError("Give an output file for a new model, or a model to add to.")
    path, earlier = Path(target).expanduser(), Path(add_to).expanduser() if add_to else None
    if earlier and not earlier.is_file():
        raise GlyphmatchError(f"There is no model file at {earlier}; make one with -o.")
    sheet = path.parent / (path.name + SAMPLE_SHEET_SUFFIX)
    _check_output(path, sheet, Path(data))
    source = Source(os.fspath(data), text, data_dir, options, form)
    # Two runs that both loaded the old model would each save it without the other's examples.
    with sole_writer(path):
        loaded = load(earlier, device) if earlier else None
        if not earlier and (model == "reader" if model else reader.holds_corrections(source)):
            loaded = ReaderModel.default(device)
        images = None
        if isinstance(loaded, ReaderModel):
            if earlier and model and model != "reader":
                raise classifier.kind_error(earlier, model)
            training = reader.teach(loaded, source)
        elif form or (text is None and is_about_pages(source.path)):
            raise GlyphmatchError(
                "Only a reader learns from corrected lines, tables and forms; use --model reader."
            )
        elif earlier and loaded is not None:
            training, images = classifier.extend(loaded, earlier, model, source)
        else:
            training, images = classifier.fit(model or "accurate", source, device)
        save(training.model, path)
        training.summary.append(f"Model: {path}")
        if images:
            training.summary += _draw_sheet(images, sheet, Path(data).resolve().name)
    return training


def _draw_sheet(images: LabelledImages, sheet: Path, name: str) -> list[str]:
    from glyphmatch.evaluation.figures.samples import draw_samples

    try:
        draw_samples(images, sheet, _SAMPLES, name)
    except OSError as error:  # Failing now would invite adding the same examples again.
        logging.getLogger(__name__).warning("The sheet of samples was not written: %s", error)
        return []
    return [f"Samples: {sheet} (check orientation and labels)"]


def _check_output(output: Path, sheet: Path, data: Path) -> None:
    check_writable(output)
    if data.exists() and sheet.exists() and sheet.samefile(data):
        raise GlyphmatchError(f"The samples for {output} would replace the training data, {data}.")
    is_empty = output.is_file() and output.stat().st_size == 0
    if output.exists() and not (is_empty or is_model_file(output)):
        raise GlyphmatchError(f"{output} is not a glyphmatch model file, so it is left as it is.")
