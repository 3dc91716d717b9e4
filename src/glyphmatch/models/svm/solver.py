"""One soft-margin linear SVM, solved on a small working set of rows at a time."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.models.svm import kernels
from glyphmatch.models.svm.gram import gram_matrix
from glyphmatch.models.svm.kernels import Floats

CENTRE = 128
_UNIT = 1 / 255**2
_TOLERANCE = 5e-4
P = dict(base=128, mult=1.5, frac=0.1, steps=100, bound=0.0)
LOG = []


class Rows:
    """Training rows as int8. The bias is free, so moving every row by `CENTRE` changes nothing."""

    def __init__(self, rows: Tensor) -> None:
        self.on_device = (rows ^ CENTRE).view(torch.int8).contiguous()
        self.on_host = self.on_device.cpu().numpy()

    def gram(self, chosen: NDArray[np.int64]) -> NDArray[np.int32]:
        rows = self.on_device
        return (
            gram_matrix(rows.index_select(0, torch.from_numpy(chosen).to(rows.device)))
            .cpu()
            .numpy()
        )

    def project(self, chosen: NDArray[np.int64], weights: Floats) -> Floats:
        resolution = np.abs(weights).max() / 2**30 or 1.0
        products = np.empty(len(chosen))
        levels = np.rint(weights / resolution).astype(np.int32)
        kernels.project(self.on_host, chosen, levels, products)
        return products * resolution


@dataclass(frozen=True)
class Solution:
    weights: Floats
    bias: float
    steps: int
    converged: bool


def solve(rows, positive, negative, cost, most_steps):
    members = np.concatenate([positive, negative])
    signs = np.repeat([1.0, -1.0], [len(positive), len(negative)])
    lowest, highest = np.minimum(signs * cost, 0), np.maximum(signs * cost, 0)
    shares = np.zeros(len(members))
    total = np.zeros(rows.on_host.shape[1])
    residuals = signs
    steps = 0
    while True:
        can_rise, can_fall = shares < highest, shares > lowest
        rising = np.where(can_rise, residuals, -np.inf)
        falling = np.where(can_fall, residuals, np.inf)
        top, bottom = rising.max(), falling.min()
        if top - bottom <= _TOLERANCE or steps >= most_steps:
            break
        free = can_rise & can_fall
        nfree = np.count_nonzero(free)
        size = min(
            int(P["base"] + P["mult"] * nfree + P["bound"] * (np.count_nonzero(shares) - nfree))
            // 32
            * 32,
            kernels.MOST_ROWS,
        )
        if size >= len(members):
            work = np.arange(len(members))
        else:
            half = (size - nfree) // 2
            rising[free] = -np.inf
            falling[free] = np.inf
            free[np.argpartition(-rising, half)[:half]] = True
            free[np.argpartition(falling, size - nfree - half)[: size - nfree - half]] = True
            work = np.flatnonzero(free)
        chosen, moved = members[work], shares[work]
        tolerance = max(_TOLERANCE / 2, min(top - bottom, 2) * P["frac"])
        n = kernels.optimise(
            rows.gram(chosen),
            _UNIT,
            moved,
            lowest[work],
            highest[work],
            residuals[work],
            tolerance,
            min(most_steps - steps, P["steps"] * len(work)),
        )
        steps += max(n, 1)
        LOG.append((len(work), n, top - bottom, nfree, np.count_nonzero(shares)))
        kernels.accumulate(rows.on_host, chosen, moved - shares[work], total)
        shares[work] = moved
        residuals = signs - rows.project(members, total * _UNIT)
    weights = total / 255
    return Solution(
        weights,
        (top + bottom) / 2 - weights.sum() * CENTRE / 255,
        steps,
        top - bottom <= _TOLERANCE,
    )
