"""What a spreadsheet does to values that it takes for numbers, dates or times.

It saves 007 as 7, 12.50 as 12.5 or 12,5, 2/8/20 as 02/08/2020, 1-2 as 2-Jan, and sixteen digits
as 8.9E+15. Taught as they come back, these would pair writing with text that it does not show.
"""

import re
from collections import Counter
from collections.abc import Iterable
from math import isclose

from glyphmatch.reading.results import Line

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)%?")
_SCIENTIFIC = re.compile(r"-?\d([.,]\d+)?E[-+]\d\d+")
_MONTH = r"[^\W\d_]{3,4}\.?"
_DATE_OR_TIME = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}( \d\d?:\d\d(:\d\d)?)?|\d\d?:\d\d(:\d\d)?( [AP]M)?"
    rf"|\d\d?(-|\. ){_MONTH}([- ]\d\d(\d\d)?)?|{_MONTH}[- ]\d\d"
)
_ALWAYS_REWRITTEN = re.compile(r"0\d+")
# Spreadsheets drop such zeros and never add them, so a person typed them.
_PADDED = re.compile(r"[-+]?(0\d+([.,]\d+)?|\d*[.,]\d*0)")
_LEAST_SHARE = 0.02


def is_untouched(texts: Iterable[str]) -> bool:
    """No spreadsheet leaves a leading zero in a CSV file that it has opened and saved."""
    return any(map(_ALWAYS_REWRITTEN.fullmatch, texts))


def could_become(original: str, saved: str) -> bool:
    if original == saved:
        return True
    if _PADDED.fullmatch(saved):
        return False
    if _NUMBER.fullmatch(original) and (_NUMBER.fullmatch(saved) or _SCIENTIFIC.fullmatch(saved)):
        shown = len(re.sub(r"\D", "", saved.partition("E")[0])) if "E" in saved else 15
        tolerance = 10.0 ** (1 - shown)
        return any(
            isclose(_value(text), _value(saved), rel_tol=tolerance) for text in _meanings(original)
        )
    if not _DATE_OR_TIME.fullmatch(saved):
        return False
    before, after = (
        Counter(int(n) % 100 for n in re.findall(r"\d+", t)) for t in (original, saved)
    )
    if not before or (_NUMBER.fullmatch(original) and before.total() < 2):
        return False
    # A month may have turned into its name, and seconds may have been added.
    lost, added = before - after, after - before
    return lost.total() <= bool(re.search(_MONTH, saved)) and set(added) <= {0}


def may_be_changed(saved: str, reading: Line) -> bool:
    """Whether the writing suggests another spelling of the saved value."""
    read = reading.text.replace(" ", "")
    if read == saved.replace(" ", ""):
        return False
    if _SCIENTIFIC.fullmatch(saved):
        return True
    if _DATE_OR_TIME.fullmatch(saved):
        if len(read) != len(saved := saved.replace(" ", "")):
            return True
        pairs = zip(read, saved, strict=True)
        return any(r != s and (r in "-/.:" or s.isalpha()) for r, s in pairs)
    if not _NUMBER.fullmatch(saved):
        return False
    if could_become(read, saved) and read.replace(",", ".").rstrip(".") != saved.replace(",", "."):
        return True
    return _has_further_zeros(reading, re.sub(r"\D", "", saved))


def with_written_separator(saved: str, reading: Line) -> str:
    """Where decimals are saved with a comma, only the writing tells whether it had a point."""
    is_point = "." in reading.text.rstrip(".") and "," not in reading.text
    return saved.replace(",", ".") if _NUMBER.fullmatch(saved) and is_point else saved


def _has_further_zeros(reading: Line, digits: str) -> bool:
    """Whether there are more characters than digits, and a zero could be among those at an end."""
    characters = [character for character in reading if character.label.isalnum()]
    read = "".join(character.label for character in characters)
    if (surplus := len(characters) - len(digits)) <= 0:
        return False
    at_start, at_end = read.endswith(digits), read.startswith(digits)
    ends = characters[:surplus] * (at_start or not at_end) + characters[-surplus:] * (
        at_end or not at_start
    )
    candidates = [pair for c in ends for pair in [(c.label, 1.0), *c.runners_up]]
    return any(label in ("0", "O", "o") and share >= _LEAST_SHARE for label, share in candidates)


def _meanings(number: str) -> list[str]:
    """The separator may have been taken for one between thousands."""
    return [number, re.sub(r"[.,](?=\d{3}$)", "", number)]


def _value(number: str) -> float:
    return float(number.rstrip("%").replace(",", "."))
