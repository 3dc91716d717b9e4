"""Each query's best keys so far: appended as they come, and cut back to k when the list fills."""

import numpy as np
from numpy.typing import NDArray

from glyphmatch.compiled import kernel


def capacity(k: int) -> int:
    """More room means fewer cuts, but a staler limit between them."""
    return k + 1 + k // 4


@kernel
def cut(shortlists: NDArray[np.int64], query: int, k: int) -> np.int64:
    """Move the k smallest keys of a full list to its front, and return the largest of them."""
    keys = shortlists[query]
    low, high = 0, len(keys) - 1
    while low < high:
        middle = (low + high) >> 1
        pivot = keys[middle]
        keys[middle] = keys[high]
        split = low
        # Always swapping is cheaper than a branch that cannot be predicted.
        for at in range(low, high):
            key = keys[np.uint64(at)]
            keys[np.uint64(at)] = keys[np.uint64(split)]
            keys[np.uint64(split)] = key
            split += key < pivot
        keys[high] = keys[split]
        keys[split] = pivot
        if split >= k - 1:
            high = split - 1
        if split <= k - 1:
            low = split + 1
    return np.int64(keys[k - 1])
