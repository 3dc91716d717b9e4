"""Counts of true against predicted classes, and the figures that follow from them."""

from math import sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.errors import GlyphmatchError

MAX_CLASSES = 5_000


class ConfusedPair(NamedTuple):
    """Two positions in `classes`, and how often each was taken for the other."""

    first: int
    second: int
    first_as_second: int
    second_as_first: int


class Confusion:
    """`counts[t, p]` images of class t were classified p.

    `winners` are positions in `known`, the model's classes, and are counted on their device.
    The classes here are those and any others among the true labels, sorted.
    """

    def __init__(self, labels: NDArray[Any], winners: Tensor, known: NDArray[Any]) -> None:
        self.classes = np.union1d(known, labels)
        self.true_classes = np.searchsorted(self.classes, labels)
        class_of_known = np.searchsorted(self.classes, known)
        size = len(self.classes)
        cells = winners.new_tensor(self.true_classes * size)
        cells += winners.new_tensor(class_of_known)[winners]
        counts = winners.new_zeros(size * size).index_add_(0, cells, torch.ones_like(cells))
        self.winners, flat = np.split(torch.cat([winners, counts]).cpu().numpy(), [len(winners)])
        self.predicted_classes = class_of_known[self.winners]
        self.counts = flat.reshape(size, size)
        self.total = len(labels)
        self.correct = int(self.counts.trace())
        self.accuracy = self.correct / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy."""
        z, share, count = NormalDist().inv_cdf(0.975), self.accuracy, self.total
        centre = share + z * z / (2 * count)
        reach = z * sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
        scale = 1 + z * z / count
        return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale)

    def per_class(self) -> list[dict[str, Any]]:
        """Precision is None for a class never predicted, and recall for one never tested."""
        columns = (
            self.classes,
            self.counts.sum(axis=1),
            self.counts.sum(axis=0),
            self.counts.diagonal(),
        )
        return [
            {
                "class": name,
                "images": images,
                "predicted": predicted,
                "correct": correct,
                "precision": correct / predicted if predicted else None,
                "recall": correct / images if images else None,
            }
            for name, images, predicted, correct in zip(*(c.tolist() for c in columns), strict=True)
        ]

    def confused_pairs(self, limit: int) -> list[ConfusedPair]:
        """The pairs with the most errors in both directions together, worst first."""
        errors = np.triu(self.counts + self.counts.T, 1)
        firsts, seconds = errors.nonzero()
        worst = np.argsort(-errors[firsts, seconds], kind="stable")[:limit]
        return [
            ConfusedPair(a, b, int(self.counts[a, b]), int(self.counts[b, a]))
            for a, b in zip(firsts[worst].tolist(), seconds[worst].tolist(), strict=True)
        ]


def check_class_count(*labels: NDArray[Any]) -> None:
    if (count := len(np.unique(np.concatenate(labels)))) > MAX_CLASSES:
        raise GlyphmatchError(
            f"The labels name {count:,} classes, and an evaluation takes at most {MAX_CLASSES:,}."
        )
