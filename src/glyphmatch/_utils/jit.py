"""Numba kernels, compiled once and kept on disk."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

from glyphmatch._utils.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_uncached: list[Callable[..., Any]] = []


def kernel(function: Function) -> Function:
    """Compile on first call. Kernels are serial and free of the GIL; see `threads.run_all`."""
    return _compile(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that makes no arrays, and so can pass them about without counting references."""
    return _compile(function, _nrt=False, forceinline=True)


def summing_kernel(function: Function) -> Function:
    """A lean kernel that may add floats in any order, so that its sums are vectorised."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})


def inlined(function: Function) -> Function:
    """A part of a kernel that must see its caller's constants as constants."""
    return cast(Function, njit(inline="always")(function))


def _compile(function: Function, **options: Any) -> Function:
    # Machine code is linked by name, so each variant of a closure needs a name of its own.
    for cell in function.__closure__ or ():
        function.__qualname__ += f"_{cell.cell_contents}"
    dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
    try:
        dispatcher._cache = KernelCache(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        _uncached.append(function)
    return cast(Function, dispatcher)


@cache
def _announce_compiling() -> None:
    outlook = (
        "set NUMBA_CACHE_DIR to a writable folder, so that later runs skip this step"
        if _uncached
        else "later runs skip this step"
    )
    logging.getLogger(__name__).warning("Compiling for this CPU; %s.", outlook)


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("glyphmatch."):
            _announce_compiling()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
