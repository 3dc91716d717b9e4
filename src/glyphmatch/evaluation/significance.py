"""Sampling error: how far an accuracy, or a gap between two, may be down to the test images."""

from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class McNemar(NamedTuple):
    """How many images each of two models alone got right, and the two-sided exact p-value."""

    only_first_right: int
    only_second_right: int
    p_value: float


def wilson_interval(accuracy: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for an accuracy on `count` images."""
    z = NormalDist().inv_cdf(0.975)
    centre = accuracy + z * z / (2 * count)
    reach = z * sqrt(accuracy * (1 - accuracy) / count + (z / (2 * count)) ** 2)
    scale = 1 + z * z / count
    return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale)


def mcnemar(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> McNemar:
    """McNemar's test, given which of the same images each model got right."""
    from scipy.special import bdtr

    wins, losses = int(np.sum(first & ~second)), int(np.sum(second & ~first))
    tail = float(bdtr(min(wins, losses), wins + losses, 0.5))
    return McNemar(wins, losses, min(1.0, 2 * tail))


def describe_interval(interval: tuple[float, float]) -> str:
    return "{:.2%} to {:.2%}".format(*interval)


def describe_p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
