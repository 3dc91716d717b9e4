"""Kernel ridge weights for many neighbours on the CPU, by conjugate gradients in float32."""

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel, summing_kernel
from glyphmatch.search.cpu.layout import Bytes
from glyphmatch.search.cpu.pairwise import lower_squared_distances

Singles = NDArray[np.float32]

# Of the residual's squared length, against that of the right-hand side.
_TOLERANCE = 1e-12
# Rows of the matrix are read in whole steps of this many entries, so that no loop has a remainder.
_STEP = 32


@kernel
def solve_each(neighbours: Bytes, decay: float, ridge: float, values: NDArray[np.float64]) -> None:
    """Replace each row of `values` (n, k) by its solution. `neighbours` holds k rows for each."""
    count = values.shape[1]
    size = count + -count % _STEP
    # The matrix is this plus its transpose, which halves what each product must read.
    lower = np.zeros((size, size), np.float32)
    vectors = np.zeros((3, size), np.float32)
    for query in range(len(values)):
        chosen = np.arange(query * count, (query + 1) * count)
        distances = lower_squared_distances(neighbours, chosen)
        for row in range(count):
            source, target = distances[row], lower[row]
            for column in range(row):
                target[column] = _exp(np.float32(source[column]) * np.float32(-decay))
            target[row] = (1 + ridge) / 2
        _conjugate_gradients(lower, values[query], vectors[0], vectors[1], vectors[2])


@kernel
def _exp(x: np.float32) -> np.float32:
    """For x from -3 to 0, which covers gradient rows. Unlike NumPy's, it is vectorised."""
    eighth, total = x * np.float32(1 / 8), np.float32(0)
    for factorial in (5040, 720, 120, 24, 6, 2, 1):
        total = (total + np.float32(1 / factorial)) * eighth
    for _ in range(3):  # Squares 1 + total, with no loss of its low bits.
        total *= total + np.float32(2)
    return total + np.float32(1)


@summing_kernel
def _conjugate_gradients(
    lower: Singles,
    values: NDArray[np.float64],
    residual: Singles,
    direction: Singles,
    image: Singles,
) -> None:
    count, error = len(values), 0.0
    for at in range(count):
        residual[at] = direction[at] = values[at]
        error += values[at] ** 2
        values[at] = 0
    goal = error * _TOLERANCE
    for _ in range(count):
        _multiply(lower, direction, image)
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


@summing_kernel
def _multiply(lower: Singles, vector: Singles, out: Singles) -> None:
    """`(lower + lower.T) @ vector`, four rows at a time."""
    for column in range(len(out)):
        out[column] = 0
    for row in range(0, len(lower), 4):
        a, b, c, d = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        first, second, third, fourth = lower[row], lower[row + 1], lower[row + 2], lower[row + 3]
        p = q = r = s = np.float32(0)
        for column in range((row // _STEP + 1) * _STEP):
            w, x, y, z = first[column], second[column], third[column], fourth[column]
            along = vector[column]
            p, q, r, s = p + w * along, q + x * along, r + y * along, s + z * along
            out[column] += a * w + b * x + c * y + d * z
        for step, total in enumerate((p, q, r, s)):
            out[row + step] += total
