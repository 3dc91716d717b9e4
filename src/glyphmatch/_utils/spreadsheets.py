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
    # A sign on its own is no formula, and is a likely name for a class.
    if isinstance(cell, str) and len(cell) > 1 and cell.lstrip().startswith(_FORMULA_SIGNS):
        return cell if _SIGNED_NUMBER.fullmatch(cell) else f"'{cell}"
    return cell


def without_formula_guard(cell: str) -> str:
    """The text of a cell that `write_csv` wrote."""
    return cell[1:] if cell.startswith("'") and _defused(cell[1:]) == cell else cell
