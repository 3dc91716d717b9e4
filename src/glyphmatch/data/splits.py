"""Seeded draws and splits. They use NumPy's generator, so no device changes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.errors import GlyphmatchError, check_choice, check_integer

SPLITS = ("official", "random", "kfold")
MAX_FOLDS = 100

Rows = NDArray[np.int64]

# Each use of a run's seed has its own stream, apart from the one that models draw from.
_DRAW, _SPLIT, _TRAIN_SIZE = 1, 2, 3


class Fold(NamedTuple):
    """Ascending positions in `Split.train` to fit on, and in `Split.test` to score."""

    train: Rows
    test: Rows


@dataclass(frozen=True)
class Split:
    """Each test image is in one fold. In cross-validation, `train` and `test` are the same."""

    name: str
    train: LabelledImages
    test: LabelledImages
    train_rows: Rows
    test_rows: Rows
    """Where each image lies in its part or, after a random split, among all the images in order."""
    folds: list[Fold]

    @property
    def train_size(self) -> int:
        return min(len(fold.train) for fold in self.folds)


def make_split(
    parts: Sequence[LabelledImages],
    name: str = "official",
    *,
    test_fraction: float = 0.1,
    folds: int = 5,
    train_size: int | None = None,
    max_images: int | None = None,
    seed: int = 0,
) -> Split:
    """Divide a dataset's one or two parts for an evaluation.

    "official" keeps two parts as they are, and splits a single one at random. "random" pools them
    first. "kfold" cross-validates on the first part alone. `max_images` cuts all the data down
    beforehand, and `train_size` only the training images afterwards, each by a stratified draw.
    """
    check_choice("split", name, SPLITS)
    parts = _comparable(parts[:1] if name == "kfold" else parts)
    fraction = min(1.0, max_images / sum(map(len, parts))) if max_images else 1.0
    if name == "random" or (name == "official" and len(parts) == 1):
        name, parts = "random", [_pool(parts)]
    drawn = [
        stratified_draw(part.labels, max(1, round(fraction * len(part))), seed) for part in parts
    ]
    train_rows, test_rows = drawn[0], drawn[-1]
    if name == "random":
        halves = random_split(len(train_rows), test_fraction, seed)
        train_rows, test_rows = (train_rows[half] for half in halves)
    train = subset(parts[0], train_rows)
    if name == "kfold":
        test, all_folds = train, stratified_folds(train.labels, folds, seed)
    else:
        test = subset(parts[-1], test_rows)
        all_folds = [Fold(np.arange(len(train)), np.arange(len(test)))]
    all_folds = [_with_train_size(fold, train.labels, train_size, seed) for fold in all_folds]
    return Split(name, train, test, train_rows, test_rows, all_folds)


def training_only(data: LabelledImages, train_size: int | None = None, seed: int = 0) -> Split:
    """A split with nothing to score, for when the test images have no labels."""
    rows = np.arange(len(data))
    fold = _with_train_size(Fold(rows, rows[:0]), data.labels, train_size, seed)
    return Split("official", data, data.take(rows[:0]), rows, rows[:0], [fold])


def subset(data: LabelledImages, rows: Rows) -> LabelledImages:
    """These rows of the data, with no copy where they are all of it in order."""
    return data if np.array_equal(rows, np.arange(len(data))) else data.take(rows)


def _with_train_size(fold: Fold, labels: NDArray[Any], size: int | None, seed: int) -> Fold:
    if size is None:
        return fold
    check_integer("split.train_size", size, 1, len(fold.train))
    return Fold(fold.train[stratified_draw(labels[fold.train], size, seed, _TRAIN_SIZE)], fold.test)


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


def random_split(count: int, test_fraction: float, seed: int) -> tuple[Rows, Rows]:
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


def stratified_folds(labels: NDArray[Any], count: int, seed: int) -> list[Fold]:
    """Each class is dealt out in turn, so folds differ by at most one image of any class."""
    check_integer("split.folds", count, 2, min(len(labels), MAX_FOLDS))
    fold_of_row = np.empty(len(labels), np.int64)
    fold_of_row[shuffled_by_class(labels, seed, _SPLIT)] = np.arange(len(labels)) % count
    return [
        Fold(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(count)
    ]


def stratified_draw(labels: NDArray[Any], count: int, seed: int, stream: int = _DRAW) -> Rows:
    """`count` rows, in order, among which each class has its share of the whole."""
    if count >= len(labels):
        return np.arange(len(labels))
    _, sizes = np.unique(labels, return_counts=True)
    quotas, remainders = np.divmod(sizes * count, len(labels))
    quotas[np.argsort(-remainders, kind="stable")[: count - quotas.sum()]] += 1
    by_class = shuffled_by_class(labels, seed, stream)
    place_in_class = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.sort(by_class[place_in_class < np.repeat(quotas, sizes)])


def shuffled_by_class(labels: NDArray[Any], seed: int, stream: int = _DRAW) -> Rows:
    """All rows, sorted by class and in random order within each."""
    shuffled = _generator(seed, stream).permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]


def _generator(seed: int, stream: int) -> np.random.Generator:
    return np.random.default_rng([stream, check_integer("seed", seed, 0)])
