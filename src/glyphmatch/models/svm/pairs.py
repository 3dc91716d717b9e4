"""One SVM for each pair of classes, shared among threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from threading import Event

import numpy as np
import torch
from torch import Tensor

from glyphmatch.models.svm.rows import Rows
from glyphmatch.models.svm.solver import solve
from glyphmatch.threads import run_all


def learn_pairs(values: Tensor, targets: Tensor, cost: float, most_steps: int) -> dict[str, Tensor]:
    """The fields of each pair's `Solution`, stacked, on the device of the uint8 `values`."""
    rows = Rows(values)
    classes = targets.cpu().numpy()
    members = [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]
    pairs = list(combinations(members, 2))
    weights, biases = np.empty((len(pairs), rows.width)), np.empty(len(pairs))
    steps, converged = np.empty(len(pairs), np.int64), np.empty(len(pairs), bool)
    threads, stop = torch.get_num_threads(), Event()

    def learn(pair: int) -> None:
        with _torch_threads(max(1, threads // len(pairs)), afterwards=threads):
            solution = solve(rows, *pairs[pair], cost, most_steps, stop)
        weights[pair], biases[pair] = solution.weights, solution.bias
        steps[pair], converged[pair] = solution.steps, solution.converged

    try:
        run_all(learn, range(len(pairs)))
    finally:
        stop.set()  # After Ctrl-C, other threads would carry on with their pairs.
    fields = {"weights": weights, "biases": biases, "steps": steps, "converged": converged}
    return {name: torch.from_numpy(field).to(values.device) for name, field in fields.items()}


@contextmanager
def _torch_threads(count: int, afterwards: int) -> Iterator[None]:
    """Set this thread's share of the cores, or its every product would ask for all of them."""
    torch.get_num_threads()  # A thread's first call resets its count, so get that over with.
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(afterwards)
