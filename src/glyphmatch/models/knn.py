"""The k nearest training images vote."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.embeddings.base import Embedding
from glyphmatch.embeddings.choice import make_embedding
from glyphmatch.models.base import Decision
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.models.vote import count_votes
from glyphmatch.search.index import Progress, check_k


class KNNClassifier(ExampleClassifier):
    """Exact k-nearest-neighbour classifier for grey images, in scikit-learn's manner.

    Equal distances go to the earlier training row, and a tied vote to the smallest class.

    Args:
        k: how many neighbours vote.
        metric: "match", "l1" or "l2".
        embedding: "pixels", "pairs", "deskewed" or "gradients". "auto" is pairs for match, and
            pixels otherwise.
        device: "cpu", "cuda", "cuda:N" or "auto".
        tuple_size: pixels in each "pair", 1 to 8.
        threshold: the level of 255 from which a pixel of a pair counts as ink.
        seed: draws the pairs.
        pixel_max: the value of full ink. By default 1 if no training pixel is above 1, else 255.
        normalise: bring every image to one size, centre and stroke width first, as `read` needs.
        backend: "auto" or "plain", as for `Index`.
        batch_size: images to search at a time. It changes no answer.

    Example:
        >>> model = KNNClassifier(k=1, metric="l1").fit([[0, 0], [255, 200]], ["blank", "ink"])
        >>> model.predict([[240, 255]]).tolist()
        ['ink']
    """

    def __init__(
        self,
        k: int = 1,
        *,
        metric: str = "l2",
        embedding: str = "auto",
        device: str | torch.device = "cpu",
        tuple_size: int = 2,
        threshold: int = 128,
        seed: int = 0,
        pixel_max: float | None = None,
        normalise: bool = False,
        backend: str = "auto",
        batch_size: int | None = None,
    ) -> None:
        self.k = k
        self.metric = metric
        self.embedding = embedding
        self.device = device
        self.tuple_size = tuple_size
        self.threshold = threshold
        self.seed = seed
        self.pixel_max = pixel_max
        self.normalise = normalise
        self.backend = backend
        self.batch_size = batch_size

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's share of the votes, shape (n, classes)."""
        votes = self.decide(X).scores.double()
        return (votes / self.k).cpu().numpy()

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]] | NDArray[np.int64]:
        """(distances, training rows) of the nearest examples, each of shape (n, n_neighbors).

        L2 is not squared, and distances between pixels are on the training images' scale.
        Without X, each training image gets its neighbours other than itself.
        """
        self._check_fitted()
        k = self.k if n_neighbors is None else n_neighbors
        if X is None:
            distances, rows = self._search_among_references(k)
        else:
            distances, rows = self._search(self.embedding_(self._checked_images(X)), k)
        if not return_distance:
            return rows.cpu().numpy()
        lengths = distances.double().sqrt() if self.metric == "l2" else distances.double()
        if self.metric != "match" and self._embedding_name == "pixels":
            lengths *= self.scale_.pixel_max / 255
        return lengths.cpu().numpy(), rows.cpu().numpy()

    @property
    def _embedding_name(self) -> str:
        if self.embedding != "auto":
            return self.embedding
        return "pairs" if self.metric == "match" else "pixels"

    def _fit(self, images: Tensor, targets: Tensor) -> None:
        check_k(self.k, len(images))
        super()._fit(images, targets)

    def _new_embedding(self) -> Embedding:
        return make_embedding(
            self._embedding_name,
            tuple_size=self.tuple_size,
            threshold=self.threshold,
            seed=self.seed,
        )

    def _decide(self, images: Tensor, progress: Progress | None) -> Decision:
        _, rows = self._search(self.embedding_(images), self.k, progress)
        return Decision(count_votes(self._targets_of(rows), len(self.classes_)), neighbours=rows)

    def _search_among_references(self, k: int) -> tuple[Tensor, Tensor]:
        count = len(self.index_)
        k = check_k(k, count - 1)
        distances, rows = self._search(self.index_.references, k + 1)
        others = rows != torch.arange(count, device=rows.device)[:, None]
        # Behind enough earlier copies of itself, a row is not among its own neighbours.
        others[:, -1] &= ~others.all(dim=1)
        return distances[others].view(count, k), rows[others].view(count, k)
