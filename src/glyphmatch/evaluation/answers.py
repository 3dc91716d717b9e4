"""One model, fitted once, and its timed answers for a set of images."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from glyphmatch._utils.devices import synchronize
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.splits import Rows
from glyphmatch.errors import GlyphmatchError
from glyphmatch.evaluation.selection import AUTO, MAX_K, LeaveOneOut, Setting, leave_one_out
from glyphmatch.models.base import Classifier, Decision
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.models.knn import KNNClassifier
from glyphmatch.models.presets import make_model
from glyphmatch.search.index import Progress

Images = NDArray[np.uint8]

NEIGHBOURS_SHOWN = 5

_ALWAYS_SHOWN = ("k", "C")
_NEVER_SHOWN = ("device", "seed", "backend", "batch_size")


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """As on the command line."""
    model: Classifier
    """Unfitted. The `k` and `weights` of a `KNNClassifier` may be "auto"."""
    embedding_config: dict[str, Any] | None = None
    """What a user's own embedding was built from."""

    @property
    def options(self) -> dict[str, Any]:
        """The model's arguments, as plain data."""
        own = {"embedding": self.embedding_config} if self.embedding_config else {}
        return self.model.get_params() | own

    @property
    def title(self) -> str:
        """The name and the options that set this model apart, such as "l2 k=28"."""
        options, defaults = self.options, make_model(self.name).get_params()
        if self.embedding_config:
            options["embedding"] = str(self.embedding_config["_target_"]).rpartition(".")[2]
        shown = (
            f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in options.items()
            if key in _ALWAYS_SHOWN or (key not in _NEVER_SHOWN and value != defaults[key])
        )
        return " ".join([self.name, *shown])


@dataclass(frozen=True)
class Fit:
    """What is worth reporting of a fitted model."""

    classes: NDArray[Any]
    device: str
    route: str
    seconds: float
    warnings: list[str]
    tuple_size: int | None = None
    leave_one_out: LeaveOneOut | None = None
    chosen: Setting | None = None


@dataclass(frozen=True)
class Answers:
    fit: Fit
    decision: Decision
    seconds: float
    nearest: Callable[[Rows], Rows]
    """For some of the images, the training rows to show beside them."""

    @property
    def predicted(self) -> NDArray[Any]:
        return self.fit.classes.take(self.decision.winners.cpu().numpy())

    @property
    def confidence(self) -> NDArray[np.float64] | None:
        confidence = self.decision.confidence
        return None if confidence is None else confidence.double().cpu().numpy()


def answer(spec: ModelSpec, train: LabelledImages, images: Images) -> Answers:
    with _watched(spec.title, len(images)) as (progress, messages):
        model, fit = _fit(spec, train, messages)
        started = perf_counter()
        decision = model.decide(images, progress=progress)
        synchronize(model.device_)
        seconds = perf_counter() - started

    def nearest(rows: Rows) -> Rows:
        """By the model's own distance; by L2 on pixels where the model keeps no examples."""
        count, own = min(NEIGHBOURS_SHOWN, len(train)), decision.neighbours
        if own is not None and (own.shape[1] >= count or not isinstance(model, KNNClassifier)):
            return own[rows, :count].cpu().numpy()
        searcher = model
        if not isinstance(searcher, KNNClassifier):
            searcher = KNNClassifier(backend="plain", pixel_max=255).fit(train.images, train.labels)
        return np.asarray(searcher.kneighbors(images[rows], count, return_distance=False))

    return Answers(fit, decision, seconds, nearest)


def _fit(spec: ModelSpec, train: LabelledImages, messages: list[str]) -> tuple[Classifier, Fit]:
    model, scores, chosen = copy(spec.model), None, None
    _load_search(model)
    started = perf_counter()
    if isinstance(model, KNNClassifier) and AUTO in (model.k, model.weights):
        k, weights = model.k, str(model.weights)
        model.set_params(k=1, weights="uniform").fit(train.images, train.labels)
        largest = max(MAX_K, k if isinstance(k, int) else 0)
        with _progress_bar("leave-one-out", len(train)) as bar:
            scores = leave_one_out(model, largest, progress=bar.update)
        chosen = scores.best(k, weights)
        model.set_params(**chosen._asdict())
    else:
        model.fit(train.images, train.labels)
    synchronize(model.device_)
    seconds = perf_counter() - started
    device, tuple_size = str(model.device_), getattr(model, "tuple_size_", None)
    return model, Fit(
        model.classes_, device, model.route_, seconds, messages, tuple_size, scores, chosen
    )


def _load_search(model: Classifier) -> None:
    """Compiling and loading kernels would otherwise count against whichever model ran first."""
    if isinstance(model, ExampleClassifier):
        tiny = KNNClassifier(metric=model.metric, device=model.device, backend=model.backend)
        has_floats = callable(getattr(model, "embedding", None))
        rows = np.random.default_rng(0).random((2048, 4), np.float32)
        queries = rows if has_floats else (255 * rows).astype(np.uint8)
        tiny.fit(queries, np.zeros(len(rows), int))
        if has_floats or model.metric == "cosine":  # These kernels wait for a real search.
            tiny.predict(queries)


@contextmanager
def _watched(title: str, total: int) -> Iterator[tuple[Progress, list[str]]]:
    """A progress bar, and a list that holds the block's warnings once it ends."""
    messages: list[str] = []
    try:
        with _progress_bar(title, total) as bar, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield bar.update, messages
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise GlyphmatchError("Out of memory; lower batch_size or dataset.max_images.") from error
    messages += (str(warning.message) for warning in caught)


def _progress_bar(title: str, total: int) -> "tqdm[Any]":
    return tqdm(total=total, desc=title, unit="image", leave=False, disable=None)
