"""EMNIST's conventions: transposed pixels, and labels that number a list of characters."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.files.labels import named, parse_labels
from glyphmatch.data.files.stored import Stored
from glyphmatch.data.named import emnist_classes
from glyphmatch.errors import GlyphmatchError

_PUBLISHED_NAME = re.compile(
    r"emnist-(balanced|byclass|bymerge|digits|letters|mnist)-(train|test)\b", re.IGNORECASE
)


def as_emnist(stored: Stored, path: Path) -> Stored:
    """Applies the conventions if the file has the name of one of EMNIST's."""
    if not (found := _PUBLISHED_NAME.match(path.name)):
        return stored
    labels = stored.labels
    if labels is not None and labels.dtype.kind != "U":
        subset = found[1].lower()
        mapping_file = path.with_name(f"emnist-{subset}-mapping.txt")
        if mapping_file.is_file():
            labels = mapped(labels, _read_mapping(mapping_file))
        else:
            labels = named(labels, emnist_classes(subset))
    return replace(stored, labels=labels, transposed=True)


def mapped(labels: NDArray[Any], mapping: NDArray[Any]) -> NDArray[Any]:
    """Each row of `mapping` is a label and its character's code; a second code is ignored."""
    try:
        characters = {int(label): chr(int(code)) for label, code, *_ in np.atleast_2d(mapping)}
    except (ValueError, TypeError, OverflowError) as error:
        raise GlyphmatchError("The mapping must have rows of a label and a code.") from error
    names = parse_labels(list(characters.values())).tolist()
    return named(labels, dict(zip(characters, names, strict=True)))


def _read_mapping(path: Path) -> NDArray[Any]:
    try:
        with warnings.catch_warnings(action="error"):
            return np.loadtxt(path, np.int64, encoding="utf-8-sig")
    except (ValueError, Warning) as error:
        raise GlyphmatchError(f"{path.name} must have rows of a label and a code.") from error
