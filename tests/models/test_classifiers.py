"""What all four classifiers have in common."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from strokes import symbols

from glyphmatch import (
    AccurateClassifier,
    GlyphmatchError,
    KNNClassifier,
    NTupleClassifier,
    SVMClassifier,
    load,
    save,
)

IMAGES, LETTERS = symbols()


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (KNNClassifier, {"metric": "l1"}),
        (SVMClassifier, {"embedding": "gradients"}),
        (NTupleClassifier, {"threshold": 200}),
        (AccurateClassifier, {"normalise": True}),
    ],
)
def test_an_option_that_shapes_the_fit_needs_a_new_fit(kind, change, tmp_path):
    fitted = kind().fit(IMAGES, LETTERS)
    save(fitted, tmp_path / "model")
    for model in deepcopy(fitted), pickle.loads(pickle.dumps(fitted)), load(tmp_path / "model"):
        assert model.score(IMAGES, LETTERS) == 1
        model.set_params(**change)
        with pytest.raises(GlyphmatchError, match="fit it again"):
            model.predict(IMAGES)
        with pytest.raises(GlyphmatchError, match="fit it again"):
            save(model, tmp_path / "model")
        assert model.fit(IMAGES, LETTERS).score(IMAGES, LETTERS) == 1


def test_bytes_are_not_scored_against_text():
    with pytest.raises(GlyphmatchError, match="classes are like b'L'"):
        KNNClassifier().fit(IMAGES, LETTERS.astype("S")).score(IMAGES, LETTERS)


def test_a_missing_label_in_a_list_of_text_is_not_a_class():
    with pytest.raises(GlyphmatchError, match="missing values"):
        KNNClassifier().fit(IMAGES[:2], ["a", np.nan])


def test_labels_of_variable_length():
    labels = LETTERS.astype(np.dtypes.StringDType())
    assert KNNClassifier().fit(IMAGES, labels).score(IMAGES, LETTERS) == 1


def test_the_svm_asks_for_the_scale_of_faint_pixels():
    faint = IMAGES // 16
    with pytest.raises(GlyphmatchError, match="pixel_max"):
        SVMClassifier().fit(faint, LETTERS)
    assert SVMClassifier(pixel_max=15).fit(faint, LETTERS).score(faint, LETTERS) == 1


def test_a_threshold_below_both_ink_and_paper_is_refused():
    scans = 230 - IMAGES // 2
    with pytest.raises(GlyphmatchError, match="ink of every training pixel"):
        NTupleClassifier().fit(scans, LETTERS)
    assert NTupleClassifier(threshold=170).fit(scans, LETTERS).score(scans, LETTERS) == 1


def test_a_model_file_in_the_home_folder(tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    save(KNNClassifier().fit(IMAGES, LETTERS), "~/model")
    assert (tmp_path / "model").is_file()
    assert load("~/model").score(IMAGES, LETTERS) == 1
