"""One int64 that holds a distance above a row number, so that keys sort as neighbours do."""

import torch
from torch import Tensor

ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1
NO_KEY = (1 << 63) - 1


def pack(distances: Tensor, first_row: int) -> Tensor:
    """Keys for a (queries, references) block of distances."""
    rows = torch.arange(first_row, first_row + distances.shape[1], device=distances.device)
    return (distances.long() << ROW_BITS).bitwise_or_(rows)


def unpack(keys: Tensor) -> tuple[Tensor, Tensor]:
    """(distances, row numbers)."""
    if keys.is_cpu:  # See `tensors.copy_rows`.
        return torch.from_numpy(keys.numpy() >> ROW_BITS), torch.from_numpy(keys.numpy() & ROW_MASK)
    return keys >> ROW_BITS, keys & ROW_MASK


def smallest(keys: Tensor, k: int) -> Tensor:
    """Up to k smallest keys of each row, in order."""
    if k == 1:
        return keys.amin(dim=1, keepdim=True)
    return keys.topk(min(k, keys.shape[1]), dim=1, largest=False).values


def merge(best: Tensor | None, more: Tensor, k: int) -> Tensor:
    """The k smallest of two sets of keys for the same queries."""
    return smallest(more if best is None else torch.cat([best, more], dim=1), k)
