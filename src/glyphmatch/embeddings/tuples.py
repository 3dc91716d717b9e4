"""Random tuples of thresholded pixels, after Bledsoe and Browning (1959)."""

import numpy as np
import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.embeddings.base import Embedding
from glyphmatch.errors import GlyphmatchError, check_integer

_IMAGES_PER_BLOCK = 1024


class TupleCodes(Embedding):
    """Shuffles the pixel positions once and reads each run of `tuple_size` as a binary number.

    Pixels left over at the end form a shorter tuple. Codes are uint8 for tuples of up to 8
    pixels and int64 for longer ones, which `max_tuple_size` must allow.
    """

    def __init__(self, tuple_size: int, threshold: int, seed: int, max_tuple_size: int = 8) -> None:
        self.tuple_size = check_integer("tuple_size", tuple_size, 1, max_tuple_size)
        self.threshold = check_integer("threshold", threshold, 1, 255)
        self.seed = check_integer("seed", seed, 0)

    def fit(self, images: Tensor) -> None:
        if (brightest := int(images.max())) < self.threshold:
            raise GlyphmatchError(
                f"threshold={self.threshold} blanks every training image, as the brightest pixel "
                f"is {brightest} of 255; state the scale with pixel_max, or lower the threshold."
            )
        if self.threshold <= (darkest := int(images.min())) < brightest:
            raise GlyphmatchError(
                f"threshold={self.threshold} makes ink of every training pixel, as the darkest is "
                f"{darkest} of 255; raise the threshold to between the ink and the paper."
            )
        order = np.random.default_rng(self.seed).permutation(images[0].numel())
        self.permutation = torch.from_numpy(order).to(images.device)

    def __call__(self, images: Tensor) -> Tensor:
        size = self.tuple_size
        dtype = torch.uint8 if size <= 8 else torch.int64
        shape = (len(images), -(-len(self.permutation) // size))
        codes = torch.zeros(shape, dtype=dtype, device=images.device)
        for block in blocks(len(images), _IMAGES_PER_BLOCK):
            ink = (images[block].flatten(1) >= self.threshold).view(torch.uint8)
            for bit in range(size):
                members = self.permutation[bit::size]
                states = ink.gather(1, members.expand(len(ink), -1))
                codes[block, : len(members)].add_(states, alpha=1 << bit)
        return codes

    def state(self) -> dict[str, Tensor]:
        return {"permutation": self.permutation}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.permutation = state["permutation"]
