"""Any fitted classifier as a source of answers, confidences and runners-up for cut-outs."""

from collections.abc import Collection
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.framing import SIDE
from glyphmatch.models.base import Classifier
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.reading.results import Answer
from glyphmatch.search.index import Index

_RUNNERS_UP, _EXAMPLES = 3, 5
# Turned, slanted and narrowed, each way.
_DISTORTIONS = [
    np.eye(2) + sign * np.array(change)
    for change in ([[0, 0.14], [-0.14, 0]], [[0, 0.2], [0, 0]], [[-0.12, 0], [0, 0]])
    for sign in (1, -1)
] + [np.array([[1, 0], [slope, 1]]) for slope in (0.15, -0.15)]
# Keeps the best of a charset's labels doubtful where the model supports none of them.
_OUTSIDE_CHARSET = 0.05


class Recogniser:
    def __init__(self, model: Classifier, charset: Collection[str] | None = None) -> None:
        model._check_fitted()
        if model.image_shape_[0] == 1:
            raise GlyphmatchError(
                f"This model was fitted on rows of {model.n_features_in_} pixels, which fill no "
                "square; to read with it, fit it on images of shape (n, height, width)."
            )
        self.model = model
        self.labels = [_name(label) for label in model.classes_.tolist()]
        self.allowed = np.isin(self.labels, _chosen(self.labels, charset))

    @property
    def knows_symbols(self) -> bool:
        """Whether any answer may be something other than a digit or a Latin letter."""
        labels = np.array(self.labels)[self.allowed]
        return not all(len(name) == 1 and name.isascii() and name.isalnum() for name in labels)

    def __call__(self, cutouts: Grey) -> list[Answer]:
        images = self.model.redraw(cutouts)
        decision = self.model._decide(images, None)
        scores = decision.scores.double().cpu().numpy()
        examples = (
            [[]] * len(images) if decision.neighbours is None else decision.neighbours.tolist()
        )
        is_overruled = ~self.allowed[scores.argmax(axis=1)]
        winners = np.where(self.allowed, scores, -np.inf).argmax(axis=1)
        if is_overruled.any() and isinstance(self.model, ExampleClassifier):
            self._consult_allowed_examples(
                self.model, images, is_overruled, scores, winners, examples
            )
        if decision.confidence is None:
            shares = self._agreement(cutouts, scores)
            confidence = shares[np.arange(len(shares)), scores.argmax(axis=1)]
        else:
            shares, confidence = scores, decision.confidence.double().cpu().numpy()
        if not self.allowed.all():
            shares, confidence = self._within_charset(shares, confidence, winners, is_overruled)
        answers = zip(
            winners, confidence, shares, scores, examples, images.cpu().numpy(), strict=True
        )
        return [
            Answer(
                self.labels[w], float(c), self._runners_up(w, share, score), rows[:_EXAMPLES], image
            )
            for w, c, share, score, rows, image in answers
        ]

    def _agreement(self, cutouts: Grey, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """For a model with no confidence: each class's share of answers to distorted copies."""
        copies = np.stack([_distorted(image, by) for by in _DISTORTIONS for image in cutouts])
        answers = self.model._decide(self.model.redraw(copies), None).winners.cpu().numpy()
        answers = np.concatenate([scores.argmax(axis=1), answers])
        shares = np.zeros_like(scores)
        np.add.at(shares, (np.arange(len(answers)) % len(cutouts), answers), 1)
        return shares / (len(_DISTORTIONS) + 1)

    def _consult_allowed_examples(
        self,
        model: ExampleClassifier,
        images: Tensor,
        is_overruled: NDArray[np.bool_],
        scores: NDArray[np.float64],
        winners: NDArray[np.intp],
        examples: list[list[int]],
    ) -> None:
        """A vote says nothing of classes outside the neighbourhood, so search the allowed ones."""
        index, rows = self._allowed_examples
        if len(rows) == 0:
            return
        overruled = np.flatnonzero(is_overruled)
        queries = model.embedding_(images[overruled.tolist()])
        nearest = rows[index.search(queries, min(_EXAMPLES, len(rows)))[1]]
        classes = model._targets_of(nearest[:, 0]).tolist()
        for at, found, nearest_class in zip(overruled, nearest.tolist(), classes, strict=True):
            examples[at] = found
            if scores[at, winners[at]] < 0.01 * scores[at].max():
                winners[at] = nearest_class

    @cached_property
    def _allowed_examples(self) -> tuple[Index, Tensor]:
        model = self.model
        assert isinstance(model, ExampleClassifier)
        rows = torch.from_numpy(self.allowed).to(model.device_)[model.targets_].nonzero()[:, 0]
        references = model.index_.references
        return Index(references[rows.to(references.device)], model.metric, model.device_), rows

    def _within_charset(
        self,
        shares: NDArray[np.float64],
        confidence: NDArray[np.float64],
        winners: NDArray[np.intp],
        is_overruled: NDArray[np.bool_],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        trust = np.minimum(confidence / shares.max(axis=1).clip(1e-9), 1)
        shares = shares * self.allowed
        shares /= np.minimum(shares.sum(axis=1, keepdims=True) + _OUTSIDE_CHARSET, 1)
        among_allowed = trust * shares[np.arange(len(shares)), winners]
        return shares, np.maximum(among_allowed, np.where(is_overruled, 0, confidence))

    def _runners_up(
        self, winner: int, shares: NDArray[np.float64], scores: NDArray[np.float64]
    ) -> list[tuple[str, float]]:
        # A class with no vote is tied with all the rest, not next in line.
        is_ranked = self.allowed & ((shares > 0) | (scores != 0))
        is_ranked[winner] = False
        order = np.lexsort((-scores, -shares))
        return [(self.labels[c], float(shares[c])) for c in order[is_ranked[order]][:_RUNNERS_UP]]


def _distorted(image: Grey, matrix: NDArray[np.float64]) -> Grey:
    """On a canvas with room for the corners."""
    shift = SIDE / 2 + 4 - matrix @ [SIDE / 2, SIDE / 2]
    return cv2.warpAffine(image, np.column_stack([matrix, shift]), (SIDE + 8, SIDE + 8))


def _name(label: object) -> str:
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
