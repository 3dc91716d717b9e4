"""The solver's inner loops.

With a row's sign y and dual variable alpha, its *share* is y * alpha, so that the weights are
the sum of share * row. Its *residual* is y - weights . row. The solution is optimal when no row
whose share can rise has a larger residual than a row whose share can fall.
"""

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel

# LLVM vectorises an integer maximum but no float argmax. Positive floats order as their bits do,
# so a search takes the maximum of the bits, with the row number in place of the lowest ones.
MOST_ROWS = 1 << 12
_ROW_BITS = MOST_ROWS - 1

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Products = NDArray[np.int32]
Positions = NDArray[np.intp]


@kernel
def _tagged(value: np.float32, row: int) -> np.int32:
    return np.int32(np.float32(value).view(np.int32) & ~_ROW_BITS | row)


@kernel
def _choose_falling(
    rising: int, products: Products, norms: Products, residuals: Singles, can_fall: Singles
) -> tuple[int, float]:
    """The row that gains most by falling as `rising` rises, and the widest gap to any that can."""
    top, top_norm = residuals[rising], norms[rising]
    best = widest = np.int32(0)
    for row in range(len(residuals)):
        gap = (top - residuals[row]) * can_fall[row]
        distance = np.int32((top_norm + norms[row] - 2 * products[row]) | 1)
        best = max(best, _tagged(gap * abs(gap) / np.float32(distance), row))
        widest = max(widest, np.float32(gap).view(np.int32))
    return int(best) & _ROW_BITS, float(np.int32(widest).view(np.float32))


@kernel
def _update_residuals(
    falling: int, up: Products, down: Products, step: float, residuals: Singles, can_rise: Singles
) -> int:
    """Apply a step. Returns the row with the top residual that can rise, or -1 for none."""
    # Only differences between residuals matter, and float32 is finest about zero.
    rate = np.float32(step)
    origin = residuals[falling] - rate * np.float32(up[falling] - down[falling])
    best = np.int32(-1)
    for row in range(len(residuals)):
        residual = residuals[row] - rate * np.float32(np.int32(up[row] - down[row])) - origin
        residuals[row] = residual
        best = max(best, _tagged(residual * can_rise[row] + (can_rise[row] - np.float32(1)), row))
    return int(best) & _ROW_BITS if best >= 0 else -1


@kernel
def optimise(
    gram: Products,
    unit: float,
    shares: Floats,
    lowest: Floats,
    highest: Floats,
    start: Floats,
    tolerance: float,
    most_steps: int,
) -> int:
    """Sequential minimal optimisation of `shares`, in place. Returns the number of steps.

    Pairs of rows are chosen by the second-order rule of Fan, Chen and Lin (2005).
    `gram * unit` holds the rows' products, and `start` their residuals.
    """
    count = len(shares)
    residuals, norms = np.empty(count, np.float32), np.empty(count, np.int32)
    can_rise, can_fall = np.empty(count, np.float32), np.empty(count, np.float32)
    rising = 0
    for row in range(count):
        can_rise[row], can_fall[row] = shares[row] < highest[row], shares[row] > lowest[row]
        norms[row] = gram[row, row]
        if can_rise[row] > 0 and (can_rise[rising] == 0 or start[row] > start[rising]):
            rising = row
    for row in range(count):
        residuals[row] = start[row] - start[rising]

    for taken in range(most_steps):
        up = gram[rising]
        falling, widest_gap = _choose_falling(rising, up, norms, residuals, can_fall)
        if widest_gap <= tolerance:
            return taken
        curvature = (norms[rising] + norms[falling] - 2 * up[falling]) * unit
        headroom, legroom = highest[rising] - shares[rising], shares[falling] - lowest[falling]
        step = min((residuals[rising] - residuals[falling]) / curvature, headroom, legroom)
        shares[rising] = highest[rising] if step == headroom else shares[rising] + step
        shares[falling] = lowest[falling] if step == legroom else shares[falling] - step
        for row in (rising, falling):
            can_rise[row], can_fall[row] = shares[row] < highest[row], shares[row] > lowest[row]
        rising = _update_residuals(falling, up, gram[falling], step * unit, residuals, can_rise)
        if rising < 0:  # The step was lost in rounding a huge share.
            return taken + 1
    return most_steps


@kernel
def project(
    rows: NDArray[np.int8], chosen: Positions, weights: NDArray[np.int32], out: Floats
) -> None:
    """`rows[chosen] @ weights`. Sums of integers vectorise, and do not depend on the CPU."""
    for position in range(len(chosen)):
        row = rows[chosen[position]]
        total = 0
        for column in range(len(weights)):
            total += weights[column] * row[column]
        out[position] = total


@kernel
def accumulate(rows: NDArray[np.int8], chosen: Positions, factors: Floats, total: Floats) -> None:
    """`total += factors @ rows[chosen]`."""
    for position in range(len(chosen)):
        row, factor = rows[chosen[position]], factors[position]
        if factor != 0:
            for column in range(len(total)):
                total[column] += factor * row[column]
