"""A linear SVM for each pair of classes, and the class that they object to least."""

import warnings
from math import comb
from numbers import Real
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.embeddings.base import Pixels
from glyphmatch.embeddings.registry import make_embedding
from glyphmatch.embeddings.tuples import TupleCodes
from glyphmatch.errors import GlyphmatchError, check_integer
from glyphmatch.models.base import Classifier, Decision
from glyphmatch.search.index import Progress
from glyphmatch.search.route import MAX_WIDTH

_FAINTEST_INK = 32
_MOST_CLASSES = 1000
_MOST_WEIGHTS = 1 << 28
_VALUES_PER_BLOCK = 1 << 19
# Each block reads all the weights.
_FEWEST_IMAGES_PER_BLOCK = 48


class ConvergenceWarning(UserWarning):
    """Some pairs of classes stopped at `max_iter`."""


class SVMClassifier(Classifier):
    """One-vs-one soft-margin linear SVMs, with hinge loss and an unpenalised bias.

    The class with the smallest mean hinge loss over its learners wins, as in MATLAB's `fitcecoc`.

    Args:
        C: the weight of the hinge loss, for pixels (or features) scaled to 0-1.
        embedding: "pixels", "deskewed", "gradients", or "pairs" (one feature to a pair's state).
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
        max_iter: int = 20_000_000,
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
        return self.learners_["weights"].cpu().numpy()

    @property
    def intercept_(self) -> NDArray[np.float64]:
        """(pairs,)"""
        return self.learners_["biases"].cpu().numpy()

    @property
    def n_iter_(self) -> NDArray[np.int64]:
        """(pairs,) solver steps."""
        return self.learners_["steps"].cpu().numpy()

    @property
    def converged_(self) -> bool:
        """Whether every pair reached its optimum within `max_iter` steps."""
        return bool(self.learners_["converged"].all())

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each class's mean hinge loss, negated, shape (n, classes).

        With two classes it is the one learner's value, shape (n,), positive for the second.
        """
        images = self.checked_images(X)
        if len(self.classes_) == 2:
            parts = [-self._margins(images[block])[0] for block in self._blocks(len(images))]
            return torch.cat(parts).cpu().numpy()
        return self._decide(images, None).scores.cpu().numpy()

    def _fit(self, images: Tensor, targets: Tensor) -> None:
        cost, most_steps = _check_cost(self.C), check_integer("max_iter", self.max_iter, 1)
        self.embedding_ = make_embedding(self.embedding)
        self.embedding_.fit(images)
        rows = self._features(images)
        if self.pixel_max is None and isinstance(self.embedding_, Pixels):
            _check_not_faint(int(rows.max()))
        _check_size(len(self.classes_), rows.shape[1])

        # Numba is slow to import, and a fitted model has no need of it.
        from glyphmatch.models.svm.pairs import learn_pairs

        self.learners_ = learn_pairs(rows, targets, cost, most_steps)
        if not self.converged_:
            converged = self.learners_["converged"]
            warnings.warn(
                f"{int((~converged).sum()):,} of {len(converged):,} pairs of classes stopped short "
                f"of their optimum; lower C={cost:g} or raise max_iter={most_steps:,}.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _state(self) -> dict[str, Tensor]:
        return {**self.learners_, **self.embedding_.state()}

    def _restore(self, state: dict[str, Tensor]) -> None:
        self.embedding_ = make_embedding(self.embedding)
        self.embedding_.restore(state)
        self.learners_ = {name: state[name] for name in ("weights", "biases", "steps", "converged")}

    def _features(self, images: Tensor) -> Tensor:
        rows = self.embedding_(images)
        if not isinstance(self.embedding_, TupleCodes):
            return rows
        # A code is a category, not an amount, so each state gets a feature of its own.
        states = torch.arange(1 << self.embedding_.tuple_size, device=rows.device)
        return (rows[:, :, None] == states.byte()).flatten(1).byte() * 255

    def _blocks(self, count: int) -> list[slice]:
        size = max(
            _FEWEST_IMAGES_PER_BLOCK, _VALUES_PER_BLOCK // max(self.learners_["weights"].shape)
        )
        return blocks(count, size) or [slice(0, 0)]

    def _margins(self, images: Tensor) -> Tensor:
        """(pairs, n). Neither autocast nor TF32 touches float64."""
        rows = self._features(images).double()
        biases = self.learners_["biases"][:, None]
        return torch.addmm(biases, self.learners_["weights"], rows.T, alpha=1 / 255)

    def _decide(self, images: Tensor, progress: Progress | None) -> Decision:
        count = len(self.classes_)
        sides = torch.triu_indices(count, count, 1, device=self.device_).flatten()
        by_class = sides.argsort(stable=True).view(count, count - 1)
        scores = images.new_empty((len(images), count), dtype=torch.float64)
        for block in self._blocks(len(images)):
            margins = self._margins(images[block])
            losses = torch.cat([1 - margins, 1 + margins]).clamp_(min=0)
            scores[block] = losses[by_class].sum(dim=1).T / -max(count - 1, 1)
            if progress:
                progress(margins.shape[1])
        return Decision(scores)


def _check_cost(cost: object) -> float:
    if isinstance(cost, bool) or not isinstance(cost, Real) or not 1e-12 <= float(cost) <= 1e12:
        raise GlyphmatchError(f"C must be a positive number, from 1e-12 to 1e12, not {cost!r}.")
    return float(cost)


def _check_not_faint(brightest: int) -> None:
    """On scikit-learn's 0-16 digits, C would act 254 times too weakly."""
    if 0 < brightest < _FAINTEST_INK:
        raise GlyphmatchError(
            f"The brightest training pixel is {brightest} of 255, too faint for a C that refers to "
            "full ink; state the scale with pixel_max."
        )


def _check_size(class_count: int, width: int) -> None:
    if width > MAX_WIDTH:
        raise GlyphmatchError(
            f"The SVM takes at most {MAX_WIDTH:,} values for an image, not {width:,}; "
            "make the images smaller."
        )
    pairs = comb(class_count, 2)
    if class_count > _MOST_CLASSES or pairs * width > _MOST_WEIGHTS:
        raise GlyphmatchError(
            f"{class_count:,} classes would need {pairs:,} SVMs of {width:,} weights each, which "
            "is too many; use a nearest-neighbour model."
        )
