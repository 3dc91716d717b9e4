"""Kernels that take one row at a time: its distance to another, its length and its bytes."""

from math import inf
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.jit import kernel, lean_kernel
from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch._utils.threads import blocks, run_all
from glyphmatch.search.floats.cpu_vectors import sum_in_lanes
from glyphmatch.search.floats.distances import LANES, Distance, Vectors

Doubles = NDArray[np.float64]

DIFFERENCES, SQUARES, PRODUCTS, _UNEQUAL, _POWERS, _LARGEST = range(1, 7)
_TERMS = {"l1": DIFFERENCES, "l2": SQUARES, "cosine": PRODUCTS, "match": _UNEQUAL}
_VALUES_PER_TASK = 1 << 18


def term_of(distance: Distance) -> int:
    """What `fold` sums for it."""
    return _TERMS.get(distance.metric, _LARGEST if distance.p == inf else _POWERS)


def squared_lengths(values: Tensor) -> Tensor:
    """As `distances.squared_lengths`, to the last bit."""
    rows, out = values.numpy(), np.empty(len(values))
    run_all(lambda block: _square(rows[block], out[block]), _tasks(values))
    return torch.from_numpy(out)


def quantise(vectors: Vectors, lows: Tensor, step: float, p: int) -> tuple[Tensor, Tensor]:
    """As `bounds.quantise`."""
    rows, norms = vectors.values.numpy(), vectors.norms.numpy()
    codes, errors, term = aligned_zeros(rows.shape), np.empty(len(rows)), _TERMS[f"l{p}"]

    def work(block: slice) -> None:
        _quantise(rows[block], norms[block], lows.numpy(), step, term, codes[block], errors[block])

    run_all(work, _tasks(vectors.values))
    return torch.from_numpy(codes), torch.from_numpy(errors ** (1 / p))


def _tasks(values: Tensor) -> list[slice]:
    return blocks(len(values), max(1, _VALUES_PER_TASK // values.shape[1]))


@kernel
def new_terms(width: int) -> Doubles:
    """Scratch space for `fold`, padded with zeros to whole lanes."""
    return np.zeros(width + -width % LANES)


@kernel
def _square(rows: NDArray[Any], out: Doubles) -> None:
    terms = new_terms(rows.shape[1])
    for row in range(len(rows)):
        out[row] = fold(PRODUCTS, 2.0, rows[row], rows[row], terms)


@kernel
def _quantise(
    rows: NDArray[Any],
    norms: Doubles,
    lows: Doubles,
    step: float,
    term: int,
    codes: NDArray[np.uint8],
    errors: Doubles,
) -> None:
    levels, terms, gain = np.empty(len(lows)), new_terms(len(lows)), 1 / step
    for row in range(len(rows)):
        scale = 1 / norms[row] if norms[row] else 0.0
        for at in range(len(lows)):
            levels[at] = level = min(max((rows[row, at] * scale - lows[at]) * gain, 0.0), 255.0)
            codes[row, at] = np.int32(level + 0.5)
        errors[row] = fold(term, 2.0, levels, codes[row], terms)


@lean_kernel
def fold(term: int, p: float, left: NDArray[Any], right: NDArray[Any], terms: Doubles) -> float:
    """As `distances._fold`. Each term has a loop of its own, so that each is vectorised."""
    width = len(left)
    if term == SQUARES:
        for at in range(width):
            terms[at] = (np.float64(left[at]) - right[at]) ** 2
    elif term == PRODUCTS:
        for at in range(width):
            terms[at] = np.float64(left[at]) * right[at]
    elif term == _UNEQUAL:
        for at in range(width):
            terms[at] = left[at] != right[at]
    else:
        for at in range(width):
            terms[at] = abs(np.float64(left[at]) - right[at])
    if term == _LARGEST:
        largest = 0.0
        for at in range(width):
            largest = max(largest, terms[at])
        return largest
    if term == _POWERS:
        for at in range(width):
            terms[at] **= p
    total: float = sum_in_lanes(terms)
    return total
