"""Which pairs, of a chunk of references and a panel of queries, lie below the queries' limits.

Indices are cast to uint64 in hot loops, which spares Numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch._utils.jit import inlined, lean_kernel
from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch.search.cpu.layout import Rows
from glyphmatch.search.cpu.tiles import (
    PANEL,
    ROUNDED_SQUARES,
    TILED_ROWS,
    distance,
    lowest_set_bit,
    mark,
    mark_sketch_tile,
    set_bits,
    sketch_distance,
    tile,
)

CHUNK = 256

NO_LIMIT = 2**31 - 1
IDLE_LANE = -(2**31)
TOO_MANY = -1

_PREFETCH_AHEAD = 6
_LISTED_AT_ONCE = 4


class Workspace(NamedTuple):
    """Scratch space. A pair's place is its row's position in `rows` times PANEL, plus its lane."""

    rows: NDArray[np.int64]
    """The references still in question. Tiles read on past them, so every entry is a valid row."""
    limits: NDArray[np.int32]
    """For each lane, the least distance that is too far."""
    sketch_limits: NDArray[np.int32]
    minima: NDArray[np.int32]
    distances: NDArray[np.int32]
    marks: NDArray[np.uint64]
    row_marks: NDArray[np.unsignedinteger]
    """The same bits as `marks`, a row at a time."""
    marked_words: NDArray[np.int64]
    candidates: NDArray[np.int64]


def new_workspace() -> Workspace:
    pairs = CHUNK * PANEL
    marks = np.empty(pairs // 64 + TILED_ROWS, np.uint64)
    return Workspace(
        np.zeros(CHUNK, np.int64),
        np.empty(PANEL, np.int32),
        np.empty(PANEL, np.int32),
        np.empty(PANEL, np.int32),
        aligned_zeros((4 * pairs,)).view(np.int32),
        marks,
        marks.view(f"u{PANEL // 8}"),
        np.empty(pairs // 64, np.int64),
        np.empty(pairs + _LISTED_AT_ONCE, np.int64),
    )


@lean_kernel
def list_rows(work: Workspace, first: int, count: int) -> None:
    for at in range(count):
        work.rows[at] = first + at


@inlined
def mark_sketches(
    operation: int,
    height: int,
    references: Rows,
    count: int,
    queries: Rows,
    base: int,
    work: Workspace,
) -> None:
    """Mark the pairs whose sketches are nearer than their limits."""
    rows, limits, marks = work.rows, work.sketch_limits, work.marks
    if operation != ROUNDED_SQUARES and not len(queries.panels):
        _mark_singly(operation, references, count, queries, True, work)
        return
    for at in range(0, count, height):
        mark_sketch_tile(operation, references, at, queries, base // PANEL, rows, limits, marks)


@inlined
def mark_distances(
    operation: int,
    height: int,
    references: Rows,
    count: int,
    queries: Rows,
    base: int,
    work: Workspace,
) -> None:
    """Compute all pairs' distances, and mark those below their limits."""
    if not len(queries.panels):
        _mark_singly(operation, references, count, queries, False, work)
        return
    for at in range(0, count, height):
        out = work.distances[uint64(at * PANEL) :]
        tile(operation, references, at, queries, base // PANEL, work.rows, out)
    for at in range(0, count, TILED_ROWS):
        mark(work.distances, work.limits, work.marks, at)


@inlined
def _mark_singly(
    operation: int,
    references: Rows,
    count: int,
    queries: Rows,
    of_sketches: bool,
    work: Workspace,
) -> None:
    """For queries too few to fill a panel."""
    rows, distances, marks = work.rows, work.distances, work.row_marks
    for at in range(count):
        marks[at] = 0
    for lane in range(len(queries.data)):
        limit = work.sketch_limits[lane] if of_sketches else work.limits[lane]
        for at in range(count):
            if of_sketches:
                apart = sketch_distance(operation, references, rows[at], queries, lane)
            else:
                apart = distance(operation, references, rows[at], queries, lane, ())
            if apart < limit:
                distances[uint64(at * PANEL + lane)] = apart
                marks[at] |= 1 << lane


@lean_kernel
def set_first_limits(work: Workspace, rows: int, keep: int) -> None:
    """Mark again, within the largest minimum of `keep` groups: a limit that `keep` rows meet."""
    limits, minima, distances = work.limits, work.minima, work.distances
    for group in range(keep):
        for lane in range(PANEL):
            minima[lane] = NO_LIMIT
        for row in range(group, rows, keep):
            for lane in range(PANEL):
                minima[lane] = min(minima[lane], distances[uint64(row * PANEL + lane)])
        for lane in range(PANEL):
            if limits[lane] != IDLE_LANE:
                limits[lane] = max(limits[lane] if group else 0, minima[lane] + 1)
    for row in range(0, rows, TILED_ROWS):
        mark(distances, limits, work.marks, row)


@lean_kernel
def list_marked(work: Workspace, rows: int, most: int) -> int:
    """List up to `most` marks as candidates, and count them."""
    marks, marked_words = work.marks, work.marked_words
    for row in range(TILED_ROWS):
        work.row_marks[uint64(rows + row)] = 0
    words = found = 0
    for word in range((rows * PANEL + 63) // 64):
        marked_words[uint64(words)] = word
        words += marks[word] != 0
    for word in marked_words[:words]:
        bits, at = marks[uint64(word)], found
        found += set_bits(bits)
        if found > most:
            return TOO_MANY
        while bits:
            # Any surplus is overwritten, which is cheaper than a branch on each mark.
            for _ in range(_LISTED_AT_ONCE):
                work.candidates[uint64(at)] = word * 64 + lowest_set_bit(bits)
                bits &= bits - uint64(1)
                at += 1
    return found


@inlined
def measure_candidates(
    operation: int,
    references: Rows,
    queries: Rows,
    base: int,
    work: Workspace,
    found: int,
) -> None:
    """Compute the full distances of the pairs that the lower bound has left."""
    for at in range(found):
        ahead = work.candidates[uint64(min(at + _PREFETCH_AHEAD, found - 1))]
        upcoming = work.rows[uint64(ahead // PANEL)], base + ahead % PANEL
        place = work.candidates[at]
        row, query = work.rows[uint64(place // PANEL)], base + place % PANEL
        apart = distance(operation, references, row, queries, query, upcoming)
        work.distances[uint64(place)] = apart
