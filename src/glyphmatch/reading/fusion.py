"""Quicker copies of a trained network for x86 CPUs, with each layer as one oneDNN operation.

They are the operations that `torch.compile` would emit, without its wait or its C++ compiler.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from glyphmatch.reading.network import FrameNetwork

# Batch normalisation keeps all but about one activation in 10,000 under 8.
_ACTIVATION_STEP = 8 / 255
# Without VNNI, a CPU adds two products in 16 bits, which larger weights could overflow.
_LARGEST_WEIGHT = 64


def fused(network: FrameNetwork, quantised: bool) -> FrameNetwork:
    """A copy in floats or, twice as fast, in bytes. Other devices get the network itself."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    has_onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if not (network.head.weight.is_cpu and is_x86 and has_onednn):
        return network
    result = copy.deepcopy(network)
    first, last = result.image[0], result.line[-1]
    for layers in (result.image, result.line):
        for at, layer in enumerate(layers):
            ends = layer is first, layer is last
            layers[at] = _ByteLayer(layer, *ends) if quantised else _FloatLayer(layer)
    return result


class _FloatLayer(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        norm = layer.norm
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        weight, bias = fuse_conv_bn_weights(layer.convolution.weight, None, *statistics)
        self.weight, self.bias = weight.data, bias.data
        self.shape, self.residual = layer.shape, layer.residual

    def forward(self, maps: Tensor) -> Any:
        convolve, (stride, padding, dilation) = torch.ops.mkldnn._convolution_pointwise, self.shape
        arguments = self.weight, self.bias, padding, stride, dilation, 1
        if self.residual:
            return convolve.binary(maps, maps, *arguments, "add", 1.0, "relu", [], "")
        return convolve.default(maps, *arguments, "relu", [], "")


class _ByteLayer(_FloatLayer):
    """The first takes ink from 0 to 1, and the last gives floats."""

    def __init__(self, layer: Any, is_first: bool, is_last: bool) -> None:
        super().__init__(layer)
        self.is_first, self.step = is_first, 1 / 255 if is_first else _ACTIVATION_STEP
        self.output = (1.0, 0, torch.float32) if is_last else (_ACTIVATION_STEP, 0, None)
        steps = self.weight.abs().amax(dim=(1, 2, 3)).clamp(min=1e-9) / _LARGEST_WEIGHT
        whole = (self.weight / steps.view(-1, 1, 1, 1)).round().to(torch.int8)
        packed = torch.ops.onednn.qconv_prepack(whole, steps, self.step, 0, *self.shape, 1)
        self.filters = packed, steps, torch.zeros(len(steps), dtype=torch.long)

    def forward(self, maps: Tensor) -> Any:
        if self.is_first:
            maps = maps.mul(255).round_().byte()
        inputs = maps, self.step, 0, *self.filters
        arguments = self.bias, *self.shape, 1, *self.output
        if self.residual:
            return torch.ops.onednn.qconv2d_pointwise.binary(
                *inputs, maps.clone(), *arguments, self.step, 0, "sum", 1.0, "relu", [], ""
            )
        return torch.ops.onednn.qconv_pointwise(*inputs, *arguments, "relu", [], "")
