"""Neighbours' votes."""

import torch
from torch import Tensor


def count_votes(neighbour_classes: Tensor, class_count: int) -> Tensor:
    """(n, k) class numbers to (n, class_count) counts."""
    votes = neighbour_classes.new_zeros(len(neighbour_classes), class_count)
    return votes.scatter_add_(1, neighbour_classes, torch.ones_like(neighbour_classes))
