"""Seeded draws and splits. They use NumPy's generator, so no device changes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError, check_integer

# Each use of a run's seed has its own stream, apart from the one that models draw from.
_DRAW, _SPLIT = 1, 2


def pool(first: LabelledImages, second: LabelledImages) -> LabelledImages:
    return LabelledImages(
        np.concatenate([first.images, second.images]), np.concatenate([first.labels, second.labels])
    )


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
    check_integer("The number of images to draw", count, 1, len(labels))
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    quotas, remainders = np.divmod(sizes * count, len(labels))
    quotas[np.argsort(-remainders, kind="stable")[: count - quotas.sum()]] += 1
    shuffled = _generator(seed, _DRAW).permutation(len(labels))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    place_in_class = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.sort(by_class[place_in_class < np.repeat(quotas, sizes)])


def _generator(seed: int, stream: int) -> np.random.Generator:
    return np.random.default_rng([stream, check_integer("seed", seed, 0)])
