"""How unlikely each way of grouping ink is, roughly as -log(probability).

Lengths are in heights of the line. The weights were tuned on generated pages.
"""

from math import log

from glyphmatch.imaging.marks import Mark, gap_between
from glyphmatch.reading.lines import Line

_DOUBT, _LEAST_PLAUSIBILITY = 0.75, 1e-4
_WIDE, _WIDEST, _WIDEST_BY_LINE, _OWN_HEIGHT = 3.0, 0.6, 0.6, 0.25
_SHORT, _SHORTEST = 7.0, 0.8
_JOIN, _JOIN_GAP, _JOIN_OVERLAP, _JOIN_TALL = 0.0, 6.0, 3.5, 0.6
_DROP, _DROP_LENGTH = 5.0, 0.3
_CRUMB, _CRUMB_GAP, _DOT = -0.75, 3.0, -0.5
_CUT, _CUT_STROKE, _CUT_ALONE, _STEM = 0.7, 0.2, 1.7, 0.3


def of_doubt(plausibility: float) -> float:
    return -_DOUBT * log(max(plausibility, _LEAST_PLAUSIBILITY))


def of_shape(mark: Mark, line: Line) -> float:
    """For a character that is wider or shorter than this hand makes them."""
    height = max(line.height + _OWN_HEIGHT * (mark.height - line.height), mark.height)
    wide = mark.width / height - _WIDEST - _WIDEST_BY_LINE * line.width / line.height
    short = (_SHORTEST * line.low_height - max(mark.height, mark.width / 2)) / line.height
    return _WIDE * max(wide, 0) + _SHORT * max(short, 0)


def of_part(part: Mark, line: Line) -> float:
    """A bare stem can be cut from many characters, and always looks like a 1 or an I."""
    return of_shape(part, line) + _STEM * part.is_straight


def of_joining(one: Mark, other: Mark, line: Line) -> float:
    """Parts of a character lie close or above each other, and one of them is usually short."""
    shared = min(one.right, other.right) - max(one.left, other.left)
    overlap = max(shared, 0) / min(one.width, other.width)
    gap, tall = gap_between(one, other) / line.height, min(one.height, other.height) / line.height
    return _JOIN + _JOIN_GAP * gap + _JOIN_TALL * tall - _JOIN_OVERLAP * overlap


def of_keeping_crumb(mark: Mark, crumb: Mark, line: Line) -> float:
    is_dot_on_stem = crumb.bottom <= mark.top and mark.width < 0.35 * line.height
    return _DOT if is_dot_on_stem else _CRUMB + _CRUMB_GAP * gap_between(mark, crumb) / line.height


def of_dropping(mark: Mark, line: Line) -> float:
    return _DROP * (mark.height + _DROP_LENGTH * mark.length) / line.height


def of_dash(mark: Mark, line: Line) -> float:
    """A dash is likelier to be part of a character, such as =, than to stand alone."""
    return 0.8 * of_dropping(mark, line)


def of_cutting(severed_strokes: float, line: Line) -> float:
    """A mark with no neighbours sets the line's height itself, so a low m would seem too wide."""
    return _CUT + _CUT_STROKE * severed_strokes + _CUT_ALONE / line.count**2
