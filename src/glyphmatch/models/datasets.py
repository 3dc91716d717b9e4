"""torch's datasets and data loaders as arrays."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset

from glyphmatch._utils.tensors import as_tensor
from glyphmatch.errors import GlyphmatchError

_ITEMS_PER_BATCH = 256
# These keep all their images in `data`, just as they hand them out.
_HELD_IN_MEMORY = ("torchvision.datasets.mnist", "torchvision.datasets.cifar")


def is_dataset(values: object) -> bool:
    return isinstance(values, Dataset | DataLoader)


def check_unshuffled(values: object) -> None:
    """Refuse a loader whose images could not be matched up with anything outside it."""
    if not isinstance(values, DataLoader) or isinstance(values.dataset, IterableDataset):
        return
    sampler = getattr(values.batch_sampler, "sampler", values.sampler)
    if "Random" in type(sampler).__name__ or getattr(sampler, "shuffle", False):
        raise GlyphmatchError(
            "This DataLoader shuffles, so its images would come in an unknown order; give it "
            "shuffle=False."
        )


def collect(source: Any, convert: Callable[[Any], Any]) -> tuple[Tensor, Any]:
    """(images, labels or None), from one pass. `convert` is applied to each batch of images."""
    parts, labels = [], []
    for batch in source if isinstance(source, DataLoader) else _batches(source):
        images, *rest = _fields(batch)
        parts.append(as_tensor(convert(images), "images"))
        labels += [_array(field) for field in rest[:1]]
    if not parts:
        raise GlyphmatchError("The dataset is empty.")
    _check_one_size({part.shape[1:] for part in parts})
    return torch.cat(parts), np.concatenate(labels) if labels else None


def _batches(dataset: Any) -> Iterator[Any]:
    if type(dataset).__module__ in _HELD_IN_MEMORY and _has_no_transform(dataset):
        yield dataset.data, dataset.targets
        return
    is_indexed = not isinstance(dataset, IterableDataset)
    items = map(dataset.__getitem__, range(len(dataset))) if is_indexed else iter(dataset)
    while batch := list(islice(items, _ITEMS_PER_BATCH)):
        images, *rest = zip(*map(_fields, batch), strict=True)
        tensors = [as_tensor(image, "images") for image in images]
        _check_one_size({tensor.shape for tensor in tensors})
        yield torch.stack(tensors), *([_array(label) for label in labels] for labels in rest[:1])


def _has_no_transform(dataset: Any) -> bool:
    is_plain = dataset.transform is None and dataset.target_transform is None
    # QMNIST's targets have a column for each fact about the writer.
    return is_plain and np.ndim(dataset.targets) == 1


def _fields(item: Any) -> list[Any]:
    if isinstance(item, dict):
        raise GlyphmatchError("A dataset's items must be (image, label) pairs, not dictionaries.")
    return list(item) if isinstance(item, tuple | list) else [item]


def _array(labels: Any) -> Any:
    return np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)


def _check_one_size(shapes: set[torch.Size]) -> None:
    if len(shapes) > 1:
        raise GlyphmatchError("The dataset's images differ in size; resize them in its transform.")
