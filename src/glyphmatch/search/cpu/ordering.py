"""An order of queries that puts similar ones in one panel, which then needs few references."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel, summing_kernel
from glyphmatch.search.cpu.layout import Bytes
from glyphmatch.search.cpu.shortlist import partition
from glyphmatch.search.cpu.tiles import COARSE_SIZE, PANEL
from glyphmatch.search.keys import ROW_BITS, ROW_MASK

_POWER_ITERATIONS = 3


@kernel
def similar_together(sketches: Bytes, order: NDArray[np.int64]) -> None:
    """Arrange row numbers as the leaves of a principal-axis tree, with a panel to each leaf."""
    half, vectors = PANEL, np.empty((3, COARSE_SIZE), np.float32)
    while 2 * half < len(order):
        half *= 2
    while half >= PANEL:
        for start in range(0, len(order) - half, 2 * half):
            node = order[start : start + 2 * half]
            _key_by_principal_axis(sketches, node, vectors)
            partition(node, len(node), half)
        half //= 2
    for at in range(len(order)):
        order[at] &= ROW_MASK


@summing_kernel
def _key_by_principal_axis(
    sketches: Bytes, keys: NDArray[np.int64], vectors: NDArray[np.float32]
) -> None:
    """Put each row's place along the axis above its number."""
    mean, axis, pull = vectors[0], vectors[1], vectors[2]
    for column in range(COARSE_SIZE):
        total = 0
        for key in keys:
            total += sketches[uint64(key & ROW_MASK), column]
        mean[column] = total / len(keys)
        pull[column] = sketches[keys[0] & ROW_MASK, column] - mean[column]
    for _ in range(_POWER_ITERATIONS):
        length = np.float32(1e-6)
        for column in range(COARSE_SIZE):
            length += abs(pull[column])
        for column in range(COARSE_SIZE):
            axis[column], pull[column] = pull[column] / length, 0
        for at in range(len(keys)):
            row, along = keys[at] & ROW_MASK, np.float32(0)
            for column in range(COARSE_SIZE):
                along += (sketches[uint64(row), column] - mean[column]) * axis[column]
            for column in range(COARSE_SIZE):
                pull[column] += (sketches[uint64(row), column] - mean[column]) * along
            keys[at] = np.int64(along * 256) << ROW_BITS | row
