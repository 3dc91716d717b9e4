"""A vote whose weights come from kernel ridge regression on each query's own neighbours."""

import torch
from torch import Tensor

from glyphmatch.embeddings.gradients import ROW_LENGTH
from glyphmatch.threads import blocks

# Of the Gaussian kernel, on squared distances between gradient rows.
_DECAY = 1.5 / ROW_LENGTH**2
_RIDGE = 0.05
_NEIGHBOURS_PER_BLOCK = {"cpu": 512, "cuda": 65_536}


def ridge_weights(references: Tensor, distances: Tensor, rows: Tensor) -> Tensor:
    """Each neighbour's weight, float64 (n, k), from a search's squared distances and rows.

    Neighbours that resemble each other share one weight between them, so a crowd does not drown
    a closer match. The weights of a familiar image sum to about 1.
    """
    weights = torch.empty_like(distances, dtype=torch.float64)
    step = max(1, _NEIGHBOURS_PER_BLOCK[rows.device.type] // rows.shape[1])
    for block in blocks(len(rows), step):
        # References too many for the GPU's memory lie on the host.
        chosen = references.index_select(0, rows[block].flatten().to(references.device))
        kernel = _kernel(chosen.to(rows.device).unflatten(0, rows[block].shape))
        likeness = distances[block, :, None].double().mul_(-_DECAY).exp_()
        factor = torch.linalg.cholesky_ex(kernel).L
        halfway = torch.linalg.solve_triangular(factor, likeness, upper=False)
        weights[block] = torch.linalg.solve_triangular(factor.mT, halfway, upper=True)[:, :, 0]
    return weights


def _kernel(neighbours: Tensor) -> Tensor:
    values = neighbours.float()
    # Bytes are exact even in TF32, and these sums stay below 2**24.
    with torch.autocast(values.device.type, enabled=False):
        products = values @ values.mT
    halves = products.diagonal(dim1=1, dim2=2) / 2
    kernel = products.sub_(halves[:, :, None]).sub_(halves[:, None]).double()
    kernel.mul_(2 * _DECAY).exp_().diagonal(dim1=1, dim2=2).add_(_RIDGE)
    return kernel
