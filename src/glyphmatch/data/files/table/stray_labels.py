"""Cells of a label column that are not labels."""

import re
from collections import Counter

from glyphmatch.data.files.labels import spelled_integer
from glyphmatch.data.files.table.cells import number
from glyphmatch.errors import GlyphmatchError

_MOST_SLIPS = 3
_NOT_CLASSES = ("na", "null", "none", "inf", "-inf", "total")
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
MISSING_LABELS = frozenset({"", "nan", "NaN", "N/A", "n/a", *_SPREADSHEET_ERRORS})


def check_no_stray_label(labels: list[str]) -> None:
    """Among numbers and single characters, a slip would silently become a class."""
    counts = Counter(labels)
    others = [label for label in counts if len(label) > 1 and spelled_integer(label) is None]
    is_rare = sum(counts[label] for label in others) < len(labels) / 4
    for label in others:
        is_fraction = number(label) % 1 > 0
        is_slip = label.lower() in _NOT_CLASSES or (counts[label] == 1 and re.search(r"\d", label))
        if is_fraction or (is_slip and is_rare and len(others) <= _MOST_SLIPS):
            raise GlyphmatchError(
                f"Image {labels.index(label) + 1:,} has the label {label[:20]!r}, which looks like "
                "a mistake; mend it, or confirm the labels with the label column option."
            )
