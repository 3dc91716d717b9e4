"""Filter and refine: a lower bound picks candidates, whose full distances are then computed."""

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
    list_untiled,
    mark_sketch_tiles,
    mark_tiles,
    measure_candidates,
    set_first_limits,
)
from glyphmatch.search.cpu.layout import Rows
from glyphmatch.search.cpu.shortlist import Shortlists, capacity, cut
from glyphmatch.search.cpu.tiles import PANEL, SQUARES, sketch_operation, tile_height
from glyphmatch.search.keys import NO_KEY, ROW_BITS, ROW_MASK

# A bound that leaves too many is skipped, for twice as many steps each time up to this many.
_LONGEST_BACKOFF = 31


class Bound(NamedTuple):
    """Sketches are at most `gain * distance + margin` apart. A gain of 0 means no sketches."""

    references: Rows
    queries: Rows
    gain: float
    margin: float


@cache
def scanner(operation: int) -> Callable[..., None]:
    """The scan, compiled for one operation."""
    sketching = sketch_operation(operation)
    height, sketch_height = tile_height(operation), tile_height(sketching)
    # With more candidates of the bound, whole tiles are cheaper than single distances.
    most_candidates = CHUNK * PANEL // (32 if operation > 0 else 10)

    @lean_kernel
    def scan(
        references: Rows,
        queries: Rows,
        bound: Bound,
        chunks: NDArray[np.int64],
        lists: Shortlists,
        keep: int,
        work: Workspace,
    ) -> None:
        left, right = bound.references, bound.queries
        backoff = skipping = 0
        for chunk in chunks:
            first = chunk * CHUNK
            for base in range(0, len(lists.keys), PANEL):
                # A panel's queries all get their first limits in the same step.
                has_limits = lists.worst_keys[base] != NO_KEY
                skipping -= 1
                found = TOO_MANY
                if bound.gain > 0 and has_limits and skipping < 0:
                    _set_limits(work, lists, base, first)
                    _widen_limits(work, bound, operation == SQUARES)
                    tiled = mark_sketch_tiles(
                        sketching, sketch_height, left, first, right, base, work
                    )
                    found = list_marked(work, tiled, most_candidates)
                    if found == TOO_MANY:
                        backoff = skipping = min(2 * backoff + 1, _LONGEST_BACKOFF)
                    else:
                        backoff = 0
                        found = list_untiled(
                            sketching, left, first, right, base, work, tiled, found
                        )
                        measure_candidates(operation, references, first, queries, base, work, found)
                if found == TOO_MANY:
                    _set_limits(work, lists, base, first)
                    tiled = mark_tiles(operation, height, references, first, queries, base, work)
                    if not has_limits and 2 * keep <= tiled:
                        set_first_limits(work, tiled, keep)
                        _adopt_limits(work, lists, base)
                    found = list_marked(work, tiled, CHUNK * PANEL)
                    found = list_untiled(
                        operation, references, first, queries, base, work, tiled, found
                    )
                _keep(lists, keep, base, first, work, found)
        for query in range(len(lists.keys)):
            if lists.lengths[query] > keep:
                cut(lists, query, keep)

    return scan


@lean_kernel
def _set_limits(work: Workspace, lists: Shortlists, base: int, first: int) -> None:
    for lane in range(PANEL):
        work.limits[lane] = IDLE_LANE
    for lane in range(min(PANEL, len(lists.keys) - base)):
        worst = lists.worst_keys[uint64(base + lane)]
        # An equal distance only counts from an earlier row.
        work.limits[lane] = (worst >> ROW_BITS) - (first > worst & ROW_MASK)


@lean_kernel
def _widen_limits(work: Workspace, bound: Bound, squared: bool) -> None:
    """Turn limits on distances into limits on the sketches' distances."""
    for lane in range(PANEL):
        limit = float(max(work.limits[lane], 0))
        reach = (np.sqrt(limit) if squared else limit) * bound.gain + bound.margin
        widened = np.int32(min(reach * reach if squared else reach, NO_LIMIT))
        work.limits[lane] = widened if work.limits[lane] >= 0 else IDLE_LANE


@lean_kernel
def _adopt_limits(work: Workspace, lists: Shortlists, base: int) -> None:
    for lane in range(min(PANEL, len(lists.keys) - base)):
        lists.worst_keys[base + lane] = np.int64(work.limits[lane]) << ROW_BITS | ROW_MASK


@lean_kernel
def _keep(lists: Shortlists, keep: int, base: int, first: int, work: Workspace, found: int) -> None:
    keys, lengths, worst_keys = lists
    full = capacity(keep)
    for at in range(found):
        place = work.candidates[at]
        query = base + place % PANEL
        key = np.int64(work.distances[uint64(place)]) << ROW_BITS | first + place // PANEL
        length = lengths[uint64(query)]
        keys[uint64(query), uint64(length)] = key
        length += key < worst_keys[uint64(query)]
        lengths[uint64(query)] = length
        if length == full:
            cut(lists, query, keep)
