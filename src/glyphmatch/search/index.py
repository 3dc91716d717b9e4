"""The public face of the search: checks, batches and progress."""

from collections.abc import Callable
from functools import partial
from math import prod
from numbers import Real
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from glyphmatch._utils.tensors import GrowingTensor, as_tensor, copy_rows, new_zeros, value_range
from glyphmatch._utils.threads import blocks
from glyphmatch.errors import GlyphmatchError, check_choice, check_integer
from glyphmatch.search import keys
from glyphmatch.search.cuda.memory import storage_device
from glyphmatch.search.cuda.streaming import StreamingRoute
from glyphmatch.search.floats.distances import Distance
from glyphmatch.search.floats.search import FloatSearch
from glyphmatch.search.route import MAX_WIDTH, METRICS, KernelError, Route, padded_width
from glyphmatch.search.selection import BACKENDS, choose_device, choose_route, fall_back

ALL_METRICS = (*METRICS, "cosine", "minkowski")
# Squares of larger values could overflow a float64.
MAX_MAGNITUDE = 1e150
_VALUES_PER_CHECK = 1 << 20

Progress = Callable[[int], object]


class Index:
    """Exact k-nearest-neighbour search over rows of bytes or floats.

    Whole numbers 0-255 are compared in integers. For any other values, the neighbours are those
    of a brute force in float64.

    Args:
        references: (n, ...) array or tensor. Trailing dimensions are flattened. The index keeps
            its own copy.
        metric: "l2" sums squared differences, "l1" absolute differences, and "minkowski" their
            p-th powers. "cosine" is 1 less the cosine, and "match" counts unequal positions.
        device: "cpu", "cuda", "cuda:N" or "auto".
        backend: "auto" takes the fastest route and "plain" batched torch operations.
            The answers are the same.
        p: the power for "minkowski". With infinity, the distance is the largest difference.

    Example:
        >>> index = Index([[0, 0], [3, 4], [9, 9]], metric="l2")
        >>> index.search([[3, 3]], k=2)
        (tensor([[ 1, 18]]), tensor([[1, 0]]))
    """

    def __init__(
        self,
        references: Any,
        metric: str = "l2",
        device: str | torch.device = "cpu",
        *,
        backend: str = "auto",
        p: float = 2,
    ) -> None:
        self.metric = check_choice("metric", metric, ALL_METRICS)
        self.p = check_power(p)
        if self.p != 2 and metric != "minkowski":
            raise GlyphmatchError(f'p={p} needs metric="minkowski", not {metric!r}.')
        self.backend = check_choice("backend", backend, BACKENDS)
        rows = _as_rows(references, "references")
        self.device = choose_device(device, rows.numel(), self.backend)
        self.width = rows.shape[1]
        if 0 in rows.shape:
            raise GlyphmatchError("An index needs at least one reference row and one column.")
        self._adding = Lock()
        self._store(rows)

    def __len__(self) -> int:
        return len(self._searchable)

    def __reduce__(self) -> tuple[Any, ...]:
        rebuild = partial(Index, backend=self.backend, p=self.p)
        return rebuild, (self.references.clone(), self.metric, self.device)

    @property
    def references(self) -> Tensor:
        """The stored rows (n, width): uint8, float32 or float64. Do not write to them."""
        return self._stored.rows[:, : self.width]

    @property
    def route(self) -> str:
        """The route that searches take: "numba", "triton" or "plain"."""
        return self._route_class.name

    def add(self, rows: Any) -> None:
        """Append references. They are numbered on from the present ones."""
        new = self._matching_rows(rows, "new rows")
        with self._adding:
            held = self._stored.rows
            dtype = torch.promote_types(held.dtype, new.dtype)
            needed = (len(held) + len(new)) * held.shape[1] * held.itemsize
            home = storage_device(needed, held.device, held=held.nbytes)
            if dtype != held.dtype or home != held.device:
                self._store(torch.cat([self.references.cpu().to(dtype), new.cpu().to(dtype)]))
                return
            self._stored.append(_copy(new.to(dtype), held.shape[1], home))
            for search in self._route, self._floats:
                if search is not None:
                    search.extend(self._stored.rows)
            self._searchable = self._stored.rows

    def search(
        self,
        queries: Any,
        k: int = 1,
        *,
        batch_size: int | None = None,
        progress: Progress | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The k nearest references of each query, nearest first; ties go to the earlier row.

        Args:
            queries: (n, ...) rows like the references.
            k: from 1 to the number of references.
            batch_size: queries to search at a time. It changes no answer.
            progress: called with the number of queries in each finished batch.

        Returns:
            (distances, indices), tensors of shape (n, k) on the index's device. Distances are
            int64 where bytes meet bytes under "match", "l1" or "l2", and otherwise float64.
        """
        rows = self._matching_rows(queries, "queries")
        k = check_k(k, len(self))
        with self._adding:
            route, width = self._route, self._stored.rows.shape[1]
            search = route if route and rows.dtype == torch.uint8 else self._float_search()
        if batch_size is None:
            batch_size = search.batch_size(k)
        step = check_integer("batch_size", batch_size, 1)
        dtype = torch.int64 if isinstance(search, Route) else torch.float64
        results = None
        for batch in blocks(len(rows), step):
            found = self._nearest(search, _copy(rows[batch], width, self.device), k)
            if step >= len(rows):
                results = found
            else:
                results = results or self._blank_results(len(rows), k, dtype)
                for part, whole in zip(found, results, strict=True):
                    copy_rows(part, whole[batch])
            if progress:
                progress(batch.stop - batch.start)
        return results or self._blank_results(0, k, dtype)

    def _blank_results(self, count: int, k: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        shape = (count, k)
        return new_zeros(shape, dtype, self.device), new_zeros(shape, torch.int64, self.device)

    def _store(self, rows: Tensor) -> None:
        is_bytes = rows.dtype == torch.uint8
        width = padded_width(self.width) if is_bytes else self.width
        home = storage_device(len(rows) * width * rows.itemsize, self.device)
        self._stored = GrowingTensor(_copy(rows, width, home))
        self._route: Route | None = None
        self._floats: FloatSearch | None = None
        byte_metric = self.metric if self.metric in METRICS else "l2"
        self._route_class = choose_route(byte_metric, self.device, self.backend)
        if is_bytes and self.metric in METRICS and self.width <= MAX_WIDTH:
            self._route = self._start(self._route_class, self._stored.rows)
        self._searchable = self._stored.rows

    def _float_search(self) -> FloatSearch:
        if self._floats is None:
            distance, new_index = Distance(self.metric, self.p), partial(Index, device=self.device)
            self._floats = FloatSearch(distance, self._stored.rows, self.route, new_index)
        return self._floats

    def _start(self, route: type[Route], rows: Tensor) -> Route:
        if rows.device == self.device:
            return route(self.metric, rows, self.width)
        return StreamingRoute(self.metric, rows, self.width, route, self.device)

    def _nearest(
        self, search: Route | FloatSearch, queries: Tensor, k: int
    ) -> tuple[Tensor, Tensor]:
        if isinstance(search, FloatSearch):
            return search.nearest(queries, k)
        route = self._route or search
        try:
            return keys.unpack(route.nearest(queries, k))
        except KernelError as error:  # Some kernels are only compiled when a search needs them.
            self._route_class = fall_back(self.metric, self.device, error)
            self._route = self._start(self._route_class, route.references)
            return keys.unpack(self._route.nearest(queries, k))

    def _matching_rows(self, values: Any, name: str) -> Tensor:
        rows = _as_rows(values, name)
        if rows.shape[1] != self.width:
            raise GlyphmatchError(
                f"The {name} have {rows.shape[1]:,} columns but the references have {self.width:,}."
            )
        return rows


def check_k(k: object, references: int) -> int:
    count = check_integer("k", k, 1)
    if count > references:
        raise GlyphmatchError(f"k={count:,} is more than the {references:,} samples stored.")
    return count


def check_power(p: object) -> float:
    if not isinstance(p, Real) or not float(p) > 0:
        raise GlyphmatchError(f"p must be a positive number, not {p!r}.")
    return float(p)


def _as_rows(values: Any, name: str) -> Tensor:
    """uint8 if all are whole numbers 0-255, or else float32 or float64, whichever holds them."""
    tensor = as_tensor(values, name)
    if tensor.ndim < 2:
        raise GlyphmatchError(f"The {name} must have shape (n, ...), not {tuple(tensor.shape)}.")
    rows = tensor.reshape(len(tensor), prod(tensor.shape[1:]))
    if rows.dtype == torch.uint8:
        return rows
    low, high = value_range(rows, name)
    if max(-low, high) > MAX_MAGNITUDE:
        raise GlyphmatchError(f"The {name} reach beyond {MAX_MAGNITUDE:g}; scale them down.")
    if low >= 0 and high <= 255 and _are_whole(rows):
        return new_zeros(tuple(rows.shape), torch.uint8, rows.device).copy_(rows)
    return rows.float() if rows.is_floating_point() and rows.itemsize <= 4 else rows.double()


def _are_whole(rows: Tensor) -> bool:
    parts = torch.split(rows, max(1, _VALUES_PER_CHECK // max(rows.shape[1], 1)))
    return not rows.is_floating_point() or not any(part.frac().any() for part in parts)


def _copy(rows: Tensor, width: int, device: torch.device) -> Tensor:
    """Padded with zeros to `width` columns, which changes no distance."""
    padded = new_zeros((len(rows), width), rows.dtype, device)
    copy_rows(rows, padded[:, : rows.shape[1]])
    return padded
