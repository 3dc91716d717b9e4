"""Fitting or extending a classifier of single characters."""

from pathlib import Path

from glyphmatch._utils.wording import counted, listed
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError
from glyphmatch.models.base import Classifier
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.models.presets import MODELS, make_model
from glyphmatch.models.teaching import teach
from glyphmatch.training.result import Training
from glyphmatch.training.source import Source


def fit(kind: str, source: Source, device: str) -> tuple[Training, LabelledImages]:
    model = make_model(kind, device=device, pixel_max=255, normalise=True)
    data = source.read()
    model.fit(data.images, data.labels)
    classes = model.classes_.tolist()
    counts = f"{counted(len(data), 'image')} of {counted(len(classes), 'class', 'classes')}"
    summary = [f"Trained {kind} on {counts}: {listed(classes)}"]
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
        summary.append(f"New classes: {listed(lesson.new_classes)}")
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
