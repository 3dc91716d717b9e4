"""What all classifiers share: checked input, a settled pixel scale, and labels."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.devices import resolve_device
from glyphmatch.errors import GlyphmatchError, NotFittedError
from glyphmatch.imaging.framing import SIDE, Framing
from glyphmatch.imaging.scale import PixelScale
from glyphmatch.models.estimator import Estimator
from glyphmatch.models.inputs import as_images, as_labels, check_same_kind
from glyphmatch.search.index import Progress

# What a model has learnt makes sense only under the values that these had at the time.
_SETTLED_AT_FIT = ("metric", "embedding", "tuple_size", "threshold", "normalise")


@dataclass(frozen=True)
class Decision:
    """A classifier's answers for n images, as tensors on its device."""

    scores: Tensor
    """(n, classes), in the order of `classes_`. The first of the highest wins."""
    confidence: Tensor | None = None
    """(n,) from 0 to 1, where the model has a calibrated one."""
    neighbours: Tensor | None = None
    """(n, any) training rows behind each answer, nearest first, where the model keeps examples."""

    @property
    def winners(self) -> Tensor:
        """(n,) positions in `classes_`."""
        return self.scores.argmax(dim=1)


class Classifier(Estimator, ABC):
    """Subclasses see uint8 images (n, height, width) and class numbers, both on `device_`.

    With `normalise`, images of any size are first redrawn at 28 x 28 in one size, centre and
    stroke width. `image_shape_` and `framing_` describe the images that subclasses see.
    """

    device: str | torch.device
    pixel_max: float | None
    normalise: bool

    classes_: NDArray[Any]
    device_: torch.device
    image_shape_: tuple[int, int]
    framing_: Framing
    scale_: PixelScale

    @abstractmethod
    def _fit(self, images: Tensor, targets: Tensor) -> None:
        """Learn from the images, which may be the caller's memory: copy what is kept."""

    @abstractmethod
    def _decide(self, images: Tensor, progress: Progress | None) -> Decision: ...

    @abstractmethod
    def _state(self) -> dict[str, Tensor]:
        """All that `_fit` learnt, for a model file."""

    @abstractmethod
    def _restore(self, state: dict[str, Tensor]) -> None:
        """Stand in for `_fit`, given an earlier `_state()` on `device_`."""

    @property
    def route_(self) -> str:
        """How the fitted model computes."""
        return "plain"

    @property
    def n_features_in_(self) -> int:
        return self.image_shape_[0] * self.image_shape_[1]

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from images X, of shape (n, pixels), (n, h, w) or (n, 1, h, w), and labels y."""
        images = as_images(X)
        if len(images) == 0:
            raise GlyphmatchError("There are no training images.")
        # Work on a copy, so that a refused fit leaves an earlier one whole.
        fitted = copy(self)
        fitted._settle_options()
        fitted.classes_, targets = np.unique(as_labels(y, len(images)), return_inverse=True)
        fitted.device_ = resolve_device(self.device)
        fitted.image_shape_ = (SIDE, SIDE) if self.normalise else (images.shape[1], images.shape[2])
        fitted.scale_ = PixelScale.settle(images, self.pixel_max)
        fitted.framing_ = Framing()
        images = fitted._checked_images(images)
        if not self.normalise:
            fitted.framing_ = Framing.measure(images)
        fitted._fit(images, torch.from_numpy(targets).to(fitted.device_))
        vars(self).update(vars(fitted))
        return self

    def decide(self, X: Any, *, progress: Progress | None = None) -> Decision:
        """All that the model can say of each image. `progress` is called with counts done."""
        return self._decide(self._checked_images(X), progress)

    def redraw(self, cutouts: NDArray[np.uint8]) -> Tensor:
        """Characters (n, any height, any width) on 0-255, framed like the training images."""
        from glyphmatch.imaging.normalise import normalise

        self._check_fitted()
        redrawn = normalise(cutouts, self.image_shape_, self.framing_)
        return torch.from_numpy(redrawn).to(self.device_)

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each image, shape (n,)."""
        winners = self.decide(X).winners
        return self.classes_.take(winners.cpu().numpy())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of images that get their label."""
        predicted = self.predict(X)
        labels = as_labels(y, len(predicted))
        if len(labels) == 0:
            raise GlyphmatchError("There are no images to score.")
        check_same_kind(labels, self.classes_)
        return float(np.average(predicted == labels, weights=sample_weight))

    def _settle_options(self) -> None:
        self._settled = {name: getattr(self, name, None) for name in _SETTLED_AT_FIT}

    def _check_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        for name, value in self._settled.items():
            if getattr(self, name, None) != value:
                raise NotFittedError(f"The model was fitted with {name}={value!r}; fit it again.")

    def _checked_images(self, X: Any) -> Tensor:
        self._check_fitted()
        if not self.normalise:
            return self.scale_.to_bytes(as_images(X, self.image_shape_)).to(self.device_)
        images = as_images(X)
        if images.shape[1] == 1:
            raise GlyphmatchError(
                f"Rows of {images.shape[2]} pixels fill no square, so normalise=True needs the "
                "images in shape (n, height, width)."
            )
        return self.redraw(self.scale_.to_bytes(images).cpu().numpy())
