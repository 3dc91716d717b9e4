"""Choosing k and the weights by leave-one-out on the training rows, and finding wrong labels."""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.errors import GlyphmatchError
from glyphmatch.models.knn import KNNClassifier
from glyphmatch.models.vote import WEIGHTS, count_votes, neighbour_weights
from glyphmatch.search.index import Progress

AUTO = "auto"
MAX_K = 50

_VOTES_PER_BLOCK = 1 << 22


class Setting(NamedTuple):
    k: int
    weights: str


class Suspects(NamedTuple):
    """The training rows whose neighbours favour another class, most doubtful first."""

    rows: NDArray[np.int64]
    suggested: NDArray[np.int64]
    """Positions in the model's `classes_`."""
    doubts: NDArray[np.float64]
    """From 0 to 1. It ranks the rows, and is not a probability."""


@dataclass(frozen=True)
class LeaveOneOut:
    correct: dict[Setting, int]
    """How many training rows each setting gets right, each classified by all the others."""
    neighbours: NDArray[np.int64]
    """(training rows, largest k), nearest first."""
    suspects: Suspects

    @property
    def total(self) -> int:
        return len(self.neighbours)

    def best(self, k: int | str = AUTO, weights: str = AUTO) -> Setting:
        """Among the settings allowed. A tie goes to the smaller k, then to uniform weights."""
        allowed = (
            setting
            for setting in self.correct
            if k in (AUTO, setting.k) and weights in (AUTO, setting.weights)
        )
        best = max(allowed, key=self.correct.__getitem__, default=None)
        if best is None:
            raise GlyphmatchError(
                f"Leave-one-out on {self.total:,} training images has no score for k={k} with "
                f"weights={weights}."
            )
        return best


def leave_one_out(
    model: KNNClassifier, max_k: int = MAX_K, *, progress: Progress | None = None
) -> LeaveOneOut:
    """Score every k up to `max_k`, with both weightings, from one search of a fitted model.

    Example:
        >>> model = KNNClassifier().fit([[0], [10], [14], [20], [200], [210]], [0, 0, 1, 0, 1, 1])
        >>> scores = leave_one_out(model)
        >>> scores.best()
        Setting(k=3, weights='uniform')
        >>> scores.suspects.rows[0].item()
        2
    """
    targets, class_count = model.targets_, len(model.classes_)
    if len(targets) < 2:
        raise GlyphmatchError("Leave-one-out needs at least two training images.")
    max_k = min(max_k, len(targets) - 1)
    found = copy(model).set_params(k=max_k).decide(None, progress=progress)
    assert found.neighbours is not None and found.distances is not None
    assert found.neighbour_classes is not None
    counts = targets.new_zeros(len(WEIGHTS), max_k)
    suggested, doubts = torch.empty_like(targets), torch.empty_like(targets, dtype=torch.float64)
    for block in blocks(len(targets), _VOTES_PER_BLOCK // max(class_count, max_k)):
        classes, distances = found.neighbour_classes[block], found.distances[block]
        truth = targets[block]
        for count, name in zip(counts, WEIGHTS, strict=True):
            weights = neighbour_weights(distances, name)
            count += _correct_at_each_k(classes, weights, truth, class_count)
        suggested[block], doubts[block] = _doubt(classes, distances, truth, class_count)
    correct = {
        Setting(k, weights): int(count[k - 1])
        for k in range(1, max_k + 1)
        for weights, count in zip(WEIGHTS, counts, strict=True)
    }
    rows = doubts.argsort(descending=True, stable=True)[: int((doubts > 0).sum())]
    suspects = Suspects(*(part.cpu().numpy() for part in (rows, suggested[rows], doubts[rows])))
    return LeaveOneOut(correct, found.neighbours.cpu().numpy(), suspects)


def _correct_at_each_k(classes: Tensor, weights: Tensor, truth: Tensor, class_count: int) -> Tensor:
    """One more neighbour changes one class's total, so only that class can take the lead."""
    votes = weights.new_zeros(len(truth) * class_count)
    starts = torch.arange(len(truth), device=truth.device) * class_count
    leader, lead = torch.zeros_like(truth), weights.new_zeros(len(truth))
    correct = []
    for voter, weight in zip(classes.T.contiguous(), weights.T.contiguous(), strict=True):
        cells = starts + voter
        votes[cells] = total = votes[cells] + weight
        leader = voter.where((total > lead) | ((total == lead) & (voter < leader)), leader)
        lead = lead.maximum(total)
        correct.append((leader == truth).sum())
    return torch.stack(correct)


def _doubt(
    classes: Tensor, distances: Tensor, truth: Tensor, class_count: int
) -> tuple[Tensor, Tensor]:
    """The class that each row's neighbours favour, and how doubtful that makes its label."""
    # Votes fall with rank, so that a rare class is not drowned by distant neighbours.
    weights = 1 / torch.arange(1, classes.shape[1] + 1).to(distances)
    votes = count_votes(classes, class_count, (weights / weights.sum()).expand(classes.shape))
    most, favoured = votes.max(dim=1)
    lead = most - votes.gather(1, truth[:, None])[:, 0]
    # A scrawl is about as far from every class, but a mislabelled image lies close to its true one.
    to_own_class = distances.where(classes == truth[:, None], distances[:, -1:]).amin(dim=1)
    return favoured, lead * (1 - (distances[:, 0] / to_own_class).nan_to_num(0))
