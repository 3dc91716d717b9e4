"""The one place that decides which route a search takes."""

import logging
from functools import cache

import numpy as np
import torch
from torch import Tensor

from glyphmatch._utils.tensors import new_zeros
from glyphmatch.search.plain import PlainRoute
from glyphmatch.search.route import Route

BACKENDS = ("auto", "plain")

_log = logging.getLogger(__name__)


def choose_route(metric: str, device: torch.device, backend: str) -> type[Route]:
    return PlainRoute if backend == "plain" else _fastest_sound_route(metric, device)


def fall_back(metric: str, device: torch.device, error: Exception) -> type[Route]:
    """Say why the fast route is not used, and give the one that is."""
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    _log.warning("Using the plain route for %s on %s: %s", metric, device, reason)
    return PlainRoute


@cache
def _fastest_sound_route(metric: str, device: torch.device) -> type[Route]:
    try:
        route = _fast_route(device)
        _compare_with_plain(route, metric, device)
    except Exception as error:  # A missing or failing compiler can raise anything.
        return fall_back(metric, device, error)
    return route


def _fast_route(device: torch.device) -> type[Route]:
    if device.type == "cuda":
        from glyphmatch.search.cuda.route import TritonRoute

        return TritonRoute
    from glyphmatch.search.cpu.route import NumbaRoute

    return NumbaRoute


def _compare_with_plain(route: type[Route], metric: str, device: torch.device) -> None:
    # A GPU needs many more rows before each of its programs runs through several tiles.
    count, width, queries = (40_000, 320, 150) if device.type == "cuda" else (300, 64, 37)
    rows = _hard_rows(metric, count, width).to(device)
    fast, plain = route(metric, rows[:-3], width), PlainRoute(metric, rows[:-3], width)
    expected = plain.nearest(rows[-queries:], 5)
    for batch, k in ((queries, 1), (queries, 5), (1, 5)):
        if not torch.equal(fast.nearest(rows[-batch:], k), expected[-batch:, :k]):
            raise ArithmeticError(f"the {route.name} route's answers differ from it")


def _hard_rows(metric: str, count: int, width: int) -> Tensor:
    """Repeated rows, and the values on which 8-bit multiplication saturates or changes sign."""
    values = np.array([0, 1, 2, 3] if metric == "match" else [0, 1, 127, 128, 254, 255], np.uint8)
    rows = new_zeros((count, width), torch.uint8, torch.device("cpu"))
    drawn = rows.numpy()
    drawn[:] = values[
        np.random.default_rng(0).integers(len(values), size=rows.shape, dtype=np.uint8)
    ]
    drawn[-6:-1] = drawn[:5]
    drawn[7] = drawn[-1] = values[-1]
    drawn[8] = drawn[-2] = 0
    return rows
