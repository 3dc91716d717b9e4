"""Labels as files hold them, turned into int64 or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.wording import spelt_out
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.text_tables import check_utf8
from glyphmatch.errors import GlyphmatchError

MAX_LABEL_LENGTH = 100
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
MISSING_LABELS = frozenset({"", "nan", "NaN", "N/A", "n/a", *_SPREADSHEET_ERRORS})
_NOT_CLASSES = ("na", "null", "none", "inf", "-inf", "total")
_MOST_SLIPS = 3

# 7, as spreadsheets, pandas and numpy.savetxt write it. A name such as 007 is not a number.
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,]0+)?|-?[0-9]([.,][0-9]+)?[eE]\+0?[0-9]")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_CHARACTER_RANGE = re.compile(r"[^\W_]-[^\W_]")
_FULL_WIDTH_DIGITS = {0xFF10 + digit: str(digit) for digit in range(10)}


def clean_labels(labels: NDArray[Any], count: int) -> NDArray[Any]:
    """One label for each of `count` images, from a row, a column or one-hot rows."""
    if labels.ndim == 2 and 1 not in labels.shape and _is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.size != max(labels.shape, default=1):
        raise GlyphmatchError(f"The labels must have shape (n,), not {labels.shape}.")
    labels = labels.reshape(-1)
    if len(labels) != count:
        raise GlyphmatchError(f"There are {count:,} images but {len(labels):,} labels.")
    if labels.dtype.kind == "S":
        try:
            labels = np.char.decode(labels, "utf-8")
        except UnicodeDecodeError as error:
            raise GlyphmatchError("The labels are bytes, but not UTF-8 text.") from error
    if labels.dtype.kind != "U":
        return whole_numbers(labels)
    if len(blank := np.flatnonzero(np.char.strip(labels) == "")):
        raise GlyphmatchError(f"Image {blank[0] + 1:,} has an empty label.")
    return labels


def whole_numbers(labels: NDArray[Any]) -> NDArray[np.int64]:
    if labels.dtype.kind not in "biuf" or not np.isfinite(labels).all() or (labels % 1).any():
        raise GlyphmatchError("The labels must be whole numbers or text.")
    return labels.astype(np.int64)


def parse_labels(texts: Sequence[str]) -> NDArray[Any]:
    """Integers if every text spells one, and otherwise the texts."""
    numbers = {text: _spelled_integer(text) for text in set(texts)}
    if None not in numbers.values():
        return np.array([numbers[text] for text in texts], np.int64)
    check_utf8("".join(numbers))
    if len(longest := max(numbers, key=len)) > MAX_LABEL_LENGTH:
        raise GlyphmatchError(
            f"The label {longest[:20]!r}... is over the limit of {MAX_LABEL_LENGTH} characters."
        )
    # macOS stores an accented letter in a folder's name as two characters.
    return np.array([unicodedata.normalize("NFC", text) for text in texts])


def check_no_stray_label(labels: list[str]) -> None:
    """Among numbers and single characters, a slip would silently become a class."""
    counts = Counter(labels)
    others = [label for label in counts if len(label) > 1 and _spelled_integer(label) is None]
    is_rare = sum(counts[label] for label in others) < len(labels) / 4
    for label in others:
        is_fraction = _FRACTION.fullmatch(label)
        is_slip = label.lower() in _NOT_CLASSES or (counts[label] == 1 and re.search(r"\d", label))
        if is_fraction or (is_slip and is_rare and len(others) <= _MOST_SLIPS):
            raise GlyphmatchError(
                f"Image {labels.index(label) + 1:,} has the label {label[:20]!r}, which looks like "
                "a mistake; mend it, or confirm the labels with the label column option."
            )


def named(labels: NDArray[Any], names: Mapping[int, Any]) -> NDArray[Any]:
    """The name of each numbered label."""
    numbers, places = np.unique(whole_numbers(labels), return_inverse=True)
    if unknown := [number for number in numbers.tolist() if number not in names]:
        raise GlyphmatchError(
            f"The label {unknown[0]} has no class name: the names are for "
            f"{min(names, default=0)} to {max(names, default=0)}."
        )
    return np.array([names[number] for number in numbers.tolist()])[places]


def with_class_names(
    parts: list[LabelledImages], classes: str | Sequence[Any]
) -> list[LabelledImages]:
    """Names numbered labels in order, from 0 or from 1 as the labels show, or as in "1=A-Z"."""
    stated = re.fullmatch(r"(\d+)=(.+)", classes) if isinstance(classes, str) else None
    names = _class_names(stated[2] if stated else classes)
    labels = np.concatenate([part.labels for part in parts])
    if labels.dtype.kind == "U":
        raise GlyphmatchError(f"Its classes have names already, such as {str(labels[0])!r}.")
    if not stated and labels.min() > 0 and labels.max() < len(names):
        raise GlyphmatchError(
            f"Its labels run from {labels.min()} to {labels.max()}, so the {len(names)} class "
            "names could start at 0 or at 1; say which, as in 0=A-Z or 1=A-Z."
        )
    by_number = dict(enumerate(names, int(stated[1]) if stated else int(labels.min() > 0)))
    return [replace(part, labels=named(part.labels, by_number)) for part in parts]


def _class_names(classes: str | Sequence[Any]) -> list[Any]:
    """Text is names between commas, or else single characters and ranges of them."""
    if isinstance(classes, str) and "," in classes:
        classes = classes.split(",")
    elif isinstance(classes, str):
        classes = _CHARACTER_RANGE.sub(lambda span: spelt_out(span[0]), "".join(classes.split()))
    names = [str(name).strip() for name in classes]
    if not names or not all(names):
        raise GlyphmatchError("No class name may be empty; give them as in A-Z or cat,dog.")
    return list(parse_labels(names).tolist())


def _spelled_integer(text: str) -> int | None:
    text = text.translate(_FULL_WIDTH_DIGITS)
    if _WHOLE_NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return int(number)
    return None


def _is_one_hot(labels: NDArray[Any]) -> bool:
    if labels.dtype.kind not in "biuf":
        return False
    return bool(np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all())
