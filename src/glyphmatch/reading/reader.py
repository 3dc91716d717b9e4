"""Reading handwriting and print from pictures: lines, single fields, tables and forms."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike, fspath
from typing import Any

import torch

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.polarity import dark_on_light
from glyphmatch.models.base import Classifier
from glyphmatch.reading.classifier_recogniser import ClassifierRecogniser
from glyphmatch.reading.inputs import pages_of
from glyphmatch.reading.layout.forms.form import Form
from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.line_recogniser import LineRecogniser
from glyphmatch.reading.model import ReaderModel
from glyphmatch.reading.pages import read_lines, read_tables
from glyphmatch.reading.recogniser import Recogniser
from glyphmatch.reading.results import Document, Page
from glyphmatch.reading.syntax import Syntax
from glyphmatch.saving import load

Model = ReaderModel | Classifier | str | PathLike[str] | None


def read(image: Any, model: Model = None, **options: Any) -> Document:
    """What is written in an image, as pages of lines, words and characters.

    Args:
        image: a file's path, a Pillow image, or an array or tensor of grey, RGB or RGBA pixels.
        model, options: as for `Reader`, which is quicker for many images.

    Example:
        >>> from PIL import Image, ImageDraw
        >>> picture = Image.new("L", (200, 80), "white")
        >>> ImageDraw.Draw(picture).text((20, 15), "-12.5", font_size=40)
        >>> read(picture, field=True, type="number").text
        '-12.5'
    """
    return Reader(model, **options).read(image)


class Reader:
    """A model and the options for reading with it, for one image after another.

    Args:
        model: a `ReaderModel`, a fitted classifier or a model file. By default, the bundled reader.
        field: each image is one cropped value.
        table: read the tables on each page, cell by cell.
        form: a form's YAML file; read its fields from each page.
        type: "integer", "number", "date", "time" or "capitals": what the values should be.
        pattern: a regular expression that each whole value should match.
        charset: the characters to expect, as a string or a list; for a classifier, its labels.
        min_confidence: a character below this confidence appears in the text as "?".
        device: where to put a model file or the default model. A loaded model stays where it is.

    Writing that does not fit `type`, `pattern` or `charset` is read freely and is doubtful.
    """

    def __init__(
        self,
        model: Model = None,
        *,
        field: bool = False,
        table: bool = False,
        form: Form | str | PathLike[str] | None = None,
        type: str | None = None,
        pattern: str | None = None,
        charset: Collection[str] | None = None,
        min_confidence: float = 0.0,
        device: str | torch.device = "cpu",
    ) -> None:
        if not 0 <= min_confidence <= 1:
            raise GlyphmatchError(f"The least confidence must be 0 to 1, not {min_confidence!r}.")
        if bool(field) + bool(table) + (form is not None) > 1:
            raise GlyphmatchError("Choose only one of field, table and form.")
        if form is not None and (type or pattern):
            raise GlyphmatchError("A form's types and patterns go in its file, field by field.")
        self.field, self.table, self.min_confidence = field, table, min_confidence
        self.form = form if form is None or isinstance(form, Form) else Form.load(form)
        self.syntax = Syntax(type, pattern, charset)
        self.recogniser = _recogniser(model, device)
        self.recogniser.read([], self.syntax)  # A wrong charset fails before any page is read.

    def read(self, image: Any) -> Document:
        """Every page of a file, or a Pillow image, an array or a tensor."""
        file = fspath(image) if isinstance(image, str | PathLike) else ""
        pages = enumerate(map(self.read_page, pages_of(image)), 1)
        return Document([replace(page, file=file, number=number) for number, page in pages])

    def read_page(self, grey: Grey) -> Page:
        return self.read_pages([grey])[0]

    def read_pages(self, greys: Sequence[Grey]) -> list[Page]:
        """Fields are read together, which is several times quicker than one by one."""
        if self.field:
            regions = [Region.whole(dark_on_light(grey)) for grey in greys]
            lines = zip(greys, self.recogniser.read(regions, self.syntax), strict=True)
            pages = [Page(g.shape[1], g.shape[0], [line], layout="field") for g, line in lines]
        elif self.form is not None:
            pages = [self.form.read(grey, self.recogniser, self.syntax.charset) for grey in greys]
        else:
            read_page = read_tables if self.table else read_lines
            pages = [read_page(grey, self.recogniser, self.syntax) for grey in greys]
        return [page.masked(self.min_confidence) for page in pages]


def _recogniser(model: Model, device: str | torch.device) -> Recogniser:
    if model is None:
        model = ReaderModel.default(device)
    elif isinstance(model, str | PathLike):
        model = load(model, device)
    if isinstance(model, ReaderModel):
        return LineRecogniser(model)
    if isinstance(model, Classifier):
        return ClassifierRecogniser(model)
    raise GlyphmatchError(
        f"model must be a reader, a classifier or a model file, not a {type(model).__name__}."
    )
