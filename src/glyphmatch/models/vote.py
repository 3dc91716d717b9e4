"""Neighbours' votes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from glyphmatch._utils.tensors import as_tensor
from glyphmatch.errors import GlyphmatchError, check_choice

WEIGHTS = ("uniform", "distance")

Weights = str | Callable[[Any], Any] | None


def check_weights(weights: Weights) -> None:
    if weights is not None and not callable(weights):
        check_choice("weights", weights, WEIGHTS)


def neighbour_weights(distances: Tensor, weights: Weights) -> Tensor:
    """The float64 weight of each neighbour, from (n, k) distances.

    "distance" is the inverse, but neighbours at distance zero share the whole vote. A function
    gets the distances as a NumPy array.
    """
    check_weights(weights)
    if callable(weights):
        given = as_tensor(weights(distances.cpu().numpy().copy()), "weights").to(distances)
        if given.shape != distances.shape or not given.isfinite().all():
            raise GlyphmatchError("weights must return a finite number for each distance.")
        return given
    if weights != "distance":
        return torch.ones_like(distances, dtype=torch.float64)
    inverses = distances.double().reciprocal()
    is_exact = inverses.isinf()
    return torch.where(is_exact.any(dim=1, keepdim=True), is_exact.double(), inverses)


def count_votes(
    neighbour_classes: Tensor, class_count: int, weights: Tensor | None = None
) -> Tensor:
    """(n, k) class numbers to (n, class_count) counts, or sums of (n, k) weights."""
    if weights is None:
        votes = neighbour_classes.new_zeros(len(neighbour_classes), class_count)
        return votes.scatter_add_(1, neighbour_classes, torch.ones_like(neighbour_classes))
    votes = weights.new_zeros(len(weights), class_count)
    # One neighbour at a time, because a GPU would add them in any order and round differently.
    for classes, shares in zip(neighbour_classes.T[..., None], weights.T[..., None], strict=True):
        votes.scatter_add_(1, classes, shares)
    return votes
