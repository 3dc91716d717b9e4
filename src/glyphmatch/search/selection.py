"""The one place that decides which route a search takes."""

import logging
from functools import cache

import numpy as np
import torch
from torch import Tensor

from glyphmatch.search.plain import PlainRoute
from glyphmatch.search.route import Route

BACKENDS = ("auto", "plain")

_log = logging.getLogger(__name__)


def choose_route(metric: str, device: torch.device, backend: str) -> type[Route]:
    return PlainRoute if backend == "plain" else _fastest_sound_route(metric, device)


@cache
def _fastest_sound_route(metric: str, device: torch.device) -> type[Route]:
    try:
        route = _fast_route(device)
        if _agrees_with_plain(route, metric, device):
            return route
        reason = "its answers differ from the plain route's"
    except Exception as error:  # A missing or failing compiler can raise anything.
        reason = f"{type(error).__name__}: {str(error).strip().splitlines()[:1]}"
    _log.warning(
        "Using the plain route for %s on %s; the fast one failed: %s", metric, device, reason
    )
    return PlainRoute


def _fast_route(device: torch.device) -> type[Route]:
    if device.type == "cuda":
        from glyphmatch.search.cuda.route import TritonRoute

        return TritonRoute
    from glyphmatch.search.cpu.route import NumbaRoute

    return NumbaRoute


def _agrees_with_plain(route: type[Route], metric: str, device: torch.device) -> bool:
    rows = _hard_rows(metric).to(device)
    references, queries, width = rows[:-3], rows[-37:], rows.shape[1]
    fast, plain = route(metric, references, width), PlainRoute(metric, references, width)
    return all(
        torch.equal(fast.nearest(batch, k), plain.nearest(batch, k))
        for batch, k in ((queries, 1), (queries, 5), (queries[:1], 5))
    )


def _hard_rows(metric: str) -> Tensor:
    """Repeated rows, and the values on which 8-bit multiplication saturates or changes sign."""
    values = [0, 1, 2, 3] if metric == "match" else [0, 1, 127, 128, 254, 255]
    rows = np.random.default_rng(0).choice(values, (150, 128)).astype(np.uint8)
    rows[-6:-1] = rows[:5]
    rows[7] = rows[-1] = values[-1]
    rows[8] = rows[-2] = 0
    return torch.from_numpy(rows)
