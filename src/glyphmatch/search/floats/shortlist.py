"""Each query's k nearest rows so far, kept with torch operations on any device."""

from math import inf

import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.search.floats.distances import Distance, Vectors, first_k, rows_per_block

NO_ROW = (1 << 63) - 1


class Shortlist:
    def __init__(self, distance: Distance, references: Vectors, queries: Vectors, k: int) -> None:
        self._distance, self._references, self._queries = distance, references, queries
        self._slack = distance.slack(queries.values.shape[1])
        shape, device = (len(queries.values), k), queries.values.device
        self._best = torch.full(shape, inf, dtype=torch.float64, device=device)
        self._rows = torch.full(shape, NO_ROW, device=device)

    def offer(self, rows: Tensor, bounds: Tensor, unit: float) -> None:
        """Score those candidates, none offered before, whose lower bounds leave them a chance.

        `rows` (int64) and `bounds` (float32, in multiples of `unit`) have a row for each query,
        or one for all.
        """
        count, k = self._best.shape
        bounds, order = bounds.expand(count, -1).sort(dim=1)
        rows = rows.expand(count, -1).gather(1, order)
        pairs = rows_per_block(rows.device, self._queries.values.shape[1])
        start = 0
        while start < rows.shape[1]:
            active = (bounds[:, start] <= self.limits(unit)).nonzero()[:, 0]
            if len(active) == 0:
                return
            step = min(max(k, start), pairs)
            for block in blocks(len(active), pairs // step):
                self._score(active[block], rows[active[block], start : start + step])
            start += step

    def limits(self, unit: float) -> Tensor:
        """For each query, the largest lower bound that is still worth scoring."""
        return (self._best.amax(dim=1) + self._slack) / unit

    def result(self) -> tuple[Tensor, Tensor]:
        """(distances, rows), nearest first. Nothing may be offered afterwards."""
        return self._best, self._rows

    def _score(self, which: Tensor, rows: Tensor) -> None:
        candidates = self._references.take(rows, rows.device)
        found = self._distance.between(self._queries.take(which), candidates)
        rows, order = torch.cat([self._rows[which], rows], dim=1).sort(dim=1)
        found = torch.cat([self._best[which], found], dim=1).gather(1, order)
        self._best[which], self._rows[which] = first_k(found, rows, self._best.shape[1])
