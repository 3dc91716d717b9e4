"""Filter and refine: lower bounds pick candidates, whose full distances are then computed.

A coarse bound drops the rows that no query of a panel needs, and a fine one drops single pairs.
Where that is missing or leaves too many, a bound from rounded queries may serve in its place.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch._utils.jit import lean_kernel
from glyphmatch.search.cpu.candidates import (
    CHUNK,
    IDLE_LANE,
    NO_LIMIT,
    TOO_MANY,
    Workspace,
    list_marked,
    list_rows,
    mark_distances,
    mark_sketches,
    measure_candidates,
    set_first_limits,
)
from glyphmatch.search.cpu.layout import Rows
from glyphmatch.search.cpu.shortlist import Shortlists, capacity, cut
from glyphmatch.search.cpu.tiles import (
    PANEL,
    ROUNDED_SQUARES,
    SQUARES,
    has_narrow_sums,
    list_near_any,
    sketch_operation,
    tile_height,
)
from glyphmatch.search.keys import NO_KEY, ROW_BITS, ROW_MASK

# A bound that leaves too many is skipped, for twice as many steps each time up to this many.
_LONGEST_BACKOFF = 31
# The coarse bound costs about a quarter of the step that it may save.
_MOST_ROWS = CHUNK * 3 // 4


class Bound(NamedTuple):
    """Sketches are at most `gain * distance` plus the query's margin apart.

    A gain of 0 means that there are no sketches.
    """

    references: Rows
    queries: Rows
    gain: float
    margins: NDArray[np.float64]


@cache
def scanner(operation: int) -> Callable[..., None]:
    """The scan, compiled for one operation."""
    sketching = sketch_operation(operation)
    height, sketch_height = tile_height(operation), tile_height(sketching)
    rounds_queries = has_narrow_sums(operation)
    # With more candidates of the bound, whole tiles are cheaper than single distances.
    most_candidates = CHUNK * PANEL // (32 if operation > 0 else 10)

    @lean_kernel
    def scan(
        references: Rows,
        queries: Rows,
        coarse: Bound,
        fine: Bound,
        rounded: Bound,
        chunks: NDArray[np.int64],
        lists: Shortlists,
        keep: int,
        work: Workspace,
    ) -> None:
        coarse_backoff = coarse_skips = fine_backoff = fine_skips = rounded_backoff = (
            rounded_skips
        ) = 0
        for chunk in chunks:
            first = chunk * CHUNK
            for base in range(0, len(lists.keys), PANEL):
                count, found = min(CHUNK, len(references.data) - first), TOO_MANY
                _set_limits(work, lists, base, first)
                # A panel's queries all get their first limits in the same step.
                has_limits = lists.worst_keys[base] != NO_KEY
                coarse_skips -= 1
                fine_skips -= 1
                rounded_skips -= 1
                if operation < 0 and coarse.gain > 0 and has_limits and coarse_skips < 0:
                    _widen_limits(work, coarse, base, operation == SQUARES)
                    left, right = coarse.references, coarse.queries
                    panel, limits, rows = base // PANEL, work.sketch_limits, work.rows
                    count = list_near_any(sketching, left, first, right, panel, limits, rows, count)
                    coarse_backoff = coarse_skips = _backoff(coarse_backoff, count > _MOST_ROWS)
                else:
                    list_rows(work, first, count)
                if fine.gain > 0 and has_limits and fine_skips < 0:
                    _widen_limits(work, fine, base, operation == SQUARES)
                    left, right = fine.references, fine.queries
                    mark_sketches(sketching, sketch_height, left, count, right, base, work)
                    found = list_marked(work, count, most_candidates)
                    fine_backoff = fine_skips = _backoff(fine_backoff, found == TOO_MANY)
                is_open = found == TOO_MANY and has_limits and rounded_skips < 0
                if rounds_queries and rounded.gain > 0 and is_open:
                    _widen_limits(work, rounded, base, True)
                    left, right = rounded.references, rounded.queries
                    mark_sketches(ROUNDED_SQUARES, height, left, count, right, base, work)
                    found = list_marked(work, count, most_candidates)
                    rounded_backoff = rounded_skips = _backoff(rounded_backoff, found == TOO_MANY)
                measure_candidates(operation, references, queries, base, work, found)
                if found == TOO_MANY:
                    mark_distances(operation, height, references, count, queries, base, work)
                    if not has_limits and 2 * keep <= count and len(queries.panels):
                        set_first_limits(work, count, keep)
                        _adopt_limits(work, lists, base)
                    found = list_marked(work, count, CHUNK * PANEL)
                _keep(lists, keep, base, work, found)
        for query in range(len(lists.keys)):
            if lists.lengths[query] > keep:
                cut(lists, query, keep)

    return scan


@lean_kernel
def _backoff(last: int, has_failed: bool) -> int:
    return min(2 * last + 1, _LONGEST_BACKOFF) if has_failed else 0


@lean_kernel
def _set_limits(work: Workspace, lists: Shortlists, base: int, first: int) -> None:
    for lane in range(PANEL):
        work.limits[lane] = IDLE_LANE
    for lane in range(min(PANEL, len(lists.keys) - base)):
        worst = lists.worst_keys[uint64(base + lane)]
        # An equal distance only counts from an earlier row.
        work.limits[lane] = min((worst >> ROW_BITS) + (first <= worst & ROW_MASK), NO_LIMIT)


@lean_kernel
def _widen_limits(work: Workspace, bound: Bound, base: int, squared: bool) -> None:
    """Turn limits on distances into limits on the sketches' distances."""
    for lane in range(PANEL):
        limit = float(max(work.limits[lane], 1) - 1)
        margin = bound.margins[uint64(min(base + lane, len(bound.margins) - 1))]
        reach = (np.sqrt(limit) if squared else limit) * bound.gain + margin
        reach *= 1 + 1e-9  # A bound can be met exactly, so rounding must not lower it.
        widened = np.int32(min((reach * reach if squared else reach) + 1, NO_LIMIT))
        work.sketch_limits[lane] = widened if work.limits[lane] > 0 else IDLE_LANE


@lean_kernel
def _adopt_limits(work: Workspace, lists: Shortlists, base: int) -> None:
    for lane in range(min(PANEL, len(lists.keys) - base)):
        lists.worst_keys[base + lane] = np.int64(work.limits[lane] - 1) << ROW_BITS | ROW_MASK


@lean_kernel
def _keep(lists: Shortlists, keep: int, base: int, work: Workspace, found: int) -> None:
    keys, lengths, worst_keys = lists
    full = capacity(keep)
    for at in range(found):
        place = work.candidates[at]
        query = base + place % PANEL
        key = (
            np.int64(work.distances[uint64(place)]) << ROW_BITS | work.rows[uint64(place // PANEL)]
        )
        length = lengths[uint64(query)]
        keys[uint64(query), uint64(length)] = key
        length += key < worst_keys[uint64(query)]
        lengths[uint64(query)] = length
        if length == full:
            cut(lists, query, keep)
