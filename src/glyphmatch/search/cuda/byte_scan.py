# mypy: allow-untyped-decorators
"""Any metric, four bytes at a time, from the stored rows. L1 has no faster way, nor has a T4."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from glyphmatch.search.cuda import scan
from glyphmatch.search.cuda.language import (
    NEAREST,
    OPTIONS,
    add_distances,
    as_keys,
    keep_least_keys,
    loop,
    whole_distances,
)

_STEP_BYTES = 16
# Three programs then fit a multiprocessor, to hide each other's loads.
_MOST_REGISTERS = 168


class ByteScan(scan.Scan):
    """Threads share a tile's references, and each has queries of its own."""

    @property
    def finds_nearest(self) -> bool:
        return self.metric != "l2"

    def typical_batch(self, queries: int) -> int:
        most_few = self.tiles.most_few_queries
        return most_few + 21 if queries > most_few else most_few - 1

    def run(self, queries: Tensor, block: Tensor, start: int, group: int) -> Tensor:
        tiles = self.tiles
        tile = tiles.many_bytes if len(queries) > tiles.most_few_queries else tiles.few_bytes
        query_tiles = scan.parts(len(queries), tile.queries)
        words = queries.view(torch.int32)
        # Transposed, so that threads read side by side. What the padding gives is never stored.
        across = words.new_empty((words.shape[1], query_tiles * tile.queries))
        across[:, : len(queries)] = words.T
        out = scan.new_output(queries, len(block), group)
        _scan_bytes[(query_tiles * scan.parts(len(block), tile.rows),)](
            across,
            block.view(torch.int32),
            out,
            len(queries),
            len(block),
            scan.parts(self.width, _STEP_BYTES),
            across.shape[1],
            words.shape[1],
            out.stride(0),
            METRIC=self.metric,
            GROUP=group,
            QUERIES=tile.queries,
            ROWS=tile.rows,
            num_warps=tile.warps,
            maxnreg=_MOST_REGISTERS,
            **OPTIONS,
        )
        return out


@triton.jit(do_not_specialize=["query_count", "count", "steps"])
def _scan_bytes(
    queries: tl.tensor,
    references: tl.tensor,
    out: tl.tensor,
    query_count: tl.tensor,
    count: tl.tensor,
    steps: tl.tensor,
    word_stride: tl.tensor,
    row_stride: tl.tensor,
    out_stride: tl.tensor,
    METRIC: tl.constexpr,
    GROUP: tl.constexpr,
    QUERIES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    query_tiles = tl.cdiv(query_count, QUERIES)
    query = tl.program_id(0) % query_tiles * QUERIES + tl.arange(0, QUERIES)
    first = tl.program_id(0) // query_tiles * ROWS
    place = tl.arange(0, ROWS)[:, None]
    # Rows past the last repeat it, which changes no minimum.
    row_starts = references + tl.minimum(first + place, count - 1).to(tl.int64) * row_stride
    query_words = queries + query[None, :]
    totals = tl.zeros((ROWS, QUERIES), tl.int32)
    for step in loop(steps):
        words = _four_words(row_starts, step * 4)
        for word in tl.static_range(4):
            totals = add_distances(totals, tl.load(query_words), words[word], METRIC)
            query_words += word_stride
    distances = whole_distances(totals, METRIC)

    is_query = query < query_count
    if GROUP == NEAREST:
        least = tl.min(distances * ROWS + place, 0)
        keep_least_keys(out, query, as_keys(least // ROWS, first + least % ROWS), is_query)
    else:
        least = tl.min(tl.reshape(distances, (ROWS // GROUP, GROUP, QUERIES)), 1)
        group = first // GROUP + tl.arange(0, ROWS // GROUP)[:, None]
        tl.store(out + query.to(tl.int64)[None, :] * out_stride + group, least, is_query[None, :])


@triton.jit
def _four_words(row_starts: tl.tensor, first_word: tl.tensor) -> tuple[tl.tensor, ...]:
    """Four (rows, 1) tensors from one 16-byte load a row."""
    words = tl.load(row_starts[:, :, None] + (first_word + tl.arange(0, 4))[None, None, :])
    even, odd = tl.split(tl.reshape(words, (row_starts.shape[0], 1, 2, 2)))
    first, third = tl.split(even)
    second, fourth = tl.split(odd)
    return first, second, third, fourth
