"""References that stay on the host and visit the GPU a part at a time."""

import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.search import keys
from glyphmatch.search.cuda import memory
from glyphmatch.search.route import Route

_MOST_QUERIES = 1 << 16
_MERGE_BYTES_PER_KEY = 48


class StreamingRoute(Route):
    """Runs `route` on `device` over parts of the references, which lie on the host.

    Queries and answers lie on `device`.
    """

    def __init__(
        self, metric: str, references: Tensor, width: int, route: type[Route], device: torch.device
    ) -> None:
        super().__init__(metric, references, width)
        self.name = route.name
        self._route = route
        self._device = device

    def batch_size(self, k: int) -> int:
        # Every batch copies all the references, so batches are as large as memory allows.
        per_query = self.references.shape[1] + _MERGE_BYTES_PER_KEY * k
        return max(1, min(_MOST_QUERIES, memory.scratch_bytes(self._device) // per_query))

    def nearest(self, queries: Tensor, k: int) -> Tensor:
        references = self.references
        step = max(1, memory.scratch_bytes(self._device) // references.shape[1])
        best = None
        for rows in blocks(len(references), step):
            found = self._nearest_in_part(references[rows], queries, k)
            best = keys.merge(best, found + rows.start, k)
        assert best is not None
        return best

    def _nearest_in_part(self, part: Tensor, queries: Tensor, k: int) -> Tensor:
        route = self._route(self.metric, part.to(self._device), self.width)
        k = min(k, len(part))
        batches = torch.split(queries, route.batch_size(k))
        return torch.cat([route.nearest(batch, k) for batch in batches])
