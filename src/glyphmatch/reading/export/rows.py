"""Pages as the rows of a spreadsheet. A cell that holds a value is still a `Line`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from glyphmatch.reading.results import Line, Page

Cell = Line | str | int | float
Row = list[Cell]


def value_rows(pages: Iterable[Page]) -> Iterator[Row]:
    """A header and a row for each line, field image or filled form; or the rows of each table."""
    pages = iter(pages)
    if (first := next(pages, None)) is None:
        return
    pages = chain([first], pages)
    if first.layout == "table":
        for number, table in enumerate(table for page in pages for table in page.tables):
            if number:
                yield []
            for row in table.rows:
                yield [*row]
    elif first.layout == "form":
        yield ["file", "page", *first.form_fields, "check"]
        yield from (sheet.row for sheet in _sheets(pages))
    elif first.layout == "field":
        yield ["file", "text", "confidence"]
        for page in pages:
            for line in page.lines:
                yield [page.file, line, rounded(line.confidence)]
    else:
        yield ["file", "page", "line", "text", "confidence"]
        for page in pages:
            for number, line in enumerate(page.lines, 1):
                yield [page.file, page.number, number, line, rounded(line.confidence)]


def located_rows(pages: list[Page]) -> Iterator[Row]:
    """Like `value_rows`, but each row of a table also says where it comes from."""
    widths = [len(row) for page in pages for table in page.tables for row in table.rows]
    if not widths:
        yield from value_rows(pages)
        return
    width = max(widths)
    yield ["file", "page", "table", "row", *(f"column_{n}" for n in range(1, width + 1))]
    for page in pages:
        for table_number, table in enumerate(page.tables, 1):
            for number, row in enumerate(table.rows, 1):
                yield [
                    page.file,
                    page.number,
                    table_number,
                    number,
                    *row,
                    *[""] * (width - len(row)),
                ]


def rounded(confidence: float) -> float:
    """Down, so that no doubtful value is shown as 0.9."""
    return int(confidence * 10_000 + 1e-6) / 10_000


@dataclass
class _Sheet:
    """The pages of one copy of a form, or one page that gives no values."""

    pages: list[Page] = field(default_factory=list)

    def is_continued_by(self, page: Page) -> bool:
        """Pages in between may have been unreadable, but cannot hide the start of another copy."""
        first = self.pages[0]
        if page.file != first.file or page.form_page is None or first.form_page is None:
            return False
        expected = first.form_page + page.number - first.number
        if page.form_page not in page.form_fields.values():  # Such pages may all look alike.
            return first.form_page < expected <= page.form_page_count
        is_new = all(page.form_page != other.form_page for other in self.pages)
        return is_new and first.form_page < expected <= page.form_page

    @property
    def missing(self) -> list[int]:
        found = {page.form_page for page in self.pages}
        return sorted(set(self.pages[0].form_fields.values()) - found)

    @property
    def row(self) -> Row:
        first = self.pages[0]
        values = {name: value for page in self.pages for name, value in page.fields.items()}
        check = [name for name in first.form_fields if name in values and values[name].is_doubtful]
        check += [f"page {number} is missing" for number in self.missing]
        cells = [values.get(name, "") for name in first.form_fields]
        return [first.file, first.number, *cells, first.problem or ", ".join(check)]


def _sheets(pages: Iterable[Page]) -> Iterator[_Sheet]:
    """In order, each as soon as it has all its fields."""
    current: _Sheet | None = None
    waiting: list[_Sheet] = []
    for page in pages:
        if page.problem:
            waiting.append(_Sheet([page]))
        elif current and current.is_continued_by(page):
            current.pages.append(page)
        else:
            waiting.append(current := _Sheet([page]))
        while waiting and not (waiting[0] is current and current.missing):
            yield waiting.pop(0)
    yield from waiting
