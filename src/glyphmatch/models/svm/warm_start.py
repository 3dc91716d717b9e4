"""Nearly optimal dual coefficients for a pair with far more rows than columns.

From zero, the solver's steps grow with the square of the number of support vectors. Newton's method
on a smoothed (Huber) hinge loss takes 15 passes over the rows, however many they are.
"""

from threading import Event

import numpy as np
from scipy.optimize import brentq

from glyphmatch.models.svm import kernels
from glyphmatch.models.svm.kernels import UNIT, Floats, Positions
from glyphmatch.search.cpu.layout import Bytes
from glyphmatch.search.cpu.pairwise import pairwise_squared_distances

# The width of the hinge's rounded corner at each step. The first holds every row.
_WIDTHS = np.geomspace(2.5, 0.03, 15)
_MOST_HESSIAN_ROWS = 4096
_DAMPING = 0.01


def warm_start(
    rows: Bytes, members: Positions, signs: Floats, cost: float, stop: Event
) -> tuple[Floats, Floats]:
    """(dual coefficients, their weights). They are feasible, and no worse than zeros."""
    weights, outputs, change = np.zeros(rows.shape[1]), *np.zeros((2, len(members)))
    coefficients, dual_weights = np.zeros(len(members)), np.zeros(rows.shape[1])

    def coefficients_at(outputs: Floats) -> Floats:
        slopes: Floats = np.clip((1 - signs * outputs) / width + 0.5, 0, 1)
        return cost * signs * slopes

    def imbalance(bias: float) -> float:
        return float(coefficients_at(outputs + bias).sum())

    def slope(length: float) -> float:
        pull = (coefficients_at(outputs + length * change) * change).sum()
        return float((weights + length * step) @ step - pull)

    for width in _WIDTHS:
        # With the best bias the coefficients sum to zero, as the dual problem demands.
        reach = np.abs(outputs).max() + 2
        outputs += brentq(imbalance, -reach, reach)
        latest = coefficients_at(outputs)
        kernels.accumulate(rows, members, latest - coefficients, dual_weights)
        coefficients, gradient = latest, weights - dual_weights
        curved = members[(coefficients != 0) & (np.abs(coefficients) != cost)]
        if width == _WIDTHS[-1] or not len(curved) or stop.is_set():
            break
        hessian, centre = _hessian(rows, curved, cost / width)
        # Levenberg's damping, for columns that these few rows leave blank.
        hessian[np.diag_indices_from(hessian)] += 1 + _DAMPING * np.linalg.norm(gradient)
        step = np.linalg.solve(hessian, -gradient).astype(np.float64)
        kernels.project(rows, members, step, change)
        change -= centre @ step
        length = brentq(slope, 0, 1, rtol=0.05) if slope(0) < 0 < slope(1) else 1.0
        weights += length * step
        outputs += length * change
    gain = np.abs(coefficients).sum() - dual_weights @ dual_weights / 2
    return (coefficients, dual_weights) if gain > 0 else (0 * coefficients, 0 * dual_weights)


def _hessian(rows: Bytes, curved: Positions, curvature: float) -> tuple[Floats, Floats]:
    """The loss's Hessian and the mean row, from a sample of the rows in its rounded corner."""
    columns = rows[curved[:: -(-len(curved) // _MOST_HESSIAN_ROWS)]].T.copy()
    width, count = columns.shape
    distances = pairwise_squared_distances(columns, np.arange(width))[:width, :width]
    # Centring the rows eliminates the bias.
    sums = columns.sum(axis=1, dtype=np.int32).astype(float)
    halves = np.einsum("ij,ij->i", columns, columns, dtype=np.int32) / 2
    hessian = halves[:, None] + halves - distances / 2 - np.outer(sums / count, sums)
    hessian *= curvature * UNIT * len(curved) / count
    return hessian, sums / (255 * count)
