"""What all classifiers share: checked input, a settled pixel scale, and labels."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.devices import resolve_device
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.framing import SIDE, Framing
from glyphmatch.imaging.layouts import as_grey
from glyphmatch.imaging.scale import PixelScale
from glyphmatch.models import inputs
from glyphmatch.models.datasets import check_unshuffled, collect, is_dataset
from glyphmatch.models.estimator import Estimator, not_fitted
from glyphmatch.models.expectations import (
    Expectations,
    column_names,
    look_like_pictures,
    plain_polarity,
)
from glyphmatch.models.features import FeatureScale
from glyphmatch.search.index import Progress
from glyphmatch.search.selection import choose_device

# What a model has learnt makes sense only under the values that all other options had at the time.
_ADJUSTABLE = ("k", "n_neighbors", "weights", "batch_size", "algorithm", "leaf_size", "n_jobs")
_EMBEDDINGS_OF_SHAPE = ("deskewed", "gradients")


@dataclass(frozen=True)
class Decision:
    """A classifier's answers for n images, as tensors on its device."""

    scores: Tensor
    """(n, classes), in the order of `classes_`. The first of the highest wins."""
    confidence: Tensor | None = None
    """(n,) from 0 to 1, where the model has a calibrated one."""
    neighbours: Tensor | None = None
    """(n, k) training rows behind each answer, nearest first, where the model keeps examples.

    They lie where the model's `images_` do, which is the host if those do not fit the GPU.
    """
    distances: Tensor | None = None
    """(n, k) float64 distances to the neighbours, as `kneighbors` gives them."""
    neighbour_classes: Tensor | None = None
    """(n, k) positions in `classes_`."""
    strangeness: Tensor | None = None
    """(n,) how unlike all examples each image is, where the model measures it. 1 is doubtful."""
    images: Tensor | None = None
    """With `redraw`, the uint8 images that the model saw."""

    @property
    def winners(self) -> Tensor:
        """(n,) positions in `classes_`."""
        return self.scores.argmax(dim=1)


class Classifier(Estimator, ABC):
    """Subclasses see uint8 images (n, *image_shape_) and class numbers, both on `device_`.

    A model that `_takes_features` sees its input unrounded, in any type.

    With `normalise`, images of any size are first redrawn at 28 x 28 in one size, centre and
    stroke width. `image_shape_` and `framing_` describe the images that subclasses see.
    """

    device: str | torch.device
    pixel_max: float | None
    normalise: bool

    classes_: NDArray[Any]
    device_: torch.device
    image_shape_: tuple[int, ...]
    framing_: Framing
    scale_: PixelScale | FeatureScale

    _expected: Expectations
    _takes_any_size = False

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
        return prod(self.image_shape_)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the training DataFrame's columns, if it had any."""
        names = self._expected.columns
        if not names or not isinstance(names[0], str):
            raise AttributeError("The model was not fitted on columns with names.")
        return np.array(names, dtype=object)

    @property
    def _takes_features(self) -> bool:
        return False

    @property
    def sees_shapes(self) -> bool:
        """Whether the model finds the ink itself, in grey images of either polarity."""
        return self.normalise or getattr(self, "embedding", None) in _EMBEDDINGS_OF_SHAPE

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from X and its labels y.

        X is an array, tensor or DataFrame of flat rows, grey images or colour images, or else a
        torch `Dataset` or `DataLoader` of (image, label) pairs, which needs no y.
        """
        # Work on a copy, so that a refused fit leaves an earlier one whole.
        fitted = copy(self)
        fitted.device_ = resolve_device(self.device)
        fitted._settle_options()
        fitted._expected = Expectations(column_names(X))
        values, y = fitted._gather(X, y, needs_labels=True)
        if len(values) == 0:
            raise GlyphmatchError("There are no training images.")
        fitted.device_ = choose_device(
            self.device, values.numel(), getattr(self, "backend", "auto")
        )
        labels = inputs.as_labels(y, len(values))
        inputs.check_no_label_column(inputs.as_images(values), labels)
        fitted.classes_, targets = np.unique(labels, return_inverse=True)
        fitted._fit(fitted._settle_input(values), torch.from_numpy(targets).to(fitted.device_))
        vars(self).update(vars(fitted))
        return self

    def decide(self, X: Any, *, progress: Progress | None = None, redraw: bool = False) -> Decision:
        """All that the model can say of each image.

        Args:
            X: like the training images.
            progress: called with the number of images in each finished batch.
            redraw: X holds cut-out characters, which go through `redraw` first.
        """
        if not redraw:
            return self._decide(self.checked_images(X, self._takes_any_size), progress)
        images = self.redraw(X)
        return replace(self._decide(self._from_bytes(images), progress), images=images)

    def redraw(self, cutouts: NDArray[np.uint8]) -> Tensor:
        """Characters (n, any height, any width) on 0-255, framed like the training images."""
        from glyphmatch.imaging.normalise import normalise

        self.check_fitted()
        height, width, *channels = self.image_shape_
        if channels or height == 1:
            raise GlyphmatchError(
                "To read characters, a model must be fitted on grey images of shape "
                "(n, height, width), with a built-in embedding."
            )
        redrawn = normalise(cutouts, (height, width), self.framing_)
        return torch.from_numpy(redrawn).to(self.device_)

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each image, shape (n,)."""
        return self._labels_of(self.decide(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The fraction of images that get their label."""
        self.check_fitted()
        if X is None:
            predicted = self.predict(X)
        else:
            values, y = self._gather(X, y, needs_labels=True)
            images = self._prepare(values, self._takes_any_size)
            predicted = self._labels_of(self._decide(images, None))
        labels = inputs.as_labels(y, len(predicted))
        if len(labels) == 0:
            raise GlyphmatchError("There are no images to score.")
        inputs.check_same_kind(labels, self.classes_)
        return float(np.average(predicted == labels, weights=sample_weight))

    def check_fitted(self) -> None:
        """Raise `NotFittedError` unless the model was fitted, and with its present options."""
        if not hasattr(self, "classes_"):
            raise not_fitted(f"This {type(self).__name__} is not fitted yet; call fit first.")
        for name, value in self._settled.items():
            if getattr(self, name) is not value and getattr(self, name) != value:
                raise not_fitted(f"The model was fitted with {name}={value!r}; fit it again.")

    def _labels_of(self, decision: Decision) -> NDArray[Any]:
        return self.classes_.take(decision.winners.cpu().numpy())

    def _settle_options(self) -> None:
        options = self.get_params().items()
        self._settled = {name: value for name, value in options if name not in _ADJUSTABLE}

    def _settle_input(self, values: Tensor) -> Tensor:
        """Note the training input's shape, scale and framing, and return it prepared."""
        images = inputs.as_images(values)
        if self.sees_shapes:
            inputs.check_not_flat(images)
        has_sides = values.ndim > 2 and images.shape[1] > 1
        is_picture = has_sides or not self._takes_features or look_like_pictures(images)
        if self._takes_features:
            self.scale_ = FeatureScale.settle(images, is_picture)
        else:
            self.scale_ = PixelScale.settle(images, self.pixel_max)
        self.image_shape_ = (SIDE, SIDE) if self.normalise else tuple(images.shape[1:])
        self.framing_ = Framing()
        images = self._prepare(images, any_size=True)
        self.image_shape_ = tuple(images.shape[1:])
        if images.ndim == 3 and is_picture and not self.normalise:
            self.framing_ = Framing.measure(images)
        if is_picture and not self.sees_shapes:
            self._expected = replace(self._expected, dark_ink=plain_polarity(images))
        return images

    def _gather(self, X: Any, y: Any = None, needs_labels: bool = False) -> tuple[Tensor, Any]:
        """X as one tensor, and its labels: y, or else a dataset's own."""
        if not is_dataset(X):
            return self._read_batch(self._expected.arrange(X)), y
        if y is not None or not needs_labels:
            check_unshuffled(X)
        values, labels = collect(X, self._read_batch)
        return values, labels if y is None else y

    def _read_batch(self, values: Any) -> Tensor:
        return inputs.as_batch(values)

    def checked_images(self, X: Any, any_size: bool = False) -> Tensor:
        """X as the model sees it, unless it is plainly unlike the training input."""
        self.check_fitted()
        return self._prepare(self._gather(X)[0], any_size)

    def _prepare(self, values: Tensor, any_size: bool = False) -> Tensor:
        """Users' input as subclasses see it."""
        if not self.sees_shapes:
            images = self.scale_.convert(inputs.as_images(values, self.image_shape_))
            self._expected.check_polarity(images, self.scale_.brightest * self.scale_.gain)
            return images.to(self.device_)
        images = inputs.as_images(values)
        if self.normalise:
            inputs.check_not_flat(images)
        elif values.ndim == 2 or images.shape[1] == 1:
            images = inputs.as_images(values, self.image_shape_)
        images = as_grey(self.scale_.convert(images))
        if self.normalise:
            return self.redraw(images.cpu().numpy())
        return inputs.as_images(images, None if any_size else self.image_shape_).to(self.device_)

    @property
    def _full_ink(self) -> float:
        """As subclasses see it."""
        return round(self.scale_.pixel_max * self.scale_.gain)

    def _from_bytes(self, images: Tensor) -> Tensor:
        return images if self._full_ink == 255 else images * (self._full_ink / 255)

    def _to_bytes(self, images: Tensor) -> Tensor:
        if images.dtype == torch.uint8 and self._full_ink == 255:
            return images
        return (images * (255 / self._full_ink)).round_().clamp_(0, 255).byte()
