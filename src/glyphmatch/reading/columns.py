"""The values of a column share a format, which settles a doubtful one that is unlike the rest."""

from collections import defaultdict
from dataclasses import replace

import regex

from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.recogniser import Recogniser
from glyphmatch.reading.results import Line
from glyphmatch.reading.syntax import Syntax

# A usual format has this many cells, each counted by its confidence, and this share of the most.
_FEWEST, _LEAST_SHARE = 3, 1 / 3
_ODDS_OF_FORMAT = 4
_MOST_CONFIDENCE = 0.8  # The format is only a guess, so what it changes stays doubtful.
_WORDS = r"\p{L}[\p{L} .'-]*"


class _Written(Syntax):
    """For a cell that is not expected to be empty."""

    def fits(self, text: str) -> bool:
        return bool(text) and super().fits(text)


def settled(rows: list[list[Line]], recogniser: Recogniser, syntax: Syntax) -> list[list[Line]]:
    """With each doubtful cell of a rare format read again, in the usual formats of its column."""
    odd = defaultdict[str, dict[tuple[int, int], Region]](dict)
    for c, column in enumerate(zip(*rows, strict=True)):
        usual = [] if syntax.pattern else _usual_formats(column)
        for r, cell in enumerate(column):
            if any(usual) and cell.region and cell.is_doubtful and _format(cell.text) not in usual:
                odd["|".join(filter(None, usual))][r, c] = cell.region
    rows = list(map(list, rows))
    for pattern, regions in odd.items():
        steered = _Written(syntax.type, pattern, syntax.charset)
        for (r, c), line in zip(
            regions, recogniser.read([*regions.values()], steered), strict=True
        ):
            if (
                steered.fits(line.text)
                and _ODDS_OF_FORMAT * line.confidence > rows[r][c].confidence
            ):
                confidence = min(line.confidence, _MOST_CONFIDENCE)
                words = [replace(word, confidence=confidence) for word in line.words]
                rows[r][c] = replace(line, words=words, confidence=confidence)
    return rows


def _usual_formats(column: tuple[Line, ...]) -> list[str]:
    """None, unless they cover most of the values. One empty cell makes "" usual too."""
    support = defaultdict[str, float](float)
    for cell in column:
        support[_format(cell.text)] += cell.confidence
    has_empty = support.pop("", 0) >= 1
    least = max(_FEWEST, _LEAST_SHARE * max(support.values(), default=0))
    usual = {format: count for format, count in support.items() if count >= least}
    is_most = 2 * sum(usual.values()) > sum(support.values())
    return sorted(usual) + [""] * has_empty if is_most else []


def _format(text: str) -> str:
    """A pattern for values like this one. Signs and sizes vary, but decimal places do not."""
    parts = regex.findall(rf"(\d+)|({_WORDS})|([.,])|(.)", text.removeprefix("-"))
    pattern = [
        r"\d+" if digits else _WORDS if words else "[.,]" if point else regex.escape(other)
        for digits, words, point, other in parts
    ]
    if parts[1:] and (last_digits := parts[-1][0]):
        pattern[-1] = r"\d" * len(last_digits)
    return "-?" * bool(text) + "".join(pattern)
