"""Which ink makes up each character.

Every way of joining, dropping or cutting marks has a cost, from the shapes that it leaves and a
model's doubt about them, and the cheapest wins. Without a model, the shapes alone decide.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, log

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.marks import Mark, gap_between, join
from glyphmatch.imaging.page import Page, find_writing
from glyphmatch.reading.lines import Line, find_lines, writing_tilt
from glyphmatch.reading.seams import cuts_of

MAX_CHARACTERS = 5_000
"""Marks on the lines of one page, without specks."""

Confidence = Callable[[list[Mark]], list[float]]

# Lengths are in heights of the line.
_WIDEST_JOINED, _WIDEST_GAP, _MOST_JOINED = 1.6, 0.45, 8
_CRUMB = 0.28
_USUAL_WIDTH, _USUAL_HEIGHT = 0.95, 0.7
_MOST_CUTS = 8
# Costs are on the scale of -log(probability).
_WIDE, _SHORT, _DOUBT, _LEAST_CONFIDENCE = 3.0, 6.0, 1.0, 0.03
_JOIN, _JOIN_GAP, _JOIN_OVERLAP = 0.3, 8.0, 2.0
_DROP, _DROP_LENGTH = 4.0, 0.3
_CUT, _CUT_STROKE = 0.7, 0.25


@dataclass(frozen=True)
class _Option:
    """One reading of a line's marks from `start` to `stop`: a character, or nothing."""

    start: int
    stop: int
    character: Mark | None
    cost: float


def find_characters(
    grey: Grey, confidence: Confidence | None = None, *, dashes: bool = False, cut: bool = True
) -> tuple[Page, list[list[Mark]]]:
    """The page, and its characters line by line.

    Flat marks count only with `dashes`, and marks that may be two characters part only with `cut`.
    """
    page = find_writing(grey)
    page = page.levelled(writing_tilt(page))
    lines = find_lines(page)
    count = sum(mark.size >= _CRUMB * line.height for line in lines for mark in line.marks)
    if count > MAX_CHARACTERS:
        raise GlyphmatchError(f"There are {count:,} strokes, over the limit of {MAX_CHARACTERS:,}.")
    doubts = _Doubts(confidence)
    options = [list(_options(line, dashes)) for line in lines]
    doubts.ask([option.character for line in options for option in line if option.character])
    characters = [_cheapest(choices, doubts) for choices in options]
    if cut:
        characters = _cut_apart(characters, [line.height for line in lines], doubts)
    return page, [line for line in characters if line]


class _Doubts(dict[Mark, float]):
    """The cost of each mark's confidence. The model is asked about many marks at a time."""

    def __init__(self, confidence: Confidence | None) -> None:
        self.confidence = confidence

    def ask(self, marks: list[Mark]) -> None:
        answers = self.confidence(marks) if self.confidence and marks else [1.0] * len(marks)
        for mark, answer in zip(marks, answers, strict=True):
            self[mark] = -_DOUBT * log(max(answer, _LEAST_CONFIDENCE))


def _shape_cost(mark: Mark, height: float) -> float:
    wide = mark.width / max(height, mark.height) - _USUAL_WIDTH
    short = _USUAL_HEIGHT - max(mark.height, mark.width / 2) / height
    return _WIDE * max(wide, 0) + _SHORT * max(short, 0)


def _join_cost(one: Mark, other: Mark, height: float) -> float:
    gap = gap_between(one, other) / height
    shared = min(one.right, other.right) - max(one.left, other.left)
    overlap = max(shared, 0) / min(one.width, other.width)
    return inf if gap > _WIDEST_GAP else _JOIN + _JOIN_GAP * gap - _JOIN_OVERLAP * overlap


def _options(line: Line, dashes: bool) -> Iterator[_Option]:
    height = line.height
    marks, crumbs = _strokes_and_crumbs(line)
    for start, first in enumerate(marks):
        if first.height < 0.55 * height:
            yield _Option(
                start,
                start + 1,
                None,
                _DROP * (first.height + _DROP_LENGTH * first.length) / height,
            )
        body, cost = first, 0.0
        for stop in range(start + 1, min(start + _MOST_JOINED, len(marks)) + 1):
            if stop > start + 1:
                last = marks[stop - 1]
                if (
                    max(body.right, last.right) - min(body.left, last.left)
                    > _WIDEST_JOINED * height
                ):
                    break
                cost += min(_join_cost(body, last, height), 3.0)
                body = join([body, last])
            if body.height < 0.3 * height:
                if dashes:
                    yield _Option(start, stop, body, cost)
            elif cost < 3.0 or stop == start + 1:
                yield _Option(start, stop, body, cost + _shape_cost(body, height))
                if near := [crumb for mark in marks[start:stop] for crumb in crumbs[mark]]:
                    extra = min(_join_cost(body, crumb, height) for crumb in near)
                    whole = join([body, *near])
                    yield _Option(start, stop, whole, cost + extra / 2 + _shape_cost(whole, height))


def _strokes_and_crumbs(line: Line) -> tuple[list[Mark], dict[Mark, list[Mark]]]:
    """The larger marks, and for each the dots and chips that could be part of it."""
    strokes = [mark for mark in line.marks if mark.size >= _CRUMB * line.height]
    crumbs: dict[Mark, list[Mark]] = {mark: [] for mark in strokes}
    for crumb in line.marks:
        if crumb in crumbs:
            continue
        near = [
            m for m in strokes if m.left - line.height / 4 < crumb.x < m.right + line.height / 4
        ]
        owner = min(near, key=lambda mark: gap_between(mark, crumb), default=None)
        if (
            owner
            and crumb.area >= owner.stroke**2 / 3
            and _join_cost(owner, crumb, line.height) < 3
        ):
            crumbs[owner].append(crumb)
    return strokes, crumbs


def _cheapest(options: list[_Option], doubts: _Doubts) -> list[Mark]:
    """The characters of the cheapest run of options that covers a line."""
    best: dict[int, tuple[float, list[Mark]]] = {0: (0.0, [])}
    for option in options:
        cost, characters = best[option.start]
        cost += option.cost
        if option.character:
            cost, characters = cost + doubts[option.character], [*characters, option.character]
        if option.stop not in best or cost < best[option.stop][0]:
            best[option.stop] = cost, characters
    return best[max(best)][1]


def _cut_apart(lines: list[list[Mark]], heights: list[float], doubts: _Doubts) -> list[list[Mark]]:
    waiting = {mark: h for line, h in zip(lines, heights, strict=True) for mark in line}

    def cost(mark: Mark, height: float) -> float:
        return _shape_cost(mark, height) + doubts[mark]

    for _ in range(_MOST_CUTS):
        cuts = {
            mark: cuts_of(mark, height)
            for mark, height in waiting.items()
            if mark.width > 0.45 * height and cost(mark, height) > _CUT + _CUT_STROKE
        }
        doubts.ask([part for options in cuts.values() for cut in options for part in cut[:2]])
        parts: dict[Mark, list[Mark]] = {}
        for mark, options in cuts.items():
            height = waiting[mark]
            least = cost(mark, height)
            for left, right, severed in options:
                total = _CUT + _CUT_STROKE * severed + cost(left, height) + cost(right, height)
                if total < least:
                    least, parts[mark] = total, [left, right]
        lines = [[part for mark in line for part in parts.get(mark, [mark])] for line in lines]
        waiting = {part: waiting[mark] for mark in parts for part in parts[mark]}
    return lines
