"""Images whose label and answer disagree, with the training images nearest to them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from glyphmatch.data.splits import Fold, Rows, Split
from glyphmatch.evaluation.answers import NEIGHBOURS_SHOWN, Answers, Fit

MISTAKES_SHOWN = 12


class Mistake(NamedTuple):
    position: int
    """In the split's test images or, for a suspect label, in its training images."""
    predicted: Any
    certainty: float
    """The confidence where the model has one, or else the winner's lead; a suspect's doubt."""
    agreeing: int
    """How many of `nearest` have the predicted label."""
    nearest: Rows
    """Positions in the split's training images."""


def most_certain_first(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """An image that several folds name is listed once."""
    distinct: dict[int, Mistake] = {}
    for mistake in sorted(mistakes, key=lambda m: (-m.certainty, -m.agreeing, m.position)):
        distinct.setdefault(mistake.position, mistake)
    return list(distinct.values())


def confident_mistakes(answers: Answers, split: Split, fold: Fold) -> list[Mistake]:
    """Those that may be among the `MISTAKES_SHOWN` most certain."""
    predicted, confidence = answers.predicted, answers.confidence
    rows = np.flatnonzero(predicted != split.test.labels[fold.test])
    if len(rows) == 0:
        return []
    if confidence is None:
        scores = answers.decision.scores[rows].double()
        best = scores.topk(min(2, scores.shape[1])).values
        certainty = (best[:, 0] - best[:, -1]).cpu().numpy()
    else:
        certainty = confidence[rows]
    contending = certainty >= np.sort(certainty)[-MISTAKES_SHOWN:][0]
    rows, certainty = rows[contending], certainty[contending]
    nearest = fold.train[answers.nearest(rows)]
    return _mistakes(split, fold.test[rows], predicted[rows], certainty, nearest)


def suspect_labels(fit: Fit, split: Split, fold: Fold) -> list[Mistake]:
    if fit.leave_one_out is None:
        return []
    rows, suggested, doubts = fit.leave_one_out.suspects
    nearest = fold.train[fit.leave_one_out.neighbours[rows, :NEIGHBOURS_SHOWN]]
    return _mistakes(split, fold.train[rows], fit.classes[suggested], doubts, nearest)


def _mistakes(
    split: Split, positions: Rows, predicted: Any, certainty: Any, nearest: Rows
) -> list[Mistake]:
    agreeing = (split.train.labels[nearest] == predicted[:, None]).sum(axis=1)
    columns = (column.tolist() for column in (positions, predicted, certainty, agreeing))
    return [Mistake(*fields) for fields in zip(*columns, nearest, strict=True)]
