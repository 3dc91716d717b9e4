"""Each query's k nearest rows so far, kept with torch operations on any device."""

from math import inf

import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch._utils.torch_threads import one_thread
from glyphmatch.search.floats.distances import Distance, Vectors, first_k, rows_per_block

NO_ROW = (1 << 63) - 1


class Shortlist:
    def __init__(self, distance: Distance, references: Vectors, queries: Vectors, k: int) -> None:
        self._distance, self._references, self._queries = distance, references, queries
        self._slack = distance.slack(queries.values.shape[1])
        shape, device = (len(queries.values), k), queries.values.device
        with one_thread():
            self._best = torch.full(shape, inf, dtype=torch.float64, device=device)
            self._rows = torch.full(shape, NO_ROW, device=device)

    def offer(self, rows: Tensor, bounds: Tensor) -> None:
        """Score those candidates, none offered before, whose lower bounds leave them a chance.

        `rows` and `bounds` have a row for each query, in rising order of the bounds.
        """
        k, pairs = self._best.shape[1], rows_per_block(rows.device, self._queries.values.shape[1])
        start = 0
        while start < rows.shape[1]:
            active = (bounds[:, start] <= self._best[:, -1] + self._slack).nonzero()[:, 0]
            if len(active) == 0:
                return
            step = min(max(k, start), pairs)
            for block in blocks(len(active), pairs // step):
                self._score(active[block], rows[active[block], start : start + step])
            start += step

    def scan(self) -> None:
        """Offer every row, with bounds from a matrix product where the metric has them."""
        (count, width), device = self._queries.values.shape, self._queries.values.device
        points = self._queries.points()
        # In any order of summing, the product is off by less than this share of |q|^2 + |r|^2.
        error = (width + 8) * 2.0**-49
        step = 4 * rows_per_block(device, max(count, width))
        for block in blocks(len(self._references.values), step):
            bounds = points.new_zeros((count, block.stop - block.start))
            if self._distance.power == 2:
                others = self._references.take(block, device).points()
                bounds += points.square().sum(dim=1)[:, None] + others.square().sum(dim=1)
                factor = self._distance.factor
                bounds.addmm_(points, others.T, beta=factor * (1 - error), alpha=-2 * factor)
            bounds, order = bounds.sort(dim=1)
            self.offer(order + block.start, bounds)

    def result(self) -> tuple[Tensor, Tensor]:
        """(distances, rows), nearest first. Nothing may be offered afterwards."""
        return self._best, self._rows

    def _score(self, which: Tensor, rows: Tensor) -> None:
        candidates = self._references.take(rows, rows.device)
        found = self._distance.between(self._queries.take(which), candidates)
        rows, order = torch.cat([self._rows[which], rows], dim=1).sort(dim=1)
        found = torch.cat([self._best[which], found], dim=1).gather(1, order)
        self._best[which], self._rows[which] = first_k(found, rows, self._best.shape[1])
