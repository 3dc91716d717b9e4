"""Shares a search among threads, and decides when summaries are worth making."""

from dataclasses import dataclass
from functools import lru_cache
from threading import Event, Lock

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.search.cpu import layout, shortlist
from glyphmatch.search.cpu.layout import Bytes, Rows
from glyphmatch.search.cpu.references import Derived, ReferenceLayout
from glyphmatch.search.cpu.scan import CHUNK, Bound, new_best, new_sieve, scanner
from glyphmatch.search.cpu.summaries import Summariser, summary_size
from glyphmatch.search.cpu.tiles import DIFFERENCES, PANEL, SQUARES
from glyphmatch.search.route import Route
from glyphmatch.tensors import aligned_zeros
from glyphmatch.threads import blocks, run_all

# A block of queries and its shortlists should stay in a core's second-level cache.
_BYTES_PER_QUERY_BLOCK = 512 << 10
# Work is counted in bytes compared, of which a core does some hundred billion a second.
_WORK_WORTH_A_THREAD = 10**8
_WORK_BETWEEN_INTERRUPTS = 5 * 10**9
# Summaries take about as long to fit as this many pairs take to compare in full...
_PAIRS_WORTH_SUMMARIES = 3 * 10**7
# ...and with this many references, even single queries soon repay them.
_REFERENCES_WORTH_SUMMARIES = 30_000
_FEWEST_REFERENCES_FOR_SUMMARIES = 2000


class _Summaries:
    def __init__(self, operation: int, references: Bytes, width: int) -> None:
        self.fitted_on = len(references)
        self.summariser = Summariser(operation, references, width)
        self._bytes = Derived(self.summariser.padded_size, self.summariser.write)
        self._layout = ReferenceLayout(operation, self.summariser.size)

    def of(self, references: Bytes) -> Rows:
        return self._layout.of(self._bytes.of(references))


@dataclass(frozen=True)
class _Prepared:
    """What one search reads, which later additions leave as it is."""

    operation: int
    rows: Rows
    summary_rows: Rows
    summariser: Summariser | None


class NumbaRoute(Route):
    name = "numba"

    def __init__(self, metric: str, references: Tensor, width: int) -> None:
        self._layout = ReferenceLayout({"l2": SQUARES, "l1": DIFFERENCES}.get(metric, 1), width)
        self._summaries: _Summaries | None = None
        self._pairs_compared = 0
        self._preparing = Lock()
        super().__init__(metric, references, width)

    def extend(self, references: Tensor) -> None:
        with self._preparing:
            added = references.numpy()[len(self.references) :]
            self.references = references
            self._prepare(added)

    def batch_size(self, k: int) -> int:
        return 16 * torch.get_num_threads() * self._block_size(k)

    def nearest(self, queries: Tensor, k: int) -> Tensor:
        rows = queries.numpy()
        with self._preparing:
            self._pairs_compared += len(rows) * len(self.references)
            prepared = self._prepare(rows)
        query_blocks, parts = self._share_out(prepared, len(rows), k)
        order = _scattered(-(-len(prepared.rows.data) // CHUNK))
        keys = np.empty((len(rows), parts, k), np.int64)
        stop = Event()

        def search(task: tuple[slice, int]) -> None:
            block, part = task
            chunks = order[part::parts].copy()
            keys[block, part] = self._scan(prepared, rows[block], chunks, k, stop)

        try:
            run_all(search, [(block, part) for block in query_blocks for part in range(parts)])
        finally:
            stop.set()
        best = keys.reshape(len(rows), -1)
        return torch.from_numpy(best if parts == 1 else np.sort(best)[:, :k])

    def _prepare(self, new_rows: Bytes) -> _Prepared:
        references = self.references.numpy()
        if self.metric == "match":
            planes = int(new_rows.max(initial=0)).bit_length()
            if planes > self._layout.operation:
                self._layout = ReferenceLayout(planes, self.width)
        elif self._needs_new_summaries():
            self._summaries = _Summaries(self._layout.operation, references, self.width)
        operation, rows = self._layout.operation, self._layout.of(references)
        if self._summaries is None:
            return _Prepared(operation, rows, rows, None)
        return _Prepared(
            operation, rows, self._summaries.of(references), self._summaries.summariser
        )

    def _needs_new_summaries(self) -> bool:
        count = len(self.references)
        if self._summaries:
            return count >= 2 * self._summaries.fitted_on
        if count < _FEWEST_REFERENCES_FOR_SUMMARIES or not summary_size(self.width):
            return False
        return (
            count >= _REFERENCES_WORTH_SUMMARIES or self._pairs_compared >= _PAIRS_WORTH_SUMMARIES
        )

    def _block_size(self, k: int) -> int:
        per_query = self.references.shape[1] + 2 * shortlist.capacity(k)
        return min(max(1, _BYTES_PER_QUERY_BLOCK // per_query // PANEL), 512 // PANEL) * PANEL

    def _share_out(self, prepared: _Prepared, queries: int, k: int) -> tuple[list[slice], int]:
        """Blocks of queries, and into how many parts to cut the references for each."""
        work = max(queries, 8) * prepared.summary_rows.data.size
        threads = max(1, min(torch.get_num_threads(), work // _WORK_WORTH_A_THREAD))
        rounds = -(-queries // (threads * self._block_size(k)))
        size = -(-queries // (threads * rounds * PANEL)) * PANEL
        query_blocks = blocks(queries, size)
        return query_blocks, max(1, threads // len(query_blocks))

    def _scan(
        self, prepared: _Prepared, queries: Bytes, chunks: NDArray[np.int64], k: int, stop: Event
    ) -> NDArray[np.int64]:
        rows = layout.query_rows(prepared.operation, queries, self.width)
        bound = Bound(prepared.rows, rows, 0.0, 0.0)
        if summariser := prepared.summariser:
            summaries = aligned_zeros((len(queries), summariser.padded_size))
            summariser.write(queries, summaries)
            summary_rows = layout.query_rows(prepared.operation, summaries, summariser.size)
            bound = Bound(prepared.summary_rows, summary_rows, summariser.gain, summariser.margin)
        scan, best, sieve = scanner(prepared.operation), new_best(len(queries), k), new_sieve()
        for run in blocks(len(chunks), max(1, _WORK_BETWEEN_INTERRUPTS // (queries.size * CHUNK))):
            if stop.is_set():
                break
            scan(prepared.rows, rows, bound, chunks[run], best, sieve)
        best.shortlists.sort()
        return best.shortlists[:, :k]


@lru_cache(maxsize=16)
def _scattered(count: int) -> NDArray[np.int64]:
    """An order of chunks that samples all of sorted references early, to tighten the limits."""
    return np.argsort(np.arange(count) * 0.6180339887 % 1, kind="stable")
