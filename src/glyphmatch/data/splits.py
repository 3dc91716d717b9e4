"""Seeded draws and splits. They use NumPy's generator, so no device changes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError, check_integer

# Each use of a run's seed has its own stream, apart from the one that models draw from.
_DRAW, _SPLIT = 1, 2


@dataclass(frozen=True)
class Split:
    name: str
    """Either "official" or "random"."""
    train: LabelledImages
    test: LabelledImages
    test_rows: NDArray[np.int64]
    """Where each test image lies in the official test part, or among all the images in order."""


def make_split(
    parts: Sequence[LabelledImages],
    *,
    at_random: bool = False,
    test_fraction: float = 0.1,
    max_images: int | None = None,
    seed: int = 0,
) -> Split:
    """Keep a dataset's two parts, or pool them and split at random, as a single part always is.

    `max_images` first cuts the data down by a stratified draw.
    """
    parts = _comparable(parts)
    share = min(1.0, max_images / sum(map(len, parts))) if max_images else 1.0

    def drawn(data: LabelledImages) -> NDArray[np.int64]:
        return stratified_draw(data.labels, max(1, round(share * len(data))), seed)

    if at_random or len(parts) == 1:
        data = _pool(parts)
        rows = drawn(data)
        train, test = (rows[part] for part in random_split(len(rows), test_fraction, seed))
        return Split("random", data.take(train), data.take(test), test)
    if share == 1:
        return Split("official", parts[0], parts[1], np.arange(len(parts[1])))
    train, test = map(drawn, parts)
    return Split("official", parts[0].take(train), parts[1].take(test), test)


def _comparable(parts: Sequence[LabelledImages]) -> Sequence[LabelledImages]:
    for part, name in zip(parts, ("training", "test"), strict=False):
        if len(part) == 0:
            raise GlyphmatchError(f"There are no {name} images.")
    if len({part.labels.dtype.kind == "U" for part in parts}) > 1:
        return [LabelledImages(part.images, part.labels.astype(str)) for part in parts]
    return parts


def _pool(parts: Sequence[LabelledImages]) -> LabelledImages:
    sizes = [" x ".join(map(str, part.images.shape[1:])) for part in parts]
    if sizes[0] != sizes[-1]:
        raise GlyphmatchError(
            f"The training images have {sizes[0]} pixels, but the test images have {sizes[-1]}."
        )
    images = np.concatenate([part.images for part in parts])
    return LabelledImages(images, np.concatenate([part.labels for part in parts]))


def random_split(
    count: int, test_fraction: float, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """(training rows, test rows) among `count` rows, each in random order."""
    if not 0 < test_fraction < 1:
        raise GlyphmatchError(f"split.test_fraction must lie between 0 and 1, not {test_fraction}.")
    tests = round(count * test_fraction)
    if not 0 < tests < count:
        raise GlyphmatchError(
            f"split.test_fraction={test_fraction} of {count:,} images leaves no "
            f"{'training' if tests else 'test'} images."
        )
    order = _generator(seed, _SPLIT).permutation(count)
    return order[tests:], order[:tests]


def stratified_draw(labels: NDArray[Any], count: int, seed: int) -> NDArray[np.int64]:
    """`count` rows, in order, among which each class has its share of the whole."""
    if count >= len(labels):
        return np.arange(len(labels))
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    quotas, remainders = np.divmod(sizes * count, len(labels))
    quotas[np.argsort(-remainders, kind="stable")[: count - quotas.sum()]] += 1
    shuffled = _generator(seed, _DRAW).permutation(len(labels))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    place_in_class = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.sort(by_class[place_in_class < np.repeat(quotas, sizes)])


def _generator(seed: int, stream: int) -> np.random.Generator:
    return np.random.default_rng([stream, check_integer("seed", seed, 0)])
