"""The writing of a field as one evenly spaced line, which is what the recogniser reads best."""

from dataclasses import dataclass, replace
from itertools import groupby
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.grouping import runs_of
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.layout.forms.marks import mark_boxes
from glyphmatch.reading.layout.forms.window import LINE_HEIGHT
from glyphmatch.reading.results import Character, Line, Word

# In heights of the writing.
_LETTER_GAP, _SPACE, _MARGIN = 0.3, 1.0, 0.35
_PLAIN_INK = 50  # of 255
_WIDEST_BOX = 1.6  # in heights of a line


@dataclass(frozen=True)
class Strip:
    """Rows of writing are laid end to end, and the gaps that a comb makes are closed."""

    image: Grey
    offsets: NDArray[Any]
    """For each column, the (x, y) that leads back to the field's own pixels."""
    spaces: list[float] | None
    """The columns where boxes were left empty. Outside a comb, the recogniser finds the spaces."""
    filled_boxes: int

    @classmethod
    def of(cls, writing: Grey, boxes: NDArray[Any], allows_spaces: bool) -> Self:
        heights = mark_boxes(writing)[:, 3]
        height = max(np.quantile(heights[2 * heights >= heights.max()], 0.7), LINE_HEIGHT / 4)
        margin, rows = round(_MARGIN * height), _rows(writing, height)
        boxes = boxes if len(rows) == 1 else boxes[:0]
        inked = np.concatenate([[0], (writing > writing.max() / 4).sum(axis=0).cumsum()])
        # The tail of a neighbour may stray into a box, but seldom into its middle.
        middles = np.rint(boxes @ [[0.75, 0.25], [0.25, 0.75]]).astype(int)
        is_empty = np.diff(inked[middles]).ravel() == 0
        empty = boxes[is_empty].mean(axis=1)

        pieces: list[tuple[int, ...]] = []
        spaces, end = [], 0
        for top, bottom in rows:
            before = None
            for left, right in runs_of(writing[top:bottom].any(axis=0)):
                gap = np.inf if before is None else left - before
                is_space = allows_spaces and bool(pieces)
                if len(boxes):
                    is_wide = gap >= np.diff(boxes).min()
                    is_space = is_space and is_wide and ((before < empty) & (empty < left)).any()
                gap = round(min(gap, (_SPACE if is_space else _LETTER_GAP) * height))
                spaces += [end + gap / 2] * bool(is_space)
                pieces.append((end + gap, left, right, top, bottom))
                end, before = end + gap + right - left, right

        tallest = int(np.diff(rows).max())
        ink = np.zeros((max(tallest, round(height)) + 2 * margin, end + margin), np.uint8)
        offsets = np.zeros((ink.shape[1], 2))
        for x, left, right, top, bottom in pieces:
            y = (len(ink) - (bottom - top)) // 2
            ink[y : y + bottom - top, x : x + right - left] = writing[top:bottom, left:right]
            offsets[max(x - margin // 3, 0) :] = left - x, top - y
        offsets[: pieces[0][0]] = offsets[pieces[0][0]]
        # Wider boxes are the cells of a table, and may hold several characters each.
        is_narrow = np.diff(boxes).max(initial=0) < _WIDEST_BOX * LINE_HEIGHT
        is_solid = is_narrow & (np.diff(inked[middles]).ravel() > 0.5 * height)
        return cls(255 - ink, offsets, spaces if len(boxes) else None, int(is_solid.sum()))

    @property
    def is_plain(self) -> bool:
        """Whether the ink is too dark to be showing through from the back."""
        return bool(self.image.min() < 255 - _PLAIN_INK)

    def contradicts(self, line: Line) -> bool:
        """Each filled box holds a character, though a point may share its neighbour's."""
        fewest = sum(character.label.isalnum() for character in line)
        return (
            self.is_plain and self.filled_boxes > 0 and not fewest <= self.filled_boxes <= len(line)
        )

    def spaced(self, line: Line) -> Line:
        """With a space wherever a box of the comb is empty, and nowhere else."""
        if self.spaces is None or not line.words:
            return line
        spaces, words = self.spaces, list[Word]()

        def word_number(character: Character) -> int:
            return int(np.searchsorted(spaces, (character.box[0] + character.box[2]) / 2))

        for _, group in groupby(line, word_number):
            characters = [
                replace(character, space_before=bool(words) and not position)
                for position, character in enumerate(group)
            ]
            confidence = max(line.confidence, prod(c.confidence for c in characters))
            words.append(Word(characters, confidence))
        is_one = len(words) == 1
        return replace(
            line, words=[Word(words[0].characters, line.confidence)] if is_one else words
        )

    def in_field(self, box: tuple[int, int, int, int]) -> NDArray[Any]:
        """A box of the strip, as left, top, right and bottom in the field's pixels."""
        column = min((box[0] + box[2]) // 2, len(self.offsets) - 1)
        return np.asarray(box + np.tile(self.offsets[column], 2))


def _rows(writing: Grey, height: float) -> NDArray[np.intp]:
    """The top and bottom of each row of writing. Dots and dashes join the nearest row."""
    bands = runs_of(writing.any(axis=1))
    tall = bands[np.diff(bands).ravel() >= 0.6 * height]
    if len(tall) < 2:
        return np.array([[bands[0, 0], bands[-1, 1]]])
    owners = abs(bands.mean(axis=1)[:, None] - tall.mean(axis=1)).argmin(axis=1)
    return np.array(
        [(bands[owners == n].min(), bands[owners == n].max()) for n in range(len(tall))]
    )
