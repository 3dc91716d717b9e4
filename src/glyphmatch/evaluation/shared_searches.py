"""One search on behalf of all the jobs of a sweep that differ only in k or in the weights."""

import json
from copy import copy
from dataclasses import dataclass, field, replace
from time import perf_counter

from torch import Tensor

from glyphmatch._utils.devices import synchronize
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.evaluation.answers import (
    NEIGHBOURS_SHOWN,
    Answers,
    Fit,
    Images,
    ModelSpec,
    answer,
)
from glyphmatch.evaluation.selection import AUTO
from glyphmatch.models.base import Decision
from glyphmatch.models.knn import KNNClassifier
from glyphmatch.models.vote import count_votes, neighbour_weights

_MOST_NEIGHBOURS_KEPT = 1 << 25  # With their distances and classes, 0.8 GB.


@dataclass(frozen=True)
class _Search:
    fit: Fit
    seconds: float
    neighbours: Tensor
    distances: Tensor
    classes: Tensor

    def vote(self, k: int, weights: str) -> Answers:
        """The time of each vote includes the whole search."""
        started = perf_counter()
        strength = neighbour_weights(self.distances[:, :k], weights)
        votes = count_votes(self.classes[:, :k], len(self.fit.classes), strength)
        synchronize(votes.device)
        seconds = self.seconds + perf_counter() - started
        shown = self.neighbours[:, :NEIGHBOURS_SHOWN]
        return Answers(self.fit, Decision(votes), seconds, lambda rows: shown[rows].cpu().numpy())


@dataclass(frozen=True)
class SharedSearches:
    largest_k: int = 1
    data_key: str = ""
    """Equal keys promise the same training and test images."""
    kept: dict[str, _Search] = field(default_factory=dict)

    def within(self, key: object) -> "SharedSearches":
        return replace(self, data_key=f"{self.data_key} {key}")

    def answer(self, spec: ModelSpec, train: LabelledImages, images: Images) -> Answers:
        options = spec.options
        k, weights = options.pop("k", None), options.pop("weights", None)
        if not isinstance(spec.model, KNNClassifier) or AUTO in (k, weights) or k > len(train):
            return answer(spec, train, images)
        key = json.dumps([self.data_key, options])
        search = self.kept.get(key)
        if search is None or search.neighbours.shape[1] < k:
            count = min(max(k, self.largest_k, NEIGHBOURS_SHOWN), len(train))
            widest = replace(spec, model=copy(spec.model).set_params(k=count))
            search = _search(answer(widest, train, images))
            if sum(kept.neighbours.numel() for kept in self.kept.values()) < _MOST_NEIGHBOURS_KEPT:
                self.kept[key] = search
        return search.vote(k, weights)


def _search(answers: Answers) -> _Search:
    found = answers.decision
    assert found.neighbours is not None and found.distances is not None
    assert found.neighbour_classes is not None
    return _Search(
        answers.fit, answers.seconds, found.neighbours, found.distances, found.neighbour_classes
    )
