"""The convolutional network that turns a line of writing into a row of features for each frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

HEIGHT = 40
"""Pixels in a line's image, from top to bottom."""
STRIDE = 4
"""Pixels from one frame to the next."""
WRITING_HEIGHT = 23
"""Pixels from the top of a capital to the baseline, in the image that the recogniser sees."""
ALPHABET = " 0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz.,:-+/=()%×*÷@'#&?!$€£"
"""Class 0 is the CTC blank, so character `i` of the alphabet is class `i + 1`."""
SPACE = 1
"""The class of the space, which starts every alphabet."""

_DILATIONS = (1, 2, 4, 8)
_IMAGE_REACH = 6
"""Frames to either side that the convolutions over the image can see."""


class Outputs(NamedTuple):
    """The recogniser's outputs, each with a row for each frame."""

    boxes: Tensor
    """The character's left and right, from the frame's centre, and its top and bottom, from the
    middle of the image, as (left, top, right, bottom) in units of `WRITING_HEIGHT`."""
    printed: Tensor
    """The logit that the character is printed, not handwritten."""
    illegible: Tensor
    """The logit that the ink is struck out, turned over or no character at all."""
    classes: Tensor
    """A logit for the blank and for each character."""

    @classmethod
    def of(cls, outputs: Tensor) -> "Outputs":
        return cls(outputs[..., :4], outputs[..., 4], outputs[..., 5], outputs[..., 6:])


class FrameNetwork(nn.Module):
    """Convolutions over the image, then dilated ones along the line, then a linear head."""

    def __init__(self, channels: Sequence[int], features: int, outputs: int) -> None:
        super().__init__()
        first, second, third = channels
        self.image = nn.Sequential(
            _Layer(1, first, (5, 5), stride=(2, 2)),
            _Layer(first, first, (3, 3)),
            _Layer(first, second, (3, 3), stride=(2, 2)),
            _Layer(second, second, (3, 3), residual=True),
            _Layer(second, second, (3, 3), residual=True),
            _Layer(second, third, (3, 3), stride=(2, 1)),
            _Layer(third, third, (3, 3), residual=True),
        )
        self.line = nn.Sequential(
            _Layer(third * HEIGHT // 8, features, (1, 1)),
            *(_Layer(features, features, (1, 3), dilation=d, residual=True) for d in _DILATIONS),
            _Layer(features, features, (1, 3)),
        )
        self.head = nn.Linear(features, outputs)
        self.float().to(memory_format=torch.channels_last)

    def forward(self, lines: Sequence[NDArray[np.float32]]) -> tuple[Tensor, Tensor]:
        """The features and the outputs of every frame of the lines, one line after another.

        A line is ink from 0 to 1, `HEIGHT` high and a multiple of `STRIDE` wide. Lines are laid
        end to end in one strip, so that none is padded to the width of another.
        """
        device = self.head.weight.device
        counts = [line.shape[1] // STRIDE for line in lines]
        owners = np.repeat(np.arange(len(lines)), counts)
        ink = np.concatenate(lines, axis=1).reshape(HEIGHT, -1, STRIDE)
        # Training saves time by letting a line glimpse the margin of the next.
        gaps = np.full(len(lines), 2) if self.training else _gaps(ink, counts)
        in_strip = np.arange(len(owners)) + gaps.cumsum()[owners]
        strip = np.zeros((HEIGHT, _padded(in_strip), STRIDE), np.float32)
        strip[:, in_strip] = ink
        pixels = torch.from_numpy(strip).to(device).view(1, HEIGHT, -1, 1).permute(0, 3, 1, 2)
        columns = self.image(pixels)[0].permute(2, 1, 0).flatten(1)[torch.from_numpy(in_strip)]

        in_row = np.arange(len(owners)) + owners * max(_DILATIONS)
        places = torch.from_numpy(in_row).to(device)
        row = columns.new_zeros(_padded(in_row), columns.shape[1]).index_copy(0, places, columns)
        is_frame = columns.new_zeros(len(row)).index_fill(0, places, 1)
        maps = row[None, None].permute(0, 3, 1, 2)
        for layer in self.line:
            maps = layer(maps) * is_frame
        features = maps[0, :, 0].T[places]
        return features, self.head(features.float())

    def round_filters(self) -> None:
        """To the 16 bits that a model file keeps, so that saving changes no answer."""
        for weight in self.parameters():
            if weight.ndim == 4:
                weight.data.copy_(weight.data.half())


def _gaps(ink: NDArray[np.float32], counts: list[int]) -> NDArray[np.int64]:
    """The blank frames to put before each line. Blank margins that face each other count too."""
    is_blank = ink.max(axis=0).max(axis=1) == 0
    starts, steps = np.cumsum(counts[:-1], dtype=int)[:, None], np.arange(_IMAGE_REACH)
    before, after = (is_blank.take(at, mode="clip") for at in (starts - 1 - steps, starts + steps))
    gaps: NDArray[np.int64] = _IMAGE_REACH - np.append(
        0, (before & after).cumprod(axis=1).sum(axis=1)
    )
    return gaps


def _padded(frames: NDArray[np.int64]) -> int:
    """Few different widths, since torch prepares its convolutions anew for each."""
    return (int(frames[-1]) + _IMAGE_REACH) // 64 * 64 + 64


def recogniser_network(alphabet: str = ALPHABET) -> FrameNetwork:
    """Its outputs are `Outputs`."""
    return FrameNetwork((32, 64, 128), 192, 6 + 1 + len(alphabet))


def locator_network() -> FrameNetwork:
    """Its outputs are a logit for each pair of rows: whether the main line of writing is there."""
    return FrameNetwork((8, 16, 32), 64, HEIGHT // 2)


class _Layer(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int],
        *,
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
        residual: bool = False,
    ) -> None:
        super().__init__()
        padding = (kernel[0] // 2, dilation * (kernel[1] // 2))
        self.convolution = nn.Conv2d(inputs, outputs, kernel, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.shape = stride, padding, (1, dilation)
        self.residual = residual

    def forward(self, maps: Tensor) -> Tensor:
        weight = self.convolution.weight
        is_learning = torch.is_grad_enabled() and weight.requires_grad
        if is_learning and weight.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX2":
            # With channels last, oneDNN takes four times as long there over a filter's gradient.
            maps, weight = maps.contiguous(), weight.contiguous()
        result: Tensor = self.norm(nn.functional.conv2d(maps, weight, None, *self.shape))
        return (result.add_(maps) if self.residual else result).relu_()
