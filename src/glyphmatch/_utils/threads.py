"""Work shared among as many threads as `torch.set_num_threads` allows."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Item = TypeVar("Item")


def run_all(function: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Call `function` on each item. Ctrl-C takes effect between items, so keep them short."""
    waiting = list(reversed(items))

    def work() -> None:
        while True:
            try:
                item = waiting.pop()
            except IndexError:
                return
            function(item)

    # The caller works too, so a busy pool slows a call but never blocks it.
    helpers = [_pool().submit(work) for _ in range(min(torch.get_num_threads(), len(items)) - 1)]
    try:
        work()
    finally:
        waiting.clear()
        started = [helper for helper in helpers if not helper.cancel()]
    for helper in started:
        helper.result()


def blocks(count: int, size: int) -> list[slice]:
    """Slices that cover `count` items, `size` at a time."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(os.cpu_count() or 1, torch.get_num_threads()), "glyphmatch")


def _after_fork() -> None:
    _pool.cache_clear()
    # Threads do not survive a fork, and torch's OpenMP would wait for them for ever.
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
