import numpy as np
import pytest
from strokes import symbols

from glyphmatch import KNNClassifier
from glyphmatch.models.presets import make_model
from glyphmatch.models.teaching import teach

IMAGES, LETTERS = symbols(each=8)
NUMBERS = np.array([2, 7, 10] * 8)
UNSEEN, _ = symbols(each=1, seed=1, names="LVZN")


@pytest.mark.parametrize(
    ("fitted", "taught", "expected"),
    [
        (NUMBERS, "5", [2, 7, 10, 5]),
        (NUMBERS.astype(np.uint8), 300, [2, 7, 10, 300]),
        (NUMBERS, "N", ["2", "7", "10", "N"]),
        (NUMBERS / 1, "07", ["2", "7", "10", "07"]),
        (LETTERS, 5, ["L", "V", "Z", "5"]),
        (LETTERS.astype("S"), "name", ["L", "V", "Z", "name"]),
    ],
)
def test_kinds_of_label_are_reconciled(fitted, taught, expected, device):
    model = KNNClassifier(device=device).fit(IMAGES, fitted)
    lesson = teach(model, UNSEEN[3:], np.array([taught]), cut_out=False)
    assert model.predict(UNSEEN).tolist() == expected
    assert lesson.new_classes == expected[3:]
    assert model.classes_.tolist() == sorted(expected)


@pytest.mark.parametrize(
    ("name", "options"), [("accurate", {}), ("pair_match", {}), ("l1", {"k": 7})]
)
def test_a_correction_wins_and_can_itself_be_corrected(name, options, device):
    model = make_model(name, normalise=True, device=device, **options).fit(IMAGES, NUMBERS)
    for label in (7, 10, 2):
        lesson = teach(model, UNSEEN[:1], np.array([str(label)]), cut_out=True)
        assert model.predict(UNSEEN[:3]).tolist() == [label, 7, 10]
        assert (lesson.new_classes, lesson.misread) == ([], 0)
        assert (lesson.relabelled > 0) == (label != 7)


def test_one_image_under_two_labels_takes_the_later():
    model = KNNClassifier().fit(IMAGES, LETTERS)
    assert teach(model, UNSEEN[[3, 3]], np.array(["M", "N"]), cut_out=False).relabelled == 1
    assert model.predict(UNSEEN[3:]).tolist() == ["N"]
    assert model.classes_.tolist() == list("LNVZ")


def test_a_correction_that_cannot_win_is_reported():
    model = make_model("pair_match").fit(IMAGES, LETTERS)
    same_codes = IMAGES[:1] ^ 1
    assert teach(model, same_codes, np.array(["N"]), cut_out=False).misread == 1


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("side", [16, 28])
def test_size_scale_and_polarity_follow_the_model(normalise, side):
    def like_training(images):
        return 1 - images / 255

    model = KNNClassifier(normalise=normalise)
    model.fit(like_training(symbols(each=8, side=side)[0]), LETTERS)
    teach(model, UNSEEN[3:], np.array(["N"]), cut_out=False)
    queries, labels = symbols(each=1, seed=1, side=side, names="LVZN")
    assert model.score(like_training(queries), labels) == 1
