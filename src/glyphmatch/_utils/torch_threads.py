"""Runs of many small torch operations, with one thread for each run.

Left alone, torch splits each operation among all threads and waits for the last of them, which on
a busy machine can take far longer than the operation.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import torch

from glyphmatch._utils.threads import run_all

Item = TypeVar("Item")


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give this thread's torch operations `count` threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


one_thread = partial(torch_threads, 1)


def run_all_on(
    device: torch.device, function: Callable[[Item], object], items: Sequence[Item]
) -> None:
    """Like `run_all`, for torch work on `device`."""
    threads, is_inference = torch.get_num_threads(), torch.is_inference_mode_enabled()
    if device.type != "cpu" or threads == 1:
        for item in items:
            function(item)
        return

    def run_alone(item: Item) -> None:
        with one_thread(), torch.inference_mode(is_inference):
            function(item)

    try:
        run_all(run_alone, items)
    finally:
        # New threads take the count that was set last, by whichever thread.
        torch.set_num_threads(threads)
