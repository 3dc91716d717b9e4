"""The search of one block of queries, on one thread."""

from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.threads import blocks
from glyphmatch.search.cpu import layout
from glyphmatch.search.cpu.candidates import CHUNK, new_workspace
from glyphmatch.search.cpu.layout import Bytes, Rows
from glyphmatch.search.cpu.lower_bounds import Sketcher, rounded_bound
from glyphmatch.search.cpu.ordering import similar_together
from glyphmatch.search.cpu.scan import Bound, scanner
from glyphmatch.search.cpu.shortlist import new_shortlists, stages
from glyphmatch.search.cpu.tiles import has_narrow_sums

_BYTES_COMPARED_BETWEEN_INTERRUPTS = 5 * 10**9


@dataclass(frozen=True)
class Snapshot:
    """The references as one search reads them, which later additions leave as they are."""

    operation: int
    width: int
    rows: Rows
    sketches: dict[str, tuple[Sketcher, Rows]]
    """The "coarse" and the "fine" ones, if they have been made."""


def search_block(
    references: Snapshot,
    queries: Bytes,
    chunks: NDArray[np.int64],
    k: int,
    stop: Event,
    speculate: bool = True,
) -> NDArray[np.int64]:
    """The k smallest keys within these chunks of references, in order."""
    order, sketches = np.arange(len(queries)), dict(references.sketches)
    if len(queries) < layout.FEWEST_FOR_PANELS:
        sketches.pop("coarse", None)
    sketched = {name: sketcher.of_queries(queries) for name, (sketcher, _) in sketches.items()}
    if "coarse" in sketched:
        similar_together(sketched["coarse"][0], order)
        queries = queries[order]
        sketched = {name: (own[order], errors[order]) for name, (own, errors) in sketched.items()}
    rows = layout.query_rows(references.operation, queries, references.width)
    bounds = {
        name: sketcher.bound(stored, *sketched[name])
        for name, (sketcher, stored) in sketches.items()
    }
    # No bound serves the first chunk, which sets the limits.
    if has_narrow_sums(references.operation) and len(rows.panels) and len(chunks) > 1:
        bounds["rounded"] = rounded_bound(references.rows, queries, references.width)
    no_bound = Bound(references.rows, rows, 0.0, np.zeros(0))
    filters = [bounds.get(name, no_bound) for name in ("coarse", "fine", "rounded")]
    scan, lists, work = (
        scanner(references.operation),
        new_shortlists(len(queries), k),
        new_workspace(),
    )
    plan = stages(len(chunks), k) if speculate else [(len(chunks), k)]
    run_length = max(1, _BYTES_COMPARED_BETWEEN_INTERRUPTS // (queries.size * CHUNK))
    start = 0
    for end, keep in plan:
        for run in blocks(end - start, run_length):
            if stop.is_set():
                return lists.keys[:, :k]
            scan(references.rows, rows, *filters, chunks[start:end][run], lists, keep, work)
        start = end
    best = np.sort(lists.keys[:, :k])
    if len(plan) > 1 and (short := lists.lengths < k).any():
        best[short] = search_block(references, queries[short], chunks, k, stop, speculate=False)
    return best[order.argsort()]
