"""Which way up a page is, from how legible a few runs of its characters are at each turn."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glyphmatch.imaging.components import Components
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.crops import crop_marks
from glyphmatch.reading.layout.lines import find_segments
from glyphmatch.reading.model import Frames, ReaderModel
from glyphmatch.reading.network import SPACE
from glyphmatch.reading.results import Page

_FEWEST_GLYPHS, _LONGEST_RUN, _SHORT_PAGE, _MOST_MARKS = 3, 5, 200, 400
_FIRST_RUNS, _MOST_RUNS = 4, 12
# The first runs settle it if this share is legible, or this many times more than at any turn.
_SURELY_UPRIGHT, _CLEAR_LEAD = 0.8, 1.5
# A turn must make this many more characters legible, and this many times as many.
_LEAST_GAIN, _LEAST_RATIO = 2.0, 1.25


def read_upright(grey: Grey, model: ReaderModel, read: Callable[[Writing], Page]) -> Page:
    """The page stays as it is unless the evidence is clear, so a lone 6 is never a 9."""
    writing, page = Writing.of(grey), None
    glyphs = _usual_glyphs(writing.marks)
    # A short page takes little longer to read than to sample, and its reading mostly settles it.
    if len(glyphs) <= _SHORT_PAGE:
        page = read(writing)
        legible = sum(character.confidence**2 for character in page.characters)
        unread = sum(value.is_doubtful and not value.words for value in page.values)
        # Some of the glyphs may lie outside the tables.
        most = max(len(page.characters) + unread, len(glyphs) / (2 if page.tables else 1))
        if not _is_clear_gain(most, legible):
            return page
    if len(glyphs) < _FEWEST_GLYPHS or not (turns := _quarter_turns(writing, glyphs, model)):
        return page or read(writing)
    page = read(Writing.of(np.ascontiguousarray(np.rot90(grey, turns))))
    return replace(page, quarter_turns=turns)


def _is_clear_gain(turned: float, as_given: float) -> bool:
    return turned >= max(as_given + _LEAST_GAIN, as_given * _LEAST_RATIO)


def _quarter_turns(writing: Writing, glyphs: Components, model: ReaderModel) -> int:
    """The turns of `numpy.rot90` that make the page upright."""

    def legible(runs: list[Components], turns: int) -> float:
        images = [np.rot90(crop_marks(writing, run).image, turns).copy() for run in runs]
        lines = model.frames(images, model.locate(images)) if runs else []
        return sum(min(_legibility(line), len(run)) for line, run in zip(lines, runs, strict=True))

    across = _runs(glyphs)
    first = across[:_FIRST_RUNS]
    as_given = legible(first, 0)
    if as_given > _SURELY_UPRIGHT * max(sum(map(len, first)), _FEWEST_GLYPHS * len(first)):
        return 0
    down = [run.transposed() for run in _runs(_usual_glyphs(writing.marks.transposed()))]
    runs = [across, down, across, down]
    counts = np.array([as_given, *(legible(runs[k][:_FIRST_RUNS], k) for k in (1, 2, 3))])
    if counts[0] > _CLEAR_LEAD * counts[1:].max() + _LEAST_GAIN:
        return 0
    counts += [legible(runs[k][_FIRST_RUNS:], k) for k in range(4)]
    # More characters may have been sampled one way than the other.
    counts[1::2] *= min(sum(map(len, across)) / max(sum(map(len, down)), 1), 1)
    turns = int(counts.argmax())
    return turns if _is_clear_gain(counts[turns], counts[0]) else 0


def _legibility(line: Frames) -> float:
    """How many characters the line surely holds, from each frame's best class, without decoding."""
    best = line.probabilities.argmax(axis=1)
    sureness = line.probabilities.max(axis=1) * (1 - line.illegible)
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    return float(np.square(np.maximum.reduceat(sureness, starts))[best[starts] > SPACE].sum())


def _usual_glyphs(marks: Components) -> Components:
    size = marks.size / (marks.typical(marks.size) if len(marks) else 1)
    return marks[marks.is_glyph & (size > 0.55) & (size < 2.2)]


def _runs(marks: Components) -> list[Components]:
    """A few characters from each of several lines."""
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
