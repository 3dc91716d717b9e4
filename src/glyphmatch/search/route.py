"""What every way of searching must provide."""

from abc import ABC, abstractmethod

from torch import Tensor

METRICS = ("match", "l1", "l2")

ROW_ALIGNMENT = 64
# The widest rows whose squared distance fits an int32.
MAX_WIDTH = 32_768


class KernelError(RuntimeError):
    """A kernel did not compile, start or verify. The plain route can still answer."""


def padded_width(width: int) -> int:
    """Rows are padded with zeros to whole cache lines, which changes no distance."""
    return width + -width % ROW_ALIGNMENT


class Route(ABC):
    """Computes distances to one set of references and keeps the best k.

    References and queries are contiguous uint8 rows on one device, checked and padded already.
    `width` is their width before padding.
    """

    name: str

    def __init__(self, metric: str, references: Tensor, width: int) -> None:
        self.metric = metric
        self.width = width
        self.references = references[:0]
        self.extend(references)

    def extend(self, references: Tensor) -> None:
        """Take a longer set of references that starts with the present ones."""
        self.references = references

    @abstractmethod
    def batch_size(self, k: int) -> int:
        """How many queries to give `nearest` at a time."""

    @abstractmethod
    def nearest(self, queries: Tensor, k: int) -> Tensor:
        """The k smallest keys of each query, in order: int64 of shape (queries, k)."""
