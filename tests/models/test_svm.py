import pickle
from itertools import combinations
from threading import Event

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from glyphmatch import GlyphmatchError, SVMClassifier
from glyphmatch.models.svm import ConvergenceWarning, kernels, pairs, solver, warm_start

pytestmark = pytest.mark.filterwarnings("error::glyphmatch.models.svm.ConvergenceWarning")


def clouds(count=300, width=36, classes=4, spread=70, seed=0):
    """Overlapping classes of uint8 rows."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    centres = rng.uniform(80, 175, (classes, width))
    return rng.normal(centres[labels], spread).clip(0, 255).astype(np.uint8), labels


def assert_objectives_are_libsvms(model, images, labels):
    """libsvm's dual objective is a lower bound that its solution all but meets."""
    rows = images.reshape(len(images), -1) / 255
    names = combinations(model.classes_, 2)
    for (first, second), weights, bias in zip(names, model.coef_, model.intercept_, strict=True):
        inside = np.isin(labels, [first, second])
        part, signs = rows[inside], np.where(labels[inside] == first, 1, -1)
        peer = SVC(kernel="precomputed", C=model.C, tol=1e-5).fit(part @ part.T, signs)
        dual = peer.dual_coef_[0]
        bound = np.abs(dual).sum() - np.square(dual @ part[peer.support_]).sum() / 2
        hinge = np.maximum(1 - signs * (part @ weights + bias), 0).sum()
        assert weights @ weights / 2 + model.C * hinge == pytest.approx(bound, rel=1e-3)


@pytest.mark.parametrize(
    ("cost", "count", "width"),
    [(1, 1500, 12), (1, 500, 36), (1, 300, 1100), (1, 200, 1), (1e-3, 900, 36), (65025, 400, 300)],
)
def test_objectives_match_libsvm(device, cost, count, width):
    images, labels = clouds(count, width, classes=3)
    model = SVMClassifier(cost, device=device).fit(images, labels)
    assert model.converged_
    assert_objectives_are_libsvms(model, images, labels)


def test_objectives_match_libsvm_on_letters(letters, device):
    images, labels = letters[:2]
    chosen = np.isin(labels, list("AGILQZ"))
    model = SVMClassifier(device=device).fit(images[chosen], labels[chosen])
    assert_objectives_are_libsvms(model, images[chosen], labels[chosen])


def test_letters_accuracy(letters):
    assert SVMClassifier().fit(*letters[:2]).score(*letters[2:]) > 0.72


def test_working_sets_stay_bounded_with_more_free_rows_than_fit(monkeypatch):
    sizes, optimise = [], kernels.optimise
    monkeypatch.setattr(kernels, "MOST_ROWS", 64)
    monkeypatch.setattr(kernels, "optimise", lambda *a: sizes.append(len(a[1])) or optimise(*a))
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 256, (300, 400), np.uint8), rng.integers(0, 2, 300)
    assert_objectives_are_libsvms(SVMClassifier().fit(images, labels), images, labels)
    assert max(sizes) == 64


def test_the_smallest_mean_hinge_loss_wins(device):
    images, labels = clouds(classes=5, width=9)
    model = SVMClassifier(device=device).fit(images, labels)
    margins = images / 255 @ model.coef_.T + model.intercept_
    losses = np.zeros((len(images), 5))
    for margin, (first, second) in zip(margins.T, combinations(range(5), 2), strict=True):
        losses[:, first] += np.maximum(1 - margin, 0) / 4
        losses[:, second] += np.maximum(1 + margin, 0) / 4
    np.testing.assert_allclose(model.decision_function(images), -losses, atol=1e-9)
    np.testing.assert_array_equal(model.predict(images), losses.argmin(axis=1))


def test_two_classes_give_one_value_like_scikit_learn(device):
    images, labels = clouds(classes=2, width=9)
    model = SVMClassifier(device=device).fit(images, labels)
    peer = SVC(kernel="linear").fit(images / 255, labels)
    values = model.decision_function(images)
    np.testing.assert_allclose(values, peer.decision_function(images / 255), atol=0.02)
    np.testing.assert_array_equal(model.predict(images), values > 0)


@pytest.mark.parametrize("classes", [1, 2, 3])
def test_few_classes_and_no_queries(device, classes):
    images, labels = clouds(count=classes, classes=classes)
    model = SVMClassifier(device=device).fit(images, labels)
    assert model.predict(images).tolist() == labels.tolist()
    assert model.predict(images[:0]).shape == (0,)
    assert len(model.decision_function(images[:0])) == 0


@pytest.mark.parametrize("cost", [1e-12, 1, 1e12])
@pytest.mark.parametrize("warm_from", [0, 1000])
def test_equal_rows_with_different_labels_go_to_the_commoner(cost, warm_from, monkeypatch):
    monkeypatch.setattr(solver, "_FEWEST_FOR_WARM_START", warm_from)
    images = np.full((400, 16), 200, np.uint8)
    labels = np.repeat(["a", "b"], [150, 250])
    assert SVMClassifier(cost).fit(images, labels).predict(images[:1]).tolist() == ["b"]


def test_some_rows_repeated_with_other_labels():
    images, labels = clouds(classes=2)
    images, labels = np.concatenate([images, images[:40]]), np.append(labels, 1 - labels[:40])
    assert_objectives_are_libsvms(SVMClassifier().fit(images, labels), images, labels)


def test_the_iteration_cap_is_reported():
    images, labels = clouds()
    with pytest.warns(ConvergenceWarning, match="6 of 6 pairs.*max_iter=5"):
        model = SVMClassifier(max_iter=5).fit(images, labels)
    assert not model.converged_
    assert model.n_iter_.tolist() == [5] * 6


@pytest.mark.parametrize("cost", [0, -1, float("nan"), float("inf"), 1e300, "1", None, True])
def test_bad_cost_is_refused(cost):
    with pytest.raises(GlyphmatchError, match="C must be a positive number"):
        SVMClassifier(cost).fit(*clouds())


def test_oversized_jobs_are_refused():
    with pytest.raises(GlyphmatchError, match="1,001 classes"):
        SVMClassifier().fit(*clouds(count=1001, classes=1001))
    with pytest.raises(GlyphmatchError, match="at most 32,768 values"):
        SVMClassifier().fit(*clouds(count=2, classes=2, width=32769))


@pytest.mark.parametrize("cap", [20_000, 3])
def test_small_pairs_of_unequal_sizes_match_libsvm(cap, monkeypatch):
    solved_singly = []
    monkeypatch.setattr(solver, "_STEPS_FOR_SMALL", cap)
    monkeypatch.setattr(pairs, "solve", lambda *a: solved_singly.append(1) or solver.solve(*a))
    images, _ = clouds(count=110, width=30)
    labels = np.repeat(np.arange(5), [1, 2, 7, 30, 70])
    assert_objectives_are_libsvms(SVMClassifier().fit(images, labels), images, labels)
    assert bool(solved_singly) == (cap == 3)


@pytest.mark.parametrize("cost", [1e-6, 1, 100])
def test_a_warm_start_leads_to_the_same_optimum(cost, monkeypatch):
    monkeypatch.setattr(solver, "_FEWEST_FOR_WARM_START", 0)
    images, labels = clouds(count=500, width=6, classes=2)
    images[:, 0] = 0
    assert_objectives_are_libsvms(SVMClassifier(cost).fit(images, labels), images, labels)


def test_a_warm_start_is_feasible_and_nearly_optimal():
    images, labels = clouds(count=4000, width=12, classes=2)
    signs = 1.0 - 2 * labels
    dual, weights = warm_start.warm_start(images, np.arange(4000), signs, 1.0, Event())
    assert (dual * signs).min() >= 0 and np.abs(dual).max() <= 1 and abs(dual.sum()) < 1e-6
    np.testing.assert_allclose(weights, dual @ images / 255, atol=1e-8)
    model = SVMClassifier().fit(images, labels)
    hinge = np.maximum(1 + signs * model.decision_function(images), 0).sum()
    optimum = np.square(model.coef_).sum() / 2 + hinge
    assert np.abs(dual).sum() - weights @ weights / 2 > 0.98 * optimum


def test_device_threads_and_precision_change_nothing(device):
    images, labels = clouds(count=800, width=100, spread=200)
    expected = SVMClassifier().fit(images, labels)
    threads, precision = torch.get_num_threads(), torch.get_float32_matmul_precision()
    try:
        torch.set_float32_matmul_precision("medium")
        torch.set_num_threads(3)
        with torch.autocast(device, dtype=torch.bfloat16), torch.inference_mode():
            model = SVMClassifier(device=device).fit(images, labels)
            scores = model.decision_function(images)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_float32_matmul_precision(precision)
        torch.set_num_threads(threads)
    np.testing.assert_array_equal(model.coef_, expected.coef_)
    np.testing.assert_allclose(scores, expected.decision_function(images), atol=1e-9)


@pytest.mark.parametrize("embedding", ["pairs", "deskewed", "gradients"])
def test_embeddings(mnist, device, embedding):
    images, labels, queries, truth = (part[:1000] for part in mnist)
    model = SVMClassifier(embedding=embedding, device=device).fit(images, labels)
    assert model.score(queries, truth) > 0.8


def test_progress_counts_every_image():
    images, labels = clouds(count=1200, width=1000)
    done = []
    SVMClassifier().fit(images[:40], labels[:40]).decide(images, progress=done.append)
    assert len(done) > 1
    assert sum(done) == 1200


def test_scikit_learn_tools_and_pickle():
    images, labels = clouds()
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows / 255), clone(SVMClassifier()))
    search = GridSearchCV(pipeline, {"svmclassifier__C": [1e-9, 1]}, cv=2, error_score="raise")
    model = search.fit(images[1:], labels[1:]).best_estimator_[-1]
    assert model.C == 1
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(images / 255), search.predict(images))


def test_a_pair_stops_when_told():
    images, labels = clouds(count=600, classes=2)
    problem = images, *(np.flatnonzero(labels == n) for n in (0, 1))
    stop = Event()
    assert solver.solve(*problem, 1.0, 10**6, stop).converged
    stop.set()
    assert not solver.solve(*problem, 1.0, 10**6, stop).converged
