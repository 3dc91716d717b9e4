"""Marks in lines."""

from bisect import bisect, insort
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from glyphmatch.imaging.marks import Mark, join, stack, weighted_median
from glyphmatch.imaging.page import BREAK, Page
from glyphmatch.imaging.rules import MOST_TILT

# Marks between these multiples of the page's typical height show where its lines run.
_SHORTEST, _FULL, _TALLEST = 0.42, 0.7, 1.7
_LEAST_OVERLAP = 0.35
_TILT_SAMPLES = 400


@dataclass(frozen=True)
class Line:
    marks: list[Mark]
    """From left to right."""
    height: float
    low_height: float
    """Of its shorter characters, such as small letters without a stem."""
    width: float
    """Of a typical character."""
    count: int
    """The marks that these were measured on."""


def writing_tilt(page: Page) -> float:
    """The angle in degrees, clockwise, that puts most characters level with others."""
    marks = [mark for mark in page.marks if _SHORTEST < mark.height / page.height < _TALLEST]
    if len(marks) < 3:
        return 0.0
    xs, ys = (
        np.array([(mark.x, mark.y) for mark in marks[:_TILT_SAMPLES]], np.float32).T / page.height
    )
    across, down = xs[:, None] - xs, ys[:, None] - ys
    pairs = (across > 0) & (np.abs(down) < 0.5 + across / 4) & (across < 12)
    angles = np.arange(-MOST_TILT, MOST_TILT + 0.1, 0.5)
    misses = down[pairs] - np.tan(np.radians(angles), dtype=np.float32)[:, None] * across[pairs]
    # A few characters line up at some angle by chance, so a tilt has to earn its place.
    support = np.exp(-8 * misses**2).sum(axis=1) - 0.03 * np.abs(angles)
    tilt = float(angles[support.argmax()])
    return tilt if abs(tilt) >= 2 else 0.0


def find_lines(page: Page) -> list[Line]:
    """From top to bottom. Small marks that belong to no line are left out."""
    parts_of, tall, small = _sorted_by_height(page)
    tracks = _tracks(list(parts_of), page)
    if tall:
        pieces = [piece for mark in tall for piece in _divided(mark, tracks)]
        tracks = _tracks([*parts_of, *pieces], page)
    tracks = [track for track in tracks if not _is_stray(track, page)] or tracks
    members = [[part for mark in track for part in parts_of.get(mark, [mark])] for track in tracks]
    for mark in small:
        if (number := _nearest_track(mark, tracks)) is not None:
            members[number].append(mark)
    return [_measured(track, marks, page) for track, marks in zip(tracks, members, strict=True)]


def _sorted_by_height(page: Page) -> tuple[dict[Mark, list[Mark]], list[Mark], list[Mark]]:
    """Wholes of a character's height, each with its parts; the taller marks; and the smaller."""
    parts_of, tall, small = {}, [], []
    for group in stack(page.marks, BREAK * page.stroke):
        # Two lines may nearly touch, and then their marks must stay apart.
        is_one = join(group).height < _TALLEST * page.height
        for parts in [group] if is_one else [[mark] for mark in group]:
            whole = join(parts)
            if whole.height >= _TALLEST * page.height:
                tall.append(whole)
            elif whole.height > _SHORTEST * page.height and not _is_blot(whole, page):
                is_dotted = all(part.size < whole.size / 2 for part in parts)
                parts_of[whole] = [whole] if is_dotted else parts
            else:
                small += parts
    if len(parts_of) == 2 and not tall and _are_halves(*parts_of):
        whole = join(list(parts_of))
        return {whole: [whole]}, tall, small
    return parts_of, tall, small


def _are_halves(one: Mark, other: Mark) -> bool:
    """One character broken across is squatter than two characters above each other."""
    whole = join([one, other])
    gap = whole.height - one.height - other.height
    is_stacked = whole.width < one.width + other.width and gap > -0.1 * whole.height
    return is_stacked and gap < 0.15 * whole.height and whole.height < 2.4 * whole.width


def _tracks(marks: list[Mark], page: Page) -> list[list[Mark]]:
    """Full-sized marks lay the tracks, since half a character would lead its line astray."""
    tracks = _follow([mark for mark in marks if mark.height >= _FULL * page.height])
    apart = []
    for mark in (mark for mark in marks if mark.height < _FULL * page.height):
        overlaps = [_overlap(mark, *_band_near(mark, track)) for track in tracks]
        if max(overlaps, default=0) < _LEAST_OVERLAP:
            apart.append(mark)
        else:
            insort(tracks[int(np.argmax(overlaps))], mark, key=lambda other: other.x)
    return sorted(tracks + _follow(apart), key=lambda track: median(mark.y for mark in track))


def _is_blot(mark: Mark, page: Page) -> bool:
    return mark.is_blob and mark.height < 0.7 * page.height


def _is_stray(track: list[Mark], page: Page) -> bool:
    """A line of one or two marks has to be of full size to be believed."""
    return len(track) < 3 and all(
        mark.height < 0.65 * page.height and mark.length < 1.2 * page.height for mark in track
    )


def _follow(marks: list[Mark]) -> list[list[Mark]]:
    """Each mark, from the left, continues the track whose last marks it overlaps most."""
    tracks: list[list[Mark]] = []
    bands: list[tuple[float, float]] = []
    for mark in sorted(marks, key=lambda mark: mark.x):
        overlaps = [_overlap(mark, *band) for band in bands]
        if max(overlaps, default=0) < _LEAST_OVERLAP:
            tracks.append([mark])
            bands.append((mark.top, mark.bottom))
        else:
            best = int(np.argmax(overlaps))
            tracks[best].append(mark)
            bands[best] = _band(tracks[best][-3:])
    return tracks


def _band(marks: list[Mark]) -> tuple[float, float]:
    return fmean(mark.top for mark in marks), fmean(mark.bottom for mark in marks)


def _band_near(mark: Mark, track: list[Mark]) -> tuple[float, float]:
    at = bisect(track, mark.x, key=lambda other: other.x)
    return _band(track[max(at - 2, 0) : at + 2])


def _overlap(mark: Mark, top: float, bottom: float) -> float:
    return (min(mark.bottom, bottom) - max(mark.top, top)) / min(mark.height, bottom - top)


def _nearest_track(mark: Mark, tracks: list[list[Mark]]) -> int | None:
    bands = (_band_near(mark, track) for track in tracks)
    offsets = [abs(mark.y - (top + bottom) / 2) / (bottom - top) for top, bottom in bands]
    return int(np.argmin(offsets)) if min(offsets, default=1) < 1 else None


def _divided(mark: Mark, tracks: list[list[Mark]]) -> list[Mark]:
    """A mark that covers several lines is cut at its thinnest row between each two."""
    bands = [band for track in tracks if _overlap(mark, *(band := _band_near(mark, track))) > 0.6]
    ink, cuts = mark.mask.sum(axis=1), {0, mark.height}
    for above, below in pairwise(bands):
        distances = np.abs(np.arange(mark.top, mark.bottom) - (above[1] + below[0]) / 2)
        cuts.add(int(np.argmin(ink + distances / 2)))
    return [
        Mark.trimmed(mark.left, mark.top + a, mark.mask[a:b]) for a, b in pairwise(sorted(cuts))
    ]


def _measured(track: list[Mark], marks: list[Mark], page: Page) -> Line:
    heights = [mark.height for mark in track]
    height = weighted_median(heights, np.square(heights))
    if len(track) < 3:
        height = max(height, page.height)
    # A few marks say little, so two characters of ordinary shape count among them.
    low_height = float(np.quantile([*heights, height, height], 0.25))
    width = median([mark.width for mark in track] + [0.8 * height] * 2)
    marks = sorted(marks, key=lambda mark: mark.x)
    return Line(marks, height, low_height, min(width, height), len(track))
