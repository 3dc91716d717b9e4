"""One SVM for each pair of classes, shared among threads."""

from itertools import combinations
from threading import Event

import numpy as np
import torch
from torch import Tensor

from glyphmatch._utils.torch_threads import run_all_on, torch_threads
from glyphmatch.models.svm.rows import Rows
from glyphmatch.models.svm.solver import solve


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
        with torch_threads(max(1, threads // len(pairs))):
            solution = solve(rows, *pairs[pair], cost, most_steps, stop)
        weights[pair], biases[pair] = solution.weights, solution.bias
        steps[pair], converged[pair] = solution.steps, solution.converged

    try:
        run_all_on(torch.device("cpu"), learn, range(len(pairs)))
    finally:
        stop.set()  # After Ctrl-C, other threads would carry on with their pairs.
    fields = {"weights": weights, "biases": biases, "steps": steps, "converged": converged}
    return {name: torch.from_numpy(field).to(values.device) for name, field in fields.items()}
