"""CSV in which users' text stays text."""

import csv
import re
from collections.abc import Iterable
from typing import Any, TextIO

_FORMULA_SIGNS = ("=", "+", "-", "@")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+([.,][0-9]+)?")


def write_csv(stream: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    csv.writer(stream).writerows([_defused(cell) for cell in row] for row in rows)


def _defused(cell: Any) -> Any:
    is_run = isinstance(cell, str) and _is_like_formula(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_run else cell


def _is_like_formula(text: str) -> bool:
    # A sign on its own is no formula, and is a likely name for a class.
    return len(text) > 1 and text.lstrip().startswith(_FORMULA_SIGNS)


def without_formula_guard(cell: str) -> str:
    """The text of a cell that `write_csv` wrote."""
    return cell[1:] if cell.startswith("'") and _is_like_formula(cell[1:]) else cell
