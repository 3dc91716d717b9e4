"""Checks on what goes into a user's embedding, whose features no longer show a slip."""

from collections.abc import Callable

import torch
from torch import Tensor

from glyphmatch.errors import GlyphmatchError
from glyphmatch.models.base import Classifier

_SAMPLE_IMAGES = 64
_LEAST_AGREEMENT = 0.9


class RawSample:
    """A few training inputs. A model of plain pixels is fitted on them, and judges the queries."""

    def __init__(self, judge: Classifier) -> None:
        self._judge = judge
        self._parts: list[Tensor] = []
        self._seen, self._every = 0, 1
        self._images: Tensor | None = None

    def take(self, batch: Tensor, agree: Callable[[Tensor, Tensor], Tensor]) -> None:
        """Before `settle`, sample a training batch. Afterwards, check a batch of queries.

        `agree(images, disguised)` says for each whether the model answers alike.
        """
        if self._images is None:
            self._sample(batch)
            return
        try:
            self._judge.checked_images(batch.nan_to_num())
        except GlyphmatchError:
            # An embedding may well be blind to polarity or scale, so see whether this one is.
            disguised = _in_the_manner_of(batch, self._images)
            if agree(self._images, disguised).float().mean() < _LEAST_AGREEMENT:
                raise

    def settle(self) -> None:
        self._images, self._parts = torch.cat(self._parts), []
        self._judge.fit(self._images, torch.zeros(len(self._images)))

    def _sample(self, batch: Tensor) -> None:
        """Keep every so-manyth image, and thin them out as more arrive."""
        while self._seen + len(batch) > 2 * _SAMPLE_IMAGES * self._every:
            self._every *= 2
            self._parts = [torch.cat(self._parts)[::2]] if self._parts else []
        self._parts.append(batch[-self._seen % self._every :: self._every].nan_to_num().cpu())
        self._seen += len(batch)


def _in_the_manner_of(queries: Tensor, images: Tensor) -> Tensor:
    """The images on the queries' scale, and inverted if any of those seem to be."""
    values, wanted = images.double(), queries.double().nan_to_num().flatten(1)
    values = (values - values.min()) / (values.max() - values.min())
    low, high = map(float, wanted.aminmax())
    is_light = wanted.median(dim=1).values > (low + high) / 2
    if (is_light != bool(values.median() > 0.5)).any():
        values = 1 - values
    return (low + values * (high - low)).to(queries.dtype)
