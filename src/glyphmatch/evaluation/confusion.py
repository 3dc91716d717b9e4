"""Counts of true against predicted classes, and the figures that follow from them."""

from math import sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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

    The classes are those known to the model and any others among the true labels, sorted.
    """

    def __init__(self, labels: NDArray[Any], predicted: NDArray[Any], known: NDArray[Any]) -> None:
        self.classes = np.union1d(known, labels)
        self.true_classes = np.searchsorted(self.classes, labels)
        self.predicted_classes = np.searchsorted(self.classes, predicted)
        size = len(self.classes)
        cells = self.true_classes * size + self.predicted_classes
        self.counts = np.bincount(cells, minlength=size * size).reshape(size, size)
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
