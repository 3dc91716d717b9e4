"""Which way a character's outline runs, and which way it bends, in each part of it.

Planes are int16 of shape (kinds, height, width, n). Whole numbers round alike in every batch and
on every device, and with the images last each step runs over long stretches of memory.
"""

from functools import cache
from math import sqrt

import torch
from torch import Tensor
from torch.nn.functional import pad

from glyphmatch.embeddings.moments import SIDE, Deskewed

# The Euclidean length of every row but a blank's, which is all zeros.
ROW_LENGTH = 1000

_EDGE_ZONES = 6
_BEND_ZONES = 4
_ZONE_BLUR = 0.42
# Ink this faint, as a share of the strongest, is the grain of the paper.
PAPER = 0.1
# A Sobel filter gains 4 and halving 64, which then just fits an int16.
_FULL_INK = 127
# One step along an edge, as (down, across), for each direction of the gradient in turn.
_ALONG_EDGE = ((1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1))
_DIRECTIONS = len(_ALONG_EDGE)


class Gradients(Deskewed):
    """Edges in 8 directions over 6 x 6 zones, and 16 kinds of bend over 4 x 4, after deskewing."""

    columns = _DIRECTIONS * (_EDGE_ZONES**2 + 2 * _BEND_ZONES**2)

    def _describe(self, drawings: Tensor) -> Tensor:
        levels = drawings.sub_(PAPER).relu_().mul_(_FULL_INK / (1 - PAPER)).round_()
        ink = levels.short().flatten(1).T.contiguous()
        edges = _halve(_halve(_edge_planes(ink.view(SIDE, SIDE, -1)), 1), 2)
        edge_sums = _zone_sums(edges, _EDGE_ZONES)
        bend_sums = _zone_sums(_bend_planes(edges), _BEND_ZONES)
        # Even planes hold straight edges and diagonal bends; odd ones the reverse.
        edge_sums[1::2] *= sqrt(2)
        bend_sums[0::2] *= sqrt(2)
        return torch.cat([_root_shares(edge_sums), _root_shares(bend_sums)]).T


def _edge_planes(ink: Tensor) -> Tensor:
    """Each Sobel gradient split between the two nearest of 8 directions, with a border of 1."""
    ink = pad(ink, (0, 0, 2, 2, 2, 2))
    x, y = ink[:, 2:] - ink[:, :-2], ink[2:] - ink[:-2]
    x = (x[:-2] + x[2:]).add_(x[1:-1], alpha=2)
    y = (y[:, :-2] + y[:, 2:]).add_(y[:, 1:-1], alpha=2)
    planes = ink.new_empty(_DIRECTIONS, *x.shape)
    for quarter in range(0, _DIRECTIONS, 2):
        torch.sub(x, y.abs(), out=planes[quarter])
        torch.minimum(x, y, out=planes[quarter + 1])
        x, y = y, -x
    return planes.clamp_(min=0)


def _halve(planes: Tensor, dim: int) -> Tensor:
    """Smooth by (1, 3, 3, 1) and keep every other line. This uses up the border."""
    first, second, third, fourth = planes.unfold(dim, 4, 2).unbind(-1)
    return (second + third).mul_(3).add_(first).add_(fourth)


def _bend_planes(edges: Tensor) -> Tensor:
    """Where the edge a step ahead has turned one way and the edge a step behind the other."""
    side = edges.shape[1]
    bordered = pad(edges, (0, 0, 1, 1, 1, 1))

    def seen_at(direction: int, down: int, across: int) -> Tensor:
        return bordered[direction % _DIRECTIONS, 1 + down :, 1 + across :][:side, :side]

    bends = edges.new_empty(2, *edges.shape)
    for planes, turn in zip(bends, (1, -1), strict=True):
        for direction, (down, across) in enumerate(_ALONG_EDGE):
            ahead = seen_at(direction + turn, down, across)
            behind = seen_at(direction - turn, -down, -across)
            torch.minimum(ahead, behind, out=planes[direction])
    return bends.flatten(0, 1)


def _zone_sums(planes: Tensor, zones: int) -> Tensor:
    """(kinds, zones * zones, n), in float64, which is exact here and safe from autocast."""
    kinds, side, _, count = planes.shape
    weights = _zone_weights(zones, side, planes.device)
    bands = weights @ planes.double().view(kinds, side, -1)
    return (weights @ bands.view(kinds * zones, side, count)).view(kinds, -1, count)


@cache
def _zone_weights(zones: int, side: int, device: torch.device) -> Tensor:
    places = (torch.arange(side).double() + 0.5) * (zones / side)
    offsets = places - (torch.arange(zones)[:, None] + 0.5)
    return (256 * torch.exp(-0.5 * (offsets / _ZONE_BLUR) ** 2)).round().to(device)


def _root_shares(sums: Tensor) -> Tensor:
    """Half of a row, (columns, n): the square root of each sum's share of the whole."""
    sums = sums.flatten(0, 1)
    scale = ROW_LENGTH**2 / 2 / sums.sum(dim=0).clamp_(min=1)
    return sums.mul_(scale).sqrt_().round_().clamp_(max=255)
