"""The Triton route: which scan to run, over which blocks, and how to select from it."""

from contextlib import suppress
from functools import cache, partial

import torch
from torch import Tensor

from glyphmatch.search import keys
from glyphmatch.search.cuda import memory
from glyphmatch.search.cuda.byte_scan import ByteScan
from glyphmatch.search.cuda.features import feature_width
from glyphmatch.search.cuda.product_scan import ProductScan
from glyphmatch.search.cuda.scan import GROUP, NEAREST, Scan
from glyphmatch.search.cuda.shortlist import nearest_from_minima
from glyphmatch.search.cuda.tiles import tiles_for
from glyphmatch.search.route import KernelError, Route
from glyphmatch.search.verification import compare_with_plain, hard_rows

# Above this, scoring k groups again costs more than selecting from whole blocks of distances.
LARGEST_SHORTLIST_K = 256
# Above this, match compares bytes: a product would need a feature for each value.
HIGHEST_PRODUCT_LEVEL = 15

# A batch's features stay in the GPU's cache while the references pass.
_MOST_QUERIES = 1 << 14
_BLOCK_ALIGNMENT = 256
# These keep row and tile numbers within an int32, and each launch short.
_MOST_ROWS = 1 << 28
_MOST_PAIRS = 1 << 35
# For large k: a distance, its key, and copies of that while selecting.
_BYTES_PER_KEY = 32


class TritonRoute(Route):
    """Fused kernels on the references' GPU. A search queues its work and does not wait for it.

    Raises:
        KernelError: a kernel does not compile, start or verify on this card.
    """

    name = "triton"

    def __init__(self, metric: str, references: Tensor, width: int) -> None:
        self._tiles = tiles_for(references.device)
        self._scan: Scan = ByteScan(metric, width, self._tiles)
        super().__init__(metric, references, width)

    def extend(self, references: Tensor) -> None:
        if len(references) > len(self.references):
            with torch.cuda.device(references.get_device()):
                self._scan = self._scan_for(references)
        self._scratch = memory.scratch_bytes(references.device)
        # Last, so that a search in another thread never asks the scan for rows that it lacks.
        self.references = references

    def batch_size(self, k: int) -> int:
        count, per_query = self.references.shape
        per_query *= 1 + HIGHEST_PRODUCT_LEVEL if self.metric == "match" else 2
        if k <= LARGEST_SHORTLIST_K:
            per_query += k * (GROUP + 4) * torch.int64.itemsize
        else:
            # Blocks far longer than k keep merging cheap.
            per_query += min(count, 64 * k) * _BYTES_PER_KEY
        return max(1, min(_MOST_QUERIES, self._scratch // per_query))

    def nearest(self, queries: Tensor, k: int) -> Tensor:
        try:
            with torch.cuda.device(queries.get_device()):
                return self._nearest_in_free_memory(queries, k)
        except (torch.OutOfMemoryError, KernelError):
            raise
        except Exception as error:  # A failing compiler can raise anything.
            raise KernelError(f"{type(error).__name__}: {error}") from error

    def _scan_for(self, references: Tensor) -> Scan:
        scan, held = self._scan, len(self.references)
        product = scan if isinstance(scan, ProductScan) else None
        if self.metric == "l1" or not self._tiles.product or (held and product is None):
            return scan
        levels = product.levels if product else 1
        if self.metric == "match":
            levels = max(levels, int(references[held:].max()))
        size = len(references) * feature_width(self.width, levels)
        if levels > HIGHEST_PRODUCT_LEVEL or not memory.has_room(size, references.device):
            return ByteScan(self.metric, self.width, self._tiles)
        if product and levels == product.levels:
            product.append(references[held:])
            return product
        return ProductScan(self.metric, self.width, self._tiles, references, levels)

    def _nearest_in_free_memory(self, queries: Tensor, k: int) -> Tensor:
        # Asking the driver takes too long to do for every search.
        with suppress(torch.OutOfMemoryError):
            return self._nearest_in_blocks(queries, k)
        self._scratch = memory.scratch_bytes(queries.device)
        parts = torch.split(queries, self.batch_size(k))
        return torch.cat([self._nearest_in_blocks(part, k) for part in parts])

    def _nearest_in_blocks(self, queries: Tensor, k: int) -> Tensor:
        references, scan = self.references, self._scan
        group = GROUP if k <= LARGEST_SHORTLIST_K else 1
        if k == 1 and scan.finds_nearest:
            group = NEAREST
        is_product, batch = isinstance(scan, ProductScan), scan.typical_batch(len(queries))
        self._verify(self.metric, references.device, is_product, group, batch)
        return self._search(references, scan, group, queries, k)

    @staticmethod
    @cache
    def _verify(
        metric: str, device: torch.device, is_product: bool, group: int, batch: int
    ) -> None:
        # With this many rows, each program on a GPU runs through several tiles.
        count, width = (39_997, 320) if device.type == "cuda" else (199, 64)
        has_levels = is_product and metric == "match"
        rows = hard_rows(count, width, 3 if has_levels else 255).to(device)
        route = TritonRoute(metric, rows[:0], width)
        if is_product:
            route._scan = ProductScan(metric, width, route._tiles, rows, 3 if has_levels else 1)
        search = partial(route._search, rows, route._scan, group)
        compare_with_plain(search, metric, rows, batch, 1 if group == NEAREST else 5)

    def _search(
        self, references: Tensor, scan: Scan, group: int, queries: Tensor, k: int
    ) -> Tensor:
        step = self._rows_per_block(len(queries), group)
        best = self._nearest_in_block(scan, queries, references[:step], 0, k, group)
        for start in range(step, len(references), step):
            block = references[start : start + step]
            found = self._nearest_in_block(scan, queries, block, start, k, group)
            best = keys.merge(best, found + start, k)
        return best

    def _nearest_in_block(
        self, scan: Scan, queries: Tensor, block: Tensor, start: int, k: int, group: int
    ) -> Tensor:
        minima = scan.run(queries, block, start, group)
        if group == NEAREST:
            return minima
        if group == GROUP:
            return nearest_from_minima(minima, queries, block, k, self.metric, self._tiles)
        return keys.smallest(keys.pack(minima, 0), k)

    def _rows_per_block(self, queries: int, group: int) -> int:
        pairs = _MOST_PAIRS
        if group == GROUP:
            pairs = min(pairs, self._scratch * GROUP // torch.int32.itemsize)
        elif group == 1:
            pairs = min(pairs, self._scratch // _BYTES_PER_KEY)
        rows = min(_MOST_ROWS, pairs // queries)
        return max(1, rows // _BLOCK_ALIGNMENT) * _BLOCK_ALIGNMENT
