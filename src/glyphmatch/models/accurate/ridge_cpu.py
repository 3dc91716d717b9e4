"""Kernel ridge weights for many neighbours on the CPU, by conjugate gradients in float32."""

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel
from glyphmatch.search.cpu.layout import Bytes
from glyphmatch.search.cpu.pairwise import pairwise_squared_distances

Singles = NDArray[np.float32]

# Of the residual's squared length, against that of the right-hand side.
_TOLERANCE = 1e-12


@kernel
def solve_each(neighbours: Bytes, decay: float, ridge: float, values: NDArray[np.float64]) -> None:
    """Replace each row of `values` (n, k) by its solution. `neighbours` holds k rows for each."""
    count = values.shape[1]
    # Padded with zeros to whole steps of `_multiply`.
    matrix = np.zeros((count + -count % 4, count), np.float32)
    for query in range(len(values)):
        chosen = np.arange(query * count, (query + 1) * count)
        distances = pairwise_squared_distances(neighbours, chosen)
        for row in range(count):
            source, target = distances[row], matrix[row]
            for column in range(count):
                target[column] = _exp(np.float32(source[column]) * np.float32(-decay))
            target[row] += ridge
        _conjugate_gradients(matrix, values[query])


@kernel
def _exp(x: np.float32) -> np.float32:
    """For x from -3 to 0, which covers gradient rows. Unlike NumPy's, it is vectorised."""
    eighth, total = x * np.float32(1 / 8), np.float32(0)
    for factorial in (5040, 720, 120, 24, 6, 2, 1):
        total = (total + np.float32(1 / factorial)) * eighth
    for _ in range(3):  # Squares 1 + total, with no loss of its low bits.
        total *= total + np.float32(2)
    return total + np.float32(1)


@kernel
def _conjugate_gradients(matrix: Singles, values: NDArray[np.float64]) -> None:
    count = len(values)
    residual, image = np.empty(count, np.float32), np.empty(count, np.float32)
    direction = np.zeros(len(matrix), np.float32)
    error = 0.0
    for at in range(count):
        residual[at] = direction[at] = values[at]
        error += values[at] ** 2
        values[at] = 0
    goal = error * _TOLERANCE
    for _ in range(count):
        _multiply(matrix, direction, image)
        curvature = 0.0
        for at in range(count):
            curvature += direction[at] * image[at]
        step, last_error, error = error / curvature, error, 0.0
        for at in range(count):
            values[at] += step * direction[at]
            residual[at] -= step * image[at]
            error += residual[at] * residual[at]
        if error <= goal:
            return
        for at in range(count):
            direction[at] = residual[at] + np.float32(error / last_error) * direction[at]


@kernel
def _multiply(matrix: Singles, vector: Singles, out: Singles) -> None:
    """`vector @ matrix`, as a sum of rows, which vectorises with no reordering."""
    for column in range(len(out)):
        out[column] = 0
    for row in range(0, len(matrix), 4):
        a, b, c, d = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        first, second, third, fourth = (
            matrix[row],
            matrix[row + 1],
            matrix[row + 2],
            matrix[row + 3],
        )
        for column in range(len(out)):
            out[column] += (a * first[column] + b * second[column]) + (
                c * third[column] + d * fourth[column]
            )
