"""The scan: sift a chunk of references against a panel of queries, then keep the survivors."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch.compiled import kernel
from glyphmatch.search.cpu import shortlist
from glyphmatch.search.cpu.layout import Rows
from glyphmatch.search.cpu.shortlist import cut
from glyphmatch.search.cpu.tiles import PANEL, SQUARES, distance, lowest_set_bit, tile, tile_height
from glyphmatch.search.keys import NO_KEY, ROW_BITS, ROW_MASK
from glyphmatch.tensors import aligned_zeros

CHUNK = 256

_NO_LIMIT = 2**31 - 1
_IDLE_LANE = -(2**31)
# Once one pair in this many survives the bound, whole tiles are cheaper than single distances.
_PAIRS_PER_SURVIVOR = 10
_LONGEST_REST = 16


class State(NamedTuple):
    """A block of queries' progress, and the scan's scratch space."""

    shortlists: NDArray[np.int64]
    lengths: NDArray[np.int64]
    worst_keys: NDArray[np.int64]
    """No key above these can be among the k best."""
    summary_limits: NDArray[np.int32]
    """Nor can a reference whose summary is farther than this."""
    limits: NDArray[np.int32]
    distances: NDArray[np.int32]
    marks: NDArray[np.int64]
    marked_words: NDArray[np.int64]
    survivors: NDArray[np.int64]
    """Places in `distances`: the row within the chunk times PANEL, plus the lane."""


def new_state(queries: int, k: int) -> State:
    pairs = CHUNK * PANEL
    return State(
        np.full((queries, shortlist.capacity(k)), NO_KEY),
        np.zeros(queries, np.int64),
        np.full(queries, NO_KEY),
        np.full(queries, _NO_LIMIT, np.int32),
        np.empty(PANEL, np.int32),
        aligned_zeros((4 * pairs,)).view(np.int32),
        np.empty(pairs // 64, np.int64),
        np.empty(pairs // 64, np.int64),
        np.empty(pairs, np.int64),
    )


@kernel
def _list_marked(state: State, pairs: int, most: int) -> int:
    """Turn the first `pairs` marks into `survivors`, without a branch on the marks."""
    marks, marked_words, survivors = state.marks, state.marked_words, state.survivors
    if pairs % 64:
        marks[pairs // 64] &= (1 << pairs % 64) - 1
    words = 0
    for word in range((pairs + 63) // 64):
        marked_words[uint64(words)] = word
        words += marks[word] != 0
    found = at = 0
    while at < words and found < most:
        word = marked_words[uint64(at)]
        bits = marks[uint64(word)]
        survivors[uint64(found)] = word * 64 + lowest_set_bit(bits)
        found += 1
        bits &= bits - 1
        marks[uint64(word)] = bits
        at += bits == 0
    return found


@cache
def scanner(operation: int) -> Callable[..., None]:
    """The scan, compiled for one operation."""
    height = tile_height(operation)

    @kernel
    def scan(
        references: Rows,
        queries: Rows,
        reference_summaries: Rows,
        query_summaries: Rows,
        gain: float,
        margin: float,
        chunks: NDArray[np.int64],
        k: int,
        state: State,
    ) -> None:
        shortlists, lengths, worst_keys, summary_limits, limits, distances = state[:6]
        survivors, marks = state.survivors, state.marks
        in_panels = len(queries.panels) > 0
        rest = rest_left = 0
        for chunk in chunks:
            first = chunk * CHUNK
            rows = min(CHUNK, len(references.data) - first)
            for panel in range((len(shortlists) + PANEL - 1) // PANEL):
                base = panel * PANEL
                lanes = min(PANEL, len(shortlists) - base)
                by_summary = gain > 0 and rest_left <= 0
                rest_left -= 1
                while True:
                    left = reference_summaries if by_summary else references
                    right = query_summaries if by_summary else queries
                    limits[:] = _IDLE_LANE
                    for lane in range(lanes):
                        worst = worst_keys[uint64(base + lane)]
                        # An equal distance only counts from an earlier row.
                        limit = (worst >> ROW_BITS) - (first > worst & ROW_MASK)
                        limits[lane] = summary_limits[uint64(base + lane)] if by_summary else limit
                    most = rows * PANEL + 1
                    if in_panels:
                        for row in range(0, rows, height):
                            tile(
                                operation,
                                left,
                                first + row,
                                right,
                                panel,
                                limits,
                                distances,
                                marks,
                                row,
                            )
                        if by_summary:
                            most = rows * PANEL // _PAIRS_PER_SURVIVOR + 1
                        found = _list_marked(state, rows * PANEL, most)
                    else:
                        found = 0
                        for lane in range(lanes):
                            for row in range(rows):
                                apart = distance(operation, left, first + row, right, base + lane)
                                distances[uint64(row * PANEL + lane)] = apart
                                survivors[uint64(found)] = row * PANEL + lane
                                found += apart <= limits[lane]
                    if found < most:
                        break
                    by_summary = False
                    rest = rest_left = min(2 * rest + 1, _LONGEST_REST)
                if by_summary:
                    rest = 0
                    for at in range(found):
                        place = uint64(survivors[at])
                        row, query = first + survivors[at] // PANEL, base + survivors[at] % PANEL
                        distances[place] = distance(operation, references, row, queries, query)
                for at in range(found):
                    row, query = (
                        first + survivors[at] // PANEL,
                        uint64(base + survivors[at] % PANEL),
                    )
                    key = np.int64(distances[uint64(survivors[at])]) << ROW_BITS | row
                    if key >= worst_keys[query]:
                        continue
                    shortlists[query, uint64(lengths[query])] = key
                    lengths[query] += 1
                    if lengths[query] == shortlists.shape[1]:
                        lengths[query] = k
                        worst_keys[query] = cut(shortlists, query, k)
                        reach = float(worst_keys[query] >> ROW_BITS)
                        if operation == SQUARES:
                            reach = (np.sqrt(reach) * gain + margin) ** 2
                        else:
                            reach = reach * gain + margin
                        summary_limits[query] = min(reach + 1, _NO_LIMIT)

    return scan
