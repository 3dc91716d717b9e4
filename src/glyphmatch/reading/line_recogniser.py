"""Regions to lines of words and characters, with a reader's networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, prod

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.ctc import Floats
from glyphmatch.reading.decoding import Decoded, after_caption, decode, word_spans
from glyphmatch.reading.examples import NearestExamples, character_images
from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.model import Frames, ReaderModel, map_batches
from glyphmatch.reading.network import HEIGHT, SPACE, STRIDE, WRITING_HEIGHT
from glyphmatch.reading.results import Character, Line, Word, words_of
from glyphmatch.reading.syntax import FREE, Syntax

_SQUARES_AT_ONCE = 200
"""The work in a region is about the number of squares that would cover it, and one more."""
# A value in doubt is looked at again, with another zoom and stretch.
_SURE, _SECOND_VIEW = 0.65, (1.1, 0.72)
_RUNNERS_UP, _CLASSES_TRIED, _NEGLIGIBLE = 3, 8, 1e-3


@dataclass
class _Reading:
    """A line, as one value or word by word."""

    view: Frames
    spans: list[tuple[float, float]]
    """Of each value, in the region's pixels, so that any view can be cut alike."""
    completeness: float
    """The probability that the values are all of the writing, and no more."""
    parts: list[Frames]
    values: list[Decoded]

    @property
    def is_doubted(self) -> bool:
        return min(value.confidence for value in self.values) < _SURE and not self.view.is_corrected


class LineRecogniser:
    def __init__(self, model: ReaderModel) -> None:
        self.model = model

    def read(self, regions: Sequence[Region], syntax: Syntax = FREE) -> list[Line]:
        """A line for each region, without words where nothing is written."""
        if unknown := set(syntax.characters) - set(self.model.alphabet):
            raise GlyphmatchError(
                f"The charset has {min(unknown)!r}, but the reader knows only{self.model.alphabet}"
            )
        read = partial(self._read, syntax=syntax)
        batches = map_batches(self.model.device, read, regions, _squares, _SQUARES_AT_ONCE)
        return [line for lines in batches for line in lines]

    def example(self, number: int) -> tuple[Grey, str]:
        """The picture and the label of one of a character's `examples`."""
        image, class_ = self.model.examples.example(number)
        return image, self.model.alphabet[class_ - 1]

    def _read(self, regions: Sequence[Region], syntax: Syntax) -> list[Line]:
        model, greys = self.model, [region.image for region in regions]
        readings = [
            self._reading(view, syntax) for view in model.frames(greys, model.locate(greys))
        ]
        doubted = [at for at, reading in enumerate(readings) if reading.is_doubted]
        crops = [readings[at].view.crop.varied(*_SECOND_VIEW) for at in doubted]
        for at, view in zip(
            doubted, model.frames([greys[at] for at in doubted], crops), strict=True
        ):
            readings[at].values = [
                decode([part, view.between(*span)], model.alphabet, syntax)
                for part, span in zip(readings[at].parts, readings[at].spans, strict=True)
            ]
        return list(map(self._line, readings, regions))

    def _reading(self, view: Frames, syntax: Syntax) -> _Reading:
        frame, certainty = after_caption(view) if syntax.is_one_value else (0, 1.0)
        start = view.x_of(frame) if frame else -inf
        spans = [(start, inf)]
        if not syntax.spans_words:
            spans = [(max(a, start), b) for a, b in word_spans(view.between(start, inf))]
        parts = [view.between(*span) for span in spans]
        values = [decode([part], self.model.alphabet, syntax) for part in parts]
        return _Reading(view, spans, view.crop.coverage * certainty, parts, values)

    def _line(self, reading: _Reading, region: Region) -> Line:
        words: list[Word] = []
        for value in reading.values:
            characters = self._characters(value, region, follows_word=bool(words))
            words += words_of(characters, value.confidence * reading.completeness)
        confidence = reading.completeness * prod(value.confidence for value in reading.values)
        return Line(words, confidence, region.box, region)

    def _characters(self, value: Decoded, region: Region, follows_word: bool) -> list[Character]:
        view, text, frames = value.look, value.text, _peaks(value)
        probabilities = view.probabilities[frames, SPACE + 1 :]
        classes = probabilities.argsort(axis=1)[:, : -_CLASSES_TRIED - 1 : -1].tolist()
        images = character_images(view.image, (view.first + frame for frame in frames))
        height, width = region.image.shape
        characters = []
        for at, (label, frame) in enumerate(zip(text, frames, strict=True)):
            if label == " ":
                continue
            shares = self._shares(value.syntax, text[:at], classes[at], probabilities[at])
            confidence = shares.pop(label, 0) * (1 - view.illegible.item(frame))
            left, top, right, bottom = (WRITING_HEIGHT * v for v in view.boxes[frame].tolist())
            x, y = STRIDE * (view.first + frame + 0.5), HEIGHT / 2
            left, top = view.crop.to_region(x + left, y + top)
            right, bottom = view.crop.to_region(x + right, y + bottom)
            left, right = (min(max(side, 0), width) for side in (left, right))
            top, bottom = (min(max(side, 0), height) for side in (top, bottom))
            characters.append(
                Character(
                    text=label,
                    label=label,
                    confidence=min(max(confidence, value.confidence), 1.0),
                    box=region.box_of((left, top, right, bottom)),
                    space_before=text[at - 1] == " " if at else follows_word,
                    runners_up=sorted(shares.items(), key=lambda item: -item[1])[:_RUNNERS_UP],
                    examples=NearestExamples(self.model.examples, view.rows[frame].copy()),
                    image=images[at],
                )
            )
        return characters

    def _shares(
        self, syntax: Syntax, before: str, likeliest: list[int], probabilities: Floats
    ) -> dict[str, float]:
        """The support at a frame for each of the likeliest characters that could stand there."""
        shares: dict[str, float] = {}
        for at in likeliest:  # Counted from the character after the space.
            probability = probabilities.item(at)
            if len(shares) > _RUNNERS_UP and probability < _NEGLIGIBLE:
                break
            label, weight = syntax.following(before, self.model.alphabet[at + SPACE])
            if label:
                shares[label] = shares.get(label, 0) + weight * probability
        return shares


def _squares(region: Region) -> float:
    height, width = region.image.shape
    return 1 + float(width / height)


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
