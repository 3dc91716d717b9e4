"""Fit one model, and time its answers on the test images."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from glyphmatch._utils.devices import synchronize
from glyphmatch.data.splits import Split
from glyphmatch.errors import GlyphmatchError
from glyphmatch.evaluation.confusion import Confusion, check_class_count
from glyphmatch.models.base import Classifier, Decision
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.models.knn import KNNClassifier
from glyphmatch.models.presets import make_model

_ALWAYS_SHOWN = ("k", "C")
_NEVER_SHOWN = ("device", "seed", "backend", "batch_size")


@dataclass(frozen=True)
class Entrant:
    name: str
    """As on the command line."""
    model: Classifier

    @property
    def title(self) -> str:
        """The name and the options that set this model apart, such as "l2 k=28"."""
        defaults = make_model(self.name).get_params()
        options = (
            f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in self.model.get_params().items()
            if key in _ALWAYS_SHOWN or (key not in _NEVER_SHOWN and value != defaults[key])
        )
        return " ".join([self.name, *options])


@dataclass(frozen=True)
class Trial:
    title: str
    model: Classifier
    split: Split
    decision: Decision
    fit_seconds: float
    predict_seconds: float
    warnings: list[str]

    @property
    def seconds(self) -> float:
        return self.fit_seconds + self.predict_seconds

    @property
    def caption(self) -> str:
        return f"{self.title}: {self.confusion.accuracy:.2%} of {self.confusion.total:,}"

    @cached_property
    def predicted(self) -> NDArray[Any]:
        return self.model.classes_.take(self.confusion.winners)

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.predicted == self.split.test.labels)

    @cached_property
    def confidence(self) -> NDArray[np.float64] | None:
        confidence = self.decision.confidence
        return None if confidence is None else confidence.double().cpu().numpy()

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(self.split.test.labels, self.decision.winners, self.model.classes_)


def run_trial(entrant: Entrant, split: Split) -> Trial:
    check_class_count(split.train.labels, split.test.labels)
    model, title = entrant.model, entrant.title
    _load_search(model)
    progress = tqdm(total=len(split.test), desc=title, unit="image", leave=False, disable=None)
    try:
        with progress, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            started = perf_counter()
            model.fit(split.train.images, split.train.labels)
            synchronize(model.device_)
            fitted = perf_counter()
            decision = model.decide(split.test.images, progress=progress.update)
            synchronize(model.device_)
            ended = perf_counter()
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise GlyphmatchError("Out of memory; lower batch_size or dataset.max_images.") from error
    messages = list(dict.fromkeys(str(warning.message) for warning in caught))
    return Trial(title, model, split, decision, fitted - started, ended - fitted, messages)


def _load_search(model: Classifier) -> None:
    """Compiling and loading kernels would otherwise count against whichever model ran first."""
    if isinstance(model, ExampleClassifier):
        tiny = KNNClassifier(metric=model.metric, device=model.device, backend=model.backend)
        tiny.fit([[255]], [0])
