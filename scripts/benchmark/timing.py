"""Clocks."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def timed(function: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def best_of(function: Callable[[], object], repeats: int) -> float:
    return min(timed(function)[0] for _ in range(repeats))


def settled(function: Callable[[], Result], seconds: float = 1.0) -> tuple[float, Result]:
    """The best time of as many calls as fit in `seconds`, and at least one."""
    # Idle OpenMP threads of whatever ran before spin for a while.
    time.sleep(0.25)
    first, result = timed(function)
    repeats = min(int(seconds / first), 200)
    return min(first, best_of(function, repeats)) if repeats else first, result
