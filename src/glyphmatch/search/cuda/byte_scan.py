"""Any metric, four bytes at a time, straight from the stored rows. L1 has no faster way."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from glyphmatch.search.cuda import scan
from glyphmatch.search.cuda.language import (
    NEAREST,
    add_distances,
    as_keys,
    keep_least_keys,
    loop,
    whole_distances,
)

_ROWS = tl.constexpr(scan.GROUP)
_STEP_BYTES = 16
# Three programs then fit a multiprocessor, to hide each other's loads.
_MOST_REGISTERS = 168


class ByteScan(scan.Scan):
    """Threads share a tile's references, and each has queries of its own."""

    @property
    def finds_nearest(self) -> bool:
        return self.metric != "l2"

    def run(self, queries: Tensor, block: Tensor, start: int, group: int) -> Tensor:
        many, few = self.tiles.many_bytes, self.tiles.few_bytes
        tile = many if len(queries) > many.queries // 4 else few
        query_tiles = scan.parts(len(queries), tile.queries)
        words = queries.view(torch.int32)
        # Transposed, so that threads read side by side. What the padding gives is never stored.
        across = words.new_empty((words.shape[1], query_tiles * tile.queries))
        across[:, : len(queries)] = words.T
        out = scan.new_output(queries, len(block), group)
        _scan_bytes[(query_tiles * scan.parts(len(block), _ROWS.value),)](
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
            num_warps=tile.warps,
            maxnreg=_MOST_REGISTERS,
        )
        return out


@triton.jit(do_not_specialize=["query_count", "count", "steps"])
def _scan_bytes(
    queries,
    references,
    out,
    query_count,
    count,
    steps,
    word_stride,
    row_stride,
    out_stride,
    METRIC: tl.constexpr,
    GROUP: tl.constexpr,
    QUERIES: tl.constexpr,
):
    query_tiles = tl.cdiv(query_count, QUERIES)
    query = tl.program_id(0) % query_tiles * QUERIES + tl.arange(0, QUERIES)
    first = tl.program_id(0) // query_tiles * _ROWS
    place = tl.arange(0, _ROWS)[:, None]
    # Rows past the last repeat it, which changes no minimum.
    row_starts = references + tl.minimum(first + place, count - 1).to(tl.int64) * row_stride
    totals = tl.zeros((_ROWS, QUERIES), tl.int32)
    for step in loop(steps):
        words = _four_words(row_starts, step * 4)
        for word in tl.static_range(4):
            totals = add_distances(totals, tl.load(queries + query[None, :]), words[word], METRIC)
            queries += word_stride
    distances = whole_distances(totals, METRIC)

    is_query = query < query_count
    if GROUP == NEAREST:
        least = tl.min(distances * _ROWS + place, 0)
        keep_least_keys(out, query, as_keys(least // _ROWS, first + least % _ROWS), is_query)
    else:
        places = out + query.to(tl.int64) * out_stride + first // GROUP
        if GROUP == 1:
            tl.store(places[None, :] + place, distances, is_query[None, :])
        else:
            tl.static_assert(GROUP == _ROWS)
            tl.store(places, tl.min(distances, 0), is_query)


@triton.jit
def _four_words(row_starts, first_word):
    """Four (rows, 1) tensors from one 16-byte load a row."""
    words = tl.load(row_starts[:, :, None] + (first_word + tl.arange(0, 4))[None, None, :])
    even, odd = tl.split(tl.reshape(words, (_ROWS, 1, 2, 2)))
    first, third = tl.split(even)
    second, fourth = tl.split(odd)
    return first, second, third, fourth
