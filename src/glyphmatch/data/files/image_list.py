"""A table of file names and labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from glyphmatch.data.files.columns import INDEX_NAME, known_label_column, only_column
from glyphmatch.data.files.labels import MISSING_LABELS, check_no_stray_label
from glyphmatch.data.files.pictures import read_image_files
from glyphmatch.data.files.stored import ReadOptions, Stored
from glyphmatch.data.image_finder import ImageFinder
from glyphmatch.data.parts import part_named
from glyphmatch.data.text_tables import Head, Row, TextTable, check_utf8
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import IMAGE_SUFFIXES

# Wider tables hold pixels, whatever else they hold.
_MOST_COLUMNS = 40
_MOST_COLUMNS_WITH_BARE_IDS = 4


@dataclass(frozen=True)
class ImageList:
    finder: ImageFinder
    table: TextTable
    file_column: int

    @property
    def names(self) -> list[str]:
        return [name.casefold() for name in self.table.header] or [""] * self.table.width

    @property
    def label_is_assumed(self) -> bool:
        is_named = known_label_column(self.names) is not None or "text" in self.names
        return bool(self.table.header) and not is_named and self.label_column(None) is not None

    def label_column(self, choice: str | int | None) -> int | None:
        names = self.names
        if (known := known_label_column(names, choice)) is not None:
            return known
        if "text" in names:
            return names.index("text")
        others = [
            at
            for at, name in enumerate(names)
            if at != self.file_column
            and not INDEX_NAME.fullmatch(name)
            and (name or not self.table.header)
        ]
        return only_column(names, others)

    def read(self, options: ReadOptions) -> Iterator[Stored]:
        """The training and test parts, if a column or the images' folders tell them apart."""
        rows = list(self.table.rows())
        label_column = self.label_column(options.get("label_column"))
        columns = set(range(self.table.width)) - {label_column}
        for at in sorted(columns, key=lambda at: at == self.file_column):
            cells = (row.cells[at].replace("\\", "/") for row in rows)
            if at == self.file_column:
                cells = (path.rpartition("/")[0] for path in cells)
            parts = list(map(cache(part_named), cells))
            if {"train", "test"} <= set(parts) and all(parts):
                for wanted in ("train", "test"):
                    chosen = [row for row, part in zip(rows, parts, strict=True) if part == wanted]
                    yield self._read(chosen, options)
                return
        yield self._read(rows, options)

    def _read(self, rows: list[Row], options: ReadOptions) -> Stored:
        check_utf8("".join(row.cells[self.file_column] for row in rows))
        files = [self.finder.find(row.cells[self.file_column]) for row in rows]
        column = self.label_column(options.get("label_column"))
        if column is None or not any(row.cells[column] for row in rows):
            return read_image_files(files, None, options)
        if blank := next((row for row in rows if row.cells[column] in MISSING_LABELS), None):
            raise GlyphmatchError(f"Line {blank.line:,} has no label.")
        labels = [row.cells[column] for row in rows]
        if options.get("label_column") is None:
            check_no_stray_label(labels)
        return read_image_files(files, labels, options)


def find_image_list(path: Path, head: Head) -> ImageList | None:
    """The table as a list of images, if one of its columns names image files."""
    finder = ImageFinder(path)
    if any(len(row.cells) > _MOST_COLUMNS for rows in head.values() for row in rows[-1:]):
        return None
    found = [
        (places, separator)
        for separator, rows in head.items()
        if (places := _places_of_images(rows, finder))
    ]
    if not found:
        return None
    # A lone name ends in an extension under any separator, but only the right one finds the files.
    places, separator = max(found, key=lambda pair: sum(exists for *_, exists in pair[0]))
    column = Counter(at for _, at, _ in places).most_common(1)[0][0]
    start = next(row for row, at, _ in places if at == column)
    rows = head[separator]
    width = Counter(len(row.cells) for row in rows[start:]).most_common(1)[0][0]
    header = rows[start - 1].cells if start and len(rows[start - 1].cells) >= width else []
    table = TextTable(path, separator, header, rows[start].line, len(header) or width)
    return ImageList(finder, table, column)


def _places_of_images(rows: list[Row], finder: ImageFinder) -> list[tuple[int, int, bool]]:
    """(row, column, whether the file exists) for the cells that name an image."""
    places = []
    for number, row in enumerate(rows):
        for at, cell in enumerate(row.cells):
            if Path(cell).suffix.lower() in IMAGE_SUFFIXES:
                places.append((number, at, bool(finder.candidates(cell))))
    if places or not rows or len(rows[-1].cells) > _MOST_COLUMNS_WITH_BARE_IDS:
        return places
    columns: dict[int, dict[str, int]] = defaultdict(dict)
    for number, row in enumerate(rows):
        for at, cell in enumerate(row.cells):
            if any(path.suffix.lower() in IMAGE_SUFFIXES for path in finder.candidates(cell)):
                columns[at].setdefault(cell, number)
    # Beside 7.png, the label 7 and the row number 7 look like ids too.
    cells = [(at, cell.casefold()) for row in rows for at, cell in enumerate(row.cells)]
    ids = {at for at, cell in cells if cell in ("image", "img") or INDEX_NAME.fullmatch(cell)}
    possible = columns.keys() - {at for at, cell in cells if cell in ("label", "class")}
    best = max(possible, key=lambda at: (at in ids, len(columns[at]), -at), default=None)
    return [] if best is None else [(number, best, True) for number in columns[best].values()]
