import numpy as np
import pytest
from dataset_files import noisy_classes

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.splits import make_split
from glyphmatch.evaluation.answers import ModelSpec
from glyphmatch.evaluation.trial import run_trial
from glyphmatch.models.presets import make_model


@pytest.mark.parametrize("name", ["l2", "svm", "accurate"])
def test_mislabelled_images_are_the_confident_mistakes(name, device):
    train, test = noisy_classes(list("abc"), 20, seed=1), noisy_classes(list("abc"), 10, seed=2)
    truth = test.labels.copy()
    test.labels[[4, 9]] = "z"
    trial = run_trial(ModelSpec(name, make_model(name, device=device)), make_split([train, test]))
    mistakes = trial.mistakes
    assert {mistake.position for mistake in mistakes} == {4, 9}
    for mistake in mistakes:
        assert train.labels[mistake.nearest].tolist() == [truth[mistake.position]] * 5


def test_a_unanimous_mistake_comes_before_a_narrow_one():
    def flat(levels, labels):
        return LabelledImages(np.array(levels, np.uint8).reshape(-1, 1, 1), np.array(labels))

    parts = [flat([10, 11, 12, 100, 101, 102], [0, 0, 0, 0, 0, 1]), flat([101, 11], [1, 1])]
    trial = run_trial(ModelSpec("l1", make_model("l1", k=3)), make_split(parts))
    assert [mistake.position for mistake in trial.mistakes] == [1, 0]


def test_cross_validation_shows_neighbours_from_the_other_folds():
    data = noisy_classes(list("abc"), 12, seed=1)
    truth = data.labels[7]
    data.labels[7] = "0"  # A class that one fold never sees, and that sorts first.
    split = make_split([data], "kfold", folds=3)
    trial = run_trial(ModelSpec("l2", make_model("l2", k=3)), split)
    assert np.flatnonzero(~trial.right).tolist() == [7]
    ((position, predicted, _, _, nearest),) = trial.mistakes
    assert (position, predicted) == (7, truth)
    assert set(nearest) <= set(next(fold.train for fold in split.folds if 7 in fold.test))
