import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from glyphmatch import GlyphmatchError, KNNClassifier
from glyphmatch.embeddings.tuples import TupleCodes

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(0, 256, (120, 6, 6), dtype=np.uint8)
LABELS = RNG.integers(0, 4, 120)
TRAIN, TEST, Y = IMAGES[:90], IMAGES[90:], LABELS[:90]

RIGHT_ANSWERS = {
    ("mnist", "l2"): [9691, 9705, 9688, 9602],
    ("mnist", "l1"): [9631, 9633, 9618, 9518],
    ("letters", "l2"): [6745, 6782, 6782, 6289],
    ("letters", "l1"): [6568, 6607, 6602, 6144],
}


@pytest.mark.parametrize(("data", "metric"), RIGHT_ANSWERS)
def test_known_counts_on_real_handwriting(data, metric, device, request):
    train, train_labels, test, test_labels = request.getfixturevalue(data)
    model = KNNClassifier(metric=metric, device=device).fit(train, train_labels)
    counts = [(model.set_params(k=k).predict(test) == test_labels).sum() for k in (1, 3, 5, 28)]
    assert counts == RIGHT_ANSWERS[data, metric]


def test_known_count_with_distance_weights(mnist, device):
    train, train_labels, test, test_labels = mnist
    model = KNNClassifier(4, weights="distance", device=device).fit(train, train_labels)
    assert model.score(test, test_labels) == 0.9714


@pytest.mark.parametrize("metric", ["match", "l1", "l2"])
def test_routes_agree_on_real_handwriting(metric, mnist, device):
    train, labels, test, _ = mnist
    fast = KNNClassifier(28, metric=metric, device=device).fit(train, labels).kneighbors(test)
    plain = KNNClassifier(28, metric=metric, backend="plain").fit(train, labels)
    for ours, expected in zip(fast, plain.kneighbors(test[::250]), strict=True):
        np.testing.assert_array_equal(ours[::250], expected)


@pytest.mark.parametrize("scale", [1, 255])
@pytest.mark.parametrize("metric", ["l1", "l2"])
def test_answers_equal_scikit_learns(metric, scale, device):
    train, test = TRAIN.reshape(90, -1) / scale, TEST.reshape(30, -1) / scale
    ours = KNNClassifier(4, metric=metric, device=device).fit(train, Y)
    theirs = KNeighborsClassifier(4, metric=metric).fit(train, Y)
    np.testing.assert_allclose(ours.kneighbors(test)[0], theirs.kneighbors(test)[0])
    np.testing.assert_allclose(ours.kneighbors()[0], theirs.kneighbors()[0])
    if metric == "l2":  # L1 has equal distances here, which scikit-learn orders freely.
        np.testing.assert_array_equal(ours.predict_proba(test), theirs.predict_proba(test))
        np.testing.assert_array_equal(ours.predict(test), theirs.predict(test))


def test_ties_go_to_the_earlier_row_and_the_smaller_class(device):
    rows, labels = [[10, 0], [0, 10], [200, 200]], ["z", "b", "a"]
    assert KNNClassifier(1, device=device).fit(rows, labels).predict([[5, 5]]) == ["z"]
    assert KNNClassifier(2, device=device).fit(rows, labels).predict([[5, 5]]) == ["b"]


def test_a_row_is_not_its_own_neighbour_even_among_copies():
    model = KNNClassifier().fit([[9, 9]] * 4, [0, 1, 2, 3])
    assert model.kneighbors(return_distance=False).tolist() == [[1], [0], [0], [0]]


@pytest.mark.parametrize("size", range(1, 9))
def test_tuple_codes_follow_their_definition(size, device):
    images = torch.tensor(IMAGES[:5, :5, :5], device=device)
    codes = TupleCodes(size, 100, seed=3)
    codes.fit(images)
    order = codes.permutation.tolist()
    assert sorted(order) == list(range(25)) != order
    tuples = [order[start : start + size] for start in range(0, 25, size)]
    expected = [
        [sum((row[pixel] >= 100) << bit for bit, pixel in enumerate(pixels)) for pixels in tuples]
        for row in images.flatten(1).tolist()
    ]
    assert codes(images).tolist() == expected


def test_the_seed_decides_the_pairs():
    first, again, other = (
        KNNClassifier(9, metric="match", seed=seed).fit(TRAIN, Y).kneighbors(TEST)[0]
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("metric", ["match", "l2"])
@pytest.mark.parametrize(
    "form",
    [
        lambda images: images.reshape(len(images), -1),
        lambda images: images[:, None],
        lambda images: images.tolist(),
        lambda images: images.astype(np.float32),
        lambda images: images / 255,
        lambda images: torch.tensor(images)[:, None] / 255,
        lambda images: (torch.tensor(images) / 255).half(),
    ],
)
def test_every_form_of_the_same_pixels_gives_the_same_neighbours(form, metric):
    expected = KNNClassifier(5, metric=metric).fit(TRAIN, Y).kneighbors(TEST)[1]
    model = KNNClassifier(5, metric=metric).fit(form(TRAIN), torch.tensor(Y))
    np.testing.assert_array_equal(model.kneighbors(form(TEST))[1], expected)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_zero_and_one_mean_paper_and_ink(dtype):
    expected = KNNClassifier(metric="match").fit(TRAIN, Y).predict(TEST)
    model = KNNClassifier(metric="match").fit((TRAIN >= 128).astype(dtype), Y)
    np.testing.assert_array_equal(model.predict((TEST >= 128).astype(dtype)), expected)


def test_scikit_learns_digits_need_their_scale_for_pairs():
    images, labels = load_digits(return_X_y=True)
    with pytest.raises(GlyphmatchError, match="pixel_max"):
        KNNClassifier(metric="match").fit(images, labels)
    model = KNNClassifier(metric="match", pixel_max=16)
    assert cross_val_score(model, images, labels, cv=3).mean() > 0.85


def test_works_in_scikit_learns_tools():
    images, labels = load_digits(return_X_y=True)
    model = KNNClassifier(3, metric="l1")
    assert is_classifier(model)
    assert repr(clone(model)) == "KNNClassifier(k=3, metric='l1')"
    pipeline = make_pipeline(MinMaxScaler(clip=True), model)
    search = GridSearchCV(pipeline, {"knnclassifier__k": [3, 900]}, cv=3, error_score="raise")
    search.fit(images, labels.astype(str).astype(object))
    assert search.best_params_ == {"knnclassifier__k": 3}
    assert pickle.loads(pickle.dumps(search)).score(images, labels.astype(str)) > 0.95


def test_fitting_imports_neither_scikit_learn_nor_torchvision():
    program = (
        "import sys, glyphmatch; assert 'torch' not in sys.modules;"
        "glyphmatch.KNNClassifier().fit([[9]], [0]).predict([[9]]);"
        "assert not {'sklearn', 'torchvision', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def fitted():
    return KNNClassifier().fit(TRAIN, Y)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: KNNClassifier(0).fit(TRAIN, Y), "k must be"),
        (lambda: KNNClassifier(91).fit(TRAIN, Y), "more than the 90"),
        (lambda: KNNClassifier(3, n_neighbors=5), "only one"),
        (lambda: KNNClassifier(weights="rank").fit(TRAIN, Y), "weights"),
        (lambda: KNNClassifier(p=-1).fit(TRAIN, Y), "p must be"),
        (lambda: KNNClassifier(metric_params={"w": 1}).fit(TRAIN, Y), "only hold p"),
        (lambda: KNNClassifier(metric="l3").fit(TRAIN, Y), "metric"),
        (lambda: KNNClassifier(embedding="edges").fit(TRAIN, Y), "embedding"),
        (lambda: KNNClassifier(metric="match", tuple_size=9).fit(TRAIN, Y), "1 to 8"),
        (lambda: KNNClassifier(pixel_max=0).fit(TRAIN, Y), "pixel_max"),
        (lambda: KNNClassifier(pixel_max=16).fit(TRAIN, Y), "0-16"),
        (lambda: KNNClassifier().set_params(neighbours=3), "neighbours"),
        (lambda: KNNClassifier().predict(TEST), "not fitted"),
        (lambda: KNNClassifier().fit(TRAIN[:0], Y[:0]), "no training images"),
        (lambda: KNNClassifier().fit(TRAIN, Y[1:]), "90 images but 89 labels"),
        (lambda: KNNClassifier().fit(TRAIN, Y / 3), "fractions"),
        (lambda: KNNClassifier().fit(TRAIN * np.nan, Y), "NaN"),
        (lambda: KNNClassifier(metric="match").fit(TRAIN - 9.0, Y), "0-255"),
        (lambda: KNNClassifier().fit(np.zeros((90, 2, 3, 6, 6)), Y), "shape"),
        (lambda: KNNClassifier().fit(TRAIN / 255, Y).predict(TEST), "fitted on 0 to 1"),
        (lambda: fitted().predict(TEST / 255), "fitted on 0-255"),
        (lambda: fitted().predict(TEST[:, :5]), "5 x 6"),
        (lambda: fitted().score(TRAIN, Y.astype(str)), "classes are like"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(GlyphmatchError, match=words):
        mistake()


def test_a_refused_fit_leaves_the_earlier_one_whole():
    model = fitted().set_params(k=3)
    expected = model.predict(TEST)
    with pytest.raises(GlyphmatchError):
        model.fit(TRAIN[:2] / 255, ["a", "b"])
    np.testing.assert_array_equal(model.predict(TEST), expected)
