"""An Excel workbook in which numbers are numbers, text stays text and doubt is coloured."""

import re
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import PatternFill

from glyphmatch._utils.atomic import write_atomically
from glyphmatch.reading.export.rows import Cell, value_rows
from glyphmatch.reading.results import Line, Page

_DOUBTFUL = PatternFill("solid", fgColor="FFFFD966")
_ROWS_PER_WORKSHEET, _MOST_DIGITS, _WIDEST_GENERAL = 1_048_576, 15, 11  # Excel's limits
_COLUMN_WIDTH = 14
_NUMBER = re.compile(r"-?(?P<whole>0|[1-9][0-9]*)(?:[.,](?P<decimals>[0-9]+))?")
_PERHAPS_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")


def write_workbook(pages: Iterable[Page], path: Path) -> None:
    """Rows wait in a temporary file, not in memory, and are saved even if reading fails."""
    workbook = Workbook(write_only=True)
    try:
        for number, row in enumerate(value_rows(pages)):
            if number % _ROWS_PER_WORKSHEET == 0:
                worksheet = workbook.create_sheet()
                worksheet.sheet_format.defaultColWidth = _COLUMN_WIDTH
            worksheet.append([_typed(cell, worksheet) for cell in row])
    finally:
        content = BytesIO()
        workbook.save(content)
        write_atomically(path, content.getvalue())


def _typed(cell: Cell, worksheet: Any) -> Any:
    if isinstance(cell, int | float):
        return cell
    typed = WriteOnlyCell(worksheet)
    text = cell if isinstance(cell, str) else cell.text
    if isinstance(cell, Line) and cell.is_doubtful:
        typed.fill = _DOUBTFUL
    if isinstance(cell, Line) and (number := _as_number(text)):
        typed.value, typed.number_format = number
    elif text:
        typed.value = ILLEGAL_CHARACTERS_RE.sub("?", text.encode(errors="replace").decode())
        typed.data_type, typed.number_format = "s", "@"
    return typed


def _as_number(text: str) -> tuple[int | float, str] | None:
    """The value, and a format that shows it as written. `007` and `7,500` are left as text."""
    match = _NUMBER.fullmatch(text)
    if not match or _PERHAPS_THOUSANDS.fullmatch(text):
        return None
    decimals = match["decimals"] or ""
    if len(match["whole"] + decimals) > _MOST_DIGITS:
        return None
    # A fixed format would round or pad a correction that is typed over the value.
    is_shown_whole = not decimals.endswith("0") and len(text) <= _WIDEST_GENERAL
    shown = "General" if is_shown_whole else f"0.{'0' * len(decimals)}".rstrip(".")
    return float(text.replace(",", ".")) if decimals else int(text), shown
