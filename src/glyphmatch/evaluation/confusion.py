"""Counts of true against predicted classes, and the figures that follow from them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.errors import GlyphmatchError
from glyphmatch.evaluation.significance import wilson_interval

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
        won, flat = np.split(torch.cat([winners, counts]).cpu().numpy(), [len(winners)])
        self.predicted_classes = class_of_known[won]
        self.counts = flat.reshape(size, size)
        self.total = len(labels)
        self.correct = int(self.counts.trace())
        self.accuracy = self.correct / self.total

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.accuracy, self.total)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have test images."""
        tested = self.counts.sum(axis=1)
        return float(np.mean(self.counts.diagonal()[tested > 0] / tested[tested > 0]))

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


def check_class_count(train_labels: NDArray[Any], test_labels: NDArray[Any]) -> None:
    if len(known := np.unique(train_labels)) == 1:
        raise GlyphmatchError(
            f"Every training image has the label {known[0].item()!r}, and an evaluation needs at "
            "least two classes; check that the labels were read as you meant."
        )
    if (count := len(np.union1d(known, test_labels))) > MAX_CLASSES:
        raise GlyphmatchError(
            f"The labels name {count:,} classes, and an evaluation takes at most {MAX_CLASSES:,}."
        )
