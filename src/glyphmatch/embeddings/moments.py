"""Characters centred, stood upright and brought to one size by the moments of their ink."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from glyphmatch.embeddings.base import Embedding
from glyphmatch.threads import blocks

SIDE = 28
_REACH = 2.3


def redraw(images: Tensor) -> Tensor:
    """float32 (n, SIDE, SIDE)."""
    ink = images.double()
    ys = torch.arange(images.shape[1], dtype=torch.float64, device=images.device)
    xs = torch.arange(images.shape[2], dtype=torch.float64, device=images.device)
    powers = torch.arange(3, device=images.device)
    sums = ys ** powers[:, None] @ (ink @ xs[:, None] ** powers)
    means = sums / sums[:, :1, :1].clamp(min=1)
    y, x = means[:, 1, 0], means[:, 0, 1]
    tall = means[:, 2, 0] - y * y + 1 / 12
    slant = ((means[:, 1, 1] - x * y) / tall).clamp(-1, 1)
    wide = (means[:, 0, 2] - x * x + 1 / 12 - slant * slant * tall).clamp(min=1 / 12)
    longer = torch.maximum(tall, wide)
    steps = torch.linspace(-_REACH, _REACH, SIDE, dtype=torch.float64, device=images.device)
    down = (tall * longer)[:, None] ** 0.25 * steps
    across = (wide * longer)[:, None] ** 0.25 * steps
    columns = (x[:, None] + slant[:, None] * down)[:, :, None] + across[:, None, :]
    rows = (y[:, None] + down)[:, :, None].expand_as(columns)
    grid = torch.stack([(2 * columns + 1) / len(xs) - 1, (2 * rows + 1) / len(ys) - 1], dim=3)
    return grid_sample(images[:, None].float(), grid.float(), align_corners=False)[:, 0]


class Deskewed(Embedding):
    def __call__(self, images: Tensor) -> Tensor:
        rows = images.new_empty(len(images), SIDE * SIDE)
        for block in blocks(len(images), 128):
            rows[block] = redraw(images[block]).flatten(1).round_()
        return rows
