"""Tries the byte search, and scans every row for the queries whose answers that does not prove."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from glyphmatch._utils.tensors import GrowingTensor
from glyphmatch._utils.torch_threads import one_thread
from glyphmatch.search.floats.bounds import ByteBounds, quantise
from glyphmatch.search.floats.distances import Distance, Vectors, brute_force, squared_lengths
from glyphmatch.search.floats.shortlist import Shortlist
from glyphmatch.search.route import MAX_WIDTH

if TYPE_CHECKING:
    from glyphmatch.search.index import Index

# The bytes are made once about as much time has gone into scans as they take to make and use.
_QUERIES_WORTH_BYTES = 128
# A scan for fewer queries takes as long as one for this many.
_LEAST_QUERIES_CHARGED = 16
_FEWEST_FOR_BYTES = 2000
# Beyond one row in this many, picking candidates costs more than the bytes save.
_ROWS_PER_CANDIDATE = 24
# The first queries of a large batch find out how many candidates the others should take.
_PILOT_QUERIES = 64
_SHARE_PROVEN_AT_ONCE = 0.93
_LEAST_SHARE_PROVEN = 0.85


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
        self._shortlist, self._quantise, squares = Shortlist, quantise, squared_lengths
        if route == "numba":
            from glyphmatch.search.floats import cpu_rows
            from glyphmatch.search.floats.cpu_shortlist import CpuShortlist

            self._shortlist, self._quantise = CpuShortlist, cpu_rows.quantise
            squares = cpu_rows.squared_lengths
        self._vectors = partial(distance.vectors, squared_lengths=squares)
        self._references = self._vectors(references)
        self._norms = GrowingTensor(self._references.norms)
        self._bounds: ByteBounds | None = None
        self._depths: dict[int, int] = {}
        self._queries_asked = 0
        self._preparing = Lock()

    def extend(self, references: Tensor) -> None:
        """Take a longer set of references that starts with the present ones."""
        self._norms.append(self._vectors(references[len(self._norms.rows) :]).norms)
        self._references = Vectors(references, self._norms.rows)

    def batch_size(self, k: int) -> int:
        return 64 if self.name == "plain" else max(64, min(16_384, (1 << 19) // k))

    def nearest(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
        queries, (count, width) = self._vectors(rows), self._references.values.shape
        if self.name == "plain":
            return brute_force(self._distance, self._references, queries, k)
        self._queries_asked += max(len(rows), _LEAST_QUERIES_CHARGED)
        deepest = min(32 * k + 200, count // _ROWS_PER_CANDIDATE)
        fits_bytes = self._distance.power > 0 and width <= MAX_WIDTH and deepest >= 2 * k
        if (
            not fits_bytes
            or count < _FEWEST_FOR_BYTES
            or self._queries_asked < _QUERIES_WORTH_BYTES
        ):
            return self._scan(queries, k)
        if len(rows) >= 4 * _PILOT_QUERIES:
            pilots = torch.arange(_PILOT_QUERIES) * len(rows) // _PILOT_QUERIES
            needed = self._attempt(queries.take(pilots), k, deepest)[1]
            self._depths[k] = _choose_depth(needed, deepest)
        return self._prove(queries, k, min(self._depths.get(k, 4 * k + 20), deepest), deepest)

    def _prove(self, queries: Vectors, k: int, depth: int, deepest: int) -> tuple[Tensor, Tensor]:
        """The answers from `depth` candidates, or from more where those prove nothing."""
        if depth == 0:
            return self._scan(queries, k)
        found, needed = self._attempt(queries, k, depth)
        with one_thread():
            unproven = (needed == depth).nonzero()[:, 0]
            rest = queries.take(unproven)
        if len(unproven):
            deeper = min(4 * depth, deepest) if 2 * depth <= deepest else 0
            found[0][unproven], found[1][unproven] = self._prove(rest, k, deeper, deepest)
        return found

    def _attempt(
        self, queries: Vectors, k: int, depth: int
    ) -> tuple[tuple[Tensor, Tensor], Tensor]:
        """Each query's nearest among `depth` candidates, and how many of those had a chance."""
        rows, lowest = self._current_bounds().candidates(queries, depth)
        shortlist = self._shortlist(self._distance, self._references, queries, k)
        shortlist.offer(rows, lowest)
        found, slack = shortlist.result(), self._distance.slack(queries.values.shape[1])
        with one_thread():
            return found, torch.searchsorted(lowest, found[0][:, -1:] + slack, right=True)[:, 0]

    def _scan(self, queries: Vectors, k: int) -> tuple[Tensor, Tensor]:
        shortlist = self._shortlist(self._distance, self._references, queries, k)
        shortlist.scan()
        return shortlist.result()

    def _current_bounds(self) -> ByteBounds:
        """Bounds that cover all the references, fitted anew when those have doubled."""
        with self._preparing:
            references = self._references
            if self._bounds is None or len(references.values) >= 2 * self._bounds.fitted_on:
                self._bounds = ByteBounds(
                    self._distance, references, self._new_index, self._quantise
                )
            self._bounds.catch_up(references)
            return self._bounds


def _choose_depth(needed: Tensor, deepest: int) -> int:
    """Enough candidates to prove most queries like these, or 0 where the bytes prove too few."""
    proven = needed[needed < deepest]
    if len(proven) < _LEAST_SHARE_PROVEN * len(needed):
        return 0
    return int(1.15 * float(proven.double().quantile(_SHARE_PROVEN_AT_ONCE))) + 2
