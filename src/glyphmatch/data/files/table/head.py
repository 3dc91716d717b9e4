"""What a table's first lines show: the separator, titles, the header and a sample of rows."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from glyphmatch.data.files.table.cells import counts_up, numbers_in
from glyphmatch.data.text_tables import SEPARATORS, first_rows
from glyphmatch.errors import GlyphmatchError

_NO_ROWS = "It has no rows of pixel values, and no column that names image files."
_FEWEST_PIXELS = 4
_MOST_NUMBERS_IN_A_TITLE = 40


@dataclass(frozen=True)
class Head:
    separator: str
    header: list[str]
    """Empty where the table has none."""
    rows: list[list[str]]
    """The first rows of data, each `width` cells long."""
    lines_above: int
    """How many lines come before the first row of data."""
    most_cells: int = 0
    """No line in the head has more, the empty ones at its end included."""

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def column(self, position: int) -> list[str]:
        return [row[position] for row in self.rows]


@dataclass(frozen=True)
class _Row:
    lines_above: int
    cells: list[str]
    numbers: list[float]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) >= max(_FEWEST_PIXELS, self.filled / 2)

    @property
    def numbers_its_columns(self) -> bool:
        steps = sum(after - before == 1 for before, after in pairwise(self.numbers))
        return steps >= max(_FEWEST_PIXELS - 1, len(self.numbers) - 2)


def read_head(lines: list[str]) -> Head:
    splits = {separator: _filled_rows(lines, separator) for separator in SEPARATORS}
    separator = max(splits, key=lambda mark: sum(len(row.numbers) for row in splits[mark]))
    rows = splits[separator]
    start = next((at for at, row in enumerate(rows) if row.is_numeric), len(rows))
    if start < len(rows) and rows[start].numbers_its_columns:
        start += 1
    if start == len(rows):
        raise GlyphmatchError(_NO_ROWS)
    width = Counter(len(row.cells) for row in rows[start:]).most_common(1)[0][0]
    header = _find_header(rows[:start], width)
    if len(header) == width - 1 and counts_up([row.cells[0] for row in rows[start:]]):
        header = ["", *header]  # R gives its column of row numbers no heading.
    width = len(header) or width
    sample = [(row.cells + [""] * width)[:width] for row in rows[start:] if row.cells != header]
    if not sample:
        raise GlyphmatchError(_NO_ROWS)
    most_cells = 1 + max(line.count(separator) for line in lines)
    return Head(separator, header, sample, rows[start].lines_above, most_cells)


def _filled_rows(lines: list[str], separator: str) -> list[_Row]:
    rows = first_rows(lines, separator)
    return [_Row(line - 1, cells, numbers_in(cells)) for line, cells in rows]


def _find_header(above: list[_Row], width: int) -> list[str]:
    """The row with most names among those above the data. The others are titles."""
    wide = [row for row in above if len(set(row.cells)) > width / 2]
    header = max(reversed(wide), key=lambda row: len(set(row.cells)), default=None)
    for row in above:
        figures = re.findall(r"[0-9]+", " ".join(row.cells))
        if row not in wide and len(figures) > _MOST_NUMBERS_IN_A_TITLE:
            raise GlyphmatchError(
                f"Line {row.lines_above + 1:,} is neither a header nor a row like those below it."
            )
    return header.cells if header else []
