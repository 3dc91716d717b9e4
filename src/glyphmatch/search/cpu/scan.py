"""The scan: sift a chunk of references against a panel of queries, then keep the survivors.

Indices are cast to uint64 in the hot loops, which spares Numba's test for negative ones.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch.compiled import inlined, lean_kernel
from glyphmatch.search.cpu.layout import Rows
from glyphmatch.search.cpu.shortlist import Shortlists, capacity, cut
from glyphmatch.search.cpu.tiles import (
    PANEL,
    SQUARES,
    TILED_ROWS,
    distance,
    lowest_set_bit,
    prefetch,
    tile,
    tile_height,
)
from glyphmatch.search.keys import ROW_BITS, ROW_MASK
from glyphmatch.tensors import aligned_zeros

CHUNK = 256

_NO_LIMIT = 2**31 - 1
_IDLE_LANE = -(2**31)
# Once one pair in this many survives the bound, whole tiles are cheaper than single distances.
_PAIRS_PER_SURVIVOR = 10
_MATCH_PAIRS_PER_SURVIVOR = 32
# After the bound fails it rests, for twice as many steps each time up to this many.
_LONGEST_REST = 31
_PREFETCH_AHEAD = 6


class Bound(NamedTuple):
    """Summaries are at most `gain * distance + margin` apart. A gain of 0 means no summaries."""

    references: Rows
    queries: Rows
    gain: float
    margin: float


class Sieve(NamedTuple):
    """Scratch space for one chunk and one panel. A pair's place is row * PANEL + lane."""

    limits: NDArray[np.int32]
    distances: NDArray[np.int32]
    marks: NDArray[np.uint64]
    marked_words: NDArray[np.int64]
    survivors: NDArray[np.int64]


def new_sieve() -> Sieve:
    pairs = CHUNK * PANEL
    return Sieve(
        np.empty(PANEL, np.int32),
        aligned_zeros((4 * pairs,)).view(np.int32),
        np.empty(pairs // 64, np.uint64),
        np.empty(pairs // 64, np.int64),
        np.empty(pairs, np.int64),
    )


@cache
def scanner(operation: int) -> Callable[..., None]:
    """The scan, compiled for one operation."""
    height = tile_height(operation)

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
                rest_left -= 1
                by_summary = bound.gain > 0 and rest_left < 0
                while True:
                    _set_limits(sieve.limits, lists.worst_keys, base, first)
                    if by_summary:
                        _widen_limits(sieve.limits, bound.gain, bound.margin, operation == SQUARES)
                    left, right = (
                        (bound.references, bound.queries) if by_summary else (references, queries)
                    )
                    found = _sift(operation, height, left, first, right, base, sieve, by_summary)
                    if found >= 0:
                        break
                    by_summary = False
                    rest = rest_left = min(2 * rest + 1, _LONGEST_REST)
                if by_summary:
                    rest = 0
                    _measure(operation, references, first, queries, base, sieve, found)
                _keep(lists, keep, base, first, sieve.survivors[:found], sieve.distances)
        for query in range(len(lists.keys)):
            if lists.lengths[query] > keep:
                cut(lists, query, keep)

    return scan


@lean_kernel
def _set_limits(
    limits: NDArray[np.int32], worst_keys: NDArray[np.int64], base: int, first: int
) -> None:
    for lane in range(PANEL):
        limits[lane] = _IDLE_LANE
    for lane in range(min(PANEL, len(worst_keys) - base)):
        worst = worst_keys[uint64(base + lane)]
        # An equal distance only counts from an earlier row.
        limits[lane] = (worst >> ROW_BITS) - (first > worst & ROW_MASK)


@lean_kernel
def _widen_limits(limits: NDArray[np.int32], gain: float, margin: float, squared: bool) -> None:
    """Turn limits on distances into limits on the summaries' distances."""
    for lane in range(PANEL):
        limit = float(max(limits[lane], 0))
        reach = (np.sqrt(limit) if squared else limit) * gain + margin
        widened = np.int32(min(reach * reach if squared else reach, _NO_LIMIT))
        limits[lane] = widened if limits[lane] >= 0 else _IDLE_LANE


@inlined
def _sift(
    operation: int,
    height: int,
    references: Rows,
    first: int,
    queries: Rows,
    base: int,
    sieve: Sieve,
    may_give_up: bool,
) -> int:
    """List the pairs within their limits and count them; -1 on giving up because they are many."""
    rows = min(CHUNK, len(references.data) - first)
    limits, distances, marks, _, survivors = sieve
    tiled = rows - rows % TILED_ROWS if len(queries.panels) else 0
    for row in range(0, tiled, height):
        tile(
            operation,
            references,
            first + row,
            queries,
            base // PANEL,
            limits,
            distances,
            marks,
            row,
        )
    most = pairs = tiled * PANEL
    if may_give_up:
        most //= _MATCH_PAIRS_PER_SURVIVOR if operation > 0 else _PAIRS_PER_SURVIVOR
    found = _list_marked(sieve, pairs, most)
    if found >= 0 and tiled < rows:
        for lane in range(min(PANEL, len(queries.data) - base)):
            limit = limits[lane]
            for row in range(tiled, rows):
                apart = distance(operation, references, first + row, queries, base + lane)
                if apart <= limit:
                    distances[uint64(row * PANEL + lane)] = apart
                    survivors[uint64(found)] = row * PANEL + lane
                    found += 1
    return found


@lean_kernel
def _list_marked(sieve: Sieve, pairs: int, most: int) -> int:
    """Turn the first `pairs` marks into survivors, without a branch that depends on a mark."""
    _, _, marks, marked_words, survivors = sieve
    words = 0
    for word in range(pairs // 64):
        marked_words[uint64(words)] = word
        words += marks[word] != 0
    found = at = 0
    while at < words:
        if found == most:
            return -1
        word = marked_words[uint64(at)]
        bits = marks[uint64(word)]
        survivors[uint64(found)] = word * 64 + lowest_set_bit(bits)
        found += 1
        bits &= bits - uint64(1)
        marks[uint64(word)] = bits
        at += bits == 0
    return found


@inlined
def _measure(
    operation: int, references: Rows, first: int, queries: Rows, base: int, sieve: Sieve, found: int
) -> None:
    """Replace the survivors' summary distances with their full ones."""
    _, distances, _, _, survivors = sieve
    for at in range(found):
        ahead = survivors[uint64(min(at + _PREFETCH_AHEAD, found - 1))]
        prefetch(references.data, first + ahead // PANEL)
        place = survivors[at]
        row, query = first + place // PANEL, base + place % PANEL
        distances[uint64(place)] = distance(operation, references, row, queries, query)


@lean_kernel
def _keep(
    lists: Shortlists,
    keep: int,
    base: int,
    first: int,
    survivors: NDArray[np.int64],
    distances: NDArray[np.int32],
) -> None:
    keys, lengths, worst_keys = lists
    full = capacity(keep)
    for place in survivors:
        query = base + place % PANEL
        key = np.int64(distances[uint64(place)]) << ROW_BITS | first + place // PANEL
        length = lengths[uint64(query)]
        keys[uint64(query), uint64(length)] = key
        length += key < worst_keys[uint64(query)]
        lengths[uint64(query)] = length
        if length == full:
            cut(lists, query, keep)
