"""The n-tuple memory of Bledsoe and Browning (1959)."""

from math import log2

import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.embeddings.tuples import TupleCodes
from glyphmatch.errors import GlyphmatchError, check_integer
from glyphmatch.models.base import Classifier, Decision
from glyphmatch.search.index import Progress

MAX_TUPLE_SIZE = 32
_FEWEST_TUPLES = 6
_VALUES_PER_BLOCK = 1 << 19


class NTupleClassifier(Classifier):
    """Each class marks the states that its training images show in random tuples of pixels.

    The class that has marked most of an image's states wins, and a tie goes to the smallest class.
    Only marked states are stored, so memory follows the data, whatever the tuple size.

    Args:
        tuple_size: pixels in each tuple, 1 to 32. "auto" grows with the images to a class.
        min_count: how many of a class's images must show a state for the class to mark it.
        threshold: the level of 255 from which a pixel counts as ink.
        seed: draws the tuples.
        device: "cpu", "cuda", "cuda:N" or "auto".
        pixel_max: the value of full ink. By default 1 if no training pixel is above 1, else 255.
        normalise: bring every image to one size, centre and stroke width first, as `read` needs.

    Example:
        >>> model = NTupleClassifier().fit([[0, 0], [255, 200]], ["blank", "ink"])
        >>> model.predict([[240, 255]]).tolist()
        ['ink']
    """

    def __init__(
        self,
        tuple_size: int | str = "auto",
        *,
        min_count: int = 1,
        threshold: int = 32,
        seed: int = 0,
        device: str | torch.device = "cpu",
        pixel_max: float | None = None,
        normalise: bool = False,
    ) -> None:
        self.tuple_size = tuple_size
        self.min_count = min_count
        self.threshold = threshold
        self.seed = seed
        self.device = device
        self.pixel_max = pixel_max
        self.normalise = normalise

    @property
    def tuple_size_(self) -> int:
        """The tuple size in use."""
        return self.embedding_.tuple_size

    def _fit(self, images: Tensor, targets: Tensor) -> None:
        min_count = check_integer("min_count", self.min_count, 1)
        self.embedding_ = self._new_embedding(self._choose_size(len(images) / min_count))
        self.embedding_.fit(images)
        codes = self.embedding_(images)
        tables = [
            self._mark(self._addresses(codes[:, tuples], tuples.start), targets, min_count)
            for tuples in blocks(codes.shape[1], max(1, _VALUES_PER_BLOCK // len(codes)))
        ]
        self.addresses_, self.marks_ = (torch.cat(parts) for parts in zip(*tables, strict=True))
        if len(self.addresses_) == 0:
            raise GlyphmatchError(
                f"No class shows any state min_count={min_count} times, so nothing would be "
                "learnt; lower min_count or tuple_size."
            )

    def _mark(self, addresses: Tensor, targets: Tensor, min_count: int) -> tuple[Tensor, Tensor]:
        """The marked addresses in order, and for each a row of bytes with one bit to a class."""
        class_count = len(self.classes_)
        seen, counts = torch.unique(addresses * class_count + targets, return_counts=True)
        seen = seen[counts >= min_count]
        classes = seen % class_count
        marked, rows = torch.unique_consecutive(seen // class_count, return_inverse=True)
        marks = seen.new_zeros((len(marked), -(-class_count // 8)), dtype=torch.uint8)
        bits = (1 << classes % 8).to(torch.uint8)
        return marked, marks.index_put_((rows, classes // 8), bits, accumulate=True)

    def _decide(self, images: Tensor, progress: Progress | None) -> Decision:
        scores = images.new_empty((len(images), len(self.classes_)), dtype=torch.int64)
        tuple_count = -(-self.n_features_in_ // self.tuple_size_)
        size = max(1, 4 * _VALUES_PER_BLOCK // (tuple_count * self.marks_.shape[1]))
        for block in blocks(len(images), size):
            scores[block] = self._count_marks(self._addresses(self.embedding_(images[block])))
            if progress:
                progress(block.stop - block.start)
        return Decision(scores)

    def _count_marks(self, addresses: Tensor) -> Tensor:
        """(tuples, n) addresses to (n, classes) counts."""
        rows = torch.searchsorted(self.addresses_, addresses).clamp_(max=len(self.addresses_) - 1)
        marks = self.marks_[rows] * (self.addresses_[rows] == addresses)[:, :, None]
        counts = [(marks >> bit & 1).sum(dim=0, dtype=torch.int32) for bit in range(8)]
        return torch.stack(counts, dim=2).flatten(1)[:, : len(self.classes_)]

    def _addresses(self, codes: Tensor, first_tuple: int = 0) -> Tensor:
        """(n, tuples) states to (tuples, n) numbers that name both the tuple and its state."""
        tuples = torch.arange(first_tuple, first_tuple + codes.shape[1], device=codes.device)
        return codes.T.contiguous() + (tuples[:, None] << self.tuple_size_)

    def _choose_size(self, image_count: float) -> int:
        if self.tuple_size != "auto":
            return check_integer('tuple_size, unless "auto",', self.tuple_size, 1, MAX_TUPLE_SIZE)
        # Small tuples fill up as images are added; large ones match nothing while there are few.
        size = round(2.6 * log2(max(image_count / len(self.classes_), 8)))
        return max(1, min(size, MAX_TUPLE_SIZE, self.n_features_in_ // _FEWEST_TUPLES))

    def _new_embedding(self, tuple_size: int) -> TupleCodes:
        return TupleCodes(tuple_size, self.threshold, self.seed, MAX_TUPLE_SIZE)

    def _state(self) -> dict[str, Tensor]:
        return {
            "tuple_size": torch.tensor([self.tuple_size_], device=self.device_),
            "addresses": self.addresses_,
            "marks": self.marks_,
            **self.embedding_.state(),
        }

    def _restore(self, state: dict[str, Tensor]) -> None:
        self.embedding_ = self._new_embedding(int(state["tuple_size"]))
        self.embedding_.restore(state)
        self.addresses_, self.marks_ = state["addresses"], state["marks"]
