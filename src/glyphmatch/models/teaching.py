"""Adding a user's examples to a fitted model, so that it then reads them as labelled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.models.examples import ExampleClassifier

# More than this is a dataset, in which some labels are wrong and should be outvoted.
MOST_CORRECTIONS = 1000
_MOST_COPIES = 32


@dataclass(frozen=True)
class Lesson:
    new_classes: list[Any]
    relabelled: int
    """Stored examples that were identical to a new one, and took its label."""
    misread: int
    """Corrections that the model still gives another label."""


def teach(
    model: ExampleClassifier, images: NDArray[np.uint8], labels: NDArray[Any], *, cut_out: bool
) -> Lesson:
    """Add light-on-dark images of any size. `cut_out` says that they came from pictures."""
    model.classes_, labels = _of_one_kind(model.classes_, labels)
    new_classes = np.setdiff1d(labels, model.classes_).tolist()
    inputs = _as_inputs(model, images, cut_out)
    earlier = len(model.images_)
    model.partial_fit(inputs, labels)
    relabelled = _relabel_copies(model, earlier)
    misread = _insist(model, inputs, labels) if len(labels) <= MOST_CORRECTIONS else 0
    return Lesson(new_classes, relabelled, misread)


def _of_one_kind(classes: NDArray[Any], labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The text "7" is the class 7. Beside an "A", the model's numbers become text."""
    if classes.dtype.kind == "S":
        classes = np.char.decode(classes, "utf-8")
    elif classes.dtype.kind == "f":
        classes = classes.astype(np.int64)
    if classes.dtype.kind != "U" and labels.dtype.kind == "U" and _are_integers(labels):
        return classes, labels.astype(np.int64)
    if "U" in (classes.dtype.kind, labels.dtype.kind):
        return classes.astype(str), labels.astype(str)
    return classes, labels


def _are_integers(texts: NDArray[np.str_]) -> bool:
    try:
        return bool((texts.astype(np.int64).astype(str) == texts).all())
    except (ValueError, OverflowError):
        return False


def _as_inputs(model: ExampleClassifier, images: NDArray[np.uint8], cut_out: bool) -> Tensor:
    """The images in the size, polarity and pixel scale that the model was fitted on."""
    inputs = torch.tensor(images)
    if not model.normalise:
        if cut_out or images.shape[1:] != model.image_shape_:
            inputs = model.redraw(images).cpu()
        elif model.framing_.dark_ink:
            inputs = 255 - inputs
    pixel_max = model.scale_.pixel_max
    return inputs if pixel_max == 255 else inputs * (pixel_max / 255)


def _relabel_copies(model: ExampleClassifier, earlier: int) -> int:
    """Otherwise a mistyped label would stay for good, as ties go to the earlier example."""
    images, targets = model.images_.cpu().numpy(), model.targets_.tolist()
    latest = {images[row].tobytes(): targets[row] for row in range(earlier, len(images))}
    wanted = [latest.get(images[row].tobytes(), targets[row]) for row in range(earlier)]
    changed = sum(new != old for new, old in zip(wanted, targets, strict=False))
    if changed:
        revised = model.targets_.new_tensor(wanted + targets[earlier:])
        model._restore(model._state() | {"targets": revised})
    return changed


def _insist(model: ExampleClassifier, inputs: Tensor, labels: NDArray[Any]) -> int:
    """Store again what older neighbours outvote. Returns how many are misread in the end."""
    _, groups = np.unique(inputs.flatten(1).numpy(), axis=0, return_inverse=True)
    # Of equal images under different labels only one can win.
    last_label = dict(zip(groups.tolist(), labels.tolist(), strict=True))
    can_win = labels == np.array([last_label[group] for group in groups.tolist()])
    for _ in range(_MOST_COPIES):
        wrong = model.predict(inputs) != labels
        if not (again := wrong & can_win).any():
            break
        model.partial_fit(inputs[torch.from_numpy(again)], labels[again])
    return int(wrong.sum())
