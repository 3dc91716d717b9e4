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
    relabelled: int = 0
    """Stored examples that were identical to a later one, and took its label."""
    misread: int = 0
    """Corrections that the model still gives another label."""


def teach(
    model: ExampleClassifier, images: NDArray[np.uint8], labels: NDArray[Any], *, cut_out: bool
) -> Lesson:
    """Add light-on-dark images of any size. `cut_out` says that they came from pictures."""
    model.classes_, labels = _of_one_kind(model.classes_, labels)
    new_classes = np.setdiff1d(labels, model.classes_).tolist()
    framed = model._from_bytes(_framed(model, images, cut_out))
    model._add(framed, labels)
    if len(labels) > MOST_CORRECTIONS:
        return Lesson(new_classes)
    relabelled = _relabel_copies(model, len(labels))
    return Lesson(new_classes, relabelled, _insist(model, framed, model.targets_[-len(labels) :]))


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


def _framed(model: ExampleClassifier, images: NDArray[np.uint8], cut_out: bool) -> Tensor:
    """The images as the model stores them."""
    if model.normalise or cut_out or images.shape[1:] != model.image_shape_:
        return model.redraw(images)
    return torch.tensor(255 - images if model.framing_.dark_ink else images, device=model.device_)


def _relabel_copies(model: ExampleClassifier, added: int) -> int:
    """Otherwise a mistyped label would stay for good, as ties go to the earlier example."""
    images, targets = model.images_.cpu().numpy(), model.targets_.tolist()
    latest = {
        image.tobytes(): target
        for image, target in zip(images[-added:], targets[-added:], strict=True)
    }
    revised = [latest.get(image.tobytes(), old) for image, old in zip(images, targets, strict=True)]
    changed = sum(new != old for new, old in zip(revised, targets, strict=True))
    if changed:
        kept, renumbered = np.unique(revised, return_inverse=True)
        state = model._state() | {"targets": torch.from_numpy(renumbered).to(model.device_)}
        model.classes_ = model.classes_[kept]
        model._restore(state)
    return changed


def _insist(model: ExampleClassifier, images: Tensor, wanted: Tensor) -> int:
    """Store again what older neighbours outvote. Returns how many are misread in the end."""
    for _ in range(_MOST_COPIES):
        wrong = model._decide(images, None).winners != wanted
        if not wrong.any():
            break
        model._add(images[wrong], model.classes_[wanted[wrong].cpu().numpy()])
    return int(wrong.sum())
