"""Which of a table's columns holds the labels, and which hold the pixels."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import product
from math import isqrt

from glyphmatch.data.files.table.cells import counts_up, numbers_in
from glyphmatch.data.files.table.head import Head
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.layouts import square_side

_LABEL_NAME = re.compile(
    r"labels?|class([ _]?(id|name))?|target|digit|letter|char(acter)?|symbol|category|y"
)
INDEX_NAME = re.compile(r"(image|img|row|sample)?[ _]?(id|idx|index|no\.?|nr\.?|name|file.*|path)")
_NO_NAME = re.compile(r"|row|unnamed: ?\d+")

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


def find_columns(head: Head, label_column: str | int | None) -> Columns:
    names = [name.lstrip("# ").casefold() for name in head.header] or [""] * head.width
    used = [at for at in range(head.width) if names[at] or any(head.column(at))]
    if label_column is None:
        label = named_label_column(names)
    else:
        label = chosen_column(str(label_column), names, used)
    assumed = label is None
    pixels = _pixel_columns(head, names, [at for at in used if at != label], assumed)
    if label is None:
        label = _other_column(head, names, [at for at in used if at not in set(pixels)])
    if label is None and not square_side(len(pixels)):
        label = _end_column(head, pixels)
        pixels.remove(label)
    spare = (at for at in used if at != label and at not in set(pixels))
    return Columns(label, next(spare, None), *_arranged(pixels, names), assumed)


def chosen_column(choice: str, names: list[str], used: list[int]) -> int:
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


def named_label_column(names: list[str]) -> int | None:
    plain = [at for at, name in enumerate(names) if name == "label"]
    return only_column(
        names, plain or [at for at, n in enumerate(names) if _LABEL_NAME.fullmatch(n)]
    )


def _other_column(head: Head, names: list[str], others: list[int]) -> int | None:
    return only_column(names, [at for at in others if not _is_index(names[at], head.column(at))])


def only_column(names: list[str], found: list[int]) -> int | None:
    if len(found) > 1:
        listed = ", ".join(repr(names[at]) if names[at] else str(at + 1) for at in found[:5])
        raise GlyphmatchError(f"The labels could be in any of {listed}; {HOW_TO_CHOOSE}.")
    return found[0] if found else None


def _is_index(name: str, cells: list[str]) -> bool:
    if _NO_NAME.fullmatch(name):
        return len(set(numbers_in(cells))) == len(cells)
    return bool(INDEX_NAME.fullmatch(name))


def _pixel_columns(head: Head, names: list[str], columns: list[int], with_label: bool) -> list[int]:
    """Those named alike, such as pixel0 to pixel783. `with_label`: it may be among them."""
    patterns = {at: re.sub(r"\d+", "#", names[at]) for at in columns}
    commonest, count = Counter(patterns.values()).most_common(1)[0]
    if count > len(columns) / 2:
        columns = [at for at in columns if patterns[at] == commonest]
    spare = len(columns) - isqrt(len(columns)) ** 2
    if spare == 1 + with_label and counts_up(head.column(columns[0])):
        return columns[1:]
    return columns


def _end_column(head: Head, columns: list[int]) -> int:
    first_is_text, last_is_text = (
        len(numbers_in(head.column(columns[end]))) < len(head.rows) for end in (0, -1)
    )
    return columns[-1 if last_is_text and not first_is_text else 0]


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
