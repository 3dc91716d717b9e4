"""Which of a table's columns holds the labels, and which hold the pixels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse, pairwise, product
from math import isnan, isqrt, nan

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.layouts import square_side

_LABEL_NAME = re.compile(
    r"labels?|class([ _]?(id|name))?|target|digit|letter|char(acter)?|symbol|category|y"
)
INDEX_NAME = re.compile(r"(image|img|row|sample)?[ _]?(id|idx|index|no\.?|nr\.?|name|file.*|path)")
_NO_NAME = re.compile(r"|row|unnamed: ?\d+")

_TRUTH = {"true": 1.0, "false": 0.0}
HOW_TO_CHOOSE = "name the right one with the label column option"


@dataclass(frozen=True)
class Columns:
    label: int | None
    index: int | None
    """A column of ids or row numbers."""
    pixels: list[int]
    """In the order in which they fill an image."""
    shape: tuple[int, int]
    label_is_assumed: bool
    """Whether neither the user nor a well-known name said where the labels are."""


def find_columns(
    header: list[str], rows: list[list[str]], label_column: str | int | None
) -> Columns:
    """From the header, which may be empty, and the first rows of data."""
    columns = list(zip(*rows, strict=True))
    names = [name.lstrip("# ").casefold() for name in header] or [""] * len(columns)
    used = [at for at, cells in enumerate(columns) if names[at] or any(cells)]
    label = known_label_column(names, label_column, used)
    is_assumed = label is None
    pixels = _named_alike(names, [at for at in used if at != label])
    spare = len(pixels) - isqrt(len(pixels)) ** 2
    if spare == 1 + is_assumed and counts_up(columns[pixels[0]]):
        del pixels[0]
    others = sorted(set(used) - set(pixels))
    if label is None:
        label = only_column(names, [at for at in others if not _is_index(names[at], columns[at])])
    if label is None and not square_side(len(pixels)):
        first, last = (len(numbers_in(columns[pixels[end]])) == len(rows) for end in (0, -1))
        label = pixels.pop(-1 if first and not last else 0)
    index = next((at for at in others if at != label), None)
    return Columns(label, index, *_arranged(pixels, names), is_assumed)


def known_label_column(
    names: list[str], choice: str | int | None = None, used: Sequence[int] = ()
) -> int | None:
    """The one that the user chose, or else the one with a well-known name."""
    if choice is not None:
        return _chosen_column(str(choice), names, used or range(len(names)))
    plain = [at for at, name in enumerate(names) if name == "label"]
    return only_column(
        names, plain or [at for at, name in enumerate(names) if _LABEL_NAME.fullmatch(name)]
    )


def _chosen_column(choice: str, names: list[str], used: Sequence[int]) -> int:
    name = choice.strip().casefold()
    found = {at for at in used if names[at] == name}
    if name.isdecimal() and 1 <= int(name) <= len(names):
        found.add(int(name) - 1)
    if not found and name in ("first", "last"):
        return used[0 if name == "first" else -1]
    if len(found) != 1:
        raise GlyphmatchError(
            f"The label column {choice!r} matches {len(found) or 'no'} columns; give a name from "
            f"the header, a position from 1 to {len(names):,}, first or last."
        )
    return found.pop()


def only_column(names: list[str], found: list[int]) -> int | None:
    if len(found) > 1:
        listed = ", ".join(repr(names[at]) if names[at] else str(at + 1) for at in found[:5])
        raise GlyphmatchError(f"The labels could be in any of {listed}; {HOW_TO_CHOOSE}.")
    return found[0] if found else None


@lru_cache(maxsize=4096)  # A file spells few different values.
def number(cell: str) -> float:
    """The cell's value, with a decimal point or a decimal comma; NaN if it has none."""
    try:
        return float(re.sub(r",(?=\d)", ".", cell))
    except ValueError:
        return _TRUTH.get(cell.lower(), nan)


def numbers_in(cells: Sequence[str]) -> list[float]:
    return list(filterfalse(isnan, map(number, cells)))


def counts_up(cells: Sequence[str]) -> bool:
    """Whether a column could hold row numbers."""
    return all(number(before) < number(after) for before, after in pairwise(cells))


def _is_index(name: str, cells: Sequence[str]) -> bool:
    if _NO_NAME.fullmatch(name):
        return len(set(numbers_in(cells))) == len(cells)
    return bool(INDEX_NAME.fullmatch(name))


def _named_alike(names: list[str], columns: list[int]) -> list[int]:
    """Those like pixel0 to pixel783, if most are."""
    patterns = {at: re.sub(r"\d+", "#", names[at]) for at in columns}
    commonest, count = Counter(patterns.values()).most_common(1)[0]
    return [at for at in columns if patterns[at] == commonest or count <= len(columns) / 2]


def _arranged(pixels: list[int], names: list[str]) -> tuple[list[int], tuple[int, int]]:
    """Numbered names give the order, even after a sort by name has put pixel10 before pixel2."""
    places = {tuple(map(int, re.findall(r"\d{1,9}", names[at]))): at for at in pixels}
    sizes = {len(place) for place in places} if len(places) == len(pixels) else set()
    if sizes == {1}:
        pixels = [places[place] for place in sorted(places)]
    elif sizes == {2}:
        if names[pixels[0]].startswith(("x", "c")):  # x1y0 and col1row0 name the column first.
            places = {place[::-1]: at for place, at in places.items()}
        rows, columns = (sorted(set(axis)) for axis in zip(*places, strict=True))
        if len(rows) * len(columns) == len(pixels):
            return [places[place] for place in product(rows, columns)], (len(rows), len(columns))
    if not (side := square_side(len(pixels))):
        raise GlyphmatchError(
            f"Beside the label there are {len(pixels):,} columns of pixels, which do not fill a "
            "square; remove other columns, or name the pixels 1x1, 1x2 and so on in a header."
        )
    return pixels, (side, side)
