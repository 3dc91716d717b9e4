"""A user's function or network as an embedding."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from glyphmatch._utils.tensors import as_tensor
from glyphmatch.errors import GlyphmatchError

_IMAGES_PER_BATCH = 256


class CustomEmbedding:
    """Calls a function on batches of floats, without gradients, and flattens what it returns.

    Images reach it as from torchvision's `ToTensor`: (n, channels, height, width), with uint8
    divided by 255. Flat rows keep their values.
    """

    def __init__(self, function: Callable[[Tensor], Any], device: torch.device) -> None:
        self.input_shape: tuple[int, ...] = ()
        self._function, self._device = function, device
        self._dtype: torch.dtype | None = None
        self._takes_bytes = False
        if isinstance(function, nn.Module):
            # A copy, so that further training cannot leave the stored rows behind.
            self._function = network = deepcopy(function).eval()
            if device.type == "cuda":
                network.to(device)
            if (weights := next(network.parameters(), None)) is not None:
                self._device, self._dtype = weights.device, weights.dtype

    def __call__(self, images: Tensor) -> Tensor:
        if images.ndim == 3:
            images = images[:, None]
        elif images.ndim == 4 and images.shape[3] <= 4 < images.shape[1]:
            images = images.movedim(3, 1)
        self._check_like_the_first(images)
        with torch.no_grad():
            return torch.cat(list(map(self._embed, torch.split(images, _IMAGES_PER_BATCH))))

    def _check_like_the_first(self, images: Tensor) -> None:
        form = tuple(images.shape[1:]), images.ndim > 2 and images.dtype == torch.uint8
        if not self.input_shape:
            self.input_shape, self._takes_bytes = form
        if form != (self.input_shape, self._takes_bytes):
            kind = "uint8" if self._takes_bytes else "floats"
            raise GlyphmatchError(
                f"The embedding was fitted on {kind} of shape {self.input_shape}, but these are "
                f"{str(images.dtype).removeprefix('torch.')} of shape {form[0]}."
            )

    def _embed(self, batch: Tensor) -> Tensor:
        dtype = self._dtype or torch.promote_types(batch.dtype, torch.float32)
        # Always a copy, as a function may work in place.
        floats = batch.to(self._device, dtype, copy=True, memory_format=torch.contiguous_format)
        result = self._function(floats.div_(255) if self._takes_bytes else floats)
        rows = as_tensor(result, "embedding's results")
        if rows.shape[:1] != batch.shape[:1]:
            raise GlyphmatchError(
                f"The embedding must return a row for each of its {len(batch)} images, not an "
                f"array of shape {tuple(rows.shape)}."
            )
        return rows[..., None].flatten(1)
