"""The one place that decides which device and which route a search takes."""

import logging
from contextlib import suppress
from functools import cache

import torch

from glyphmatch._utils.devices import resolve_device
from glyphmatch.errors import GlyphmatchError
from glyphmatch.search.cuda.memory import storage_device
from glyphmatch.search.plain import PlainRoute
from glyphmatch.search.route import Route
from glyphmatch.search.verification import hard_rows

BACKENDS = ("auto", "plain")

# Starting CUDA and Triton takes seconds, in which the CPU route has searched smaller sets.
_VALUES_WORTH_A_GPU = {"auto": 1 << 28, "plain": 1 << 22}

_log = logging.getLogger(__name__)


def choose_device(device: str | torch.device, values: int, backend: str = "auto") -> torch.device:
    """The named device. "auto" is a GPU only if that works, and should be faster for a search of
    references with so many values in all."""
    is_large = values >= _VALUES_WORTH_A_GPU["plain" if backend == "plain" else "auto"]
    if str(device) == "auto" and is_large:
        with suppress(GlyphmatchError):
            gpu = resolve_device("cuda")
            has_room = storage_device(values, gpu) == gpu
            if has_room and (backend == "plain" or not _fast_route_error("l2", gpu)):
                return gpu
    return resolve_device(device)


@cache
def choose_route(metric: str, device: torch.device, backend: str) -> type[Route]:
    if backend == "plain":
        return PlainRoute
    if error := _fast_route_error(metric, device):
        return fall_back(metric, device, error)
    return _fast_route(device)


def fall_back(metric: str, device: torch.device, error: Exception | str) -> type[Route]:
    """Say why the fast route is not used, and give the one that is."""
    reason = str(error).strip().partition("\n")[0]
    _log.warning("Using the plain route for %s on %s: %s", metric, device, reason)
    return PlainRoute


@cache
def _fast_route_error(metric: str, device: torch.device) -> str | None:
    """Run the commonest kernels, each of which verifies itself."""
    try:
        rows = hard_rows(200, 64, 3 if metric == "match" else 255).to(device)
        route = _fast_route(device)(metric, rows, rows.shape[1])
        for k in (1, 5):
            route.nearest(rows, k)
    except Exception as error:  # A missing or failing compiler can raise anything.
        return str(error) or type(error).__name__
    return None


def _fast_route(device: torch.device) -> type[Route]:
    if device.type == "cuda":
        from glyphmatch.search.cuda.route import TritonRoute

        return TritonRoute
    from glyphmatch.search.cpu.route import NumbaRoute

    return NumbaRoute
