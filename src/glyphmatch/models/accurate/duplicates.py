"""Stored rows that are the same picture as a query, however many there are."""

from typing import NamedTuple

import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.embeddings.gradients import ROW_LENGTH
from glyphmatch.search.index import Index

# The squared distance that rounding can put between a picture and itself, shifted or not.
SAME_PICTURE = ROW_LENGTH**2 // 1000

_RESULTS_PER_BLOCK = 1 << 21


class PastDuplicates(NamedTuple):
    copies: Tensor
    """(n,) how many stored rows are copies of each query."""
    latest: Tensor
    """(n,) the last of them, or -1."""
    distances: Tensor
    rows: Tensor
    """(n, k) the nearest other rows. Where the index runs out, its farthest row is repeated."""


def search_past_duplicates(index: Index, queries: Tensor, k: int, spare: int = 4) -> PastDuplicates:
    """Searches for `spare` more rows than k, and again for more where all of those are copies."""
    depth = min(k + spare, len(index))
    parts = [
        _split_at_duplicates(*index.search(queries[block], depth), k)
        for block in blocks(len(queries), max(1, _RESULTS_PER_BLOCK // depth))
    ]
    found = PastDuplicates(*map(torch.cat, zip(*parts, strict=True)))
    is_crowded = found.copies > spare
    if depth < len(index) and is_crowded.any():
        distinct, inverse = torch.unique(queries[is_crowded], dim=0, return_inverse=True)
        deeper = search_past_duplicates(index, distinct, k, 8 * spare)
        for field, deeper_field in zip(found, deeper, strict=True):
            field[is_crowded] = deeper_field[inverse]
    return found


def _split_at_duplicates(distances: Tensor, rows: Tensor, k: int) -> PastDuplicates:
    is_copy = distances <= SAME_PICTURE
    copies, latest = is_copy.sum(dim=1), rows.where(is_copy, -1).amax(dim=1)
    places = (copies[:, None] + torch.arange(k, device=rows.device)).clamp_(max=rows.shape[1] - 1)
    return PastDuplicates(copies, latest, distances.gather(1, places), rows.gather(1, places))
