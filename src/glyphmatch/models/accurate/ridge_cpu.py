"""Kernel ridge weights on the CPU. Many neighbours are solved by conjugate gradients in float32."""

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel, summing_kernel
from glyphmatch.search.cpu.layout import Bytes
from glyphmatch.search.cpu.pairwise import lower_squared_distances, pairwise_squared_distances

Singles = NDArray[np.float32]

# Of the residual's squared length, against that of the right-hand side.
_TOLERANCE = 1e-12
# Rows of the matrix are read in whole steps of this many entries, so that no loop has a remainder.
_STEP = 16
# Eliminating so many unknowns first removes the largest eigenvalues, and a third of the steps.
_ELIMINATED = 16


@kernel
def distances_within(references: Bytes, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """(n, k, k) squared distances among each query's k neighbours."""
    count = rows.shape[1]
    out = np.empty((len(rows), count, count))
    for query in range(len(out)):
        found = pairwise_squared_distances(references, rows[query])
        for row in range(count):
            for column in range(count):
                out[query, row, column] = found[row, column]
    return out


@kernel
def solve_each(
    references: Bytes,
    rows: NDArray[np.int64],
    decay: float,
    ridge: float,
    values: NDArray[np.float64],
) -> None:
    """Replace each row of `values` (n, k) by its solution, for the neighbours in `rows` (n, k)."""
    count = values.shape[1]
    kept = max(0, count - _ELIMINATED) // _STEP * _STEP
    lower = np.zeros((count + 3, count + _STEP - count % _STEP), np.float32)
    vectors = np.zeros((3, kept), np.float32)
    for query in range(len(values)):
        distances = lower_squared_distances(references, rows[query])
        for row in range(count):
            source, target = distances[row], lower[row]
            for column in range(row):
                target[column] = _exp(np.float32(source[column]) * np.float32(-decay))
            target[row] = 1 + ridge
        solution = values[query]
        goal = _TOLERANCE * _dot(solution, solution)
        _eliminate(lower, solution, kept)
        _conjugate_gradients(lower, solution[:kept], goal, vectors[0], vectors[1], vectors[2])
        for row in range(kept, count):
            solution[row] = (solution[row] - _dot(solution[:row], lower[row])) / lower[row, row]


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
def _dot(left: NDArray[np.floating], right: NDArray[np.floating]) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@summing_kernel
def _eliminate(lower: Singles, values: NDArray[np.float64], kept: int) -> None:
    """Cholesky from the last row up to `kept`, four pivots at a time. Three zero rows follow.

    The rows above, plus their transpose, are left as the matrix for the other unknowns.
    """
    for row in range(len(values) - 1, -1, -1):
        target, end = lower[row], (row // _STEP + 1) * _STEP
        for at in range(max(row + 1, kept), len(values), 4):
            first, second, third, fourth = lower[at], lower[at + 1], lower[at + 2], lower[at + 3]
            a, b, c, d = first[row], second[row], third[row], fourth[row]
            for n in range(end):
                target[n] -= a * first[n] + b * second[n] + c * third[n] + d * fourth[n]
        for column in range(row + 1, end):
            target[column] = 0
        if row < kept:
            target[row] /= 2
            continue
        scale = np.float32(1) / np.sqrt(target[row])
        target[row] *= scale
        values[row] = value = values[row] * scale
        for column in range(row):
            target[column] *= scale
            values[column] -= target[column] * value


@summing_kernel
def _conjugate_gradients(
    lower: Singles,
    values: NDArray[np.float64],
    goal: float,
    residual: Singles,
    direction: Singles,
    image: Singles,
) -> None:
    count, error = len(values), _dot(values, values)
    for at in range(count):
        residual[at] = direction[at] = values[at]
        values[at] = 0
    for _ in range(2 * count):
        if error <= goal:
            return
        _multiply(lower, direction, image)
        step, last_error, error = error / _dot(direction, image), error, 0.0
        for at in range(count):
            values[at] += step * direction[at]
            residual[at] -= step * image[at]
            error += residual[at] * residual[at]
        for at in range(count):
            direction[at] = residual[at] + np.float32(error / last_error) * direction[at]


@summing_kernel
def _multiply(lower: Singles, vector: Singles, out: Singles) -> None:
    """`(lower + lower.T) @ vector`, four rows at a time."""
    for column in range(len(out)):
        out[column] = 0
    for row in range(0, len(out), 4):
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
