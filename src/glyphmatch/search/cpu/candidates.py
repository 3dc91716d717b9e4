"""Which pairs, of a chunk of references and a panel of queries, lie within the queries' limits.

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
    TILED_ROWS,
    distance,
    lowest_set_bit,
    mark,
    mark_sketch_tile,
    prefetch,
    tile,
)

CHUNK = 256

NO_LIMIT = 2**31 - 1
IDLE_LANE = -(2**31)
TOO_MANY = -1

_PREFETCH_AHEAD = 6


class Workspace(NamedTuple):
    """Scratch space. A pair's place is its row within the chunk times PANEL, plus its lane."""

    limits: NDArray[np.int32]
    minima: NDArray[np.int32]
    distances: NDArray[np.int32]
    marks: NDArray[np.uint64]
    marked_words: NDArray[np.int64]
    candidates: NDArray[np.int64]


def new_workspace() -> Workspace:
    pairs = CHUNK * PANEL
    return Workspace(
        np.empty(PANEL, np.int32),
        np.empty(PANEL, np.int32),
        aligned_zeros((4 * pairs,)).view(np.int32),
        np.empty(pairs // 64, np.uint64),
        np.empty(pairs // 64, np.int64),
        np.empty(pairs, np.int64),
    )


@lean_kernel
def _tiled_rows(references: Rows, first: int, queries: Rows) -> int:
    rows = min(CHUNK, len(references.data) - first) if len(queries.panels) else 0
    return rows - rows % TILED_ROWS


@inlined
def mark_sketch_tiles(
    operation: int,
    height: int,
    references: Rows,
    first: int,
    queries: Rows,
    base: int,
    work: Workspace,
) -> int:
    """Like `mark_tiles`, for sketches, whose distances need not be kept."""
    tiled, panel = _tiled_rows(references, first, queries), base // PANEL
    limits, marks = work.limits, work.marks
    for row in range(0, tiled, height):
        mark_sketch_tile(operation, references, first + row, queries, panel, limits, marks, row)
    return tiled


@inlined
def mark_tiles(
    operation: int,
    height: int,
    references: Rows,
    first: int,
    queries: Rows,
    base: int,
    work: Workspace,
) -> int:
    """Compute and mark the distances of as many rows as fill tiles, and return how many do."""
    tiled = _tiled_rows(references, first, queries)
    for row in range(0, tiled, TILED_ROWS):
        for part in range(row, row + TILED_ROWS, height):
            out = work.distances[uint64(part * PANEL) :]
            tile(operation, references, first + part, queries, base // PANEL, out)
        mark(work.distances, work.limits, work.marks, row)
    return tiled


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
                limits[lane] = max(limits[lane], minima[lane]) if group else minima[lane]
    for row in range(0, rows, TILED_ROWS):
        mark(distances, limits, work.marks, row)


@lean_kernel
def list_marked(work: Workspace, rows: int, most: int) -> int:
    """List up to `most` marks as candidates and count them, with no branch on a single mark."""
    marks, marked_words = work.marks, work.marked_words
    words = 0
    for word in range(rows * PANEL // 64):
        marked_words[uint64(words)] = word
        words += marks[word] != 0
    found = at = 0
    while at < words:
        if found == most:
            return TOO_MANY
        word = marked_words[uint64(at)]
        bits = marks[uint64(word)]
        work.candidates[uint64(found)] = word * 64 + lowest_set_bit(bits)
        found += 1
        bits &= bits - uint64(1)
        marks[uint64(word)] = bits
        at += bits == 0
    return found


@inlined
def list_untiled(
    operation: int,
    references: Rows,
    first: int,
    queries: Rows,
    base: int,
    work: Workspace,
    tiled: int,
    found: int,
) -> int:
    """Add the candidates among the rows that fill no tile to those found, and count them all."""
    rows = min(CHUNK, len(references.data) - first)
    for lane in range(min(PANEL, len(queries.data) - base) if tiled < rows else 0):
        limit = work.limits[lane]
        for row in range(tiled, rows):
            apart = distance(operation, references, first + row, queries, base + lane)
            if apart <= limit:
                work.distances[uint64(row * PANEL + lane)] = apart
                work.candidates[uint64(found)] = row * PANEL + lane
                found += 1
    return found


@inlined
def measure_candidates(
    operation: int,
    references: Rows,
    first: int,
    queries: Rows,
    base: int,
    work: Workspace,
    found: int,
) -> None:
    """Compute the full distances of the pairs that the lower bound has left."""
    for at in range(found):
        ahead = work.candidates[uint64(min(at + _PREFETCH_AHEAD, found - 1))]
        prefetch(references.data, first + ahead // PANEL)
        place = work.candidates[at]
        row, query = first + place // PANEL, base + place % PANEL
        work.distances[uint64(place)] = distance(operation, references, row, queries, query)
