"""The k nearest training images vote."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.embeddings.base import Embedding
from glyphmatch.embeddings.registry import make_embedding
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

    def _fit(self, images: Tensor, targets: Tensor) -> None:
        check_k(self.k, len(images))
        super()._fit(images, targets)

    def _new_embedding(self) -> Embedding:
        natural = "pairs" if self.metric == "match" else "pixels"
        return make_embedding(
            natural if self.embedding == "auto" else self.embedding,
            tuple_size=self.tuple_size,
            threshold=self.threshold,
            seed=self.seed,
        )

    def _decide(self, images: Tensor, progress: Progress | None) -> Decision:
        _, rows = self._search(self.embedding_(images), self.k, progress)
        return Decision(count_votes(self._targets_of(rows), len(self.classes_)), neighbours=rows)
