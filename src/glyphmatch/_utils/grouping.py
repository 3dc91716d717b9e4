"""Cutting sequences into runs and batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")


def runs_of(flags: Any) -> NDArray[np.intp]:
    """The start and stop of each run of true flags."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def batches(
    items: Iterable[Item], size: Callable[[Item], float], full: float
) -> Iterator[list[Item]]:
    """The items in order. A batch ends as soon as its sizes add up to `full`."""
    batch, total = [], 0.0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= full:
            yield batch
            batch, total = [], 0.0
    if batch:
        yield batch
