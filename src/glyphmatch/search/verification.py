"""Each variant of a fast kernel is compared with the plain route when a process first uses it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch.search.plain import PlainRoute
from glyphmatch.search.route import KernelError

_ROWS_PER_CLUSTER = 8


def hard_rows(count: int, width: int, highest: int) -> Tensor:
    """Small clusters, for lower bounds to prune; ties; and values at which bytes overflow."""
    bits = [1 << bit for bit in range(highest.bit_length())] if highest < 255 else [1, 128]
    values = np.array([0, *bits, highest // 2, highest - 1, highest], np.uint8)
    rng = np.random.default_rng(0)
    centres = rng.choice(values, (count // _ROWS_PER_CLUSTER, width))
    rows = aligned_zeros((count, width))
    rows[:] = np.resize(centres, rows.shape)
    rows[np.arange(count)[:, None], rng.integers(width, size=(count, 4))] = highest
    rows[-6:-1] = rows[:5]
    rows[7] = rows[-1] = highest
    rows[8] = rows[-2] = 0
    return torch.from_numpy(rows)


def compare_with_plain(
    nearest: Callable[[Tensor, int], Tensor], metric: str, rows: Tensor, queries: int, k: int
) -> None:
    """Raise `KernelError` unless `nearest`, a search of `rows`, gives the plain route's keys."""
    # Rows with one value changed, whose nearest are no mere copies.
    asked = rows[-queries:].clone()
    asked[::2, 0] = 1
    expected = PlainRoute(metric, rows, rows.shape[1]).nearest(asked, k)
    if not torch.equal(nearest(asked, k), expected):
        raise KernelError("a kernel's answers differ from the plain route's")
