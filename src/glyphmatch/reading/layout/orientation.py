"""Which way up a page is, from how legible a few runs of its characters are at each turn."""

from collections.abc import Callable

import numpy as np

from glyphmatch.imaging.components import Components
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.crops import crop_marks
from glyphmatch.reading.layout.lines import find_segments
from glyphmatch.reading.layout.region import Region

Legibility = Callable[[list[Region]], list[float]]
"""How many characters each region surely holds."""

_FEWEST_GLYPHS, _LONGEST_RUN, _MOST_MARKS = 3, 5, 400
_FIRST_RUNS, _MOST_RUNS = 4, 12
_SURELY_UPRIGHT = 0.8  # of the sampled characters are legible
# A turn must make this many more characters legible, and this many times as many.
_LEAST_GAIN, _LEAST_RATIO = 2.0, 1.25


def upright(grey: Grey, legibility: Legibility) -> tuple[Writing, int]:
    """The writing of the upright page, and the turns of `numpy.rot90` that make it so.

    The page stays as it is unless the evidence is clear, so a lone 6 is never a 9.
    """
    writing = Writing.of(grey)
    if writing.marks.is_glyph.sum() < _FEWEST_GLYPHS:
        return writing, 0

    def legible(runs: list[Components], turns: int) -> float:
        images = (np.rot90(crop_marks(writing, run).image, turns).copy() for run in runs)
        found = legibility([Region.whole(image) for image in images])
        return float(np.minimum(found, [len(run) for run in runs]).sum())

    across = _runs(writing.marks)
    first, sampled = across[:_FIRST_RUNS], sum(map(len, across))
    as_given = legible(first, 0)
    if as_given > _SURELY_UPRIGHT * max(sum(map(len, first)), _FEWEST_GLYPHS * len(first)):
        return writing, 0
    down = [run.transposed() for run in _runs(writing.marks.transposed())]
    counts = [as_given + legible(across[_FIRST_RUNS:], 0)]
    counts += [legible(down, 1), legible(across, 2), legible(down, 3)]
    # More characters may have been sampled one way than the other.
    counts[1::2] = np.multiply(counts[1::2], min(sampled / max(sum(map(len, down)), 1), 1))
    turns = int(np.argmax(counts))
    if counts[turns] < max(counts[0] + _LEAST_GAIN, counts[0] * _LEAST_RATIO):
        return writing, 0
    return Writing.of(np.ascontiguousarray(np.rot90(grey, turns))), turns


def _runs(marks: Components) -> list[Components]:
    """A few characters from each of several lines, in the writing of the usual size."""
    size = marks.size / marks.typical(marks.size)
    marks = marks[marks.is_glyph & (size > 0.55) & (size < 2.2)]
    if not len(marks):
        return []
    # The middle of a full page is sample enough.
    offsets = np.hypot(marks.x - np.median(marks.x), marks.y - np.median(marks.y))
    lines = [segment.marks for segment in find_segments(marks[np.argsort(offsets)[:_MOST_MARKS]])]
    lines.sort(key=len, reverse=True)
    # Long lines tell most, but they may all be print in another script.
    rest = [line for line in lines[_FIRST_RUNS:] if len(line) > 1] or lines[_FIRST_RUNS:]
    others = np.random.default_rng(0).permutation(len(rest))[: _MOST_RUNS - _FIRST_RUNS]
    lines = lines[:_FIRST_RUNS] + [rest[number] for number in others]
    starts = range(0, _LONGEST_RUN * (_MOST_RUNS // len(lines)), _LONGEST_RUN)
    runs = (line[np.argsort(line.x)[at : at + _LONGEST_RUN]] for at in starts for line in lines)
    return [run for run in runs if len(run)]
