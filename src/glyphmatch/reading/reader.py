"""Reading hand-printed characters from a picture."""

from collections.abc import Collection, Iterator
from os import PathLike
from typing import Any

import torch
from PIL import Image

from glyphmatch._utils.tensors import as_tensor, value_range
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey, read_pages, to_grey
from glyphmatch.imaging.scale import PixelScale
from glyphmatch.models.base import Classifier
from glyphmatch.reading.classifier_recogniser import ClassifierRecogniser
from glyphmatch.reading.line_recogniser import LineRecogniser
from glyphmatch.reading.model import ReaderModel
from glyphmatch.reading.pages import read_lines
from glyphmatch.reading.recogniser import Recogniser
from glyphmatch.reading.results import Document, Page
from glyphmatch.reading.syntax import Syntax
from glyphmatch.saving import load

Model = ReaderModel | Classifier | str | PathLike[str] | None


def read(
    image: Any,
    model: Model = None,
    *,
    charset: Collection[str] | None = None,
    min_confidence: float = 0.0,
    device: str | torch.device = "cpu",
) -> Document:
    """The separate hand-printed characters in an image, as text and one by one.

    Args:
        image: a file's path, a Pillow image, or an array or tensor of grey, RGB or RGBA pixels.
        model: a fitted classifier or a model file. By default, a model of digits.
        charset: the only labels to answer with, as a string of characters or a list.
        min_confidence: a character below this confidence appears in the text as "?".
        device: where to put a model file or the default model. A classifier stays where it is.

    Example:
        >>> import numpy as np
        >>> page = np.full((100, 100), 255, np.uint8)
        >>> page[20:80, 47:53] = 0
        >>> read(page).text
        '1'
    """
    reader = Reader(model, charset=charset, min_confidence=min_confidence, device=device)
    return Document([reader.read_page(page) for page in _pages_of(image)])


class Reader:
    """A model and the options of `read`, for one page after another."""

    def __init__(
        self,
        model: Model = None,
        *,
        charset: Collection[str] | None = None,
        min_confidence: float = 0.0,
        device: str | torch.device = "cpu",
    ) -> None:
        if not 0 <= min_confidence <= 1:
            raise GlyphmatchError(f"The least confidence must be 0 to 1, not {min_confidence!r}.")
        self.recogniser = _recogniser(model, device)
        self.syntax = Syntax(charset=charset)
        self.recogniser.read([], self.syntax)  # A wrong charset fails before any page is read.
        self.min_confidence = min_confidence

    def read_page(self, grey: Grey) -> Page:
        return read_lines(grey, self.recogniser, self.syntax).masked(self.min_confidence)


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


def _pages_of(image: Any) -> Iterator[Grey]:
    if isinstance(image, str | PathLike):
        return read_pages(image)
    return iter([to_grey(image if isinstance(image, Image.Image) else _from_pixels(image))])


def _from_pixels(values: Any) -> Image.Image:
    pixels = as_tensor(values, "pixels").cpu()
    if pixels.ndim == 3 and len(pixels) in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = pixels.permute(1, 2, 0).contiguous()  # torchvision puts the channels first.
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not pixels.numel():
        raise GlyphmatchError(
            "The image must have shape (height, width), with or without 1, 3 or 4 channels, "
            f"not {tuple(pixels.shape)}."
        )
    if pixels.dtype != torch.uint8:
        pixels = pixels.float() - pixels.float().min().clamp(max=0)
        pixels = PixelScale(value_range(pixels, "pixels")[1] or 1.0, 0).to_bytes(pixels)
    return Image.fromarray(pixels.reshape(*pixels.shape[:2], -1).squeeze(2).numpy())
