"""Each query's best keys so far: appended as they come, and cut back when enough have gathered.

A list always holds every key seen so far that is no larger than its `worst_keys` entry.
"""

from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch._utils.jit import lean_kernel
from glyphmatch.search.keys import NO_KEY


class Shortlists(NamedTuple):
    keys: NDArray[np.int64]
    lengths: NDArray[np.int64]
    worst_keys: NDArray[np.int64]


def new_shortlists(queries: int, k: int) -> Shortlists:
    keys = np.full((queries, capacity(k)), NO_KEY)
    return Shortlists(keys, np.zeros(queries, np.int64), np.full(queries, NO_KEY))


@lean_kernel
def capacity(keep: int) -> int:
    """More room means fewer cuts, but a staler limit between them."""
    return keep + 1 + keep // 4


def stages(chunks: int, k: int) -> list[tuple[int, int]]:
    """(chunks scanned by the end of a stage, keys to keep during it).

    A part of the references rarely holds much more than its share of the k nearest, so early
    stages keep fewer and have tighter limits. Where this speculation fails, a list ends short of k
    and its query is searched again.
    """
    plan = []
    for end in sorted({chunks // part for part in (128, 32, 8, 4, 2)} - {0}):
        share = end / chunks
        keep = ceil(k * share + 2.5 * sqrt(k * share * (1 - share)) + 1.5)
        if keep < k:
            plan.append((end, keep))
    return [*plan, (chunks, k)]


@lean_kernel
def cut(lists: Shortlists, query: int, keep: int) -> None:
    """Leave the `keep` smallest keys in a list that has at least so many."""
    keys = lists.keys[query]
    partition(keys, lists.lengths[query], keep)
    lists.lengths[query] = keep
    lists.worst_keys[query] = keys[keep - 1]


@lean_kernel
def partition(keys: NDArray[np.int64], length: int, keep: int) -> None:
    """Quickselect: of `length` keys, move the `keep` smallest ahead, with their largest last."""
    low, high = 0, length - 1
    while low < high:
        middle = (low + high) >> 1
        pivot = keys[middle]
        keys[middle] = keys[high]
        split = low
        # Always swapping is cheaper than a branch that cannot be predicted.
        for at in range(low, high):
            key = keys[uint64(at)]
            keys[uint64(at)] = keys[uint64(split)]
            keys[uint64(split)] = key
            split += key < pivot
        keys[high] = keys[split]
        keys[split] = pivot
        if split >= keep - 1:
            high = split - 1
        if split <= keep - 1:
            low = split + 1
