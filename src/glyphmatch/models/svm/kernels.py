"""The solver's inner loops.

With a row's sign y and dual variable alpha, its dual coefficient is y * alpha, so that the weights
are the sum of coefficient * row. Its residual is y - weights . row. The solution is optimal when no
row whose coefficient can rise has a larger residual than a row whose coefficient can fall.
"""

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel
from glyphmatch.search.cpu.layout import Bytes
from glyphmatch.search.cpu.pairwise import pairwise_squared_distances

# Turns a product of bytes into that of values scaled to 0-1.
UNIT = 1 / 255**2

# LLVM vectorises an integer maximum but no float argmax. Positive floats order as their bits do,
# so a search takes the maximum of the bits, with the row number in place of the lowest ones.
MOST_ROWS = 1 << 12
_ROW_BITS = MOST_ROWS - 1

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Distances = NDArray[np.int32]
Positions = NDArray[np.intp]


@kernel
def _tagged(value: np.float32, row: int) -> np.int32:
    return np.int32(np.float32(value).view(np.int32) & ~_ROW_BITS | row)


@kernel
def _choose_falling(
    rising: int, distances: Distances, residuals: Singles, can_fall: Singles
) -> tuple[int, float]:
    """The row that gains most by falling as `rising` rises, and the widest gap to any that can."""
    top = residuals[rising]
    best = widest = np.int32(0)
    for row in range(len(residuals)):
        gap = (top - residuals[row]) * can_fall[row]
        best = max(best, _tagged(gap * abs(gap) / np.float32(np.int32(distances[row] | 1)), row))
        widest = max(widest, np.float32(gap).view(np.int32))
    return int(best) & _ROW_BITS, float(np.int32(widest).view(np.float32))


@kernel
def _update_residuals(
    falling: int, up: Distances, down: Distances, step: float, residuals: Singles, can_rise: Singles
) -> int:
    """Apply a step. Returns the row with the top residual that can rise, or -1 for none."""
    # Only differences between residuals matter, so squared distances can stand in for products,
    # and the origin can move to where float32 is finest.
    rate = np.float32(step * UNIT / 2)
    origin = residuals[falling] + rate * np.float32(up[falling])
    best = np.int32(-1)
    for row in range(len(residuals)):
        residual = residuals[row] + rate * np.float32(np.int32(up[row] - down[row])) - origin
        residuals[row] = residual
        best = max(best, _tagged(residual * can_rise[row] + (can_rise[row] - np.float32(1)), row))
    return int(best) & _ROW_BITS if best >= 0 else -1


@kernel
def _take_steps(
    distances: Distances,
    coefficients: Floats,
    limits: Floats,
    start: Floats,
    tolerance: float,
    most_steps: int,
) -> int:
    count = len(coefficients)
    residuals, lowest, highest = np.empty(count, np.float32), np.empty(count), np.empty(count)
    can_rise, can_fall = np.empty(count, np.float32), np.empty(count, np.float32)
    rising = 0
    for row in range(count):
        lowest[row], highest[row] = min(limits[row], 0), max(limits[row], 0)
        can_rise[row] = coefficients[row] < highest[row]
        can_fall[row] = coefficients[row] > lowest[row]
        if can_rise[row] > 0 and (can_rise[rising] == 0 or start[row] > start[rising]):
            rising = row
    for row in range(count):
        residuals[row] = start[row] - start[rising]

    for taken in range(most_steps):
        up = distances[rising]
        falling, widest_gap = _choose_falling(rising, up, residuals, can_fall)
        if widest_gap <= tolerance:
            return taken
        to_top = highest[rising] - coefficients[rising]
        to_bottom = coefficients[falling] - lowest[falling]
        gap = residuals[rising] - residuals[falling]
        step = min(gap / (up[falling] * UNIT), to_top, to_bottom)
        coefficients[rising] = highest[rising] if step == to_top else coefficients[rising] + step
        coefficients[falling] = (
            lowest[falling] if step == to_bottom else coefficients[falling] - step
        )
        for row in (rising, falling):
            can_rise[row] = coefficients[row] < highest[row]
            can_fall[row] = coefficients[row] > lowest[row]
        rising = _update_residuals(falling, up, distances[falling], step, residuals, can_rise)
        if rising < 0:  # The step was lost in rounding a huge coefficient.
            return taken + 1
    return most_steps


@kernel
def optimise(
    rows: Bytes,
    chosen: Positions,
    coefficients: Floats,
    limits: Floats,
    residuals: Floats,
    weights: Floats,
    tolerance: float,
    most_steps: int,
) -> int:
    """Sequential minimal optimisation of the chosen rows' coefficients. Returns the step count.

    Each coefficient lies between 0 and its limit. They and `weights` are updated in place. Pairs of
    rows are chosen by the second-order rule of Fan, Chen and Lin (2005).
    """
    before, distances = coefficients.copy(), pairwise_squared_distances(rows, chosen)
    steps = _take_steps(distances, coefficients, limits, residuals, tolerance, most_steps)
    accumulate(rows, chosen, coefficients - before, weights)
    return steps


@kernel
def accumulate(rows: Bytes, chosen: Positions, factors: Floats, weights: Floats) -> None:
    """`weights += factors @ rows[chosen] / 255`."""
    for position in range(len(chosen)):
        row, factor = rows[chosen[position]], factors[position] / 255
        if factor != 0:
            for column in range(len(weights)):
                weights[column] += factor * row[column]


@kernel
def project(rows: Bytes, chosen: Positions, weights: Floats, out: Floats) -> None:
    """`rows[chosen] / 255 @ weights`, in integers, which vectorise and sum alike on every CPU."""
    largest = 1e-200
    for weight in weights:
        largest = max(largest, abs(weight))
    levels, scale = np.empty(len(weights), np.int32), 2**30 / largest
    for column in range(len(weights)):
        levels[column] = np.rint(weights[column] * scale)
    for position in range(len(chosen)):
        row = rows[chosen[position]]
        total = 0
        for column in range(len(levels)):
            total += levels[column] * row[column]
        out[position] = total / (255 * scale)


@kernel
def optimise_each(
    rows: Bytes,
    members: Positions,
    sizes: Positions,
    coefficients: Floats,
    limits: Floats,
    signs: Floats,
    weights: Floats,
    tolerance: float,
    steps: Positions,
) -> Floats:
    """`optimise` from zero and `project`, for many problems. `steps` holds their caps at first."""
    outputs = np.zeros(members.shape)
    for at, size in enumerate(sizes):
        chosen, found = members[at, :size], coefficients[at, :size]
        steps[at] = optimise(
            rows, chosen, found, limits[at], signs[at], weights[at], tolerance, steps[at]
        )
        project(rows, chosen, weights[at], outputs[at])
    return outputs
