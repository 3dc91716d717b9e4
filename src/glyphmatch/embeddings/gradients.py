"""How much edge runs in each direction, in each part of the character."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from glyphmatch.embeddings.base import Embedding
from glyphmatch.embeddings.moments import SIDE, redraw
from glyphmatch.threads import blocks

LENGTH = 1000


class Gradients(Embedding):
    def __call__(self, images: Tensor) -> Tensor:
        rows = images.new_empty(len(images), 392)
        offsets = torch.arange(SIDE) - (torch.arange(7)[:, None] * 4 + 1.5)
        pool = (-offsets.double().square() / 8).exp().to(images.device)
        for block in blocks(len(images), 64):
            ink = pad(redraw(images[block]), (1, 1, 1, 1))
            x, y = ink[:, :, 2:] - ink[:, :, :-2], ink[:, 2:] - ink[:, :-2]
            x = x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]
            y = y[:, :, :-2] + 2 * y[:, :, 1:-1] + y[:, :, 2:]
            a, b = x.abs(), y.abs()
            planes = [x - b, -x - b, y - a, -y - a]
            planes += [torch.minimum(u, v) * 2**0.5 for u in (x, -x) for v in (y, -y)]
            pooled = pool @ (torch.stack(planes, dim=1).relu_().double() @ pool.T)
            rows[block] = (normalize(pooled.flatten(1).sqrt()) * LENGTH).round().clamp(max=255)
        return rows
