import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn.metrics import (
    balanced_accuracy_score,
    confusion_matrix,
    precision_recall_fscore_support,
)

from glyphmatch import GlyphmatchError
from glyphmatch.evaluation.calibration import calibration, errors_left
from glyphmatch.evaluation.confusion import MAX_CLASSES, Confusion, check_class_count
from glyphmatch.evaluation.significance import mcnemar


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_counts_precision_and_recall_agree_with_scikit_learn(device):
    generator = np.random.default_rng(0)
    labels, winners = generator.choice(list("abcd"), 200), generator.integers(4, size=200)
    known = np.array(list("bcde"))
    confusion = Confusion(labels, torch.tensor(winners, device=device), known)
    predicted = known[winners]
    assert np.array_equal(confusion.counts, confusion_matrix(labels, predicted))
    assert confusion.balanced_accuracy == pytest.approx(balanced_accuracy_score(labels, predicted))
    expected = precision_recall_fscore_support(labels, predicted, zero_division=np.nan)
    for name, values in zip(("precision", "recall"), expected, strict=False):
        found = np.array([row[name] for row in confusion.per_class()], float)
        np.testing.assert_allclose(found, values)


@pytest.mark.parametrize(("correct", "total"), [(0, 10), (10, 10), (1869, 2000)])
def test_the_interval_is_wilsons(correct, total):
    confusion = Confusion(np.zeros(total), (torch.arange(total) >= correct).long(), np.arange(2))
    expected = binomtest(correct, total).proportion_ci(method="wilson")
    assert confusion.interval == pytest.approx(expected, abs=1e-12)


def test_confused_pairs_add_both_directions():
    labels, predicted = np.array([0, 0, 0, 1, 1, 2, 2]), torch.tensor([1, 1, 1, 2, 2, 1, 1])
    pairs = Confusion(labels, predicted, np.arange(3)).confused_pairs(5)
    assert pairs == [(1, 2, 2, 2), (0, 1, 3, 0)]


def test_too_many_classes_are_refused():
    with pytest.raises(GlyphmatchError, match="at most 5,000"):
        check_class_count(np.arange(MAX_CLASSES), np.array([-1]))


def test_calibration_of_a_worked_example():
    confidence, right = np.array([1.0, 0.95, 0.5, 0.5]), np.array([True, False, True, True])
    figures = calibration(confidence, right)
    assert figures["expected_calibration_error"] == pytest.approx((0.95 + 1.0) / 4)
    assert figures["brier"] == pytest.approx((0.95**2 + 0.5) / 4)
    assert figures["brier_of_best_constant"] == pytest.approx(0.75 * 0.25)
    assert errors_left(confidence, right).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (0, 6), (5, 5), (30, 12), (4000, 4200)])
def test_mcnemars_test_is_the_exact_binomial_one(wins, losses):
    counts = [wins, losses, 50, 7]
    first = np.repeat([True, False, True, False], counts)
    second = np.repeat([False, True, True, False], counts)
    expected = binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert mcnemar(first, second) == pytest.approx((wins, losses, expected))
