"""Exact products between rows of bytes."""

import torch
from torch import Tensor


def gram_matrix(rows: Tensor) -> Tensor:
    """int8 (n, columns) to int32 (n, n)."""
    # float64 is exact at every width, and neither autocast nor TF32 touches it.
    wide = rows.double()
    return (wide @ wide.T).to(torch.int32)
