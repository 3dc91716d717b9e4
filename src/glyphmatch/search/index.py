"""The public face of the search: checks, batches and progress."""

from collections.abc import Callable
from math import prod
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from glyphmatch._utils.devices import resolve_device
from glyphmatch._utils.tensors import GrowingTensor, as_tensor, copy_rows, new_zeros, value_range
from glyphmatch._utils.threads import blocks
from glyphmatch.errors import GlyphmatchError, check_choice, check_integer
from glyphmatch.search import keys
from glyphmatch.search.cuda import KernelError
from glyphmatch.search.cuda.memory import storage_device
from glyphmatch.search.cuda.streaming import StreamingRoute
from glyphmatch.search.route import METRICS, Route, padded_width
from glyphmatch.search.selection import BACKENDS, choose_route, fall_back

# The widest rows whose squared distance fits an int32.
MAX_WIDTH = 32_768
_VALUES_PER_CHECK = 1 << 20

Progress = Callable[[int], object]


class Index:
    """Exact k-nearest-neighbour search over rows of bytes.

    Args:
        references: (n, ...) array or tensor of whole numbers 0-255. Trailing dimensions are
            flattened, to at most 32,768 columns. The index keeps its own copy.
        metric: "match" counts unequal positions, "l1" sums absolute differences and "l2" sums
            squared differences.
        device: "cpu", "cuda", "cuda:N" or "auto".
        backend: "auto" takes the fastest route and "plain" batched torch operations.
            The answers are the same.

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
    ) -> None:
        self.metric = check_choice("metric", metric, METRICS)
        self.backend = check_choice("backend", backend, BACKENDS)
        self.device = resolve_device(device)
        rows = _byte_rows(references, "references")
        self.width = rows.shape[1]
        if len(rows) == 0:
            raise GlyphmatchError("An index needs at least one reference row.")
        if not 1 <= self.width <= MAX_WIDTH:
            raise GlyphmatchError(f"Rows must have 1 to {MAX_WIDTH:,} columns, not {self.width:,}.")
        home = storage_device(len(rows) * padded_width(self.width), self.device)
        self._stored = GrowingTensor(_padded_copy(rows, home))
        self._start(choose_route(self.metric, self.device, self.backend))
        self._adding = Lock()

    def __len__(self) -> int:
        return len(self._route.references)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.references.clone(), self.metric, self.device, self.backend)

    @property
    def references(self) -> Tensor:
        """The stored rows, uint8 of shape (n, width). Do not write to them."""
        return self._stored.rows[:, : self.width]

    @property
    def route(self) -> str:
        """The route that searches take: "numba", "triton" or "plain"."""
        return self._route.name

    def add(self, rows: Any) -> None:
        """Append references. They are numbered on from the present ones."""
        new = self._matching_rows(rows, "new rows")
        with self._adding:
            held = self._stored.rows
            needed = (len(held) + len(new)) * held.shape[1]
            home = storage_device(needed, held.device, held=held.numel())
            if home != held.device:
                self._stored = GrowingTensor(held.to(home))
                self._start(self._route_class)
            self._stored.append(_padded_copy(new, home))
            self._route.extend(self._stored.rows)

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
            (distances, indices), int64 tensors of shape (n, k) on the index's device.
        """
        rows = self._matching_rows(queries, "queries")
        k = check_k(k, len(self))
        if batch_size is None:
            batch_size = self._route.batch_size(k)
        step = check_integer("batch_size", batch_size, 1)
        results = None
        for batch in blocks(len(rows), step):
            nearest = self._nearest(_padded_copy(rows[batch], self.device), k)
            if len(nearest) == len(rows):
                results = keys.unpack(nearest)
            else:
                results = results or self._blank_results(len(rows), k)
                for part, whole in zip(keys.unpack(nearest), results, strict=True):
                    copy_rows(part, whole[batch])
            if progress:
                progress(len(nearest))
        return results or self._blank_results(0, k)

    def _blank_results(self, count: int, k: int) -> tuple[Tensor, Tensor]:
        shape = (count, k)
        return new_zeros(shape, torch.int64, self.device), new_zeros(
            shape, torch.int64, self.device
        )

    def _start(self, route: type[Route]) -> None:
        rows = self._stored.rows
        self._route_class = route
        self._route: Route = (
            route(self.metric, rows, self.width)
            if rows.device == self.device
            else StreamingRoute(self.metric, rows, self.width, route, self.device)
        )

    def _nearest(self, queries: Tensor, k: int) -> Tensor:
        try:
            return self._route.nearest(queries, k)
        except KernelError as error:  # Some kernels are only compiled when a search needs them.
            self._start(fall_back(self.metric, self.device, error))
            return self._route.nearest(queries, k)

    def _matching_rows(self, values: Any, name: str) -> Tensor:
        rows = _byte_rows(values, name)
        if rows.shape[1] != self.width:
            raise GlyphmatchError(
                f"The {name} have {rows.shape[1]:,} columns but the references have {self.width:,}."
            )
        return rows


def check_k(k: object, references: int) -> int:
    count = check_integer("k", k, 1)
    if count > references:
        raise GlyphmatchError(f"k={count:,} is more than the {references:,} stored examples.")
    return count


def _rebuild(references: Tensor, metric: str, device: torch.device, backend: str) -> Index:
    return Index(references, metric, device, backend=backend)


def _byte_rows(values: Any, name: str) -> Tensor:
    tensor = as_tensor(values, name)
    if tensor.ndim < 2:
        raise GlyphmatchError(f"The {name} must have shape (n, ...), not {tuple(tensor.shape)}.")
    rows = tensor.reshape(len(tensor), prod(tensor.shape[1:]))
    if rows.dtype == torch.uint8:
        return rows
    low, high = value_range(rows, name)
    if low < 0 or high > 255:
        raise GlyphmatchError(f"The {name} must lie in 0-255, but run from {low:g} to {high:g}.")
    if rows.is_floating_point():
        parts = torch.split(rows, max(1, _VALUES_PER_CHECK // max(rows.shape[1], 1)))
        if any(value_range(part.frac(), name)[1] for part in parts):
            raise GlyphmatchError(f"The {name} must be whole numbers 0-255, but contain fractions.")
    return new_zeros(tuple(rows.shape), torch.uint8, rows.device).copy_(rows)


def _padded_copy(rows: Tensor, device: torch.device) -> Tensor:
    count, width = rows.shape
    padded = new_zeros((count, padded_width(width)), torch.uint8, device)
    copy_rows(rows, padded[:, :width])
    return padded
