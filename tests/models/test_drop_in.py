"""Code for scikit-learn's KNeighborsClassifier, with only the class changed."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn import config_context
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import glyphmatch
from glyphmatch import KNNClassifier

RNG = np.random.default_rng(0)
TRAIN, TEST, Y = RNG.normal(size=(80, 9)), RNG.normal(size=(20, 9)), RNG.integers(0, 3, 80)


@pytest.mark.filterwarnings("ignore:Estimator KN.* does not inherit")
@pytest.mark.parametrize("kind", [KNNClassifier, glyphmatch.KNeighborsClassifier])
def test_every_estimator_check_passes(kind):
    results = check_estimator(kind(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_a_pipeline_is_scored_with_metadata_routing_on():
    with config_context(enable_metadata_routing=True):
        ours, theirs = (
            make_pipeline(kind()).fit(TRAIN, Y).score(TRAIN, Y)
            for kind in (glyphmatch.KNeighborsClassifier, KNeighborsClassifier)
        )
    assert ours == theirs


def test_the_class_of_the_same_name_has_the_same_defaults(tmp_path):
    ours, theirs = glyphmatch.KNeighborsClassifier().fit(TRAIN, Y), KNeighborsClassifier()
    assert ours.get_params().items() >= theirs.get_params().items()
    glyphmatch.save(ours, tmp_path / "model")
    for model in ours, glyphmatch.load(tmp_path / "model"):
        np.testing.assert_allclose(
            model.predict_proba(TEST), theirs.fit(TRAIN, Y).predict_proba(TEST)
        )
    assert ours.set_params(n_neighbors=2).kneighbors(TEST)[1].shape == (20, 2)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "kd_tree", "leaf_size": 5, "n_jobs": -1},
        {"weights": "distance"},
        {"weights": lambda distances: np.exp(-distances)},
        {"weights": None, "p": 1},
        {"weights": "distance", "p": 3},
        {"p": np.inf},
        {"metric_params": {"p": 1.5}, "p": None},
        {"metric": "euclidean", "p": 1},
        *({"metric": name} for name in ("manhattan", "cityblock", "chebyshev", "l1", "l2")),
        *({"metric": name, "weights": "distance"} for name in ("cosine", "sqeuclidean")),
    ],
    ids=lambda options: str(options).partition(" at 0x")[0],
)
def test_answers_are_the_same(options, device):
    ours = KNNClassifier(n_neighbors=4, device=device, **options).fit(TRAIN, Y)
    theirs = KNeighborsClassifier(n_neighbors=4, **options).fit(TRAIN, Y)
    for queries in TEST, None:
        np.testing.assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries))
        np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
        np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    assert ours.score(None, Y) == theirs.score(None, Y)


@pytest.mark.parametrize("metric", ["hamming", "sqeuclidean", "cosine", "chebyshev"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_distances_between_zeros_and_ones(metric, dtype):
    train, test = (TRAIN > 0).astype(dtype), (TEST > 0) * 2.5
    ours, theirs = (
        kind(3, metric=metric).fit(train, Y).kneighbors(test)[0]
        for kind in (KNNClassifier, KNeighborsClassifier)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_neighbours_at_distance_zero_take_the_whole_vote():
    model = KNNClassifier(4, weights="distance").fit([[0.5], [0.5], [0.6], [0.6]], list("abcc"))
    assert model.predict_proba([[0.5]]).tolist() == [[0.5, 0.5, 0]]


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_graph_of_neighbours_from_sparse_rows(mode):
    ours, theirs = (
        kind(3).fit(csr_matrix(TRAIN), Y).kneighbors_graph(csr_matrix(TEST), mode=mode)
        for kind in (KNNClassifier, KNeighborsClassifier)
    )
    np.testing.assert_allclose(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize(
    ("load", "steps"),
    [
        (load_iris, []),
        (load_digits, [PCA(16, random_state=0), MinMaxScaler()]),
        (load_digits, [StandardScaler()]),
    ],
)
def test_features_are_not_rounded(load, steps):
    ours, theirs = (
        cross_val_score(make_pipeline(*steps, kind(5)), *load(return_X_y=True), cv=3).mean()
        for kind in (KNNClassifier, KNeighborsClassifier)
    )
    assert ours == pytest.approx(theirs, abs=0.01)


def test_n_neighbors_and_k_are_one_option():
    search = GridSearchCV(KNNClassifier(n_neighbors=9), {"n_neighbors": [3]}, cv=2).fit(TRAIN, Y)
    model = search.best_estimator_
    assert model.get_params()["n_neighbors"] == 3
    assert (model.k, model.n_neighbors, model.set_params(k=2).n_neighbors) == (3, 3, 2)


def test_everything_exported_can_be_imported():
    assert {"load_dataset", "read_labelled", "Decision", "Document"} < set(glyphmatch.__all__)
    assert all(getattr(glyphmatch, name).__name__ == name for name in glyphmatch.__all__)
    assert glyphmatch.__version__[0].isdigit()
