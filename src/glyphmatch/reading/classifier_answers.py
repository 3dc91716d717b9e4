"""Any fitted classifier as a source of answers, confidences and runners-up for cut-outs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.framing import SIDE
from glyphmatch.models.base import Classifier, Decision
from glyphmatch.models.examples import ExampleClassifier

_RUNNERS_UP, _EXAMPLES = 3, 5
# Turned, slanted and narrowed, each way.
_DISTORTIONS = [
    np.eye(2) + sign * np.array(change)
    for change in ([[0, 0.14], [-0.14, 0]], [[0, 0.2], [0, 0]], [[-0.12, 0], [0, 0]])
    for sign in (1, -1)
] + [np.array([[1, 0], [slope, 1]]) for slope in (0.15, -0.15)]
# Keeps the best of a charset's labels doubtful where the model supports none of them.
_OUTSIDE_CHARSET = 0.05
_LEAST_SUPPORT, _USUAL_STRANGENESS, _LOGS_PER_STRANGENESS = 0.03, 0.2, 3.0


@dataclass(frozen=True)
class Answer:
    label: str
    confidence: float
    plausibility: float
    """How much it looks like any one character, even if the model cannot tell which."""
    runners_up: list[tuple[str, float]]
    examples: list[int]
    image: Grey


class _Opinion(NamedTuple):
    """What the model says of one image, before any charset."""

    scores: NDArray[np.float64]
    shares: NDArray[np.float64]
    examples: list[int]
    nearest_allowed: int | None
    likeness: float


class ClassifierAnswers:
    def __init__(self, model: Classifier, charset: Collection[str] | None = None) -> None:
        model.check_fitted()
        if model.image_shape_[0] == 1:
            raise GlyphmatchError(
                f"This model was fitted on rows of {model.n_features_in_} pixels, which fill no "
                "square; to read with it, fit it on images of shape (n, height, width)."
            )
        self.model = model
        self.labels = [label_text(label) for label in model.classes_.tolist()]
        self.allowed = np.isin(self.labels, _chosen(self.labels, charset))

    @property
    def knows_symbols(self) -> bool:
        """Whether any answer may be something other than a digit or a Latin letter."""
        labels = np.array(self.labels)[self.allowed]
        return not all(len(name) == 1 and name.isascii() and name.isalnum() for name in labels)

    def __call__(self, cutouts: Grey) -> list[Answer]:
        decision = self.model.decide(cutouts, redraw=True)
        images = decision.images
        assert images is not None
        scores = decision.scores.double().cpu().numpy()
        # The scores of a model that has a confidence are probabilities.
        shares = self._agreement(cutouts, scores) if decision.confidence is None else scores
        examples, nearest = self._evidence(images, decision)
        likeness = _likeness(decision)
        opinions = zip(scores, shares, examples, nearest, likeness, strict=True)
        return [
            self._answer(_Opinion(*opinion), image)
            for opinion, image in zip(opinions, images.cpu().numpy(), strict=True)
        ]

    def _answer(self, opinion: _Opinion, image: Grey) -> Answer:
        scores, shares = opinion.scores, opinion.shares
        winner = int(scores.argmax())
        plausibility = max(float(np.sort(shares)[-2:].sum()), _LEAST_SUPPORT) * opinion.likeness
        if not self.allowed.all():
            shares = shares / min(1 - float(shares @ ~self.allowed) + _OUTSIDE_CHARSET, 1)
            winner = winner if self.allowed[winner] else self._best_allowed(opinion)
        confidence = float(shares[winner])
        others = self._runners_up(winner, shares, scores)
        return Answer(
            self.labels[winner], confidence, plausibility, others, opinion.examples, image
        )

    def _best_allowed(self, opinion: _Opinion) -> int:
        best = int(np.where(self.allowed, opinion.scores, -np.inf).argmax())
        is_supported = opinion.scores[best] >= 0.01 * opinion.scores.max()
        return best if is_supported or opinion.nearest_allowed is None else opinion.nearest_allowed

    def _agreement(self, cutouts: Grey, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """For a model with no confidence: each class's share of answers to distorted copies."""
        copies = np.stack([_distorted(image, by) for by in _DISTORTIONS for image in cutouts])
        answers = self.model.decide(copies, redraw=True).winners.cpu().numpy()
        answers = np.concatenate([scores.argmax(axis=1), answers])
        shares = np.zeros_like(scores)
        np.add.at(shares, (np.arange(len(answers)) % len(cutouts), answers), 1)
        return shares / (len(_DISTORTIONS) + 1)

    def _evidence(
        self, images: Tensor, decision: Decision
    ) -> tuple[list[list[int]], list[int | None]]:
        """Each answer's examples and, where the charset forbids it, the nearest allowed class."""
        model = self.model
        nearest: list[int | None] = [None] * len(images)
        if decision.neighbours is None or not isinstance(model, ExampleClassifier):
            return [[] for _ in nearest], nearest
        examples = decision.neighbours[:, :_EXAMPLES].tolist()
        overruled = np.flatnonzero(~self.allowed[decision.winners.cpu().numpy()]).tolist()
        # A vote says nothing of the classes outside its neighbourhood, so search those allowed.
        if overruled:
            found = model.nearest_among(images[overruled], self.allowed, _EXAMPLES)
            for at, rows in zip(overruled, found.tolist(), strict=True):
                if rows:
                    examples[at], nearest[at] = rows, int(model.targets_[rows[0]])
        return examples, nearest

    def _runners_up(
        self, winner: int, shares: NDArray[np.float64], scores: NDArray[np.float64]
    ) -> list[tuple[str, float]]:
        # A class with no vote is tied with all the rest, not next in line.
        is_ranked = self.allowed & ((shares > 0) | (scores != 0))
        is_ranked[winner] = False
        order = np.lexsort((-scores, -shares))
        return [(self.labels[c], float(shares[c])) for c in order[is_ranked[order]][:_RUNNERS_UP]]


def _likeness(decision: Decision) -> list[float]:
    """From 0 to 1. Two touching digits may surely be an 8 if anything, yet be a poor one."""
    if decision.strangeness is None:
        return [1.0] * len(decision.scores)
    excess = (decision.strangeness - _USUAL_STRANGENESS).relu()
    return (-_LOGS_PER_STRANGENESS * excess).exp().tolist()


def _distorted(image: Grey, matrix: NDArray[np.float64]) -> Grey:
    """On a canvas with room for the corners."""
    shift = SIDE / 2 + 4 - matrix @ [SIDE / 2, SIDE / 2]
    return cv2.warpAffine(image, np.column_stack([matrix, shift]), (SIDE + 8, SIDE + 8))


def label_text(label: object) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    return str(int(label) if isinstance(label, float) else label)


def _chosen(labels: list[str], charset: Collection[str] | None) -> list[str]:
    """A string holds one label per character, or whole labels between commas."""
    if charset is None:
        return labels
    wanted = [str(name) for name in charset]
    if isinstance(charset, str):
        names = [name.strip() for name in charset.split(",")]
        wanted = names if set(names) <= set(labels) else list("".join(charset.split()))
    # A model of capitals answers for both cases.
    chosen = [name if name in labels else name.swapcase() for name in wanted]
    if not chosen:
        raise GlyphmatchError("The charset is empty.")
    if unknown := [name.swapcase() for name in chosen if name not in labels]:
        shown = " ".join(labels[:62]) + " ..." * (len(labels) > 62)
        raise GlyphmatchError(f"The charset has {unknown[0]!r}, but the model knows only {shown}.")
    return chosen
