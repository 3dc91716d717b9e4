"""A corrected CSV file, of fields, forms, tables or lines, as pairs of writing and text.

The pages that it names are read again. That finds the pixels behind each cell, and shows where a
spreadsheet may have changed the cell's text.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate, cycle, groupby, pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from glyphmatch.data.image_finder import ImageFinder
from glyphmatch.data.text_tables import find_text_table
from glyphmatch.errors import GlyphmatchError, one_sentence
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.batch import read_files
from glyphmatch.reading.export.review import EXACT_COLUMN, UNCHECKED
from glyphmatch.reading.export.rows import located_rows
from glyphmatch.reading.inputs import field_of
from glyphmatch.reading.layout.forms.fields import Field
from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.model import ReaderModel
from glyphmatch.reading.reader import Reader
from glyphmatch.reading.results import Line, Page
from glyphmatch.training import spreadsheet_changes as changes

Row = dict[str, str]

_SORTED_GAIN = 1.5


class Correction(NamedTuple):
    name: str
    """What messages call it."""
    image: Any
    """Anything that `ReaderModel.learn` takes."""
    text: str


def is_corrected_file(path: Path) -> bool:
    return bool(_columns(path) & {"text", "check", EXACT_COLUMN})


def is_about_pages(path: Path) -> bool:
    """Whether its rows are lines, cells or fields within images, not whole images."""
    columns = _columns(path)
    return "page" in columns and bool(columns & {"line", "table", "check"})


def _columns(path: Path) -> set[str]:
    with suppress(GlyphmatchError, OSError):
        if table := find_text_table(path, ["file"]):
            return {name.lower() for name in table.header}
    return set()


class CorrectedFile:
    """Its usable `corrections`, and in `left_out` a sentence about each of the others."""

    def __init__(
        self, path: Path, model: ReaderModel, form: str | PathLike[str] | None = None
    ) -> None:
        self.corrections: list[Correction] = []
        self.left_out: list[str] = []
        if not (table := find_text_table(path, ["file"])):
            raise GlyphmatchError(
                f"{path} has no column named file. A reader learns from the columns file and text, "
                "or from the CSV that the page from `read --report` saves."
            )
        if not (rows := table.records()):
            raise GlyphmatchError(f"{path} has no rows.")
        self._places = _place_columns(path, rows[0], bool(form))
        if not form and "text" in rows[0] and not any(row["text"] for row in rows):
            raise GlyphmatchError(f"{path} has nothing in its text column.")
        is_table = "table" in self._places
        reader = Reader(model, field=not self._places, table=is_table, form=form)
        self._fields = {f.name.lower(): f for f in reader.form.fields} if reader.form else {}
        if form and not self._fields.keys() & rows[0].keys():
            raise GlyphmatchError(f"No column of {path} is a field of {form}.")
        # A sheet from `read -o FILE.xlsx` keeps zeros in some cells and loses them in others.
        self._is_bare = rows[0].keys() == {"file", "text"}
        self._is_untouched = self._is_bare and changes.is_untouched(row["text"] for row in rows)
        self._has_decimal_commas = table.separator == ";"

        finder, rows_of = ImageFinder(path), defaultdict(list)
        for row in rows:
            try:
                rows_of[finder.find(row["file"])].append(row)
            except GlyphmatchError as error:
                self.left_out.append(one_sentence(error))
        for file, pages in self._read(list(rows_of), reader):
            try:
                for row, values in self._matched(rows_of[file], pages):
                    self._add(row, values)
            except GlyphmatchError as error:
                self.left_out.append(f"{rows_of[file][0]['file']}: {error}")

    def _read(self, files: list[Path], reader: Reader) -> Iterator[tuple[Path, list[Page]]]:
        read_pages = _unread_fields if self._is_untouched else reader.read_pages
        for file, group in groupby(read_files(files, read_pages), lambda scan: scan.file):
            scans = list(group)
            self.left_out += [scan.error for scan in scans if scan.error]
            pages = [scan.page for scan in scans if scan.page]
            # The rows of fields have no page numbers, so they need every page to be counted.
            if len(pages) == len(scans) or (pages and self._places):
                yield file, pages

    def _matched(self, rows: list[Row], pages: list[Page]) -> Iterator[tuple[Row, dict[str, Any]]]:
        """Each row of one file, with the same row as it is read now."""
        header, *cells = list(located_rows(pages)) or [[]]
        fresh = [
            dict(zip((str(name).lower() for name in header), row, strict=True)) for row in cells
        ]
        if not self._places:
            if len(fresh) not in (1, len(rows)):
                raise GlyphmatchError(f"it has {len(fresh):,} pages but {len(rows):,} rows.")
            if _is_reordered([row["text"] for row in rows], [page.text for page in pages]):
                raise GlyphmatchError("its rows are no longer in the order of its pages.")
            yield from zip(rows, cycle(fresh))
            return
        by_place = {self._place(row): row for row in fresh}
        last, last_now = (_last_places(map(self._place, these)) for these in (rows, fresh))
        for row in rows:
            place = self._place(row)
            is_ordered = len(place) > 1  # Among rows that are only counted, one more shifts all.
            if place in by_place and not (is_ordered and last[place[:-1]] != last_now[place[:-1]]):
                yield row, by_place[place]
            else:
                self.left_out.append(f"{self._name(row)}: the page does not have these rows.")

    def _place(self, row: dict[str, Any]) -> tuple[int, ...]:
        texts = (str(row.get(name, "")).removesuffix(".0") for name in self._places)
        return tuple(int(text) if text.isdecimal() else 0 for text in texts)

    def _name(self, row: Row) -> str:
        return ", ".join([row["file"], *(f"{name} {row[name]}" for name in self._places)])

    def _add(self, row: Row, values: dict[str, Any]) -> None:
        exact = _exact_texts(row)
        for column, saved in row.items():
            field, value = self._fields.get(column), values.get(column)
            is_value = field or column == "text" or column.startswith("column_")
            if not is_value or (field and field.is_tick):
                continue
            name = self._name(row) + f", {column}" * (column != "text")
            try:
                if isinstance(value, Line) and (value.region or value.pieces):
                    text = self._text(
                        saved, value, field, exact.get(column), exact.get(column + UNCHECKED)
                    )
                    # Cells that are rightly empty teach little, and outnumber the rest.
                    if text or value.words or not self._places:
                        self.corrections += [
                            Correction(name, piece.region, part)
                            for piece, part in _divided(text, value)
                        ]
                elif saved:
                    raise GlyphmatchError(f"no writing was found for {saved!r}.")
            except GlyphmatchError as error:
                self.left_out.append(f"{name}: {error}")

    def _text(
        self, saved: str, value: Line, field: Field | None, exact: str | None, unchecked: str | None
    ) -> str:
        """What is written, as surely as the file tells it."""
        if unchecked is not None and changes.could_become(unchecked, saved):
            raise GlyphmatchError(f"{unchecked!r} is doubtful, and was not checked in the review.")
        if exact is not None and changes.could_become(exact, saved):
            text = exact
        elif self._is_untouched:
            text = saved
        elif field and field.length and field.type == "integer" and saved.isdecimal():
            text = saved.zfill(field.length) if len(value) > len(saved) else saved
        elif changes.may_be_changed(saved, value):
            raise GlyphmatchError(
                f"a spreadsheet may have changed the text, since {saved!r} looks like "
                f"{value.text!r}; correct it on the page from `read --report`."
            )
        else:
            text = (
                changes.with_written_separator(saved, value) if self._has_decimal_commas else saved
            )
        labels = " ".join("".join(c.label for c in word.characters) for word in value.words)
        if "?" in text and "?" not in labels and not self._is_bare:
            raise GlyphmatchError(f"{text!r} still has a ? from --min-confidence.")
        if field and text in field.choices:  # A choice is saved as the form's file spells it.
            if labels.casefold() == text.casefold():
                return labels
            return text.upper() if labels.isupper() else text
        return text


def _is_reordered(saved: list[str], read: list[str]) -> bool:
    """Whether the texts agree with the pages far better in another order, as after sorting."""
    in_place = sum(text == reading for text, reading in zip(saved, read, strict=False))
    in_any_order = (Counter(saved) & Counter(read)).total()
    return in_any_order > max(_SORTED_GAIN * in_place, in_place + 1)


def _divided(text: str, value: Line) -> list[tuple[Line, str]]:
    """Each piece that a value was read in, with its part of the corrected text."""
    pieces = value.pieces or [value]
    read = " ".join(piece.text for piece in pieces)
    edits = SequenceMatcher(None, read, text, autojunk=False).get_opcodes()
    cuts = []
    for end in accumulate(len(piece.text) + 1 for piece in pieces[:-1]):
        edit, start, _, saved_start, _ = next(e for e in edits if e[1] < end <= e[2])
        if edit == "replace":
            raise GlyphmatchError(f"{text!r} cannot be divided among the pieces of {read!r}.")
        cuts.append(saved_start + (end - start) * (edit == "equal"))
    parts = (text[start:stop].strip() for start, stop in pairwise([0, *cuts, len(text)]))
    return list(zip(pieces, parts, strict=True))


def _unread_fields(greys: list[Grey]) -> list[Page]:
    """Where the texts need no witness, reading them would only take time."""
    regions = (Region.whole(field_of(grey)) for grey in greys)
    return [Page(*r.box[2:], [Line([], 0.0, r.box, r)], layout="field") for r in regions]


def _place_columns(path: Path, row: Row, is_form: bool) -> tuple[str, ...]:
    """The columns that say where in its file a row comes from."""
    if is_form and "page" not in row:
        raise GlyphmatchError(f"{path} needs the column page, as `read --form` writes it.")
    if is_form:
        return ("page",)
    if {"page", "table", "row"} <= row.keys():
        return "page", "table", "row"
    if "check" in row:
        raise GlyphmatchError(f"{path} holds a form's rows; give the form's file with --form.")
    if "text" not in row or "runner_up_1" in row:
        raise GlyphmatchError(f"{path} needs the columns file and text, with a row for each value.")
    return ("page", "line") if {"page", "line"} <= row.keys() else ()


def _last_places(places: Iterator[tuple[int, ...]]) -> dict[tuple[int, ...], int]:
    return {place[:-1]: place[-1] for place in sorted(places)}


def _exact_texts(row: Row) -> dict[str, str]:
    with suppress(ValueError, AttributeError):
        return {
            name.lower(): str(text) for name, text in json.loads(row.get(EXACT_COLUMN, "")).items()
        }
    return {}
