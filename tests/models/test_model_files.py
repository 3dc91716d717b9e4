import errno
import json
import os
import pickle

import numpy as np
import pytest
import safetensors.numpy
import torch
from strokes import symbols

from glyphmatch import GlyphmatchError, KNNClassifier, load, save
from glyphmatch.models import files
from glyphmatch.models.presets import MODELS, make_model

IMAGES, LABELS = symbols(each=4)
QUERIES, _ = symbols(seed=1, names="LVZN")


@pytest.fixture
def saved(tmp_path):
    save(make_model("pair_match").fit(IMAGES, LABELS), tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_round_trip(tmp_path, name, normalise, device):
    model = make_model(name, normalise=normalise, device=device).fit(IMAGES / 255, LABELS)
    save(model, tmp_path / "model")
    loaded = load(str(tmp_path / "model"), device)
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    assert (loaded.scale_, loaded.framing_) == (model.scale_, model.framing_)
    before, after = (vars(each.decide(QUERIES / 255)) for each in (model, loaded))
    torch.testing.assert_close(after, before, rtol=0, atol=0)
    assert load(tmp_path / "model").score(IMAGES / 255, LABELS) == 1


@pytest.mark.parametrize(
    "classes",
    [["é", "字", '"'], [b"a", b"\xff", b"c"], np.uint8([1, 2, 3]), [1.0, 2.0, 3.0], [True] * 3],
)
def test_labels_keep_their_type(tmp_path, classes):
    model = KNNClassifier(k=np.int64(1)).fit(IMAGES[:3], classes)
    save(model, tmp_path / "model")
    predicted = load(tmp_path / "model").predict(IMAGES[:3])
    np.testing.assert_array_equal(predicted, np.asarray(classes), strict=True)


def test_the_permutation_is_stored_not_drawn_again(tmp_path):
    model = make_model("pair_match").fit(IMAGES, LABELS)
    model.embedding_.permutation = model.embedding_.permutation.flip(0)
    save(model, tmp_path / "model")
    assert torch.equal(
        load(tmp_path / "model").embedding_.permutation, model.embedding_.permutation
    )


def test_saving_again_gives_the_same_bytes(saved, tmp_path):
    save(load(saved), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_loaded_model_outlives_its_file(saved):
    model = load(saved)
    saved.write_bytes(b"")
    assert model.score(IMAGES, LABELS) == 1


def test_only_fitted_models_are_saved(tmp_path):
    for model, message in ((KNNClassifier(), "not fitted"), ("model", "not a str")):
        with pytest.raises(GlyphmatchError, match=message):
            save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_truncation(saved):
    whole = saved.read_bytes()
    for length in (50, 500, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:length])
        with pytest.raises(GlyphmatchError, match="truncated or damaged"):
            load(saved)


def test_a_changed_byte_is_noticed(saved):
    save(KNNClassifier(metric="match", normalise=True).fit(IMAGES, LABELS), saved)
    whole = saved.read_bytes()
    for at in [*range(0, 1000, 3), *range(1000, len(whole), 211)]:
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(GlyphmatchError):
            load(saved)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        pickle.dumps({"a": 1}),
        safetensors.numpy.save({"weight": np.zeros(3)}),
        safetensors.numpy.save({"weight": np.zeros(3)}, {"format": "pt"}),
    ],
)
def test_foreign_files(saved, content):
    saved.write_bytes(content)
    with pytest.raises(GlyphmatchError, match="not a glyphmatch model"):
        load(saved)


def test_missing_file(tmp_path):
    for path in (tmp_path, tmp_path / "nothing"):
        with pytest.raises(GlyphmatchError, match="no model file"):
            load(path)


def test_a_newer_format_needs_nothing_but_its_number(saved):
    metadata = {"glyphmatch": json.dumps({"format": files.FORMAT_VERSION + 1})}
    saved.write_bytes(safetensors.numpy.save({}, metadata))
    with pytest.raises(GlyphmatchError, match=r"newer .* upgrade"):
        load(saved)


def test_a_newer_normalisation(saved, monkeypatch):
    monkeypatch.setattr(files, "NORMALISATION", 0)
    with pytest.raises(GlyphmatchError, match=r"normalisation .* upgrade"):
        load(saved)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "Disk full"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_no_other(saved, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        save(KNNClassifier().fit(IMAGES, LABELS), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_permissions_and_links(saved, tmp_path):
    (tmp_path / "ordinary").touch()
    assert saved.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    saved.chmod(0o600)
    (tmp_path / "link").symlink_to(saved)
    save(KNNClassifier().fit(IMAGES, LABELS), tmp_path / "link")
    assert load(saved).index_.metric == "l2"
    assert saved.stat().st_mode & 0o777 == 0o600
