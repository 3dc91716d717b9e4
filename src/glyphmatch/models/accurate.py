"""Gradient features, the exact search, and a small kernel model fitted for each image."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot

from glyphmatch.embeddings.base import Embedding
from glyphmatch.embeddings.gradients import LENGTH, Gradients
from glyphmatch.models.base import Decision
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.search.index import Progress
from glyphmatch.threads import blocks


class AccurateClassifier(ExampleClassifier):
    """Nearest neighbours on gradient features, settled by kernel ridge on each neighbourhood."""

    metric = "l2"

    def __init__(
        self,
        k: int = 50,
        *,
        device: str | torch.device = "cpu",
        pixel_max: float | None = None,
        normalise: bool = False,
        backend: str = "auto",
        batch_size: int | None = None,
    ) -> None:
        self.k = k
        self.device = device
        self.pixel_max = pixel_max
        self.normalise = normalise
        self.backend = backend
        self.batch_size = batch_size

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self.decide(X).scores.cpu().numpy()

    def _new_embedding(self) -> Embedding:
        return Gradients()

    def _decide(self, images: Tensor, progress: Progress | None) -> Decision:
        k = min(self.k, len(self.index_))
        distances, rows = self._search(self.embedding_(images), k, progress)
        scores = distances.new_zeros(len(rows), len(self.classes_), dtype=torch.float64)
        for block in blocks(len(rows), 32):
            near = self.index_.references[rows[block]].double() / LENGTH
            kernel = (-torch.cdist(near, near).square()).exp()
            kernel.diagonal(dim1=1, dim2=2).add_(0.01)
            weights = torch.linalg.solve(kernel, (-distances[block].double() / LENGTH**2).exp())
            members = one_hot(self._targets_of(rows[block]), len(self.classes_))
            scores[block] = (members * weights[:, :, None]).sum(dim=1)
        scores = (8 * scores).softmax(dim=1)
        return Decision(scores, scores.amax(dim=1), rows)
