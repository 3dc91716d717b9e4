"""Reading regions with a classifier, which sees one cut-out character at a time."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from glyphmatch.imaging.components import Components
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.writing import Writing
from glyphmatch.models.base import Classifier
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.reading.classifier_answers import Answer, ClassifierAnswers, label_text
from glyphmatch.reading.layout.characters import Glyph, Lattice, word_starts
from glyphmatch.reading.layout.lines import Segment, find_segments, join_rows
from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.results import Character, Line, Word, enclosing
from glyphmatch.reading.syntax import FREE, Syntax

# For a value that does not fit its syntax, or beside which a point or a sign was left unread.
_DOUBT = 0.5


class _Cutting(NamedTuple):
    frame: Region
    """The picture that the glyphs' boxes refer to."""
    answers: dict[Glyph, Answer]
    """For the characters, in order."""
    leaves_ink: bool


class ClassifierRecogniser:
    """Gives a fitted classifier the `read` and `example` of the default recogniser."""

    def __init__(self, model: Classifier) -> None:
        self.model = model
        self._answers = cache(lambda charset: ClassifierAnswers(model, charset))
        self.labels = self._answers(None).labels

    def read(self, regions: Sequence[Region], syntax: Syntax = FREE) -> list[Line]:
        cuttings = self._cut(regions, syntax.charset or self._labels_for(syntax.type))
        starts = word_starts([list(cutting.answers) for cutting in cuttings])
        return [_line(*parts, syntax) for parts in zip(regions, cuttings, starts, strict=True)]

    def example(self, number: int) -> tuple[Grey, str]:
        assert isinstance(self.model, ExampleClassifier)
        images, labels = self.model.examples([number])
        return images[0], label_text(labels.tolist()[0])

    def cut(self, regions: Sequence[Region]) -> list[Glyph]:
        """The characters that `read` would find."""
        return [glyph for cutting in self._cut(regions, None) for glyph in cutting.answers]

    def _labels_for(self, type: str | None) -> tuple[str, ...] | None:
        suited = tuple(name for name in self.labels if name.isalpha() == (type == "capitals"))
        return suited if type and suited else None

    def _cut(self, regions: Sequence[Region], charset: Collection[str] | None) -> list[_Cutting]:
        """The model is asked once, about every way of cutting every region."""
        answer = self._answers(
            charset if charset is None or isinstance(charset, str) else tuple(charset)
        )
        found = [find_lattice(region, symbols=answer.knows_symbols) for region in regions]
        glyphs = [glyph for lattice, _ in found if lattice for glyph in lattice.candidates]
        images = np.array([glyph.image for glyph in glyphs])
        answers = dict(zip(glyphs, answer(images), strict=True)) if glyphs else {}
        plausibility = {glyph: answers[glyph].plausibility for glyph in glyphs}
        cuttings = []
        for lattice, frame in found:
            chosen = lattice.best(plausibility) if lattice else []
            leaves_ink = bool(lattice and lattice.leaves_ink(chosen))
            cuttings.append(
                _Cutting(frame, {glyph: answers[glyph] for glyph in chosen}, leaves_ink)
            )
        return cuttings


def find_lattice(
    region: Region, *, symbols: bool, cut: bool = True
) -> tuple[Lattice | None, Region]:
    """For the main line of writing in a region, if any; and the picture that its boxes refer to."""
    if region.mask is not None:
        marks, frame = Components.of(region.mask, np.zeros_like(region.mask), 1), region
    else:
        writing = Writing.of(region.image, may_be_light=False)
        frame = Region(writing.ink, region.to_page @ writing.to_picture)
        rows = (Segment.joined(row).marks for row in join_rows(find_segments(writing.marks)))
        marks = max(rows, key=lambda marks: marks.length.sum(), default=writing.marks)
    if not (len(marks) if symbols else marks.is_glyph.any()):
        return None, frame
    return Lattice(marks, symbols=symbols, cut=cut), frame


def _line(region: Region, cutting: _Cutting, starts: list[bool], syntax: Syntax) -> Line:
    # Labels may be whole words, so the charset has already had its say.
    shape, groups = replace(syntax, charset=None), list[list[Character]]()
    unspaced = "".join(answer.label for answer in cutting.answers.values())
    is_one_word = syntax.spans_words and syntax.type != "capitals" and shape.fits(unspaced)
    for (glyph, answer), starts_word in zip(cutting.answers.items(), starts, strict=False):
        space = starts_word and not is_one_word
        groups += [[]] * (space or not groups)
        label, box = answer.label, cutting.frame.box_around(glyph.outline)
        evidence = answer.runners_up, answer.examples, answer.image
        groups[-1].append(Character(label, label, answer.confidence, box, space, *evidence))
    words, texts = [], ["".join(character.label for character in group) for group in groups]
    for group, text in zip(groups, texts, strict=True):
        fits = shape.fits(" ".join(texts) if syntax.spans_words else text)
        doubt = 1 if fits and not cutting.leaves_ink else _DOUBT
        words.append(Word(group, doubt * prod(character.confidence for character in group)))
    box = enclosing(word.box for word in words) if words else region.box
    return Line(words, prod(word.confidence for word in words), box, region)
