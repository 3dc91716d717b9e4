"""The model that reads digits when the user names none."""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import torch

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import SAMPLE, SAMPLE_FILE, default_data_dir, load_dataset
from glyphmatch.errors import GlyphmatchError
from glyphmatch.models.accurate import AccurateClassifier
from glyphmatch.models.base import Classifier
from glyphmatch.reading.styles import with_other_styles
from glyphmatch.saving import load, save

_NAME = "default-reader-{}.safetensors"


@cache
def default_model(device: torch.device) -> Classifier:
    """Fitted once, then kept in the user's cache folder where that can be written."""
    path = None
    # No home folder is a RuntimeError.
    with suppress(GlyphmatchError, OSError, RuntimeError):
        path = default_data_dir() / _NAME.format(_fingerprint(device))
        return load(path, device)
    digits = default_digits()
    model = AccurateClassifier(device=device, normalise=True).fit(digits.images, digits.labels)
    if path:
        with suppress(GlyphmatchError, OSError):
            _replace_cached(model, path)
    return model


def default_digits() -> LabelledImages:
    return with_other_styles(load_dataset(SAMPLE)[0])


def _fingerprint(device: torch.device) -> str:
    """Changes with the sample and with any code, so that a cached model cannot go stale."""
    digest = sha256(f"{torch.__version__} {device.type}".encode())
    for path in [SAMPLE_FILE, *sorted(Path(__file__).parents[1].rglob("*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _replace_cached(model: Classifier, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A few may stay, for other devices and other installations.
    for old in sorted(path.parent.glob(_NAME.format("*")), key=lambda p: p.stat().st_mtime)[:-2]:
        old.unlink()
    save(model, path)
