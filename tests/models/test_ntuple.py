import pickle
from collections import Counter

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from glyphmatch import GlyphmatchError, NTupleClassifier
from glyphmatch.models import ntuple


def noisy_patterns(count, classes, width=75, seed=0):
    patterns = np.random.default_rng(0).random((classes, width)) < 0.5
    labels = np.arange(count) % classes
    flips = np.random.default_rng(seed).random((count, width)) < 0.03
    return ((patterns[labels] ^ flips) * 255).astype(np.uint8), labels


def scores_by_definition(model, images, labels, queries):
    order, size = model.embedding_.permutation.cpu().numpy(), model.tuple_size_

    def states(image):
        ink = image[order] >= model.threshold
        return [(start, tuple(ink[start : start + size])) for start in range(0, len(ink), size)]

    tables = [
        Counter(state for image in images[labels == label] for state in states(image))
        for label in model.classes_
    ]
    return [
        [sum(table[state] >= model.min_count for state in shown) for table in tables]
        for shown in map(states, queries)
    ]


@pytest.mark.parametrize("tuple_size", [1, 2, 8, 9, 31, 32])
@pytest.mark.parametrize(("classes", "min_count"), [(1, 1), (8, 2), (19, 1)])
def test_scores_follow_the_definition(device, monkeypatch, tuple_size, classes, min_count):
    monkeypatch.setattr(ntuple, "_VALUES_PER_BLOCK", 200)
    images, labels = noisy_patterns(95, classes)
    queries = np.concatenate([noisy_patterns(30, classes, seed=1)[0], [[0] * 75, [255] * 75]])
    model = NTupleClassifier(tuple_size, min_count=min_count, device=device).fit(images, labels)
    expected = scores_by_definition(model, images, labels, queries)
    done = []
    assert model.decide(queries, progress=done.append).scores.tolist() == expected
    assert sum(done) == len(queries)
    np.testing.assert_array_equal(model.predict(queries), np.argmax(expected, axis=1))
    assert model.predict(queries[:0]).shape == (0,)


def test_memory_follows_the_data():
    images, labels = noisy_patterns(50, 5, width=64)
    assert len(pickle.dumps(NTupleClassifier(32).fit(images, labels))) < 10_000


@pytest.mark.parametrize(
    ("per_class", "width", "size"), [(1, 784, 8), (100, 784, 17), (9000, 784, 32), (100, 64, 10)]
)
def test_automatic_size_follows_the_data(per_class, width, size):
    assert NTupleClassifier().fit(*noisy_patterns(2 * per_class, 2, width)).tuple_size_ == size


def test_the_seed_draws_the_tuples():
    images, labels = noisy_patterns(40, 4)
    first, again, other = (
        NTupleClassifier(seed=seed).fit(images, labels).addresses_.tolist() for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("tuple_size", 0),
        ("tuple_size", 33),
        ("tuple_size", "big"),
        ("min_count", 0),
        ("min_count", 1000),
        ("threshold", 256),
    ],
)
def test_bad_options_are_named(option, value):
    with pytest.raises(GlyphmatchError, match=option):
        NTupleClassifier(**{option: value}).fit(*noisy_patterns(40, 4))


def test_scikit_learn_tools_and_pickle():
    images, labels = noisy_patterns(1000, 2)
    search = GridSearchCV(NTupleClassifier(), {"tuple_size": [1, 12]}, cv=2, error_score="raise")
    model = pickle.loads(pickle.dumps(search.fit(images, labels).best_estimator_))
    assert model.tuple_size_ == 12
    assert model.score(*noisy_patterns(50, 2, seed=1)) == 1


def test_defaults_on_real_data(mnist, letters, device):
    assert NTupleClassifier(device=device).fit(*mnist[:2]).score(*mnist[2:]) >= 0.92
    assert NTupleClassifier(device=device).fit(*letters[:2]).score(*letters[2:]) >= 0.70
