"""Regions to lines of words and characters, with a reader's networks."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
import torch

from glyphmatch._utils.threads import blocks
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.decoding import Decoded, after_caption, decode, word_spans
from glyphmatch.reading.examples import character_image
from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.model import Frames, ReaderModel
from glyphmatch.reading.network import HEIGHT, SPACE, STRIDE, WRITING_HEIGHT
from glyphmatch.reading.results import Character, Line, Word
from glyphmatch.reading.syntax import FREE, Syntax

_REGIONS_AT_ONCE = 256
# A value in doubt is looked at again, each time with another zoom and stretch.
_SURE, _FURTHER_VIEWS = 0.7, ((1.1, 0.82),)
_RUNNERS_UP = 3


class LineRecogniser:
    def __init__(self, model: ReaderModel) -> None:
        self.model = model

    def read(self, regions: Sequence[Region], syntax: Syntax = FREE) -> list[Line]:
        """A line for each region, without words where nothing is written."""
        if unknown := set(syntax.characters) - set(self.model.alphabet):
            raise GlyphmatchError(
                f"The charset has {min(unknown)!r}, but the reader knows only{self.model.alphabet}"
            )
        parts = blocks(len(regions), _REGIONS_AT_ONCE)
        return [line for part in parts for line in self._read(regions[part], syntax)]

    def example(self, number: int) -> tuple[Grey, str]:
        """The picture and the label of one of a character's `examples`."""
        image, class_ = self.model.examples.example(number)
        return image, self.model.alphabet[class_ - 1]

    def _read(self, regions: Sequence[Region], syntax: Syntax) -> list[Line]:
        model, greys = self.model, [region.image for region in regions]
        crops = model.locate(greys)
        looks = [[look] for look in model.frames(greys, crops)]
        readings = [self._values(views, syntax) for views in looks]
        doubted = [
            at
            for at, (values, _) in enumerate(readings)
            if min(v.confidence for v in values) < _SURE and not looks[at][0].is_corrected
        ]
        for view in _FURTHER_VIEWS:
            further = model.frames(
                [greys[at] for at in doubted], [crops[at].varied(*view) for at in doubted]
            )
            for at, look in zip(doubted, further, strict=True):
                looks[at].append(look)
        for at in doubted:
            readings[at] = self._values(looks[at], syntax)

        values = [value for values, _ in readings for value in values]
        rows = torch.cat([value.look.rows[_peaks(value)] for value in values])
        examples = iter(model.examples.nearest(rows))
        lines = []
        for region, (values, sureness) in zip(regions, readings, strict=True):
            words: list[Word] = []
            for value in values:
                characters = self._characters(value, region, bool(words), examples)
                words += _words(characters, value.confidence * sureness)
            confidence = sureness * prod(value.confidence for value in values)
            lines.append(Line(words, confidence, region.box, region))
        return lines

    def _values(self, looks: list[Frames], syntax: Syntax) -> tuple[list[Decoded], float]:
        """The line as a whole or word by word, and how sure it is that these are all of it."""
        first, sureness = looks[0], looks[0].crop.coverage
        if syntax.is_one_value:
            frame, caption_sureness = after_caption(first)
            if frame:
                looks = [look.between(first.x_of(frame), np.inf) for look in looks]
                sureness *= caption_sureness
        spans = [(-np.inf, np.inf)] if syntax.spans_words else word_spans(looks[0])
        views = ([look.between(*span) for look in looks] for span in spans)
        return [decode(view, self.model.alphabet, syntax) for view in views], sureness

    def _characters(
        self, value: Decoded, region: Region, follows_word: bool, examples: Iterator[list[int]]
    ) -> list[Character]:
        look, characters = value.look, []
        for at, (label, frame) in enumerate(zip(value.text, _peaks(value), strict=True)):
            nearest = next(examples)
            if label == " ":
                continue
            shares = self._shares(value, at, frame)
            confidence = max(
                shares.pop(label, 0) * (1 - float(look.illegible[frame])), value.confidence
            )
            x, y = STRIDE * (look.first + frame + 0.5), HEIGHT / 2
            left, top, right, bottom = (WRITING_HEIGHT * look.boxes[frame] + (x, y, x, y)).tolist()
            corners = *look.crop.to_region(left, top), *look.crop.to_region(right, bottom)
            characters.append(
                Character(
                    text=label,
                    label=label,
                    confidence=min(confidence, 1.0),
                    box=region.box_of(_within(corners, region)),
                    space_before=value.text[at - 1] == " " if at else follows_word,
                    runners_up=sorted(shares.items(), key=lambda item: -item[1])[:_RUNNERS_UP],
                    examples=nearest,
                    image=character_image(look.image, look.first + frame),
                )
            )
        return characters

    def _shares(self, value: Decoded, at: int, frame: int) -> dict[str, float]:
        """The support at a frame for each of the likeliest characters that could stand there."""
        probabilities, shares = value.look.probabilities[frame], dict[str, float]()
        for class_ in (np.argsort(probabilities[SPACE + 1 :])[-8:] + SPACE + 1).tolist():
            label, weight = value.syntax.following(value.text[:at], self.model.alphabet[class_ - 1])
            if label:
                shares[label] = shares.get(label, 0) + weight * float(probabilities[class_])
        return shares


def _peaks(value: Decoded) -> list[int]:
    """For each character, the frame where it is clearest: its first, or the one after."""
    blank, starts = value.look.probabilities[:, 0], set(value.starts)
    return [
        start
        + bool(
            start + 1 < len(blank) and start + 1 not in starts and blank[start + 1] < blank[start]
        )
        for start in value.starts
    ]


def _within(box: tuple[float, ...], region: Region) -> tuple[float, float, float, float]:
    height, width = region.image.shape
    left, top, right, bottom = (
        min(max(v, 0), limit) for v, limit in zip(box, (width, height) * 2, strict=True)
    )
    return left, top, right, bottom


def _words(characters: list[Character], confidence: float) -> list[Word]:
    groups: list[list[Character]] = []
    for character in characters:
        if character.space_before or not groups:
            groups.append([])
        groups[-1].append(character)
    return [Word(group, confidence) for group in groups]
