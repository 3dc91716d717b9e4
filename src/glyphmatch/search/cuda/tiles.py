"""How the kernels cut up their work, and what they need to know of the card."""

from dataclasses import dataclass
from functools import cache

import torch


@dataclass(frozen=True)
class ProductTile:
    """Queries by references of an int8 product, `columns` at a step."""

    queries: int = 128
    rows: int = 128
    columns: int = 128
    warps: int = 4
    stages: int = 3
    # Triton waits for each step of an integer product, so one program multiplies while another
    # loads or selects.
    programs_per_processor: int = 2


@dataclass(frozen=True)
class ByteTile:
    """Queries by references compared byte by byte. Each thread holds all of the references."""

    queries: int
    warps: int
    rows: int = 16


@dataclass(frozen=True)
class Tiles:
    """The sizes for one card. Tests shrink them, so that small inputs take every path."""

    processors: int
    # Triton compiles int8 products only for compute capability 8 and above.
    product: ProductTile | None
    many_bytes: ByteTile = ByteTile(queries=512, warps=4)
    few_bytes: ByteTile = ByteTile(queries=32, warps=1)
    feature_rows: int = 8
    selected_queries: int = 1
    lanes: int = 128
    rescored_rows: int = 64

    @property
    def most_few_queries(self) -> int:
        return self.many_bytes.queries // 4


def tiles_for_card(major_version: int, processors: int) -> Tiles:
    product = ProductTile(columns=128 if major_version == 9 else 64)
    return Tiles(processors, product if major_version >= 8 else None)


@cache
def tiles_for(device: torch.device) -> Tiles:
    card = torch.cuda.get_device_properties(device)
    return tiles_for_card(card.major, card.multi_processor_count)
