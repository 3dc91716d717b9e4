"""One SVM for each pair of classes, shared among the CPU's threads."""

from itertools import combinations
from threading import Event

import numpy as np
import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks, run_all
from glyphmatch.models.svm.solver import SMALLEST_WORKING_SET, Solutions, solve, solve_small

_SMALL_PAIRS_PER_BLOCK = 256


def learn_pairs(values: Tensor, targets: Tensor, cost: float, most_steps: int) -> dict[str, Tensor]:
    """The fields of `Solutions`, on the device of the uint8 `values`."""
    rows, classes = values.cpu().contiguous().numpy(), targets.cpu().numpy()
    members = [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]
    pairs = list(combinations(members, 2))
    count, stop = len(pairs), Event()
    learnt = Solutions(
        np.empty((count, rows.shape[1])),
        np.empty(count),
        np.empty(count, np.int64),
        np.zeros(count, bool),
    )
    small = [at for at, pair in enumerate(pairs) if sum(map(len, pair)) <= SMALLEST_WORKING_SET]

    def keep(places: list[int], solutions: Solutions) -> None:
        for whole, part in zip(learnt, solutions, strict=True):
            whole[places] = part

    def learn_small(block: slice) -> None:
        keep(small[block], solve_small(rows, [pairs[at] for at in small[block]], cost, most_steps))

    def learn(at: int) -> None:
        keep([at], solve(rows, *pairs[at], cost, most_steps, stop))

    try:
        run_all(learn_small, blocks(len(small), _SMALL_PAIRS_PER_BLOCK))
        run_all(learn, np.flatnonzero(~learnt.converged).tolist())
    finally:
        stop.set()  # After Ctrl-C, other threads would carry on with their pairs.
    return {
        name: torch.from_numpy(field).to(values.device) for name, field in learnt._asdict().items()
    }
