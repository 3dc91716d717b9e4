"""How much line a character has, which gradient features leave out as they hold only shares."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from glyphmatch.embeddings.gradients import PAPER
from glyphmatch.embeddings.moments import Deskewed

_PIXELS_PER_LEVEL = 2


class OutlineLength(Deskewed):
    """One column: the length of the redrawn character's outline."""

    columns = 1

    def _describe(self, drawings: Tensor) -> Tensor:
        ink = pad(drawings.sub_(PAPER).relu_().div_(1 - PAPER), (1, 1, 1, 1))
        across, down = ink[:, 1:-1, 2:] - ink[:, 1:-1, :-2], ink[:, 2:, 1:-1] - ink[:, :-2, 1:-1]
        length = torch.hypot(across, down).sum(dim=(1, 2), dtype=torch.float64) / 2
        return length.div_(_PIXELS_PER_LEVEL).round_().clamp_(1, 255)[:, None]
