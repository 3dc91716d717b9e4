import numpy as np
import pytest

from glyphmatch import KNNClassifier
from glyphmatch.data.named import SAMPLE, load_dataset
from glyphmatch.evaluation.selection import leave_one_out
from glyphmatch.models.vote import WEIGHTS


@pytest.mark.parametrize("metric", ["l2", "l1", "cosine"])
def test_every_setting_scores_as_the_model_itself_does(metric, device):
    # So few levels give many equal distances, tied votes and exact copies.
    generator = np.random.default_rng(0)
    rows = generator.integers(1, 5, (120, 3), np.uint8)
    labels = (rows[:, 0] + generator.integers(2, size=120)) % 4
    model = KNNClassifier(metric=metric, device=device).fit(rows, labels)
    scores = leave_one_out(model, 12)
    assert (len(scores.correct), model.k) == (24, 1)
    for setting, correct in scores.correct.items():
        assert correct == np.sum(model.set_params(**setting._asdict()).predict(None) == labels)


def test_a_tie_goes_to_the_simplest_setting_allowed():
    rows = np.repeat([[0], [200]], 4, axis=0).astype(np.uint8)
    scores = leave_one_out(KNNClassifier().fit(rows, [0] * 4 + [1] * 4))
    assert set(scores.correct) == {(k, weights) for k in range(1, 8) for weights in WEIGHTS}
    assert scores.best() == (1, "uniform")
    assert scores.best(weights="distance") == (1, "distance")
    assert scores.best(k=7) == (7, "distance")


def test_one_image_cannot_be_left_out():
    with pytest.raises(ValueError, match="at least two"):
        leave_one_out(KNNClassifier().fit([[9]], [0]))


def test_changed_labels_lead_the_suspects():
    data = load_dataset(SAMPLE)[1]
    changed = np.random.default_rng(0).choice(len(data), 20, replace=False)
    labels = data.labels.copy()
    labels[changed] = (labels[changed] + 5) % 10
    rows, suggested, _ = leave_one_out(KNNClassifier().fit(data.images, labels)).suspects
    assert np.isin(rows[:10], changed).sum() >= 8
    assert np.sum(suggested[:10] == data.labels[rows[:10]]) >= 8
    assert np.isin(changed, rows).sum() >= 18
