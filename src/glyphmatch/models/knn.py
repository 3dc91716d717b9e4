"""The k nearest training examples vote."""

from collections.abc import Callable
from math import inf, prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.embeddings.base import Embedding, Pixels
from glyphmatch.embeddings.custom import CustomEmbedding
from glyphmatch.embeddings.registry import make_embedding
from glyphmatch.errors import GlyphmatchError, check_choice
from glyphmatch.models.base import Decision
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.models.raw_sample import RawSample
from glyphmatch.models.vote import Weights, check_weights, count_votes, neighbour_weights
from glyphmatch.search.index import ALL_METRICS, Index, Progress, check_k, check_power

_SKLEARN_METRICS = {
    "euclidean": "l2",
    "sqeuclidean": "l2",
    "manhattan": "l1",
    "cityblock": "l1",
    "chebyshev": "minkowski",
    "hamming": "match",
}


class _Options(dict[str, Any]):
    """Finds `k` under scikit-learn's name too. Listing both would make `clone` set it twice."""

    def __missing__(self, name: str) -> Any:
        if name != "n_neighbors":
            raise KeyError(name)
        return self["k"]


class KNNClassifier(ExampleClassifier):
    """Exact k-nearest-neighbour classifier. It takes scikit-learn's options too.

    Equal distances go to the earlier training row, and a tied vote to the smallest class.

    Args:
        k: how many neighbours vote. `n_neighbors` is another name for it.
        weights: "uniform", "distance" for its inverse, or a function of the distances.
        metric: "minkowski" with the power `p`; "l2", "euclidean" or "sqeuclidean"; "l1",
            "manhattan" or "cityblock"; "cosine"; "chebyshev"; "hamming"; or "match".
        embedding: "pixels" (the values as they are), "pairs", "deskewed", "gradients", or a
            function or `nn.Module` from a batch to its features. "auto" is pairs for match, and
            pixels otherwise.
        device: "cpu", "cuda", "cuda:N" or "auto".
        tuple_size: pixels in each "pair", 1 to 8.
        threshold: the level of 255 from which a pixel of a pair counts as ink.
        seed: draws the pairs.
        pixel_max: the value of full ink. Giving it rounds the input to 256 levels.
        normalise: bring every image to one size, centre and stroke width first, as `read` needs.
        backend: "auto" or "plain", as for `Index`.
        batch_size: images to search at a time. It changes no answer.
        algorithm, leaf_size, n_jobs: accepted for scikit-learn's sake, and without effect.
        metric_params: may hold `p`, and nothing else.

    Example:
        >>> model = KNNClassifier(k=1, metric="l1").fit([[0, 0], [255, 200]], ["blank", "ink"])
        >>> model.predict([[240, 255]]).tolist()
        ['ink']
    """

    _aliases: tuple[str, ...] = ("n_neighbors",)

    def __init__(
        self,
        k: int = 1,
        *,
        n_neighbors: int | None = None,
        weights: Weights = "uniform",
        metric: str = "minkowski",
        p: float = 2,
        embedding: str | Callable[[Tensor], Any] = "auto",
        device: str | torch.device = "cpu",
        tuple_size: int = 2,
        threshold: int = 128,
        seed: int = 0,
        pixel_max: float | None = None,
        normalise: bool = False,
        backend: str = "auto",
        batch_size: int | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        if n_neighbors is not None and k is not n_neighbors and k not in (1, n_neighbors):
            raise GlyphmatchError("k and n_neighbors are one option; give only one of them.")
        self.k = k if n_neighbors is None else n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p
        self.embedding = embedding
        self.device = device
        self.tuple_size = tuple_size
        self.threshold = threshold
        self.seed = seed
        self.pixel_max = pixel_max
        self.normalise = normalise
        self.backend = backend
        self.batch_size = batch_size
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.metric_params = metric_params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return _Options(super().get_params(deep))

    @property
    def n_neighbors(self) -> int:
        return self.k

    @n_neighbors.setter
    def n_neighbors(self, k: int) -> None:
        self.k = k

    @property
    def n_features_in_(self) -> int:
        return prod(self._custom.input_shape if self._custom else self.image_shape_)

    def decide(self, X: Any, *, progress: Progress | None = None, redraw: bool = False) -> Decision:
        """As for every classifier. With X=None, each training row is classified by the others."""
        if X is not None:
            return super().decide(X, progress=progress, redraw=redraw)
        self.check_fitted()
        return self._vote(*self._search_among_references(self.k, progress))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's fraction of the votes, shape (n, classes)."""
        votes = self.decide(X).scores.double()
        return (votes / votes.sum(dim=1, keepdim=True)).cpu().numpy()

    @property
    def _embedding_name(self) -> str:
        if self.embedding == "auto":
            return "pairs" if self.metric == "match" else "pixels"
        return "pixels" if callable(self.embedding) else self.embedding

    @property
    def _takes_features(self) -> bool:
        return self._embedding_name == "pixels" and self.pixel_max is None and not self.normalise

    def _settle_options(self) -> None:
        super()._settle_options()
        self._custom = None
        if callable(self.embedding):
            if not self._takes_features:
                raise GlyphmatchError("normalise and pixel_max need a built-in embedding.")
            self._custom = CustomEmbedding(self.embedding, self.device_)
            self._raw = RawSample(KNNClassifier())

    def _read_batch(self, values: Any) -> Tensor:
        batch = super()._read_batch(values)
        if not self._custom:
            return batch
        # With a height of 1, features are never taken for a square image.
        features = self._custom(batch)[:, None]
        self._raw.take(batch, self._keeps_classes)
        return features

    def _keeps_classes(self, images: Tensor, disguised: Tensor) -> Tensor:
        """For each stored image, whether its nearest other row has one class in both guises."""
        assert self._custom
        k = min(2, len(self.index_))
        before, after = (
            self._search(self._prepare(self._custom(part)[:, None]), k)[1]
            for part in (images, disguised)
        )
        other = after[:, 0].where(after[:, 0] != before[:, 0], after[:, -1])
        return self._targets_of(other) == self._targets_of(before[:, -1])

    def _fit(self, images: Tensor, targets: Tensor) -> None:
        check_k(self.k, len(images))
        check_weights(self.weights)
        super()._fit(images, targets)
        if self._custom:
            self._raw.settle()

    def _new_embedding(self) -> Embedding:
        return make_embedding(
            self._embedding_name,
            tuple_size=self.tuple_size,
            threshold=self.threshold,
            seed=self.seed,
        )

    def _new_index(self, rows: Tensor) -> Index:
        metric = check_choice("metric", self.metric, [*ALL_METRICS, *_SKLEARN_METRICS])
        if set(self.metric_params or {}) - {"p"}:
            raise GlyphmatchError(f"metric_params may only hold p, not {self.metric_params!r}.")
        p = inf if metric == "chebyshev" else 2.0
        if metric == "minkowski":
            p = check_power((self.metric_params or {}).get("p", self.p))
            if p in (1, 2):
                metric, p = f"l{p:g}", 2
        metric = _SKLEARN_METRICS.get(metric, metric)
        return Index(rows, metric, self.device_, backend=self.backend, p=p)

    def _lengths(self, distances: Tensor) -> Tensor:
        if self.metric == "sqeuclidean":
            gain = self.scale_.gain if isinstance(self.embedding_, Pixels) else 1
            return distances.double() / gain**2
        lengths = super()._lengths(distances)
        return lengths / self.index_.width if self.metric == "hamming" else lengths

    def _decide(self, images: Tensor, progress: Progress | None) -> Decision:
        return self._vote(*self._search(self.embedding_(images), self.k, progress))

    def _vote(self, distances: Tensor, rows: Tensor) -> Decision:
        evidence, weights = self._evidence_of(distances, rows), None
        if self.weights != "uniform":
            weights = neighbour_weights(evidence["distances"], self.weights)
        votes = count_votes(evidence["neighbour_classes"], len(self.classes_), weights)
        return Decision(votes, **evidence)


class KNeighborsClassifier(KNNClassifier):
    """`KNNClassifier` with the name, options and defaults of scikit-learn's class.

    Example:
        >>> KNeighborsClassifier().fit([[0], [1], [2], [3], [4]], list("aabbb")).predict([[0]])
        array(['b'], dtype='<U1')
    """

    _aliases = ()

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        embedding: str | Callable[[Tensor], Any] = "auto",
        device: str | torch.device = "cpu",
    ) -> None:
        super().__init__(n_neighbors, weights=weights, p=p, metric=metric, embedding=embedding)
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.metric_params, self.device = metric_params, device
