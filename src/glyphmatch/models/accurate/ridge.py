"""A vote whose weights come from kernel ridge regression on each query's own neighbours."""

from collections.abc import Callable

import torch
from torch import Tensor

from glyphmatch._utils.threads import blocks, run_all
from glyphmatch._utils.torch_threads import run_all_on
from glyphmatch.embeddings.gradients import ROW_LENGTH

# Of the Gaussian kernel, on squared distances between gradient rows.
_DECAY = 1.5 / ROW_LENGTH**2
_RIDGE = 0.05
_NEIGHBOURS_PER_BLOCK = {"cpu": 2048, "cuda": 65_536}


def ridge_weights(references: Tensor, distances: Tensor, rows: Tensor) -> Tensor:
    """Each neighbour's weight, float64 (n, k), from a search's squared distances and rows.

    Neighbours that resemble each other share one weight between them, so a crowd does not drown
    a closer match. The weights of a familiar image sum to about 1.
    """
    weights = _similarity(distances)

    def solve(block: slice, factor: Tensor) -> None:
        halfway = torch.linalg.solve_triangular(factor, weights[block], upper=False)
        weights[block] = torch.linalg.solve_triangular(factor.mT, halfway, upper=True)

    _solve_blocks(references, rows, solve)
    return weights[:, :, 0]


def ridge_weights_on_cpu(references: Tensor, distances: Tensor, rows: Tensor) -> Tensor:
    """Nearly `ridge_weights`, and far faster for hundreds of neighbours."""
    from glyphmatch.models.accurate.ridge_cpu import solve_each

    weights = _similarity(distances)[:, :, 0].contiguous()
    stored, chosen, values = references.numpy(), rows.contiguous().numpy(), weights.numpy()

    def solve(block: slice) -> None:
        solve_each(stored, chosen[block], _DECAY, _RIDGE, values[block])

    run_all(solve, blocks(len(rows), max(1, _NEIGHBOURS_PER_BLOCK["cpu"] // rows.shape[1])))
    return weights


def ridge_weights_and_disagreement(
    references: Tensor, distances: Tensor, rows: Tensor, classes: Tensor, in_numba: bool = False
) -> tuple[Tensor, Tensor]:
    """Also (n,): how far, on average, the neighbours' votes on each other miss their classes.

    It is near 0 within one class and high where classes mingle, as I and l do.
    """
    weights = _similarity(distances)
    disagreement = weights.new_empty(len(rows))
    identity = torch.eye(rows.shape[1], dtype=torch.float64, device=rows.device)

    def solve(block: slice, factor: Tensor) -> None:
        half = torch.linalg.solve_triangular(factor, identity, upper=False)
        inverse = half.mT @ half
        weights[block] = inverse @ weights[block]
        is_alike = classes[block, :, None] == classes[block, None]
        # Ridge regression's closed form for the residual of a point that is left out.
        misses = (inverse * is_alike).sum(dim=2) / inverse.diagonal(dim1=1, dim2=2)
        disagreement[block] = misses.abs().mean(dim=1)

    _solve_blocks(references, rows, solve, in_numba)
    return weights[:, :, 0], disagreement


def _similarity(distances: Tensor) -> Tensor:
    return distances[:, :, None].double().mul_(-_DECAY).exp_()


def _solve_blocks(
    references: Tensor, rows: Tensor, solve: Callable[[slice, Tensor], None], in_numba: bool = False
) -> None:
    """Give `solve` blocks of queries, with the Cholesky factor of each one's neighbours' kernel."""
    within = _distances_within_on_cpu if in_numba else _distances_within

    def factorise(block: slice) -> None:
        kernel = within(references, rows[block]).mul_(-_DECAY).exp_()
        kernel.diagonal(dim1=1, dim2=2).add_(_RIDGE)
        solve(block, torch.linalg.cholesky_ex(kernel).L)

    step = max(1, _NEIGHBOURS_PER_BLOCK[rows.device.type] // rows.shape[1])
    run_all_on(rows.device, factorise, blocks(len(rows), step))


def _distances_within_on_cpu(references: Tensor, rows: Tensor) -> Tensor:
    from glyphmatch.models.accurate.ridge_cpu import distances_within

    return torch.from_numpy(distances_within(references.numpy(), rows.contiguous().numpy()))


def _distances_within(references: Tensor, rows: Tensor) -> Tensor:
    # References too many for the GPU's memory lie on the host.
    chosen = references.index_select(0, rows.flatten().to(references.device))
    values = chosen.to(rows.device).view(*rows.shape, -1).float()
    # Bytes are exact even in TF32, and these sums stay below 2**24.
    with torch.autocast(values.device.type, enabled=False):
        products = values @ values.mT
    halves = products.diagonal(dim1=1, dim2=2) / 2
    return products.sub_(halves[:, :, None]).sub_(halves[:, None]).double().mul_(-2)
