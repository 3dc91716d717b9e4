"""A form, and reading a scan of it."""

from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey, open_pages
from glyphmatch.reading.layout.forms.alignment import Alignment, Reference, Thumbnail
from glyphmatch.reading.layout.forms.fields import Field, read_definition
from glyphmatch.reading.layout.forms.values import read_values
from glyphmatch.reading.layout.forms.window import Window
from glyphmatch.reading.recogniser import Recogniser
from glyphmatch.reading.results import Page

TEMPLATE_DPI, MOST_TEMPLATE_PAGES = 200, 100

_SAME_FORM = 0.75  # the share of the template's print


class Form:
    """Named fields on the pages of a template, which may be blank or filled in."""

    def __init__(self, template: str | PathLike[str], fields: list[Field]) -> None:
        self.template, self.fields = Path(template), fields
        pages = read_template(self.template)
        for field in fields:
            _check_place(field, pages)
        self._references, self._windows = [], []
        for number, grey in enumerate(pages, 1):
            own = [field for field in fields if field.page == number]
            reference = Reference(grey, [field.box for field in own])
            if own and not reference.is_alignable:
                raise GlyphmatchError(
                    f"field {own[0].name!r}: its page of the template has too little print to "
                    "align a scan by."
                )
            self._references.append(reference)
            self._windows.append([Window(field, reference) for field in own])

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """From a YAML file, such as `glyphmatch form` drafts."""
        template, fields = read_definition(Path(path).expanduser())
        if not template.is_file():
            raise GlyphmatchError(f"{path} names the template {template}, which is not a file.")
        try:
            return cls(template, fields)
        except GlyphmatchError as error:
            raise GlyphmatchError(f"{path}, {error}") from None

    def read(
        self, grey: Grey, recogniser: Recogniser, charset: Collection[str] | None = None
    ) -> Page:
        """The fields of whichever page of the form this is, or else a `problem`."""
        height, width = grey.shape
        page = Page(
            width,
            height,
            layout="form",
            form_fields={field.name: field.page for field in self.fields},
            form_page_count=len(self._references),
        )
        scan = Thumbnail(grey)
        if scan.is_blank:
            blanks = [n for n, reference in enumerate(self._references, 1) if reference.is_blank]
            return (
                replace(page, form_page=blanks[0])
                if blanks
                else replace(page, problem="blank page")
            )
        number, alignment = self._best_match(scan)
        if alignment is None:
            return replace(page, problem="not this form")
        windows = self._windows[number - 1]
        if not _shows_all(alignment, windows):
            return replace(page, problem="cut off")
        other = (rest := alignment.rest()) and alignment.template.align(rest)
        if windows and other and other.agreement > _SAME_FORM and _shows_all(other, windows):
            return replace(page, problem="several copies")
        turns = alignment.quarter_turns
        height, width = np.rot90(grey, turns).shape
        fields = read_values(windows, alignment, recogniser, charset)
        return replace(
            page, width=width, height=height, fields=fields, quarter_turns=turns, form_page=number
        )

    def _best_match(self, scan: Thumbnail) -> tuple[int, Alignment | None]:
        alignments = enumerate((reference.align(scan) for reference in self._references), 1)
        matches = [(n, found) for n, found in alignments if found and found.agreement > _SAME_FORM]
        return max(matches, key=lambda match: match[1].support) if matches else (0, None)


def _shows_all(alignment: Alignment, windows: list[Window]) -> bool:
    return all(alignment.shows(window.field.box) for window in windows)


def read_template(path: Path) -> list[Grey]:
    with open_pages(path, dpi=TEMPLATE_DPI) as pages:
        if len(pages) > MOST_TEMPLATE_PAGES:
            raise GlyphmatchError(
                f"{path} has {len(pages):,} pages, but a template is one copy of a form, of at "
                f"most {MOST_TEMPLATE_PAGES}."
            )
        return [pages[index] for index in range(len(pages))]


def _check_place(field: Field, pages: list[Grey]) -> None:
    if field.page > len(pages):
        raise GlyphmatchError(
            f"field {field.name!r}: it is on page {field.page}, but the template has {len(pages)}."
        )
    height, width = pages[field.page - 1].shape
    left, top, right, bottom = field.box
    if min(left, top) < 0 or right > width or bottom > height:
        raise GlyphmatchError(
            f"field {field.name!r}: its box goes outside the template, which is {width} pixels "
            f"wide and {height} tall."
        )
