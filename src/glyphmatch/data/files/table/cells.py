"""The numbers in a table's cells."""

from functools import lru_cache
from itertools import pairwise
from math import nan

_TRUTH = {"true": 1.0, "false": 0.0}


# A file spells few different values, and finding one is quicker than parsing it.
@lru_cache(maxsize=4096)
def number(cell: str) -> float:
    """The cell's value, with a decimal point or a decimal comma; NaN if it has none."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return _TRUTH.get(cell.strip().lower(), nan)


def numbers_in(cells: list[str]) -> list[float]:
    return [value for value in map(number, cells) if value == value]


def counts_up(cells: list[str]) -> bool:
    """Whether a column could hold row numbers."""
    return all(number(before) < number(after) for before, after in pairwise(cells))
