"""Soft-margin linear SVMs, each solved on a small working set of rows at a time.

Only a working set's distance matrix is ever built. Between rounds the weights give the residuals
in one pass, and so the next working set. `kernels` defines dual coefficients and residuals.
"""

from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glyphmatch.models.svm import kernels
from glyphmatch.models.svm.kernels import Floats, Positions
from glyphmatch.search.cpu.layout import Bytes

SMALLEST_WORKING_SET = 128

# With the stretch in `_solutions`, the objective is within twice this fraction of its optimum.
_TOLERANCE = 4e-4
_ROUNDING = 1e-6
# Steps times rows. Ctrl-C takes effect between rounds.
_WORK_PER_ROUND = 10**9
_STEPS_FOR_SMALL = 20_000
_FEWEST_FOR_WARM_START = 25_000
_WIDEST_FOR_WARM_START = 2048


class Solutions(NamedTuple):
    """A row for each pair of classes."""

    weights: Floats
    """For rows scaled to 0-1."""
    biases: Floats
    steps: NDArray[np.int64]
    converged: NDArray[np.bool_]


def solve(
    rows: Bytes, positive: Positions, negative: Positions, cost: float, most_steps: int, stop: Event
) -> Solutions:
    """Minimise `|weights|^2 / 2 + cost * sum of hinge losses` over two sets of rows."""
    members = np.concatenate([positive, negative])
    signs = np.repeat([1.0, -1.0], [len(positive), len(negative)])
    weights, limits = np.zeros(rows.shape[1]), signs * cost
    coefficients, outputs = np.zeros((2, len(members)))
    is_warm = False
    if len(members) >= _FEWEST_FOR_WARM_START and rows.shape[1] <= _WIDEST_FOR_WARM_START:
        from glyphmatch.models.svm.warm_start import warm_start

        coefficients, weights = warm_start(rows, members, signs, cost, stop)
        kernels.project(rows, members, weights, outputs)
        is_warm = bool(coefficients.any())
    steps = 0
    # Rounding under a huge cost can make rounds that take a few steps and gain nothing.
    for _ in range(1000 + len(members)):
        residuals = signs - outputs
        slopes = _slopes(coefficients, limits, residuals)
        violation = float(_violation(slopes))
        if violation <= _TOLERANCE or steps >= most_steps or stop.is_set():
            break
        work = _working_set(slopes, 0 if is_warm else int(np.count_nonzero(coefficients)))
        changed, cap = coefficients[work], min(most_steps - steps, _WORK_PER_ROUND // len(work))
        # Precision is wasted on a set that may still lack rows of the solution.
        tolerance = max(_TOLERANCE / 2, min(violation, 2) / 32)
        steps += kernels.optimise(
            rows, members[work], changed, limits[work], residuals[work], weights, tolerance, cap
        )
        coefficients[work] = changed
        kernels.project(rows, members, weights, outputs)
    found = (np.array([part]) for part in (signs, coefficients, outputs, weights, steps))
    return _solutions(cost, *found)


def solve_small(
    rows: Bytes, pairs: list[tuple[Positions, Positions]], cost: float, most_steps: int
) -> Solutions:
    """One round for each of many pairs that fit a working set, which nearly always converges."""
    positives, negatives = np.array([(len(first), len(second)) for first, second in pairs]).T
    sizes = positives + negatives
    places = np.arange(sizes.max())
    signs = np.where(places < positives[:, None], 1.0, -1.0) * (places < sizes[:, None])
    members, coefficients = np.zeros(signs.shape, np.intp), np.zeros(signs.shape)
    members[signs != 0] = np.concatenate([part for pair in pairs for part in pair])
    weights = np.zeros((len(pairs), rows.shape[1]))
    steps = np.full(len(pairs), min(most_steps, _STEPS_FOR_SMALL))
    outputs = kernels.optimise_each(
        rows, members, sizes, coefficients, signs * cost, signs, weights, _TOLERANCE / 2, steps
    )
    return _solutions(cost, signs, coefficients, outputs, weights, steps)


def _solutions(
    cost: float,
    signs: Floats,
    coefficients: Floats,
    outputs: Floats,
    weights: Floats,
    steps: NDArray[np.int64],
) -> Solutions:
    """From a row of each array for each pair. A sign of 0 marks padding."""
    violations = _violation(_slopes(coefficients, signs * cost, signs - outputs))
    converged = violations <= _TOLERANCE
    # Rows on the margin may lie a hair inside it, which a large cost would magnify.
    stretch = np.where(converged, 1 + np.maximum(violations, 0) / 2 + _ROUNDING, 1)[:, None]
    residuals = np.sort(np.where(signs == 0, np.inf, signs - stretch * outputs))
    # The hinge losses are least with as many residuals below the bias as there are positive rows.
    around = (signs > 0).sum(axis=1, keepdims=True) + np.array([-1, 0])
    biases = np.take_along_axis(residuals, around, axis=1).mean(axis=1)
    return Solutions(weights * stretch, biases, steps, converged)


def _slopes(coefficients: Floats, limits: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """How fast the dual objective improves as each coefficient rises, and as it falls."""
    return (
        np.where(coefficients < np.maximum(limits, 0), residuals, -np.inf),
        np.where(coefficients > np.minimum(limits, 0), -residuals, -np.inf),
    )


def _violation(slopes: tuple[Floats, Floats]) -> Floats:
    """By how much the worst two rows break the optimality conditions."""
    return np.asarray(slopes[0].max(axis=-1) + slopes[1].max(axis=-1))


def _working_set(slopes: tuple[Floats, Floats], unsettled: int) -> Positions:
    """The rows between their bounds, and those that gain most by leaving a bound."""
    free = (slopes[0] > -np.inf) & (slopes[1] > -np.inf)
    wanted = SMALLEST_WORKING_SET + 1.25 * np.count_nonzero(free) + 0.1 * unsettled
    size = min(int(wanted), kernels.MOST_ROWS)
    if size >= len(free):
        return np.arange(len(free))
    taken = np.zeros(len(free), bool)
    taken[free.nonzero()[0][: size * 7 // 8]] = True
    room = size - int(np.count_nonzero(taken))
    _take_largest(slopes[0], room // 2, taken)
    _take_largest(slopes[1], room - room // 2, taken)
    return taken.nonzero()[0]


def _take_largest(slopes: Floats, count: int, taken: NDArray[np.bool_]) -> None:
    """Mark the `count` largest that are not taken yet. Of equals, the earlier rows go first."""
    waiting = (~taken).nonzero()[0]
    slopes = slopes[waiting]
    least = np.partition(slopes, -count)[-count]
    larger = waiting[slopes > least]
    taken[larger] = True
    taken[waiting[slopes == least][: count - len(larger)]] = True
