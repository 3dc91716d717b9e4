import numpy as np
import pytest

from glyphmatch import GlyphmatchError
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.splits import SPLITS, make_split, stratified_draw


def numbered(start, stop, side=2):
    """Each image's pixels are its row number."""
    rows = np.arange(start, stop)
    return LabelledImages(np.tile(rows.astype(np.uint8)[:, None, None], (side, side)), rows % 5)


def rows_of(data):
    return data.images[:, 0, 0].tolist()


PARTS = [numbered(0, 150), numbered(150, 200)]


def test_a_random_split_pools_both_parts_and_uses_every_image_once():
    split = make_split(PARTS, "random", test_fraction=0.3)
    assert len(split.test) == 60
    assert sorted(rows_of(split.train) + rows_of(split.test)) == list(range(200))
    assert split.test_rows.tolist() == rows_of(split.test)
    assert np.array_equal(split.test.labels, split.test_rows % 5)
    assert min(split.test_rows) < 150 <= max(split.test_rows)


def test_the_seed_alone_decides_the_split():
    first, again, other = (make_split(PARTS, "random", seed=seed) for seed in (1, 1, 2))
    assert rows_of(first.test) == rows_of(again.test) != rows_of(other.test)


def test_a_draw_from_the_official_split_keeps_the_parts_apart():
    split = make_split(PARTS, max_images=40)
    assert (len(split.train), len(split.test)) == (30, 10)
    assert max(rows_of(split.train)) < 150
    assert (split.test_rows + 150).tolist() == rows_of(split.test)


def test_a_single_part_is_split_at_random():
    split = make_split(PARTS[:1])
    assert (split.name, len(split.train), len(split.test)) == ("random", 135, 15)


@pytest.mark.parametrize("seed", range(10))
def test_a_stratified_draw_gives_each_class_its_share(seed):
    generator = np.random.default_rng(seed)
    labels = generator.geometric(0.3, 500)
    count = int(generator.integers(1, 500))
    rows = stratified_draw(labels, count, seed)
    assert len(set(rows)) == count
    drawn = np.bincount(labels[rows], minlength=labels.max() + 1)
    assert np.abs(drawn - np.bincount(labels) * count / 500).max() < 1


def test_numbers_in_one_part_match_the_same_numbers_as_text_in_the_other():
    split = make_split([PARTS[0], LabelledImages(PARTS[1].images, PARTS[1].labels.astype(str))])
    assert set(split.train.labels) == set(split.test.labels)


def test_parts_of_different_sizes_cannot_be_pooled():
    with pytest.raises(GlyphmatchError, match="2 x 2 pixels, but the test images have 3 x 3"):
        make_split([PARTS[0], numbered(0, 5, side=3)], "random")


def test_folds_test_each_training_image_once_and_leave_the_test_part_alone():
    split = make_split(PARTS, "kfold", folds=4)
    assert rows_of(split.train) == rows_of(split.test) == list(range(150))
    assert sorted(np.concatenate([fold.test for fold in split.folds])) == list(range(150))
    for fold in split.folds:
        assert sorted([*fold.train, *fold.test]) == list(range(150))
        assert set(np.bincount(split.test.labels[fold.test])) <= {7, 8}
    other = make_split(PARTS, "kfold", folds=4, seed=1)
    assert other.folds[0].test.tolist() != split.folds[0].test.tolist()


@pytest.mark.parametrize("name", SPLITS)
def test_the_training_size_leaves_the_test_images_whole(name):
    whole, small, large = (make_split(PARTS, name, train_size=size) for size in (None, 10, 40))
    assert rows_of(small.test) == rows_of(whole.test)
    for full, few, more in zip(whole.folds, small.folds, large.folds, strict=True):
        assert (len(few.train), len(more.train)) == (10, 40)
        assert set(few.train) < set(more.train) < set(full.train)
        assert few.test.tolist() == full.test.tolist()
