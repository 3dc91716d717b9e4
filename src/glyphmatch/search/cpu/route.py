"""Shares a search among threads, and decides when sketches are worth making."""

from functools import cache, lru_cache, partial
from threading import Event, Lock

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.threads import blocks, run_all
from glyphmatch.search.cpu.block import Snapshot, search_block
from glyphmatch.search.cpu.candidates import CHUNK
from glyphmatch.search.cpu.layout import Bytes
from glyphmatch.search.cpu.lower_bounds import FEWEST_REFERENCES, Sketcher, fit_sketchers
from glyphmatch.search.cpu.references import ReferenceLayout
from glyphmatch.search.cpu.tiles import DIFFERENCES, PANEL, SQUARES
from glyphmatch.search.route import KernelError, Route
from glyphmatch.search.verification import compare_with_plain, hard_rows

# Queries of one block share each reference that is fetched, but must stay in cache themselves.
_BYTES_PER_QUERY_BLOCK = 5 << 20
_MOST_QUERIES_PER_BLOCK = 5120
_BYTES_COMPARED_WORTH_A_THREAD = 10**8
# Sketches cost about as much as this many queries, plus this many pairs to fit. They are made
# once as much has been spent without them, so a small job never pays for them.
_QUERIES_WORTH_SKETCHES = 128
_PAIRS_WORTH_SKETCHES = 5 * 10**6
# A scan for fewer queries is bound by memory, and takes as long as one for this many.
_LEAST_QUERIES_CHARGED = 16


class NumbaRoute(Route):
    name = "numba"

    def __init__(self, metric: str, references: Tensor, width: int) -> None:
        self._layout = ReferenceLayout({"l2": SQUARES, "l1": DIFFERENCES}.get(metric, 1), width)
        self._sketchers: dict[str, Sketcher] = {}
        self._fitted_on = 0
        self._queries_asked = 0
        self._preparing = Lock()
        super().__init__(metric, references, width)

    def extend(self, references: Tensor) -> None:
        with self._preparing:
            added = references.numpy()[len(self.references) :]
            self.references = references
            self._prepare(added)

    def batch_size(self, k: int) -> int:
        return 4 * torch.get_num_threads() * self._block_size(k)

    def nearest(self, queries: Tensor, k: int) -> Tensor:
        try:
            with self._preparing:
                self._queries_asked += max(len(queries), _LEAST_QUERIES_CHARGED)
                prepared = self._prepare(queries.numpy())
            self._verify(self.metric, prepared.operation, bool(prepared.sketches))
        except MemoryError:
            raise
        except Exception as error:  # A failing compiler can raise anything.
            raise KernelError(str(error) or type(error).__name__) from error
        return self._search(prepared, queries, k)

    @staticmethod
    @cache
    def _verify(metric: str, operation: int, with_sketches: bool) -> None:
        count, width = (1003, 192) if with_sketches else (299, 64)
        rows = hard_rows(count, width, (1 << operation) - 1 if operation > 0 else 255)
        route = NumbaRoute(metric, rows, width)
        if with_sketches:
            route._fit_sketchers(operation)
        search = partial(route._search, route._prepare(rows.numpy()))
        for queries, k in ((37, 2), (1, 1)):
            compare_with_plain(search, metric, rows, queries, k)

    def _search(self, prepared: Snapshot, queries: Tensor, k: int) -> Tensor:
        rows = queries.numpy()
        query_blocks, parts = self._share_out(prepared, len(rows), k)
        order = _scattered(-(-len(prepared.rows.data) // CHUNK))
        keys = np.empty((len(rows), parts, k), np.int64)
        stop = Event()

        def search(task: tuple[slice, int]) -> None:
            block, part = task
            chunks = order[part::parts].copy()
            keys[block, part] = search_block(prepared, rows[block], chunks, k, stop)

        try:
            run_all(search, [(block, part) for block in query_blocks for part in range(parts)])
        finally:
            stop.set()
        best = keys.reshape(len(rows), -1)
        return torch.from_numpy(best if parts == 1 else np.sort(best)[:, :k])

    def _prepare(self, new_rows: Bytes) -> Snapshot:
        references = self.references.numpy()
        if self.metric == "match":
            planes = int(new_rows.max(initial=0)).bit_length()
            if planes > self._layout.operation:
                self._layout = ReferenceLayout(planes, self.width)
                self._sketchers, self._fitted_on = {}, 0
        operation, rows = self._layout.operation, self._layout.of(references)
        if self._needs_new_sketches():
            self._fit_sketchers(operation)
        sketches = {
            name: (each, each.of_references(references)) for name, each in self._sketchers.items()
        }
        return Snapshot(operation, self.width, rows, sketches)

    def _fit_sketchers(self, operation: int) -> None:
        self._sketchers = fit_sketchers(operation, self.references.numpy(), self.width)
        self._fitted_on = len(self.references)

    def _needs_new_sketches(self) -> bool:
        count = len(self.references)
        if count < max(FEWEST_REFERENCES, 2 * self._fitted_on):
            return False
        return (self._queries_asked - _QUERIES_WORTH_SKETCHES) * count >= _PAIRS_WORTH_SKETCHES

    def _block_size(self, k: int) -> int:
        per_query = self.references.shape[1] + 2 * k
        return (
            max(1, min(_BYTES_PER_QUERY_BLOCK // per_query, _MOST_QUERIES_PER_BLOCK) // PANEL)
            * PANEL
        )

    def _share_out(self, prepared: Snapshot, queries: int, k: int) -> tuple[list[slice], int]:
        """Blocks of queries, and into how many parts to cut the references for each."""
        scanned = prepared.sketches["fine"][1] if "fine" in prepared.sketches else prepared.rows
        work = max(queries, 8) * scanned.data.size
        threads = max(1, min(torch.get_num_threads(), work // _BYTES_COMPARED_WORTH_A_THREAD))
        rounds = -(-queries // (threads * self._block_size(k)))
        size = -(-queries // (threads * rounds * PANEL)) * PANEL
        query_blocks = blocks(queries, size)
        return query_blocks, max(1, threads // len(query_blocks))


@lru_cache(maxsize=16)
def _scattered(count: int) -> NDArray[np.int64]:
    """An order of chunks that samples all of sorted references early, to tighten the limits."""
    return np.argsort(np.arange(count) * 0.6180339887 % 1, kind="stable")
