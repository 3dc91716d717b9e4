"""The shortlist on a CPU: a heap for each query, whose limit tightens with every row scored."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import uint64
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.jit import kernel, lean_kernel
from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch._utils.threads import blocks, run_all
from glyphmatch.search.cpu.tiles import PANEL, lowest_set_bit, prefetch
from glyphmatch.search.floats.cpu_rows import PRODUCTS, Doubles, fold, new_terms, term_of
from glyphmatch.search.floats.cpu_vectors import TILE_HEIGHT, mark_tile
from glyphmatch.search.floats.shortlist import Shortlist

Numbers = NDArray[np.int64]
Singles = NDArray[np.float32]

_MOST_QUERIES_PER_TASK = 512
_PREFETCH_AHEAD = 6
_VALUES_BETWEEN_INTERRUPTS = 1 << 24
_ROWS_PER_CHUNK = 12 * TILE_HEIGHT
# Points are clipped to this, which only draws them together, so that no difference overflows.
_LARGEST_SINGLE = 1e30


class _Job(NamedTuple):
    """Some queries and their heaps, as the kernels read them."""

    term: int
    p: float
    power: int
    factor: float
    slack: float
    references: NDArray[Any]
    reference_norms: Doubles
    queries: Doubles
    query_norms: Doubles
    best: Doubles
    best_rows: Numbers


class _Panels(NamedTuple):
    """The queries in float32, with a vector lane each."""

    values: Singles
    limits: Singles
    queries: Numbers
    margins: Doubles


class CpuShortlist(Shortlist):
    def offer(self, rows: Tensor, bounds: Tensor) -> None:
        """Only for a new shortlist, and with at least k candidates."""
        numbers, lowest = rows.numpy(), bounds.numpy()
        run_all(
            lambda block: _offer(self._job(block), numbers[block], lowest[block]), self._tasks()
        )

    def scan(self) -> None:
        """Offer every row whose distance in float32 leaves it a chance."""
        count, width = self._references.values.shape

        def scan(rows: slice, block: slice) -> None:
            job = self._job(block)
            _scan(job, _panels(job), rows.start, rows.stop)

        for rows in blocks(count, max(1, _VALUES_BETWEEN_INTERRUPTS // width)):
            run_all(partial(scan, rows), self._tasks())

    def result(self) -> tuple[Tensor, Tensor]:
        best, rows = self._best.numpy(), self._rows.numpy()
        run_all(lambda block: _sort_heaps(best[block], rows[block]), self._tasks())
        return super().result()

    def _tasks(self) -> list[slice]:
        count, threads = len(self._best), torch.get_num_threads()
        tasks = threads * -(-count // (threads * _MOST_QUERIES_PER_TASK))
        return blocks(count, PANEL * -(-count // (tasks * PANEL)))

    def _job(self, block: slice) -> _Job:
        references, reference_norms = (part.numpy() for part in self._references)
        queries, norms, best, rows = (
            part.numpy()[block] for part in (*self._queries, self._best, self._rows)
        )
        distance = self._distance
        metric = term_of(distance), distance.p, distance.power, distance.factor, self._slack
        return _Job(
            *metric, references, reference_norms, queries.astype(np.float64), norms, best, rows
        )


@kernel
def _offer(job: _Job, rows: Numbers, bounds: Doubles) -> None:
    terms = new_terms(job.queries.shape[1])
    for query in range(len(rows)):
        for row in rows[min(query + 1, len(rows) - 1), :_PREFETCH_AHEAD]:
            prefetch(job.references, row)
        for at in range(rows.shape[1]):
            limit, ahead = job.best[query, 0] + job.slack, at + _PREFETCH_AHEAD
            if bounds[query, at] > limit:
                break
            if ahead < rows.shape[1] and bounds[query, ahead] <= limit:
                prefetch(job.references, rows[query, ahead])
            # The heap starts empty. Filled from the end with rising distances, it needs few moves.
            _score(job, query, rows[query, at], terms, max(job.best.shape[1] - 1 - at, 0))


def _panels(job: _Job) -> _Panels:
    (count, width), norms = job.queries.shape, job.query_norms
    points = job.queries / np.where(norms > 0, norms, np.inf)[:, None]
    sizes = np.abs(points).sum(axis=1)
    # That keeps the queries of a tight cluster together, so that most of their tiles end early.
    order = sizes.argsort()
    points = points[np.pad(order, (0, -count % PANEL), "edge")].clip(
        -_LARGEST_SINGLE, _LARGEST_SINGLE
    )
    values = aligned_zeros((len(points) // PANEL, width, 4 * PANEL)).view(np.float32)
    values[:] = points.reshape(-1, PANEL, width).transpose(0, 2, 1)
    # Rounding to float32 moves a query, and any row near it, by less than half of its margin.
    return _Panels(values, np.full(len(points), -1, np.float32), order, 2.0**-22 * sizes)


@kernel
def _scan(job: _Job, panels: _Panels, start: int, stop: int) -> None:
    width = job.queries.shape[1]
    terms, marks = new_terms(width), np.empty(TILE_HEIGHT, np.uint64)
    chunk = np.zeros((_ROWS_PER_CHUNK, width), np.float32)
    for lane in range(len(panels.queries)):
        _set_limit(job, panels, lane)
    for first in range(start, stop, _ROWS_PER_CHUNK):
        rows = min(_ROWS_PER_CHUNK, stop - first)
        for at in range(rows):
            row, norm = job.references[first + at], job.reference_norms[first + at]
            scale = 1 / norm if norm else 0.0
            for column in range(width):
                chunk[at, column] = min(max(row[column] * scale, -_LARGEST_SINGLE), _LARGEST_SINGLE)
        _scan_chunk(job, panels, chunk[:rows], first, marks, terms)


@lean_kernel
def _scan_chunk(
    job: _Job,
    panels: _Panels,
    chunk: Singles,
    first: int,
    marks: NDArray[np.uint64],
    terms: Doubles,
) -> None:
    """`chunk` holds the references from `first` on, and may be read to the end of a tile."""
    for base in range(0, len(panels.limits), PANEL):
        panel, limits = panels.values[base // PANEL], panels.limits[base:]
        for top in range(0, len(chunk), TILE_HEIGHT):
            if job.power == 2:
                mark_tile(2, chunk[top:], panel, limits, marks)
            else:
                mark_tile(1, chunk[top:], panel, limits, marks)
            for at in range(min(TILE_HEIGHT, len(chunk) - top)):
                bits = marks[at]
                while bits:
                    lane = base + lowest_set_bit(bits)
                    bits &= bits - uint64(1)
                    if _score(job, panels.queries[lane], first + top + at, terms, 0):
                        _set_limit(job, panels, lane)


@lean_kernel
def _set_limit(job: _Job, panels: _Panels, lane: int) -> None:
    """To the largest distance that float32 can give a row that belongs in the query's heap."""
    query = panels.queries[lane]
    worst, margin = (job.best[query, 0] + job.slack) / job.factor, panels.margins[query]
    reach = (np.sqrt(worst) + margin) ** 2 if job.power == 2 else worst + margin
    rounding = (1 + 2.0**-23) ** (job.queries.shape[1] + 8)
    panels.limits[lane] = reach * rounding + 1e-30 if job.power else np.inf


@lean_kernel
def _score(job: _Job, query: int, row: int, terms: Doubles, place: int) -> bool:
    """Put the row in the query's heap if it is nearer than that at `place`, and say if it did."""
    found = fold(job.term, job.p, job.queries[query], job.references[row], terms)
    if job.term == PRODUCTS:
        lengths = job.query_norms[query] * job.reference_norms[row]
        found = min(max(1 - found / lengths, 0.0), 2.0) if lengths > 0 else 1.0
    heap, rows = job.best[query], job.best_rows[query]
    if _is_nearer(found, row, heap[place], rows[place]):
        _replace(heap, rows, len(heap), place, found, row)
        return True
    return False


@lean_kernel
def _is_nearer(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    """Without a branch, which could not be predicted."""
    return (distance < other_distance) | (distance == other_distance) & (row < other_row)


@lean_kernel
def _replace(
    heap: Doubles, rows: Numbers, size: int, place: int, distance: float, row: int
) -> None:
    at = uint64(place)
    while at < uint64(size // 2):
        left = at + at + uint64(1)
        right = min(left + uint64(1), uint64(size - 1))
        child = left + uint64(_is_nearer(heap[left], rows[left], heap[right], rows[right]))
        if not _is_nearer(distance, row, heap[child], rows[child]):
            break
        heap[at], rows[at] = heap[child], rows[child]
        at = child
    heap[at], rows[at] = distance, row


@kernel
def _sort_heaps(best: Doubles, best_rows: Numbers) -> None:
    for query in range(len(best)):
        heap, rows = best[query], best_rows[query]
        for end in range(len(heap) - 1, 0, -1):
            worst = heap[0], rows[0]
            _replace(heap, rows, end, 0, heap[end], rows[end])
            heap[end], rows[end] = worst
