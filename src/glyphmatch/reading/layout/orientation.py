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
"""How many characters each region surely holds: the sum of their confidences."""

_FEWEST_GLYPHS, _LONGEST_RUN, _MOST_RUNS, _MOST_MARKS = 3, 5, 5, 400
# Shares of the sampled characters that are legible.
_SURELY_UPRIGHT, _LEAST_LEGIBLE, _LEAST_GAIN = 0.8, 0.5, 0.15
_LEAST_CHARACTERS_GAINED = 1.5


def upright(grey: Grey, legibility: Legibility) -> tuple[Writing, int]:
    """The writing of the upright page, and the turns of `numpy.rot90` that make it so.

    The page stays as it is unless the evidence is clear, so a lone 6 is never a 9.
    """
    writing = Writing.of(grey)
    if writing.marks.is_glyph.sum() < _FEWEST_GLYPHS:
        return writing, 0

    def legible_share(runs: list[Components], turns: int) -> float:
        images = (np.rot90(crop_marks(writing, run).image, turns).copy() for run in runs)
        counts = [run.is_glyph.sum() for run in runs]
        found = legibility([Region.whole(image) for image in images])
        return float(np.minimum(found, counts).sum() / max(sum(counts), 1))

    across = _runs(writing.marks)
    shares = [legible_share(across, 0)]
    if shares[0] >= _SURELY_UPRIGHT and max(map(len, across), default=0) >= _FEWEST_GLYPHS:
        return writing, 0
    down = [run.transposed() for run in _runs(writing.marks.transposed())]
    shares += [legible_share(down, 1), legible_share(across, 2), legible_share(down, 3)]
    turns = int(np.argmax(shares))
    sampled = sum(run.is_glyph.sum() for run in (down if turns % 2 else across))
    least_gain = max(_LEAST_GAIN, _LEAST_CHARACTERS_GAINED / max(sampled, 1))
    if shares[turns] < max(_LEAST_LEGIBLE, shares[0] + least_gain):
        return writing, 0
    return Writing.of(np.ascontiguousarray(np.rot90(grey, turns))), turns


def _runs(marks: Components) -> list[Components]:
    """A few characters from each of the longest lines, in the writing of the usual size."""
    size = marks.size / marks.typical(marks.size)
    marks = marks[marks.is_glyph & (size > 0.55) & (size < 2.2)]
    if not len(marks):
        return []
    # The middle of a full page is sample enough.
    offsets = np.hypot(marks.x - np.median(marks.x), marks.y - np.median(marks.y))
    lines = [segment.marks for segment in find_segments(marks[np.argsort(offsets)[:_MOST_MARKS]])]
    runs = []
    for line in sorted(lines, key=len, reverse=True)[:_MOST_RUNS]:
        start = max(len(line) - _LONGEST_RUN, 0) // 2
        runs.append(line[np.argsort(line.x)[start : start + _LONGEST_RUN]])
    return runs
