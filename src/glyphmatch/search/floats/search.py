"""Tries the byte search, then a matrix product, then every row, until each answer is proven."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, TypeVar, cast

import torch
from torch import Tensor

from glyphmatch._utils.tensors import GrowingTensor
from glyphmatch._utils.threads import blocks
from glyphmatch.search.floats.bounds import ByteBounds, LowerBounds, ProductBounds
from glyphmatch.search.floats.distances import Distance, Vectors, brute_force, rows_per_block
from glyphmatch.search.floats.shortlist import Shortlist
from glyphmatch.search.route import MAX_WIDTH

if TYPE_CHECKING:
    from glyphmatch.search.index import Index

Bounds = TypeVar("Bounds", bound=LowerBounds)

# Bounds cost about as much to build as this many queries do without them.
_QUERIES_WORTH_BOUNDS = 12
_FEWEST_FOR_PRODUCT = 200
_FEWEST_FOR_BYTES = 2000
# Beyond one row in this many, picking candidates costs more than the bytes save.
_ROWS_PER_CANDIDATE = 24
# The first queries of a large batch find out how many candidates the others should take.
_PILOT_QUERIES = 64
_SHARE_PROVEN_AT_ONCE = 0.93
_LEAST_SHARE_PROVEN = 0.4
_QUERIES_PER_PRODUCT = 512


class FloatSearch:
    """Searches contiguous rows of any real type, which may lie on the host.

    `route` names the byte search that `new_index(rows, metric)` will use. With "plain", there is
    only the brute force.
    """

    def __init__(
        self,
        distance: Distance,
        references: Tensor,
        route: str,
        new_index: Callable[[Tensor, str], "Index"],
    ) -> None:
        self.name = route
        self._distance, self._new_index = distance, new_index
        self._references = distance.vectors(references)
        self._norms = GrowingTensor(self._references.norms)
        self._bounds: dict[type[LowerBounds], LowerBounds] = {}
        self._depths: dict[int, int] = {}
        self._queries_asked = 0
        self._preparing = Lock()
        self._shortlist = Shortlist
        if route == "numba":
            from glyphmatch.search.floats.cpu_shortlist import CpuShortlist

            self._shortlist = CpuShortlist

    def extend(self, references: Tensor) -> None:
        """Take a longer set of references that starts with the present ones."""
        self._norms.append(self._distance.vectors(references[len(self._norms.rows) :]).norms)
        self._references = Vectors(references, self._norms.rows)

    def batch_size(self, k: int) -> int:
        return 64 if self.name == "plain" else max(64, min(16_384, (1 << 18) // k))

    def nearest(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
        queries = self._distance.vectors(rows)
        if self.name == "plain":
            return brute_force(self._distance, self._references, queries, k)
        self._queries_asked += len(rows)
        distances = rows.new_empty((len(rows), k), dtype=torch.float64)
        found = distances, torch.empty_like(distances, dtype=torch.int64)
        pending = torch.arange(len(rows), device=rows.device)
        deepest = min(32 * k + 200, len(self._references.values) // _ROWS_PER_CANDIDATE)
        fits_bytes = rows.shape[1] <= MAX_WIDTH and deepest >= 2 * k
        if fits_bytes and self._has_use_for_bounds(("l1", "l2", "cosine"), _FEWEST_FOR_BYTES):
            pending = pending[self._prove_by_bytes(queries, found, deepest)]
        step = _QUERIES_PER_PRODUCT if rows.is_cpu else len(rows)
        for block in blocks(len(pending), step):
            which = pending[block]
            found[0][which], found[1][which] = self._scan(queries.take(which), k)
        return found

    def _has_use_for_bounds(self, metrics: tuple[str, ...], fewest_references: int) -> bool:
        is_repaid = self._queries_asked >= _QUERIES_WORTH_BOUNDS
        is_large = len(self._references.values) >= fewest_references
        return is_repaid and is_large and self._distance.metric in metrics

    def _prove_by_bytes(
        self, queries: Vectors, found: tuple[Tensor, Tensor], deepest: int
    ) -> Tensor:
        """Fill in `found`, and mark the queries whose answers there are not proven."""
        count, k = found[0].shape
        unproven = torch.ones(count, dtype=torch.bool, device=found[0].device)
        attempt = partial(self._attempt, queries, found, unproven)
        waiting = unproven.clone()
        if count >= 4 * _PILOT_QUERIES:
            pilots = torch.arange(_PILOT_QUERIES, device=waiting.device) * count // _PILOT_QUERIES
            self._depths[k] = _choose_depth(attempt(pilots, deepest), deepest)
            waiting[pilots] = False
        if depth := min(self._depths.get(k, 4 * k + 20), deepest):
            attempt(waiting.nonzero()[:, 0], depth)
            if 2 * depth <= deepest and (waiting := waiting & unproven).any():
                attempt(waiting.nonzero()[:, 0], min(6 * depth, deepest))
        return unproven

    def _attempt(
        self,
        queries: Vectors,
        found: tuple[Tensor, Tensor],
        unproven: Tensor,
        which: Tensor,
        depth: int,
    ) -> Tensor:
        """Score `depth` candidates of some queries, and count for each those that had a chance."""
        bounds, some = self._current(ByteBounds, self._new_index), queries.take(which)
        rows, lowest = bounds.candidates(some, depth)
        shortlist = self._shortlist(self._distance, self._references, some, found[0].shape[1])
        shortlist.offer(rows, lowest, bounds.unit)
        needed = (lowest <= shortlist.limits(bounds.unit)[:, None]).sum(dim=1)
        unproven[which] = needed == depth
        found[0][which], found[1][which] = shortlist.result()
        return needed

    def _scan(self, queries: Vectors, k: int) -> tuple[Tensor, Tensor]:
        """Offer every row, with the product's bounds where the metric has them."""
        references, device = self._references, queries.values.device
        shortlist = self._shortlist(self._distance, references, queries, k)
        product = None
        if self._has_use_for_bounds(("l2", "cosine"), _FEWEST_FOR_PRODUCT):
            product = self._current(ProductBounds)
            encoded = product.queries(queries)
        count, width = queries.values.shape
        step = 8 * rows_per_block(device, count if product else width)
        for block in blocks(len(references.values), step):
            rows = torch.arange(block.start, block.stop, device=device)[None]
            if product:
                shortlist.offer(rows, product.between(encoded, block), product.unit)
            else:
                shortlist.offer(rows, torch.zeros_like(rows, dtype=torch.float32), 1.0)
        return shortlist.result()

    def _current(self, kind: type[Bounds], *arguments: object) -> Bounds:
        """Bounds that cover all the references, fitted anew when those have doubled."""
        with self._preparing:
            references, bounds = self._references, self._bounds.get(kind)
            if bounds is None or len(references.values) >= 2 * bounds.fitted_on:
                bounds = self._bounds[kind] = kind(self._distance.metric, references, *arguments)
            bounds.catch_up(references)
        return cast(Bounds, bounds)


def _choose_depth(needed: Tensor, deepest: int) -> int:
    """Enough candidates to prove most queries like these, or 0 where the bytes prove too few."""
    proven = needed[needed < deepest]
    if len(proven) < _LEAST_SHARE_PROVEN * len(needed):
        return 0
    return int(1.15 * float(proven.double().quantile(_SHARE_PROVEN_AT_ONCE))) + 2
