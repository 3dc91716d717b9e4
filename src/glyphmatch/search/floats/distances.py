"""Distances in float64, and the brute force that defines the right answer."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch._utils.torch_threads import one_thread
from glyphmatch.search.cuda.memory import scratch_bytes

LANES = 32
"""Column c is added to partial sum c % LANES, and then halves of those to one another.

Every route keeps to this order, so all round alike and order near-ties alike.
"""

# Shorter rows count as zero for the cosine, since their squares underflow.
_SHORTEST_NORM = 1e-140


class Vectors(NamedTuple):
    values: Tensor
    """(..., width) in any real type."""
    norms: Tensor
    """(...,) float64 lengths for the cosine, and ones for other metrics."""

    def take(self, rows: Tensor | slice, device: torch.device | None = None) -> "Vectors":
        rows = rows.to(self.values.device) if isinstance(rows, Tensor) else rows
        return Vectors(self.values[rows].to(device), self.norms[rows].to(device))

    def points(self) -> Tensor:
        """A float64 copy, scaled to unit length for the cosine."""
        scales = self.norms.reciprocal().where(self.norms > 0, 0)
        return self.values.to(torch.float64, copy=True).mul_(scales[..., None])


def squared_lengths(values: Tensor) -> Tensor:
    parts = torch.split(values, rows_per_block(values.device, LANES))
    return torch.cat([_fold(torch.mul, part, part) for part in parts])


@dataclass(frozen=True)
class Distance:
    metric: str
    p: float = 2.0

    @property
    def power(self) -> int:
        """The distance is `factor` times this power of that norm between points, or else 0."""
        return {"l1": 1, "l2": 2, "cosine": 2}.get(self.metric, 0)

    @property
    def factor(self) -> float:
        return 0.5 if self.metric == "cosine" else 1.0

    def vectors(
        self, values: Tensor, squared_lengths: Callable[[Tensor], Tensor] = squared_lengths
    ) -> Vectors:
        squares = squared_lengths(values) if self.metric == "cosine" else None
        with one_thread():
            if squares is None:
                return Vectors(values, values.new_ones(len(values), dtype=torch.float64))
            return Vectors(values, squares.sqrt().where(squares >= _SHORTEST_NORM**2, 0))

    def between(self, queries: Vectors, references: Vectors) -> Tensor:
        """(n, c) for n queries and references of shape (c, width) or (n, c, width)."""
        combine = torch.maximum if self.p == inf else torch.add
        totals = _fold(self._terms, queries.values[:, None], references.values, combine)
        if self.metric != "cosine":
            return totals
        lengths = queries.norms[:, None] * references.norms
        return (1 - totals / lengths).clamp_(0, 2).where(lengths > 0, 1)

    def slack(self, width: int) -> float:
        """How far rounding, beyond a small relative error, may put a distance below a bound."""
        return (width + 8) * 2.0**-50 if self.metric == "cosine" else 1e-300

    def _terms(self, left: Tensor, right: Tensor) -> Tensor:
        if self.metric == "cosine":
            return left * right
        if self.metric == "match":
            return (left != right).double()
        gaps = left - right
        if self.metric == "l2":
            return gaps.mul_(gaps)
        return gaps.abs_() if self.metric == "l1" or self.p == inf else gaps.abs_().pow_(self.p)


def _fold(
    terms: Callable[[Tensor, Tensor], Tensor],
    left: Tensor,
    right: Tensor,
    combine: Callable[..., Tensor] = torch.add,
) -> Tensor:
    parts = (
        terms(left[..., columns].double(), right[..., columns].double())
        for columns in blocks(left.shape[-1], LANES)
    )
    sums = next(parts)
    for part in parts:
        used = sums[..., : part.shape[-1]]
        combine(used, part, out=used)
    half = LANES
    while half := half // 2:
        upper = sums[..., half : 2 * half]
        used = sums[..., : upper.shape[-1]]
        combine(used, upper, out=used)
    return sums[..., 0].clone()


def rows_per_block(device: torch.device, width: int) -> int:
    """Of float64 rows with a few temporaries: on a CPU, as many as stay in its cache."""
    budget = 1 << 21 if device.type == "cpu" else max(1 << 20, scratch_bytes(device))
    return max(1, budget // (32 * width))


def brute_force(
    distance: Distance, references: Vectors, queries: Vectors, k: int
) -> tuple[Tensor, Tensor]:
    """(distances, rows) of each query's k nearest references."""
    count, device = len(queries.values), queries.values.device
    step = max(1, 4 * rows_per_block(device, LANES) // count)
    best = torch.empty((count, 0), dtype=torch.float64, device=device)
    rows = best.long()
    for block in blocks(len(references.values), step):
        more = distance.between(queries, references.take(block, device))
        numbers = torch.arange(block.start, block.stop, device=device).expand_as(more)
        best, rows = first_k(torch.cat([best, more], 1), torch.cat([rows, numbers], 1), k)
    return best, rows


def first_k(distances: Tensor, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k smallest distances of each query, with their rows. Ties keep their order."""
    distances, order = distances.sort(dim=1, stable=True)
    return distances[:, :k], rows.gather(1, order[:, :k])
