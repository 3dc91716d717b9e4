"""Batched torch operations on any device: the definition of the right answer."""

import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.search import keys
from glyphmatch.search.cuda.memory import scratch_bytes
from glyphmatch.search.route import Route


def _unequal_positions(queries: Tensor, references: Tensor) -> Tensor:
    equal = (queries[:, None, :] == references[None, :, :]).sum(dim=2, dtype=torch.int32)
    return queries.shape[1] - equal


def _absolute_sums(queries: Tensor, references: Tensor) -> Tensor:
    # Every partial sum is a whole number below 2**24, so float32 holds it exactly.
    return torch.cdist(queries.float(), references.float(), p=1)


def _squared_sums(queries: Tensor, references: Tensor) -> Tensor:
    # float64 is exact at every width, and neither autocast nor TF32 touches it.
    left, right = queries.double(), references.double()
    norms = left.square().sum(dim=1, keepdim=True) + right.square().sum(dim=1)
    return norms.addmm_(left, right.T, alpha=-2)


_DISTANCES = {"match": _unequal_positions, "l1": _absolute_sums, "l2": _squared_sums}


class PlainRoute(Route):
    name = "plain"

    def batch_size(self, k: int) -> int:
        return 256

    def nearest(self, queries: Tensor, k: int) -> Tensor:
        step = self._references_per_block(len(queries))
        best = None
        for rows in blocks(len(self.references), step):
            block = self.references[rows]
            distances = _DISTANCES[self.metric](queries[:, : self.width], block[:, : self.width])
            best = keys.merge(best, keys.pack(distances, rows.start), k)
        assert best is not None
        return best

    def _references_per_block(self, queries: int) -> int:
        device = self.references.device
        budget = max(1 << 20, scratch_bytes(device)) if device.type == "cuda" else 32 << 20
        bytes_per_pair = 32 + (5 * self.width if self.metric == "match" else 0)
        return max(1, budget // (queries * bytes_per_pair + 16 * self.width))
