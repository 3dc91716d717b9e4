"""Spaces in a line that is written in a row of boxes."""

from dataclasses import replace
from math import prod

import numpy as np

from glyphmatch.imaging.components import Floats
from glyphmatch.reading.results import Character, Line, Word

_MOST_CROWDED = 0.15  # of a comb's characters, which may seem to share a box


def spaced_by_boxes(line: Line, xs: Floats, teeth: Floats) -> Line:
    """In a comb, only an empty box is a space. Boxes that hold longer values are cells.

    `xs` are the centres of the characters, and `teeth` the sides of the boxes, in rising order.
    """
    if len(teeth) < 2:
        return line
    pitch = np.quantile(np.diff(teeth), 0.4)
    # A tooth that the writing touches may have been missed, and so may the comb's ends.
    sides = np.concatenate([[teeth[0] - pitch], teeth, [teeth[-1] + pitch]])
    counts = np.append(0, (np.diff(sides) / pitch).round().clip(1).cumsum())
    steps = np.diff(np.floor(np.interp(xs, sides, counts)))
    is_boxed = (sides[0] < xs[:-1]) & (xs[1:] < sides[-1])
    is_crowded = is_boxed & (teeth[0] < xs[1:]) & (steps == 0) & (np.diff(xs) < 0.55 * pitch)
    spaces = np.array([character.space_before for character in line[1:]], bool)
    spaces |= np.diff(np.searchsorted(teeth, xs)) > 0
    if is_crowded.sum() <= _MOST_CROWDED * (is_boxed.sum() + 1):
        # The end of a caption is in no box, though it lies where one could be.
        is_apart = np.diff(xs, prepend=-np.inf)[:-1] > pitch
        is_boxed &= (teeth[0] < xs[:-1]) | is_apart & (steps > 0)
        spaces = np.where(is_boxed, steps > 1, spaces)
    return replace(line, words=_words(line, [False, *spaces.tolist()]))


def _words(line: Line, spaces: list[bool]) -> list[Word]:
    """Each new word is as doubtful as all the words that it takes characters from."""
    sources = [number for number, word in enumerate(line.words) for _ in word.characters]
    groups: list[list[tuple[Character, int]]] = [[]]
    for character, source, space in zip(line, sources, spaces, strict=True):
        groups += [[]] * space
        groups[-1].append((replace(character, space_before=space), source))
    return [
        Word([c for c, _ in group], prod(line.words[n].confidence for n in {n for _, n in group}))
        for group in groups
    ]
