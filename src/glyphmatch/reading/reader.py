"""Reading hand-printed characters from a picture."""

from collections.abc import Collection, Iterator
from math import prod
from os import PathLike
from typing import Any

import numpy as np
import torch
from PIL import Image

from glyphmatch._utils.devices import resolve_device
from glyphmatch._utils.tensors import as_tensor, value_range
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.cutout import cut_out
from glyphmatch.imaging.decode import Grey, read_pages, to_grey
from glyphmatch.imaging.marks import Mark
from glyphmatch.imaging.page import Page
from glyphmatch.imaging.scale import PixelScale
from glyphmatch.models.base import Classifier
from glyphmatch.reading.layout.region import Box
from glyphmatch.reading.recogniser import Answer, Recogniser
from glyphmatch.reading.results import Character, Document, Line, Word, enclosing
from glyphmatch.reading.results import Page as PageReading
from glyphmatch.reading.segment import find_characters
from glyphmatch.reading.spaces import word_starts
from glyphmatch.reading.stems import settle_stems
from glyphmatch.saving import load

Model = Classifier | str | PathLike[str] | None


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
        self.recogniser = Recogniser(_classifier(model, device), charset)
        self.min_confidence = min_confidence

    def read_page(self, grey: Grey) -> PageReading:
        page, lines, answers = self.find(grey)
        characters = []
        for line, starts in zip(lines, word_starts(lines), strict=True):
            settled = settle_stems(line, [answers[mark] for mark in line], self.recogniser.labels)
            boxes = map(page.view.box_of, line)
            characters.append(_line(list(map(self._character, settled, boxes, starts))))
        return PageReading(grey.shape[1], grey.shape[0], characters)

    def find(self, grey: Grey) -> tuple[Page, list[list[Mark]], dict[Mark, Answer]]:
        """The page, its characters line by line, and the answer for each."""
        answers: dict[Mark, Answer] = {}

        def plausibility(marks: list[Mark]) -> list[float]:
            found = self.recogniser(np.stack([cut_out(mark) for mark in marks]))
            answers.update(zip(marks, found, strict=True))
            return [answer.plausibility for answer in found]

        return *find_characters(grey, plausibility, symbols=self.recogniser.knows_symbols), answers

    def _character(self, answer: Answer, box: Box, space_before: bool) -> Character:
        text = answer.label if answer.confidence >= self.min_confidence else "?"
        known = {name: value for name, value in vars(answer).items() if name != "plausibility"}
        return Character(**known, text=text, box=box, space_before=space_before)


def _line(characters: list[Character]) -> Line:
    groups: list[list[Character]] = []
    for character in characters:
        if character.space_before or not groups:
            groups.append([])
        groups[-1].append(character)
    words = [Word(group, prod(c.confidence for c in group)) for group in groups]
    return Line(words, prod(w.confidence for w in words), enclosing(w.box for w in words))


def _classifier(model: Model, device: str | torch.device) -> Classifier:
    if isinstance(model, Classifier):
        return model
    if isinstance(model, str | PathLike):
        return load(model, device)
    if model is not None:
        raise GlyphmatchError(
            f"model must be a glyphmatch classifier or a model file, not a {type(model).__name__}."
        )
    from glyphmatch.reading.default import default_model

    return default_model(resolve_device(device))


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
