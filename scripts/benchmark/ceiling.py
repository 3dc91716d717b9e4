"""The most that this CPU can compare: the search's innermost tile, on rows that stay in cache."""

import numpy as np
import torch
from numba import njit
from timing import settled

from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch._utils.threads import run_all
from glyphmatch.search.cpu import layout, tiles
from glyphmatch.search.cpu.references import ReferenceLayout
from glyphmatch.search.cpu.tiles import tile
from glyphmatch.search.route import padded_width

_OPERATIONS = {"l2": tiles.SQUARES, "l1": tiles.DIFFERENCES, "match": 2}
_TILES = 200_000


def pairs_per_second(metric: str, width: int) -> float:
    operation, threads = _OPERATIONS[metric], torch.get_num_threads()
    height = tiles.tile_height(operation)
    rows = aligned_zeros((tiles.PANEL, padded_width(width)))
    references = ReferenceLayout(operation, width).of(rows)
    queries = layout.query_rows(operation, rows, width)

    @njit(nogil=True)
    def repeat(references, queries, out):
        numbers = np.arange(2 * height)
        for step in range(_TILES):
            tile(operation, references, step % 2 * height, queries, 0, numbers, out)

    def run(_: int) -> None:
        repeat(references, queries, aligned_zeros((4 * height * tiles.PANEL,)).view(np.int32))

    run(0)
    seconds, _ = settled(lambda: run_all(run, range(threads)))
    return threads * _TILES * height * tiles.PANEL / seconds
