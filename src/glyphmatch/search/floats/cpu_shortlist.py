"""The shortlist on a CPU: a heap for each query, whose limit tightens with every row scored."""

from math import inf
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.jit import kernel, lean_kernel
from glyphmatch._utils.threads import blocks, run_all
from glyphmatch.search.cpu.tiles import prefetch
from glyphmatch.search.floats.distances import LANES
from glyphmatch.search.floats.shortlist import Shortlist

Doubles = NDArray[np.float64]
Numbers = NDArray[np.int64]

_SQUARES, _DIFFERENCES, _PRODUCTS, _UNEQUAL, _POWERS, _LARGEST = range(6)
_TERMS = {"l2": _SQUARES, "l1": _DIFFERENCES, "cosine": _PRODUCTS, "match": _UNEQUAL}
_QUERIES_PER_TASK = 128
_PREFETCH_AHEAD = 6


class CpuShortlist(Shortlist):
    def offer(self, rows: Tensor, bounds: Tensor, unit: float) -> None:
        metric, p = self._distance.metric, self._distance.p
        term = _TERMS.get(metric, _LARGEST if p == inf else _POWERS)
        references, reference_norms = (part.numpy() for part in self._references)
        queries, norms = (part.numpy() for part in self._queries)

        def offer_block(block: slice) -> None:
            _offer(
                term,
                p,
                references,
                reference_norms,
                queries[block].astype(np.float64),
                norms[block],
                rows.numpy()[block if len(rows) > 1 else slice(None)],
                bounds.numpy()[block if len(bounds) > 1 else slice(None)],
                unit,
                self._slack,
                self._best.numpy()[block],
                self._rows.numpy()[block],
            )

        run_all(offer_block, blocks(len(queries), _QUERIES_PER_TASK))

    def result(self) -> tuple[Tensor, Tensor]:
        _sort_heaps(self._best.numpy(), self._rows.numpy())
        return super().result()


@kernel
def _offer(
    term: int,
    p: float,
    references: NDArray[Any],
    reference_norms: Doubles,
    queries: Doubles,
    query_norms: Doubles,
    rows: Numbers,
    bounds: NDArray[np.float32],
    unit: float,
    slack: float,
    best: Doubles,
    best_rows: Numbers,
) -> None:
    terms = np.empty(queries.shape[1] + -queries.shape[1] % LANES)
    for query in range(len(queries)):
        numbers, lowest = rows[min(query, len(rows) - 1)], bounds[min(query, len(bounds) - 1)]
        heap, heap_rows = best[query], best_rows[query]
        limit = (heap[0] + slack) / unit
        if query + 1 < len(rows):
            for row in rows[query + 1, :_PREFETCH_AHEAD]:
                prefetch(references, row)
        for at in range(len(numbers)):
            if lowest[at] > limit:
                continue
            ahead = min(at + _PREFETCH_AHEAD, len(numbers) - 1)
            if len(rows) > 1 and lowest[ahead] <= limit:
                prefetch(references, numbers[ahead])
            row = numbers[at]
            found = _fold(term, p, queries[query], references[row], terms)
            if term == _PRODUCTS:
                lengths = query_norms[query] * reference_norms[row]
                found = min(max(1 - found / lengths, 0.0), 2.0) if lengths > 0 else 1.0
            if (found, row) < (heap[0], heap_rows[0]):
                _replace_worst(heap, heap_rows, len(heap), found, row)
                limit = (heap[0] + slack) / unit


@lean_kernel
def _fold(term: int, p: float, query: Doubles, row: NDArray[Any], terms: Doubles) -> float:
    """As `distances._fold`. Each term has a loop of its own, so that each is vectorised."""
    width = len(query)
    for at in range(width, len(terms)):
        terms[uint64(at)] = 0
    if term == _SQUARES:
        for at in range(width):
            terms[at] = (query[at] - row[at]) * (query[at] - row[at])
    elif term == _PRODUCTS:
        for at in range(width):
            terms[at] = query[at] * row[at]
    elif term == _UNEQUAL:
        for at in range(width):
            terms[at] = query[at] != row[at]
    else:
        for at in range(width):
            terms[at] = abs(query[at] - row[at])
    total = 0.0
    if term == _LARGEST:
        for at in range(width):
            total = max(total, terms[at])
        return total
    if term == _POWERS:
        for at in range(width):
            terms[at] **= p
    for at in range(LANES, len(terms)):
        terms[uint64(at)] += terms[uint64(at - LANES)]
    for at in range(len(terms) - LANES, len(terms)):
        total += terms[uint64(at)]
    return total


@lean_kernel
def _replace_worst(heap: Doubles, rows: Numbers, size: int, distance: float, row: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and (heap[child + 1], rows[child + 1]) > (heap[child], rows[child]):
            child += 1
        if (heap[child], rows[child]) <= (distance, row):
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
            _replace_worst(heap, rows, end, heap[end], rows[end])
            heap[end], rows[end] = worst
