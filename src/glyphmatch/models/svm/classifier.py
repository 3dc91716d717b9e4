"""A linear SVM for each pair of classes, and the class that they object to least."""

import warnings
from itertools import combinations
from math import inf
from numbers import Real
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.embeddings.base import Embedding
from glyphmatch.embeddings.choice import make_embedding
from glyphmatch.errors import GlyphmatchError, check_integer
from glyphmatch.models.base import Classifier, Decision
from glyphmatch.search.index import Progress
from glyphmatch.threads import blocks, run_all

_VALUES_PER_BLOCK = 1 << 19


class ConvergenceWarning(UserWarning):
    """Some pairs of classes stopped at `max_iter`."""


class SVMClassifier(Classifier):
    """One-vs-one soft-margin linear SVMs, with hinge loss and an unpenalised bias.

    The class with the smallest mean hinge loss over its learners wins, as in MATLAB's `fitcecoc`.

    Args:
        C: the weight of the hinge loss, for pixels (or features) scaled to 0-1.
        embedding: what the learners see, as for `KNNClassifier`.
        max_iter: the most solver steps for one pair of classes. Reaching it gives a
            `ConvergenceWarning` and makes `converged_` false.
        device: "cpu", "cuda", "cuda:N" or "auto".
        pixel_max: the value of full ink. By default 1 if no training pixel is above 1, else 255.
        normalise: bring every image to one size, centre and stroke width first, as `read` needs.

    Example:
        >>> model = SVMClassifier().fit([[0, 0], [255, 200]], ["blank", "ink"])
        >>> model.predict([[240, 255]]).tolist()
        ['ink']
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        embedding: str = "pixels",
        max_iter: int = 10_000_000,
        device: str | torch.device = "cpu",
        pixel_max: float | None = None,
        normalise: bool = False,
    ) -> None:
        self.C = C
        self.embedding = embedding
        self.max_iter = max_iter
        self.device = device
        self.pixel_max = pixel_max
        self.normalise = normalise

    @property
    def route_(self) -> str:
        return "smo"

    @property
    def coef_(self) -> NDArray[np.float64]:
        """(pairs, features), for features scaled to 0-1, in the order (0, 1), (0, 2) ... (1, 2) ...

        A learner is positive for the first class of its pair.
        """
        return self._learnt["weights"].cpu().numpy()

    @property
    def intercept_(self) -> NDArray[np.float64]:
        """(pairs,)"""
        return self._learnt["biases"].cpu().numpy()

    @property
    def n_iter_(self) -> NDArray[np.int64]:
        """(pairs,) solver steps."""
        return self._learnt["steps"].cpu().numpy()

    @property
    def converged_(self) -> bool:
        """Whether every pair reached its optimum within `max_iter` steps."""
        return bool(self._learnt["converged"].all())

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each class's mean hinge loss, negated, shape (n, classes).

        With two classes it is the one learner's value, shape (n,), positive for the second.
        """
        images = self._checked_images(X)
        if len(self.classes_) == 2:
            parts = [-self._margins(images[block])[0] for block in self._blocks(len(images))]
            return torch.cat(parts).cpu().numpy()
        return self._decide(images, None).scores.cpu().numpy()

    def _fit(self, images: Tensor, targets: Tensor) -> None:
        from glyphmatch.models.svm.solver import Rows, solve

        if isinstance(self.C, bool) or not isinstance(self.C, Real) or not 0 < float(self.C) < inf:
            raise GlyphmatchError(f"C must be a positive number, not {self.C!r}.")
        most_steps = check_integer("max_iter", self.max_iter, 1)
        self.embedding_ = make_embedding(self.embedding)
        self.embedding_.fit(images)
        rows = Rows(self.embedding_(images))
        classes = targets.cpu().numpy()
        members = [np.flatnonzero(classes == number) for number in range(len(self.classes_))]
        pairs = list(combinations(members, 2))
        weights = np.empty((len(pairs), rows.on_host.shape[1]))
        biases = np.empty(len(pairs))
        steps = np.empty(len(pairs), np.int64)
        converged = np.empty(len(pairs), bool)

        def learn(pair: int) -> None:
            s = solve(rows, *pairs[pair], float(self.C), most_steps)
            weights[pair], biases[pair], steps[pair], converged[pair] = (
                s.weights,
                s.bias,
                s.steps,
                s.converged,
            )

        run_all(learn, range(len(pairs)))
        learnt = {"weights": weights, "biases": biases, "steps": steps, "converged": converged}
        self._learnt = {k: torch.from_numpy(v).to(self.device_) for k, v in learnt.items()}
        if not converged.all():
            warnings.warn(
                f"{np.count_nonzero(~converged):,} of {len(pairs):,} pairs of classes stopped at "
                f"max_iter={most_steps:,}, short of their optimum; raise max_iter or lower C.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _state(self) -> dict[str, Tensor]:
        return {**self._learnt, **self.embedding_.state()}

    def _restore(self, state: dict[str, Tensor]) -> None:
        self.embedding_: Embedding = make_embedding(self.embedding)
        self.embedding_.restore(state)
        self._learnt = {name: state[name] for name in ("weights", "biases", "steps", "converged")}

    def _blocks(self, count: int) -> list[slice]:
        size = max(1, _VALUES_PER_BLOCK // max(self._learnt["weights"].shape))
        return blocks(count, size) or [slice(0, 0)]

    def _margins(self, images: Tensor) -> Tensor:
        """(pairs, n). Neither autocast nor TF32 touches float64."""
        rows = self.embedding_(images).double()
        biases = self._learnt["biases"][:, None]
        return torch.addmm(biases, self._learnt["weights"], rows.T, alpha=1 / 255)

    def _decide(self, images: Tensor, progress: Progress | None) -> Decision:
        count = len(self.classes_)
        first, second = torch.triu_indices(count, count, 1, device=self.device_)
        scores = images.new_empty((len(images), count), dtype=torch.float64)
        for block in self._blocks(len(images)):
            margins = self._margins(images[block])
            losses = margins.new_zeros(count, margins.shape[1])
            losses.index_add_(0, first, (1 - margins).clamp_(min=0))
            losses.index_add_(0, second, (1 + margins).clamp_(min=0))
            scores[block] = losses.T / -max(count - 1, 1)
            if progress:
                progress(margins.shape[1])
        return Decision(scores)
