# mypy: allow-untyped-decorators
"""From the minima of groups to the k nearest rows.

Order the groups by (least distance, group number). A row outside the first k groups has k rows
ahead of it, one in each of them, also where distances tie, because a group is consecutive rows.
So only those k groups are scored again.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from glyphmatch.search.cuda import scan
from glyphmatch.search.cuda.language import (
    NO_KEY,
    OPTIONS,
    ROW_MASK,
    add_distances,
    as_keys,
    loop,
    whole_distances,
)
from glyphmatch.search.cuda.tiles import Tiles

_GROUP = tl.constexpr(scan.GROUP)
_WARP = tl.constexpr(32)


def nearest_from_minima(
    minima: Tensor, queries: Tensor, block: Tensor, k: int, metric: str, tiles: Tiles
) -> Tensor:
    """Up to k least keys of each query within `block`, in order."""
    groups = _least_keys(minima, min(k, minima.shape[1]), tiles)
    candidates = groups.new_empty((len(groups), groups.shape[1] * scan.GROUP))
    references = block.view(torch.int32)
    _score_groups[(scan.parts(candidates.numel(), tiles.rescored_rows),)](
        queries.view(torch.int32),
        references,
        groups,
        candidates,
        len(queries),
        len(block),
        groups.shape[1],
        references.shape[1],
        METRIC=metric,
        ROWS=tiles.rescored_rows,
        **OPTIONS,
    )
    return _least_keys(candidates, min(k, len(block)), tiles)


def _least_keys(values: Tensor, k: int, tiles: Tiles) -> Tensor:
    """Of int64 keys, or of int32 distances keyed by their column."""
    out = values.new_empty((len(values), k), dtype=torch.int64)
    _take_least[(scan.parts(len(values), tiles.selected_queries),)](
        values,
        out,
        *values.shape,
        values.stride(0),
        k,
        QUERIES=tiles.selected_queries,
        LANES=tiles.lanes,
        num_warps=1,
        **OPTIONS,
    )
    return out


@triton.jit(do_not_specialize=["query_count", "count", "stride", "k"])
def _take_least(
    values: tl.tensor,
    out: tl.tensor,
    query_count: tl.tensor,
    count: tl.tensor,
    stride: tl.tensor,
    k: tl.tensor,
    QUERIES: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """Deal the columns into lanes, take the least head, and read only its lane for the next."""
    query = tl.program_id(0).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    starts = values + tl.minimum(query, query_count - 1)[:, None] * stride
    lane = tl.arange(0, LANES)[None, :]
    heads = tl.full((QUERIES, LANES), NO_KEY, tl.int64)
    for start in loop(0, count, LANES):
        heads = tl.minimum(heads, _load_keys(starts, start + lane, count))
    for place in loop(k):
        least = tl.min(heads, 1)
        tl.store(out + query * k + place, least, query < query_count)
        taken = tl.min(tl.where(heads == least[:, None], lane, LANES), 1)[:, None]
        following = tl.full((QUERIES, _WARP), NO_KEY, tl.int64)
        for start in loop(0, count, LANES * _WARP):
            found = _load_keys(starts, start + taken + tl.arange(0, _WARP)[None, :] * LANES, count)
            following = tl.minimum(following, tl.where(found > least[:, None], found, NO_KEY))
        heads = tl.where(lane == taken, tl.min(following, 1)[:, None], heads)


@triton.jit
def _load_keys(starts: tl.tensor, column: tl.tensor, count: tl.tensor) -> tl.tensor:
    found = tl.load(starts + column, column < count, 0)
    if found.dtype == tl.int32:
        found = as_keys(found, column)
    return tl.where(column < count, found, NO_KEY)


@triton.jit(do_not_specialize=["query_count", "count", "groups_per_query"])
def _score_groups(
    queries: tl.tensor,
    references: tl.tensor,
    groups: tl.tensor,
    out: tl.tensor,
    query_count: tl.tensor,
    count: tl.tensor,
    groups_per_query: tl.tensor,
    words: tl.tensor,
    METRIC: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    place = tl.arange(0, ROWS)
    choice = tl.program_id(0) * (ROWS // _GROUP) + place // _GROUP
    query = (choice // groups_per_query).to(tl.int64)
    is_candidate = query < query_count
    row = (tl.load(groups + choice, is_candidate, 0) & ROW_MASK) * _GROUP + place % _GROUP
    is_row = is_candidate & (row < count)
    totals = tl.zeros((ROWS, _WARP), tl.int32)
    for start in loop(0, words, _WARP):
        word = start + tl.arange(0, _WARP)[None, :]
        wanted = is_row[:, None] & (word < words)
        left = tl.load(queries + query[:, None] * words + word, wanted, 0)
        right = tl.load(references + row[:, None] * words + word, wanted, 0)
        totals = add_distances(totals, left, right, METRIC)
    found = as_keys(whole_distances(tl.sum(totals, 1), METRIC), row)
    candidate = tl.program_id(0).to(tl.int64) * ROWS + place
    tl.store(out + candidate, tl.where(is_row, found, NO_KEY), is_candidate)
