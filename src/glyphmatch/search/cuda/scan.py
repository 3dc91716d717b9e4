"""What the two ways of passing over the references have in common."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from glyphmatch.search import keys
from glyphmatch.search.cuda.tiles import Tiles

# The references that share one minimum where k is above 1.
GROUP = 16
# In place of a group size: keep one key for each query.
NEAREST = 0

# Scans write the minima of whole tiles. Rows of this many hold those of any tile.
_MINIMA_ALIGNMENT = 256


class Scan(ABC):
    """Computes every distance on the chip and writes out only minima."""

    def __init__(self, metric: str, width: int, tiles: Tiles) -> None:
        self.metric = metric
        self.width = width
        self.tiles = tiles

    @property
    @abstractmethod
    def finds_nearest(self) -> bool:
        """Whether `NEAREST` works: it needs a distance and a few bits to fit one int32."""

    def typical_batch(self, queries: int) -> int:
        """A small number of queries for which the same kernel is compiled as for so many."""
        return 150

    @abstractmethod
    def run(self, queries: Tensor, block: Tensor, start: int, group: int) -> Tensor:
        """Scan `block`, the references from row `start` on.

        Returns:
            Each query's least distance in every `group` consecutive rows, int32 of shape
            (queries, groups); for `NEAREST` its least key within the block, (queries, 1).
        """


def new_output(queries: Tensor, count: int, group: int) -> Tensor:
    if group == NEAREST:
        return queries.new_full((len(queries), 1), keys.NO_KEY, dtype=torch.int64)
    shape = (len(queries), round_up(count, _MINIMA_ALIGNMENT) // group)
    return queries.new_empty(shape, dtype=torch.int32)[:, : parts(count, group)]


def parts(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return parts(count, size) * size
