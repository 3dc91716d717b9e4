"""Models as safetensors files. docs/training.md describes the format."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from torch import Tensor

from glyphmatch._utils.atomic import write_atomically
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.framing import NORMALISATION, Framing
from glyphmatch.imaging.scale import PixelScale
from glyphmatch.models.base import Classifier
from glyphmatch.models.expectations import Expectations
from glyphmatch.models.features import FeatureScale
from glyphmatch.models.presets import CLASSIFIERS, classifier_class
from glyphmatch.search.selection import choose_device

FORMAT_VERSION = 2

_METADATA_KEY = "glyphmatch"
# Eight bytes of length, then safetensors' header, which opens with the metadata.
_SIGNATURE = b'{"__metadata__":{"glyphmatch":'

Arrays = dict[str, NDArray[Any]]


def write(path: Path, description: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    arrays = {name: value.cpu().contiguous().numpy() for name, value in tensors.items()}
    description = {"format": FORMAT_VERSION, "normalisation": NORMALISATION, **description}
    description["checksum"] = _checksum(description, arrays)
    metadata = {_METADATA_KEY: json.dumps(description)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def is_model_file(path: Path) -> bool:
    """Whether the file starts like a model, of any version and even if it is damaged."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(8 + len(_SIGNATURE))[8:] == _SIGNATURE


def classifier_state(model: Classifier) -> tuple[dict[str, Any], dict[str, Tensor]]:
    name = type(model).__name__
    if name not in CLASSIFIERS:
        raise GlyphmatchError(
            f"save takes one of {', '.join(CLASSIFIERS)} or ReaderModel, not a {name}."
        )
    model.check_fitted()
    if code := [option for option, value in model.get_params().items() if callable(value)]:
        raise GlyphmatchError(
            f"A model file holds no code, so it cannot hold this {code[0]}; pickle the model, or "
            "save one that was fitted on the finished features."
        )
    classes = model.classes_
    return {
        "classifier": name,
        "options": {
            option: value.item() if isinstance(value, np.generic) else value
            for option, value in model.get_params().items()
            if option != "device"
        },
        "classes": [c.decode("latin-1") if isinstance(c, bytes) else c for c in classes.tolist()],
        "class_type": classes.dtype.kind if classes.dtype.kind in "US" else classes.dtype.name,
        "image_shape": list(model.image_shape_),
        "scale": asdict(model.scale_),
        "expected": asdict(model._expected),
        "framing": asdict(model.framing_),
    }, model._state()


def classifier_from_state(
    description: dict[str, Any], tensors: dict[str, Tensor], device: str | torch.device
) -> Classifier:
    model = classifier_class(description["classifier"])()
    model.set_params(**description["options"], device=device)
    classes, class_type = description["classes"], description["class_type"]
    if class_type == "S":
        classes = [name.encode("latin-1") for name in classes]
    model.classes_ = np.array(classes, dtype=class_type)
    model.device_ = choose_device(device, max(value.numel() for value in tensors.values()))
    model._settle_options()
    model.image_shape_ = tuple(description["image_shape"])
    scale = description["scale"]
    model.scale_ = FeatureScale(**scale) if "gain" in scale else PixelScale(**scale)
    model._expected = Expectations(**description.get("expected", {}))
    model.framing_ = Framing(**description["framing"])
    model._restore({name: value.to(model.device_) for name, value in tensors.items()})
    return model


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not path.is_file():
        raise GlyphmatchError(f"There is no model file at {path}.")
    path.open("rb").close()  # safetensors would call a forbidden file missing.
    damaged = GlyphmatchError(f"The model file {path} is truncated or damaged.")
    foreign = GlyphmatchError(f"{path} is not a glyphmatch model file.")
    try:
        # NumPy's arrays are copies. torch's would map the file, and break if it is overwritten.
        with safe_open(path, framework="numpy") as file:
            description = json.loads(file.metadata()[_METADATA_KEY])
            _check_versions(description, path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        checksum = description.pop("checksum")
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise (damaged if is_model_file(path) else foreign) from error
    if checksum != _checksum(description, arrays):
        raise damaged
    return description, {name: torch.from_numpy(array) for name, array in arrays.items()}


def _check_versions(description: dict[str, Any], path: Path) -> None:
    for part, known in (("format", FORMAT_VERSION), ("normalisation", NORMALISATION)):
        if description[part] > known:
            raise GlyphmatchError(
                f"{path} has {part} version {description[part]}, newer than the {known} that this "
                "glyphmatch knows; upgrade glyphmatch."
            )


def _checksum(description: dict[str, Any], arrays: Arrays) -> int:
    layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    checksum = zlib.crc32(json.dumps([description, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).data, checksum)
    return checksum
