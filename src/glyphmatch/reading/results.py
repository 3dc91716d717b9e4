"""What was read: a document of pages, lines, words and characters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import StringIO
from math import prod
from os import PathLike
from pathlib import Path
from typing import Literal, Self, overload

from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.layout.region import Box, Region

DOUBTFUL_BELOW = 0.9
"""A value with a lower confidence should be checked by a person."""

Layout = Literal["lines", "field", "table", "form"]


@dataclass(frozen=True)
class Character:
    text: str
    """The label, or "?" below the least confidence asked for."""
    label: str
    confidence: float
    """From 0 to 1."""
    box: Box
    """Left, top, right and bottom, in pixels of the upright page: `page.crop(box)` in Pillow."""
    space_before: bool = False
    runners_up: list[tuple[str, float]] = field(default_factory=list)
    """Up to three other labels, best first, each with its share of the model's support."""
    examples: Sequence[int] = field(default_factory=list)
    """The numbers of the stored examples behind the answer, nearest first."""
    image: Grey | None = field(default=None, repr=False, compare=False)
    """The character as the model saw it."""


@dataclass(frozen=True)
class Word:
    characters: list[Character]
    confidence: float
    """That the whole word is right, from 0 to 1."""

    @property
    def text(self) -> str:
        return "".join(character.text for character in self.characters)

    @property
    def box(self) -> Box:
        return enclosing(character.box for character in self.characters)


@dataclass(frozen=True)
class Line(Sequence[Character]):
    """A line of writing, or the value of a cell or field. It is a sequence of its characters."""

    words: list[Word]
    confidence: float
    """That the whole line is right; with no words, that nothing is written there."""
    box: Box
    region: Region | None = field(default=None, repr=False, compare=False)
    """What the recogniser was given, which is also what it learns a correction from."""
    pieces: Sequence["Line"] = field(default=(), repr=False, compare=False)
    """If it was read from several regions instead: the line of each that has words."""

    @classmethod
    def joined(cls, lines: Sequence[Self]) -> Self:
        """The segments of a row as one line, with a space between them."""
        written = [line for line in lines if line.words] or lines
        if len(lines) == 1:
            return lines[0]
        words: list[Word] = []
        for word in (word for line in written for word in line.words):
            first, *rest = word.characters
            words.append(Word([replace(first, space_before=bool(words)), *rest], word.confidence))
        confidence = prod(line.confidence for line in lines)
        return cls(words, confidence, enclosing(line.box for line in written), pieces=written)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @cached_property
    def characters(self) -> list[Character]:
        return [character for word in self.words for character in word.characters]

    @property
    def is_doubtful(self) -> bool:
        is_masked = any(c.text == "?" != c.label for c in self.characters)
        return is_masked or self.confidence < DOUBTFUL_BELOW

    def masked(self, min_confidence: float) -> Self:
        """With "?" for the text of each character under this confidence."""

        def mask(character: Character) -> Character:
            is_shown = character.confidence >= min_confidence
            return character if is_shown else replace(character, text="?")

        words = [Word(list(map(mask, word.characters)), word.confidence) for word in self.words]
        return replace(self, words=words)

    @overload
    def __getitem__(self, index: int) -> Character: ...
    @overload
    def __getitem__(self, index: slice) -> list[Character]: ...
    def __getitem__(self, index: int | slice) -> Character | list[Character]:
        return self.characters[index]

    def __iter__(self) -> Iterator[Character]:
        return iter(self.characters)

    def __len__(self) -> int:
        return len(self.characters)


@dataclass(frozen=True)
class Table:
    rows: list[list[Line]]
    """Rows of equal length, in which an empty cell is a line with no words."""
    box: Box

    @property
    def text(self) -> str:
        return "\n".join("\t".join(cell.text for cell in row) for row in self.rows)


@dataclass(frozen=True)
class Page:
    width: int
    height: int
    """Of the upright page."""
    lines: list[Line] = field(default_factory=list)
    """Under the layout "field" there is exactly one, perhaps with no words."""
    tables: list[Table] = field(default_factory=list)
    fields: dict[str, Line] = field(default_factory=dict)
    layout: Layout = "lines"
    """How the page was read, which decides how it is exported."""
    quarter_turns: int = 0
    """`numpy.rot90(image, quarter_turns)` is the upright page."""
    file: str = ""
    number: int = 1
    """The page's number in its file, from 1."""
    form_fields: dict[str, int] = field(default_factory=dict, repr=False)
    """The name of every field of the form, with the page of the template that it is on."""
    form_page_count: int = field(default=1, repr=False)
    form_page: int | None = None
    """The page of the form's template that this one is a copy of."""
    problem: str = ""
    """Why the page gives no values, such as "not this form"."""

    @property
    def values(self) -> list[Line]:
        """Every line, cell and field."""
        cells = [cell for table in self.tables for row in table.rows for cell in row]
        return [*self.lines, *cells, *self.fields.values()]

    @property
    def characters(self) -> list[Character]:
        return [character for value in self.values for character in value]

    @property
    def text(self) -> str:
        """Cells are separated by tabs, and a form's fields appear as `name: value`."""
        parts = [
            "\n".join(line.text for line in self.lines),
            *(table.text for table in self.tables),
            "\n".join(f"{name}: {value.text}" for name, value in self.fields.items()),
        ]
        return "\n\n".join(filter(None, parts))

    @property
    def name(self) -> str:
        """For messages."""
        return self.file if self.number == 1 else f"{self.file}, page {self.number}"

    def mapped(self, change: Callable[[Line], Line]) -> Self:
        """With each of its values changed."""
        lines = list(map(change, self.lines))
        tables = [
            replace(table, rows=[list(map(change, row)) for row in table.rows])
            for table in self.tables
        ]
        fields = {name: change(value) for name, value in self.fields.items()}
        return replace(self, lines=lines, tables=tables, fields=fields)

    def masked(self, min_confidence: float) -> Self:
        """With "?" for the text of each character under this confidence."""
        return self.mapped(lambda value: value.masked(min_confidence)) if min_confidence else self


@dataclass(frozen=True)
class Document:
    """The pages that `glyphmatch.read` returns, which export as `glyphmatch read` does."""

    pages: list[Page]

    @property
    def characters(self) -> list[Character]:
        return [character for page in self.pages for character in page.characters]

    @property
    def text(self) -> str:
        """The text of each page, with an empty line between pages."""
        return self._exported("text").removesuffix("\n")

    def to_csv(self) -> str:
        return self._exported("csv")

    def to_json(self) -> str:
        return self._exported("json")

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .csv, .xlsx, .json or .txt file."""
        from glyphmatch.reading.export import save_pages

        save_pages(self.pages, Path(path).expanduser())

    def _exported(self, format: str) -> str:
        from glyphmatch.reading.export import WRITERS

        stream = StringIO(newline="")
        WRITERS[format](self.pages, stream)
        return stream.getvalue()

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Document({self.text!r})"


def words_of(characters: Iterable[Character], confidence: float) -> list[Word]:
    """The characters, parted at each that has a space before it."""
    words: list[Word] = []
    for character in characters:
        if character.space_before or not words:
            words.append(Word([], confidence))
        words[-1].characters.append(character)
    return words


def enclosing(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
