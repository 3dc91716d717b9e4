"""Saving and loading models of either kind: classifiers and readers."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from glyphmatch._utils.devices import resolve_device
from glyphmatch.errors import GlyphmatchError
from glyphmatch.models import files
from glyphmatch.models.base import Classifier

if TYPE_CHECKING:
    from glyphmatch.reading.model import ReaderModel


def save(model: "Classifier | ReaderModel", path: str | PathLike[str]) -> None:
    """Write a fitted model to `path`. A failure leaves any earlier file there whole."""
    from glyphmatch.reading.model import ReaderModel

    state = model.state() if isinstance(model, ReaderModel) else files.classifier_state(model)
    files.write(Path(path).expanduser(), *state)


def load(
    path: str | PathLike[str], device: str | torch.device = "cpu"
) -> "Classifier | ReaderModel":
    """The model that `save` or `glyphmatch train` wrote, ready to use on `device`.

    Loading runs no code from the file.
    """
    place = resolve_device(device)
    description, tensors = files.read(Path(path).expanduser())
    try:
        if "reader" not in description:
            return files.classifier_from_state(description, tensors, device)
        from glyphmatch.reading.model import ReaderModel

        return ReaderModel.from_state(description, tensors, place)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise GlyphmatchError(f"{path} describes a model that cannot be built: {error}") from error
