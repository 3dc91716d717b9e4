"""Choosing among tiles by the clock, as which is fastest depends on the card."""

import logging
from collections.abc import Callable, Sequence
from time import perf_counter

import torch
from torch import Tensor

from glyphmatch._utils.devices import synchronize
from glyphmatch.search.cuda.tiles import ProductTile

_RUNS = 3

_log = logging.getLogger(__name__)


def fastest_tile(
    run: Callable[[ProductTile], Tensor], trusted: ProductTile, rivals: Sequence[ProductTile]
) -> ProductTile:
    """The fastest of `trusted` and those rivals that run and give its answer."""
    expected = run(trusted)
    sound = [trusted, *(tile for tile in rivals if _agrees(run, tile, expected))]
    # Taking turns keeps the card's rising clock from favouring the last tile.
    timings = [(_seconds(run, tile, expected.device), tile) for _ in range(_RUNS) for tile in sound]
    _log.debug("Seconds for each tile: %s", timings)
    return min(timings, key=lambda timing: timing[0])[1]


def _agrees(run: Callable[[ProductTile], Tensor], tile: ProductTile, expected: Tensor) -> bool:
    try:
        if torch.equal(run(tile), expected):
            return True
        reason = "its answers differ"
    except torch.OutOfMemoryError:
        return False
    except Exception as error:  # A failing compiler can raise anything.
        reason = repr(error)
    _log.warning("Not using %s: %s", tile, reason)
    return False


def _seconds(
    run: Callable[[ProductTile], Tensor], tile: ProductTile, device: torch.device
) -> float:
    synchronize(device)
    start = perf_counter()
    run(tile)
    synchronize(device)
    return perf_counter() - start
