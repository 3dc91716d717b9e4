"""Each class's count and sum of rows, kept up as examples arrive."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from glyphmatch._utils.threads import blocks
from glyphmatch._utils.torch_threads import one_thread

_ROWS_PER_BLOCK = {"cpu": 256, "cuda": 32_768}


class ClassTotals:
    """Whole numbers in float64, so the order in which rows come changes nothing."""

    def __init__(self, class_count: int, columns: int, device: torch.device) -> None:
        self.counts = torch.zeros(class_count, dtype=torch.float64, device=device)
        self.sums = self.counts.new_zeros(class_count, columns)

    def make_room(self, class_count: int) -> None:
        if more := class_count - len(self.counts):
            self.counts, self.sums = pad(self.counts, (0, more)), pad(self.sums, (0, 0, 0, more))

    @one_thread()
    def add(self, rows: Tensor, classes: Tensor) -> None:
        self.counts = self.counts + classes.bincount(minlength=len(self.counts))
        sums = self.sums.clone()
        for block in blocks(len(rows), _ROWS_PER_BLOCK[sums.device.type]):
            sums.index_add_(0, classes[block], rows[block].to(sums.device).double())
        self.sums = sums

    def projections(self, rows: Tensor) -> Tensor:
        """(n, classes): each row's length along the direction of each class's mean."""
        return self._products(rows) / self.sums.square().sum(dim=1).sqrt_().clamp_(min=1)

    def projections_without(self, rows: Tensor, classes: Tensor, duplicates: Tensor) -> Tensor:
        """(n,): each stored row's projection on its own class, less its duplicates."""
        along = self._products(rows).gather(1, classes[:, None])[:, 0]
        own = duplicates * rows.int().square_().sum(dim=1)
        rest = self.sums.square().sum(dim=1)[classes] - duplicates * (2 * along - own)
        return (along - own) / rest.sqrt_().clamp_(min=1)

    def _products(self, rows: Tensor) -> Tensor:
        parts = torch.split(rows, _ROWS_PER_BLOCK[rows.device.type])
        return torch.cat([part.double() @ self.sums.T for part in parts])
