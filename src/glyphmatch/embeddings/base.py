"""What every embedding provides, and the one that changes nothing."""

from abc import ABC, abstractmethod

from torch import Tensor


class Embedding(ABC):
    """Turns uint8 images (n, height, width) into uint8 rows (n, columns), on their device."""

    def fit(self, images: Tensor) -> None:  # noqa: B027
        """Settle whatever depends on the training images."""

    @abstractmethod
    def __call__(self, images: Tensor) -> Tensor: ...

    def state(self) -> dict[str, Tensor]:
        """What `fit` settled, for a model file."""
        return {}

    def restore(self, state: dict[str, Tensor]) -> None:  # noqa: B027
        """Stand in for `fit`, given an earlier `state()`."""


class Pixels(Embedding):
    def __call__(self, images: Tensor) -> Tensor:
        return images.flatten(1)
