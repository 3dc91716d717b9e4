"""The ways in which a line's ink could be grouped into characters, each with its cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from glyphmatch.imaging.marks import Mark, gap_between, join
from glyphmatch.reading import costs
from glyphmatch.reading.lines import Line
from glyphmatch.reading.seams import between, find_seams

# In heights of the line. A crumb is never a character; a dash is one only if it is asked for.
CRUMB = 0.25
_DASH, _TALLEST_DROPPED, _SHORTEST_PART = 0.28, 0.55, 0.4
_WIDEST, _WIDEST_GAP = 1.6, 0.45
_MOST_JOINED, _DEAREST_JOIN = 8, 3.5


@dataclass(frozen=True, eq=False)
class Option:
    """One reading of the ink between two numbered places. Options come in order of `start`."""

    start: int
    stop: int
    characters: list[Mark]
    cost: float
    """Without a model's doubt about the characters."""


def joins(line: Line, symbols: bool) -> Iterator[Option]:
    """Neighbouring marks as one character, with or without their crumbs; or a mark as nothing."""
    marks, crumbs = _strokes_and_crumbs(line)
    for start, first in enumerate(marks):
        if first.is_disc and first.height >= _TALLEST_DROPPED * line.height and not symbols:
            yield Option(start, start + 1, [], 0.0)
            continue
        if first.height < _TALLEST_DROPPED * line.height:
            yield Option(start, start + 1, [], costs.of_dropping(first, line))
        runs = _joined(marks[start : start + _MOST_JOINED], line)
        for stop, (body, cost) in enumerate(runs, start + 1):
            if body.height < min(_DASH * line.height, body.width):
                if symbols:
                    yield Option(start, stop, [body], cost + costs.of_dash(body, line))
            elif cost < _DEAREST_JOIN:
                yield Option(start, stop, [body], cost + costs.of_shape(body, line))
                if near := [crumb for mark in marks[start:stop] for crumb in crumbs[mark]]:
                    cost += min(costs.of_keeping_crumb(body, crumb, line) for crumb in near)
                    whole = join([body, *near])
                    yield Option(start, stop, [whole], cost + costs.of_shape(whole, line))


def cuts(mark: Mark, line: Line) -> Iterator[Option]:
    """The mark as it is, and then its parts between any two seams."""
    seams = find_seams(mark, line.height)
    yield Option(0, len(seams) - 1, [mark], costs.of_shape(mark, line))
    reached = {0}
    for start, left in enumerate(seams):
        if start not in reached:
            continue
        cutting = costs.of_cutting(left.severed, line) if start else 0
        for stop in range(start + 1, len(seams) if start else len(seams) - 1):
            part = between(mark, left, seams[stop])
            if part.width > _WIDEST * line.height:
                break
            if part.height >= _SHORTEST_PART * line.height:
                reached.add(stop)
                yield Option(start, stop, [part], cutting + costs.of_part(part, line))


def _joined(marks: list[Mark], line: Line) -> Iterator[tuple[Mark, float]]:
    """The first mark, then the first two as one, and so on, each with its cost."""
    body, cost = marks[0], 0.0
    yield body, cost
    for mark in marks[1:]:
        if max(body.right, mark.right) - min(body.left, mark.left) > _WIDEST * line.height:
            return
        # A later mark may yet bridge two that lie far apart.
        cost += min(costs.of_joining(body, mark, line), _DEAREST_JOIN)
        body = join([body, mark])
        yield body, cost


def _strokes_and_crumbs(line: Line) -> tuple[list[Mark], dict[Mark, list[Mark]]]:
    """The larger marks, and for each the dots and chips that could be part of it."""
    strokes = [mark for mark in line.marks if mark.size >= CRUMB * line.height]
    crumbs: dict[Mark, list[Mark]] = {mark: [] for mark in strokes}
    reach = line.height / 4
    for crumb in (mark for mark in line.marks if mark not in crumbs):
        beside = (mark for mark in strokes if mark.left - reach < crumb.x < mark.right + reach)
        owner = min(beside, key=partial(gap_between, crumb), default=None)
        is_near = owner and gap_between(owner, crumb) < _WIDEST_GAP * line.height
        if owner and is_near and crumb.area >= owner.stroke**2 / 3:
            crumbs[owner].append(crumb)
    return strokes, crumbs
