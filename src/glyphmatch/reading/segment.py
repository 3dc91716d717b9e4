"""Which ink makes up each character.

Every way of joining, dropping or cutting marks has a cost, from the shapes that it leaves and a
model's doubt about them, and the cheapest wins. Without a model, the shapes alone decide.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from heapq import nlargest
from operator import itemgetter

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.marks import Mark
from glyphmatch.imaging.page import Page, find_writing
from glyphmatch.reading import costs
from glyphmatch.reading.lines import Line, find_lines, writing_tilt
from glyphmatch.reading.options import CRUMB, Option, cuts, joins

MAX_STROKES = 5_000
"""Marks on the lines of one page, without specks."""

Plausibility = Callable[[list[Mark]], list[float]]
"""How much each mark looks like one whole character, from 0 to 1."""

_NARROWEST_CUT, _WIDEST_CUT = 0.45, 12  # heights of the line
# In a picture of something other than writing every mark is suspect, and cuts are slow.
_MOST_CUT = 200


def find_characters(
    grey: Grey, plausibility: Plausibility | None = None, *, symbols: bool = False, cut: bool = True
) -> tuple[Page, list[list[Mark]]]:
    """The page, and its characters line by line.

    Dashes and discs count only with `symbols`, and touching characters part only with `cut`.
    """
    page = find_writing(grey)
    page = page.levelled(writing_tilt(page))
    lines = find_lines(page)
    count = sum(mark.size >= CRUMB * line.height for line in lines for mark in line.marks)
    if count > MAX_STROKES:
        raise GlyphmatchError(f"There are {count:,} strokes, over the limit of {MAX_STROKES:,}.")
    rows = _Chooser(plausibility).characters(lines, symbols, cut)
    return page, [row for row in rows if row]


class _Chooser:
    """Works on all of a page's lines together, so that the model is asked few times."""

    def __init__(self, plausibility: Plausibility | None) -> None:
        self._plausibility = plausibility
        self._doubts: dict[Mark, float] = {}

    def characters(self, lines: list[Line], symbols: bool, cut: bool) -> list[list[Mark]]:
        rows = [list(joins(line, symbols)) for line in lines]
        self._ask_about(rows)
        # Joins compete with the best cuts of single marks. Only those that win are worth cutting.
        if cut:
            rows = self._cut(rows, lines, lambda option: option.stop == option.start + 1)
        rows = [self._cheapest(row) for row in rows]
        if cut:
            rows = self._cut(rows, lines, lambda option: option.stop > option.start + 1)
        return [_characters_of(row) for row in rows]

    def _ask_about(self, rows: Iterable[list[Option]]) -> None:
        marks = [mark for row in rows for mark in _characters_of(row) if mark not in self._doubts]
        answers = self._plausibility(marks) if self._plausibility and marks else [1.0] * len(marks)
        self._doubts.update(zip(marks, map(costs.of_doubt, answers), strict=True))

    def _cheapest(self, options: list[Option]) -> list[Option]:
        """The cheapest run of options from the first place to the last."""
        best: dict[int, tuple[float, list[Option]]] = {0: (0.0, [])}
        for option in options:
            cost, run = best[option.start]
            cost += option.cost + sum(self._doubts[mark] for mark in option.characters)
            if option.stop not in best or cost < best[option.stop][0]:
                best[option.stop] = cost, [*run, option]
        return best[max(best)][1]

    def _cut(
        self, rows: list[list[Option]], lines: list[Line], is_due: Callable[[Option], bool]
    ) -> list[list[Option]]:
        """The same options, with characters cut into parts where that is cheaper."""
        suspects = [
            (suspicion, option, mark, line)
            for row, line in zip(rows, lines, strict=True)
            for option in filter(is_due, row)
            for mark in option.characters
            if _NARROWEST_CUT < mark.width / line.height < _WIDEST_CUT
            and (suspicion := self._suspicion(mark, line)) > 0
        ]
        worst = nlargest(_MOST_CUT, suspects, key=itemgetter(0))
        ways = {option: list(cuts(mark, line)) for _, option, mark, line in worst}
        self._ask_about(ways.values())
        improved = {}
        for option, choices in ways.items():
            parts, whole = self._cheapest(choices), choices[0]
            cost = option.cost - whole.cost + sum(part.cost for part in parts)
            improved[option] = replace(option, characters=_characters_of(parts), cost=cost)
        return [[improved.get(option, option) for option in row] for row in rows]

    def _suspicion(self, mark: Mark, line: Line) -> float:
        """The most that cutting the mark could save."""
        return costs.of_shape(mark, line) + self._doubts[mark] - costs.of_cutting(1, line)


def _characters_of(options: list[Option]) -> list[Mark]:
    return [mark for option in options for mark in option.characters]
