"""One soft-margin linear SVM, solved on a small working set of rows at a time.

Only a working set's Gram matrix is ever built. Between rounds the weights give every row's
residual in one pass, and so the next working set. `kernels` defines shares and residuals.
"""

from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.typing import NDArray

from glyphmatch.models.svm import kernels
from glyphmatch.models.svm.kernels import Floats, Positions
from glyphmatch.models.svm.rows import UNIT, Rows

# With the stretch in `solve`, the objective is within twice this share of its optimum.
_TOLERANCE = 4e-4
_ROUNDING = 1e-6
_STEPS_PER_ROUND = 200_000


@dataclass(frozen=True)
class Solution:
    weights: Floats
    """For rows scaled to 0-1."""
    bias: float
    steps: int
    converged: bool


def solve(
    rows: Rows, positive: Positions, negative: Positions, cost: float, most_steps: int, stop: Event
) -> Solution:
    """Minimise `|weights|^2 / 2 + cost * sum of hinge losses` over two sets of rows."""
    dual = _Dual(rows, positive, negative, cost)
    steps = 0
    # Rounding under a huge cost can make rounds that take a few steps and gain nothing.
    for _ in range(1000 + len(dual.members)):
        steps += dual.improve(min(most_steps - steps, _STEPS_PER_ROUND))
        if dual.violation <= _TOLERANCE or steps >= most_steps or stop.is_set():
            break
    converged = dual.violation <= _TOLERANCE
    # Rows on the margin may lie a hair inside it, which a large cost would magnify.
    stretch = 1 + max(dual.violation, 0) / 2 + _ROUNDING if converged else 1.0
    residuals = dual.signs - stretch * (dual.signs - dual.residuals)
    # The hinge losses are least with as many residuals below the bias as there are positive rows.
    bias = np.sort(residuals)[len(positive) - 1 : len(positive) + 1].mean()
    return Solution(*rows.on_unit_scale(dual.total * stretch, bias), steps, converged)


class _Dual:
    """The dual problem of one pair of classes, and how far its solution has come."""

    def __init__(self, rows: Rows, positive: Positions, negative: Positions, cost: float) -> None:
        self.rows = rows
        self.members = np.concatenate([positive, negative])
        self.signs = np.repeat([1.0, -1.0], [len(positive), len(negative)])
        self.lowest = np.minimum(self.signs * cost, 0)
        self.highest = np.maximum(self.signs * cost, 0)
        self.shares = np.zeros(len(self.members))
        self.total = np.zeros(rows.width)
        self._assess(self.signs)

    def improve(self, most_steps: int) -> int:
        """Optimise the shares of one working set. Returns the number of steps."""
        work = self._working_set()
        chosen, shares = self.members[work], self.shares[work]
        # Precision is wasted on a set that may still lack rows of the solution.
        tolerance = max(_TOLERANCE / 2, min(self.violation, 2) / 32)
        steps = kernels.optimise(
            self.rows.gram(chosen),
            UNIT,
            shares,
            self.lowest[work],
            self.highest[work],
            self.residuals[work],
            tolerance,
            most_steps,
        )
        kernels.accumulate(self.rows.on_host, chosen, shares - self.shares[work], self.total)
        self.shares[work] = shares
        self._assess(self.signs - self.rows.project(self.members, self.total * UNIT))
        return steps

    def _assess(self, residuals: Floats) -> None:
        self.residuals = residuals
        self.urge_to_rise = np.where(self.shares < self.highest, residuals, -np.inf)
        self.urge_to_fall = np.where(self.shares > self.lowest, -residuals, -np.inf)
        self.violation = float(self.urge_to_rise.max() + self.urge_to_fall.max())

    def _working_set(self) -> Positions:
        """The rows between their bounds, and those that most want to leave a bound."""
        free = ((self.lowest < self.shares) & (self.shares < self.highest)).nonzero()[0]
        wanted = 128 + 1.25 * len(free) + 0.1 * np.count_nonzero(self.shares)
        # Few distinct sizes, as the matrix product prepares itself anew for each.
        size = min(int(wanted) // 32 * 32, kernels.MOST_ROWS)
        if size >= len(self.members):
            return np.arange(len(self.members))
        taken = np.zeros(len(self.members), bool)
        taken[free[: size * 7 // 8]] = True
        room = size - int(np.count_nonzero(taken))
        _take_largest(self.urge_to_rise, room // 2, taken)
        _take_largest(self.urge_to_fall, room - room // 2, taken)
        return taken.nonzero()[0]


def _take_largest(urges: Floats, count: int, taken: NDArray[np.bool_]) -> None:
    """Mark the `count` largest that are not taken yet. Of equals, the earlier rows go first."""
    waiting = (~taken).nonzero()[0]
    urges = urges[waiting]
    least = np.partition(urges, -count)[-count]
    larger = waiting[urges > least]
    taken[larger] = True
    taken[waiting[urges == least][: count - len(larger)]] = True
