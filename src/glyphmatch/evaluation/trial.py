"""One model on every fold of a split."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from glyphmatch.data.splits import Fold, Split, subset
from glyphmatch.evaluation.answers import Answers, Fit, ModelSpec, answer
from glyphmatch.evaluation.confusion import Confusion, check_class_count
from glyphmatch.evaluation.mistakes import (
    MISTAKES_SHOWN,
    Mistake,
    confident_mistakes,
    most_certain_first,
    suspect_labels,
)
from glyphmatch.evaluation.selection import Setting
from glyphmatch.evaluation.shared_searches import SharedSearches


@dataclass
class Selection:
    """What leave-one-out found, added up over the folds."""

    chosen: list[Setting] = field(default_factory=list)
    correct: Counter[Setting] = field(default_factory=Counter)
    total: Counter[Setting] = field(default_factory=Counter)
    suspects: list[Mistake] = field(default_factory=list)

    def add(self, fit: Fit, split: Split, fold: Fold) -> None:
        if fit.leave_one_out and fit.chosen:
            self.chosen.append(fit.chosen)
            self.correct.update(fit.leave_one_out.correct)
            self.total.update(dict.fromkeys(fit.leave_one_out.correct, fit.leave_one_out.total))
            self.suspects = most_certain_first([*self.suspects, *suspect_labels(fit, split, fold)])

    def accuracy(self, setting: Setting) -> float:
        return self.correct[setting] / self.total[setting]


@dataclass(frozen=True)
class Trial:
    """Answers are in the order of the split's test images."""

    spec: ModelSpec
    split: Split
    fits: list[Fit]
    predict_seconds: float
    confusion: Confusion
    confidence: NDArray[np.float64] | None
    mistakes: list[Mistake]
    selection: Selection

    @cached_property
    def title(self) -> str:
        return self.spec.title

    @property
    def caption(self) -> str:
        return f"{self.title}: {self.confusion.accuracy:.2%} right"

    @property
    def fit_seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits)

    @property
    def seconds(self) -> float:
        return self.fit_seconds + self.predict_seconds

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(message for fit in self.fits for message in fit.warnings))

    @property
    def predicted(self) -> NDArray[Any]:
        return np.asarray(self.confusion.classes[self.confusion.predicted_classes])

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.confusion.predicted_classes == self.confusion.true_classes)

    @property
    def fold_accuracies(self) -> list[float]:
        return [float(self.right[fold.test].mean()) for fold in self.split.folds]


def run_trial(
    spec: ModelSpec, split: Split, shared: SharedSearches | None = None, *, mistakes: bool = True
) -> Trial:
    """Finding the most confident `mistakes` may take a further search, which is not timed."""
    check_class_count(split.train.labels, split.test.labels)
    known, selection = np.unique(split.train.labels), Selection()
    fits, winners, confidences, worst, seconds = [], [], [], [], 0.0
    for number, fold in enumerate(split.folds):
        ask = shared.within(number).answer if shared else answer
        answers = ask(spec, subset(split.train, fold.train), subset(split.test, fold.test).images)
        selection.add(answers.fit, split, fold)
        fits.append(replace(answers.fit, leave_one_out=None))
        seconds += answers.seconds
        winners.append(_winners_among(known, answers))
        if answers.confidence is not None:
            confidences.append(answers.confidence)
        if mistakes:
            worst += confident_mistakes(answers, split, fold)
    order = np.argsort(np.concatenate([fold.test for fold in split.folds]))
    confusion = Confusion(split.test.labels, torch.cat(winners)[order], known)
    confidence = np.concatenate(confidences)[order] if confidences else None
    worst = most_certain_first(worst)[:MISTAKES_SHOWN]
    return Trial(spec, split, fits, seconds, confusion, confidence, worst, selection)


def _winners_among(known: NDArray[Any], answers: Answers) -> torch.Tensor:
    """A fold's training images may lack a class, which shifts the model's own numbering."""
    winners = answers.decision.winners
    return winners.new_tensor(np.searchsorted(known, answers.fit.classes))[winners]
