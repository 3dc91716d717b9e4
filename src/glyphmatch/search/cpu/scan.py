"""The scan: sift each chunk of references for each panel of queries, and keep the survivors."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch._utils.jit import lean_kernel
from glyphmatch.search.cpu.layout import Rows
from glyphmatch.search.cpu.shortlist import Shortlists, capacity, cut
from glyphmatch.search.cpu.sieve import (
    CHUNK,
    IDLE_LANE,
    NO_LIMIT,
    TOO_MANY,
    Sieve,
    guess_limits,
    list_marked,
    list_untiled,
    mark_tiles,
    measure_survivors,
)
from glyphmatch.search.cpu.tiles import PANEL, SQUARES, tile_height
from glyphmatch.search.keys import NO_KEY, ROW_BITS, ROW_MASK

# After the bound fails it rests, for twice as many steps each time up to this many.
_LONGEST_REST = 31


class Bound(NamedTuple):
    """Summaries are at most `gain * distance + margin` apart. A gain of 0 means no summaries."""

    references: Rows
    queries: Rows
    gain: float
    margin: float


@cache
def scanner(operation: int) -> Callable[..., None]:
    """The scan, compiled for one operation."""
    height = tile_height(operation)
    # With more survivors of the bound, whole tiles are cheaper than single distances.
    most_survivors = CHUNK * PANEL // (32 if operation > 0 else 10)

    @lean_kernel
    def scan(
        references: Rows,
        queries: Rows,
        bound: Bound,
        chunks: NDArray[np.int64],
        lists: Shortlists,
        keep: int,
        sieve: Sieve,
    ) -> None:
        rest = rest_left = 0
        for chunk in chunks:
            first = chunk * CHUNK
            for base in range(0, len(lists.keys), PANEL):
                # A panel's queries all get their first limits in the same step.
                has_limits = lists.worst_keys[base] != NO_KEY
                rest_left -= 1
                by_summary = bound.gain > 0 and has_limits and rest_left < 0
                while True:
                    _set_limits(sieve, lists, base, first)
                    left, right, most = references, queries, CHUNK * PANEL
                    if by_summary:
                        left, right, most = bound.references, bound.queries, most_survivors
                        _widen_limits(sieve, bound, operation == SQUARES)
                    tiled = mark_tiles(operation, height, left, first, right, base, sieve)
                    if not has_limits and 2 * keep <= tiled:
                        guess_limits(sieve, tiled, keep)
                        _adopt_limits(sieve, lists, base)
                    found = list_marked(sieve, tiled, most)
                    if found != TOO_MANY:
                        break
                    by_summary = False
                    rest = rest_left = min(2 * rest + 1, _LONGEST_REST)
                found = list_untiled(operation, left, first, right, base, sieve, tiled, found)
                if by_summary:
                    rest = 0
                    measure_survivors(operation, references, first, queries, base, sieve, found)
                _keep(lists, keep, base, first, sieve, found)
        for query in range(len(lists.keys)):
            if lists.lengths[query] > keep:
                cut(lists, query, keep)

    return scan


@lean_kernel
def _set_limits(sieve: Sieve, lists: Shortlists, base: int, first: int) -> None:
    for lane in range(PANEL):
        sieve.limits[lane] = IDLE_LANE
    for lane in range(min(PANEL, len(lists.keys) - base)):
        worst = lists.worst_keys[uint64(base + lane)]
        # An equal distance only counts from an earlier row.
        sieve.limits[lane] = (worst >> ROW_BITS) - (first > worst & ROW_MASK)


@lean_kernel
def _widen_limits(sieve: Sieve, bound: Bound, squared: bool) -> None:
    """Turn limits on distances into limits on the summaries' distances."""
    for lane in range(PANEL):
        limit = float(max(sieve.limits[lane], 0))
        reach = (np.sqrt(limit) if squared else limit) * bound.gain + bound.margin
        widened = np.int32(min(reach * reach if squared else reach, NO_LIMIT))
        sieve.limits[lane] = widened if sieve.limits[lane] >= 0 else IDLE_LANE


@lean_kernel
def _adopt_limits(sieve: Sieve, lists: Shortlists, base: int) -> None:
    for lane in range(min(PANEL, len(lists.keys) - base)):
        lists.worst_keys[base + lane] = np.int64(sieve.limits[lane]) << ROW_BITS | ROW_MASK


@lean_kernel
def _keep(lists: Shortlists, keep: int, base: int, first: int, sieve: Sieve, found: int) -> None:
    keys, lengths, worst_keys = lists
    full = capacity(keep)
    for at in range(found):
        place = sieve.survivors[at]
        query = base + place % PANEL
        key = np.int64(sieve.distances[uint64(place)]) << ROW_BITS | first + place // PANEL
        length = lengths[uint64(query)]
        keys[uint64(query), uint64(length)] = key
        length += key < worst_keys[uint64(query)]
        lengths[uint64(query)] = length
        if length == full:
            cut(lists, query, keep)
