"""The scan: sift a chunk of references against a panel of queries, then keep the survivors.

Indices are cast to uint64 in the hot loops, which spares Numba's test for negative ones.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch.compiled import inlined, kernel
from glyphmatch.search.cpu.layout import Rows
from glyphmatch.search.cpu.shortlist import capacity, cut
from glyphmatch.search.cpu.tiles import PANEL, SQUARES, distance, lowest_set_bit, tile, tile_height
from glyphmatch.search.keys import NO_KEY, ROW_BITS, ROW_MASK
from glyphmatch.tensors import aligned_zeros

CHUNK = 256

_NO_LIMIT = 2**31 - 1
_IDLE_LANE = -(2**31)
# Once one pair in this many survives the bound, whole tiles are cheaper than single distances.
_PAIRS_PER_SURVIVOR = 10
# After the bound fails it rests, for twice as many steps each time up to this many.
_LONGEST_REST = 31


class Bound(NamedTuple):
    """Summaries are at most `gain * distance + margin` apart. A gain of 0 means no summaries."""

    references: Rows
    queries: Rows
    gain: float
    margin: float


class Best(NamedTuple):
    """What has been found for each query of a block."""

    shortlists: NDArray[np.int64]
    lengths: NDArray[np.int64]
    worst_keys: NDArray[np.int64]
    """No key above these can be among the k best."""
    summary_limits: NDArray[np.int32]
    """Nor can a reference whose summary is farther than this."""
    k: int


class Sieve(NamedTuple):
    """Scratch space for one chunk and one panel. A pair's place is row * PANEL + lane."""

    limits: NDArray[np.int32]
    distances: NDArray[np.int32]
    marks: NDArray[np.uint64]
    marked_words: NDArray[np.int64]
    survivors: NDArray[np.int64]


def new_best(queries: int, k: int) -> Best:
    return Best(
        np.full((queries, capacity(k)), NO_KEY),
        np.zeros(queries, np.int64),
        np.full(queries, NO_KEY),
        np.full(queries, _NO_LIMIT, np.int32),
        k,
    )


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
def scanner(operation: int) -> Callable[[Rows, Rows, Bound, NDArray[np.int64], Best, Sieve], None]:
    """The scan, compiled for one operation."""
    height = tile_height(operation)

    @kernel
    def scan(
        references: Rows,
        queries: Rows,
        bound: Bound,
        chunks: NDArray[np.int64],
        best: Best,
        sieve: Sieve,
    ) -> None:
        rest = rest_left = 0
        for chunk in chunks:
            first = chunk * CHUNK
            for base in range(0, len(best.lengths), PANEL):
                rest_left -= 1
                by_summary = bound.gain > 0 and rest_left < 0
                while True:
                    left, right = (
                        (bound.references, bound.queries) if by_summary else (references, queries)
                    )
                    _set_limits(sieve, best, base, first, by_summary)
                    found = _sift(operation, height, left, first, right, base, sieve, by_summary)
                    if found >= 0:
                        break
                    by_summary = False
                    rest = rest_left = min(2 * rest + 1, _LONGEST_REST)
                if by_summary:
                    rest = 0
                    for at in range(found):
                        place = sieve.survivors[at]
                        row, query = first + place // PANEL, base + place % PANEL
                        sieve.distances[uint64(place)] = distance(
                            operation, references, row, queries, query
                        )
                _keep(best, base, first, sieve, found, bound, operation == SQUARES)

    return scan


@kernel
def _set_limits(sieve: Sieve, best: Best, base: int, first: int, by_summary: bool) -> None:
    lanes = min(PANEL, len(best.lengths) - base)
    for lane in range(PANEL):
        sieve.limits[lane] = _IDLE_LANE
    for lane in range(lanes):
        worst = best.worst_keys[uint64(base + lane)]
        # An equal distance only counts from an earlier row.
        limit = (worst >> ROW_BITS) - (first > worst & ROW_MASK)
        sieve.limits[lane] = best.summary_limits[uint64(base + lane)] if by_summary else limit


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
    if len(queries.panels):
        for row in range(0, rows, height):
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
        pairs = rows * PANEL
        return _list_marked(sieve, pairs, pairs // _PAIRS_PER_SURVIVOR if may_give_up else pairs)
    found = 0
    for lane in range(len(queries.data)):
        limit = limits[lane]
        for row in range(rows):
            apart = distance(operation, references, first + row, queries, lane)
            if apart <= limit:
                distances[uint64(row * PANEL + lane)] = apart
                survivors[uint64(found)] = row * PANEL + lane
                found += 1
    return found


@kernel
def _list_marked(sieve: Sieve, pairs: int, most: int) -> int:
    """Turn the first `pairs` marks into survivors, without a branch that depends on a mark."""
    _, _, marks, marked_words, survivors = sieve
    one = uint64(1)
    if pairs % 64:
        marks[pairs // 64] &= (one << uint64(pairs % 64)) - one
    words = 0
    for word in range((pairs + 63) // 64):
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
        bits &= bits - one
        marks[uint64(word)] = bits
        at += bits == 0
    return found


@kernel
def _keep(
    best: Best, base: int, first: int, sieve: Sieve, found: int, bound: Bound, squared: bool
) -> None:
    shortlists, lengths, worst_keys, summary_limits, k = best
    for at in range(found):
        place = sieve.survivors[at]
        query = uint64(base + place % PANEL)
        key = np.int64(sieve.distances[uint64(place)]) << ROW_BITS | first + place // PANEL
        shortlists[query, uint64(lengths[query])] = key
        lengths[query] += key < worst_keys[query]
        if lengths[query] == shortlists.shape[1]:
            lengths[query] = k
            worst_keys[query] = cut(shortlists, query, k)
            worst = float(worst_keys[query] >> ROW_BITS)
            reach = (np.sqrt(worst) if squared else worst) * bound.gain + bound.margin
            summary_limits[query] = min((reach * reach if squared else reach) + 1, _NO_LIMIT)
