"""All squared distances within a small set of rows, for kernels that build on them."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel, lean_kernel
from glyphmatch.search.cpu.layout import QUERY_SHIFT, REFERENCE_SHIFT, Bytes, Rows, square_terms
from glyphmatch.search.cpu.tiles import (
    LARGEST_SMALL_PAIR,
    PANEL,
    SMALL_SQUARES,
    SQUARES,
    tile,
    tile_height,
)
from glyphmatch.search.cpu.vectors import HAS_NARROW_PRODUCTS, QUERY_OFFSET

_HEIGHT = tile_height(SQUARES)
_OFFSETS = np.uint32(QUERY_OFFSET * 0x01010101)
_IF_SMALL = SMALL_SQUARES if HAS_NARROW_PRODUCTS else SQUARES


@kernel
def pairwise_squared_distances(rows: Bytes, chosen: NDArray[np.intp]) -> NDArray[np.int32]:
    """Exact, between `rows[chosen]`. Entries past `len(chosen)` on either side are padding."""
    out = lower_squared_distances(rows, chosen)
    for base in range(0, len(out), PANEL):
        for first in range(base + PANEL, len(out), PANEL):
            for lane in range(base, base + PANEL):
                for row in range(first, first + PANEL):
                    out[uint64(lane), uint64(row)] = out[uint64(row), uint64(lane)]
    return out


@kernel
def lower_squared_distances(rows: Bytes, chosen: NDArray[np.intp]) -> NDArray[np.int32]:
    """The same, but sure to be set only on and below the diagonal."""
    count, width = len(chosen), rows.shape[1]
    lanes, words = count + -count % PANEL, (width + 3) // 4
    data = np.zeros((count + -count % _HEIGHT, 4 * words), np.uint8)
    is_small = np.ones(len(data), np.bool_)
    for row in range(count):
        source = np.ascontiguousarray(rows[chosen[row]])
        is_small[row] = _pair_up(source, data[row]) <= LARGEST_SMALL_PAIR
    terms, query_terms = np.zeros(lanes, np.int32), np.zeros(lanes, np.int32)
    square_terms(data, REFERENCE_SHIFT, terms)
    square_terms(data, QUERY_SHIFT, query_terms)

    out, found = np.empty((lanes, lanes), np.int32), np.empty(_HEIGHT * PANEL, np.int32)
    panel = np.zeros((1, 4 * words * PANEL), np.uint8)
    data_words, panel_words = data.view(np.uint32), panel.view(np.uint32)[0]
    references, numbers = Rows(data, terms, panel, words), np.empty(len(data), np.int64)
    for base in range(0, count, PANEL):
        for lane in range(min(PANEL, count - base)):
            for word in range(words):
                panel_words[uint64(word * PANEL + lane)] = (
                    data_words[uint64(base + lane), uint64(word)] ^ _OFFSETS
                )
        queries = Rows(data, query_terms[base:], panel, words)
        small, large = base, len(data)
        for row in range(base, len(data)):  # Small rows go first, to fill whole tiles.
            numbers[small] = numbers[large - 1] = row
            small, large = small + is_small[row], large - (not is_small[row])
        for first in range(base, count, _HEIGHT):
            if first + _HEIGHT <= small:
                tile(_IF_SMALL, references, first, queries, 0, numbers, found)
            else:
                tile(SQUARES, references, first, queries, 0, numbers, found)
            for row in range(_HEIGHT):
                target = out[uint64(numbers[first + row])]
                for lane in range(PANEL):
                    target[uint64(base + lane)] = found[row * PANEL + lane]
    return out


@lean_kernel
def _pair_up(row: Bytes, out: Bytes) -> int:
    """Interleave its halves, as far columns are seldom both large. Returns a pair's largest sum."""
    half, largest = len(row) // 2, np.int16(0)
    for at in range(half):
        out[2 * at], out[2 * at + 1] = left, right = row[at], row[uint64(half + at)]
        largest = max(largest, np.int16(left + right))
    if len(row) % 2:
        out[len(row) - 1] = row[-1]
    return int(largest)
