"""Images with their labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class LabelledImages:
    images: NDArray[np.uint8]
    """(n, height, width), upright, light ink on a dark ground; or colour, channels last."""
    labels: NDArray[Any]
    """(n,) integers or strings: the classes as users name them."""
    from_pictures: bool = False
    """Whether the images were cut out of pictures, and so have no framing of their own."""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: NDArray[np.integer[Any]]) -> "LabelledImages":
        return replace(self, images=self.images[rows], labels=self.labels[rows])


@dataclass(frozen=True)
class UnlabelledImages:
    """Images to predict, such as those of Kaggle's test.csv."""

    images: NDArray[np.uint8]
    names: list[str]
    """Each image's file name or id, or else its position from 1."""

    def __len__(self) -> int:
        return len(self.names)
