"""A model's most confident mistakes, and the training images nearest to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.evaluation.trial import Trial
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.models.knn import KNNClassifier

_NEIGHBOURS = 5


@dataclass(frozen=True)
class Mistake:
    row: int
    """As in predictions.csv."""
    image: NDArray[np.uint8]
    label: Any
    predicted: Any
    confidence: float | None
    nearest: LabelledImages


def confident_mistakes(trial: Trial, count: int = 12) -> list[Mistake]:
    """Ranked by confidence, or else by the winner's lead; then by how many neighbours agree."""
    rows = np.flatnonzero(~trial.right)
    if len(rows) == 0:
        return []
    sureness = _sureness(trial, rows)
    contending = sureness >= np.sort(sureness)[-count:][0]
    rows, sureness = rows[contending], sureness[contending]
    nearest = _nearest(trial, rows)
    agreeing = [
        np.sum(near.labels == trial.predicted[row]) for row, near in zip(rows, nearest, strict=True)
    ]
    places = np.lexsort((np.negative(agreeing), -sureness))[:count]
    return [_mistake(trial, rows[place], nearest[place]) for place in places]


def _sureness(trial: Trial, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    if trial.confidence is not None:
        return trial.confidence[rows]
    scores = trial.decision.scores[rows]
    best = scores.double().topk(min(2, scores.shape[1])).values
    return (best[:, 0] - best[:, -1]).cpu().numpy()


def _nearest(trial: Trial, rows: NDArray[np.int64]) -> list[LabelledImages]:
    """By the model's own distance; by L2 on pixels where the model keeps no examples."""
    model, train, images = trial.model, trial.split.train, trial.split.test.images[rows]
    count = min(_NEIGHBOURS, len(train))
    if not isinstance(model, ExampleClassifier):
        model = KNNClassifier(backend="plain", pixel_max=255).fit(train.images, train.labels)
    own = trial.decision.neighbours
    if isinstance(model, KNNClassifier) and (own is None or own.shape[1] < count):
        found = np.asarray(model.kneighbors(images, count, return_distance=False), np.int64)
    else:
        assert own is not None
        found = own[rows, :count].cpu().numpy()
    stored = (
        model.images_[found.ravel()].cpu().numpy().reshape(*found.shape, *model.images_.shape[1:])
    )
    labels = model.classes_[model.targets_.cpu().numpy()[found]]
    return [LabelledImages(*pair) for pair in zip(stored, labels, strict=True)]


def _mistake(trial: Trial, row: int, nearest: LabelledImages) -> Mistake:
    split = trial.split
    return Mistake(
        row=int(split.test_rows[row]),
        image=split.test.images[row],
        label=split.test.labels[row],
        predicted=trial.predicted[row],
        confidence=None if trial.confidence is None else float(trial.confidence[row]),
        nearest=nearest,
    )
