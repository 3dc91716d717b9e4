import pickle

import numpy as np
import pytest
import torch
from strokes import symbols

from glyphmatch import GlyphmatchError, load, save
from glyphmatch.models.presets import make_model
from glyphmatch.search import index

pytestmark = pytest.mark.parametrize("name", ["l2", "pair_match", "accurate"])


def test_adding_in_parts_matches_one_fit(name, device):
    images, labels = symbols(each=8, names="ZVNL")
    # Each class arrives later than, and sorts before, those already known.
    order = np.argsort(labels, kind="stable")[::-1]
    images, labels = images[order], labels[order]
    whole = make_model(name, device=device).fit(images, labels)
    grown = make_model(name, device=device)
    for part in np.split(np.arange(len(images)), [5, 6, 6, 20]):
        grown.partial_fit(images[part], labels[part])

    assert grown.classes_.tolist() == list("LNVZ")
    assert np.array_equal(grown.images_.cpu(), images)
    assert np.array_equal(grown.classes_[grown.targets_.cpu()], labels)
    queries, _ = symbols(seed=1, names="ZVNL")
    assert np.array_equal(grown.predict(queries), whole.predict(queries))
    assert torch.equal(grown.decide(queries).neighbours, whole.decide(queries).neighbours)


def test_a_new_class_keeps_its_whole_name_and_survives_storage(name, tmp_path):
    model = make_model(name).fit(*symbols())
    new, _ = symbols(each=1, names="N")
    model.partial_fit(new, ["A longer name"])
    save(model, tmp_path / "model")
    for kept in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), model):
        assert kept.predict(new).tolist() == ["A longer name"]
        assert torch.equal(kept.images_, model.images_)
        assert kept.partial_fit(new[:, ::-1], ["B"]).predict(new[:, ::-1]).tolist() == ["B"]


def test_classes_can_be_named_before_they_have_examples(name):
    images, labels = symbols()
    model = make_model(name).partial_fit(images, labels, classes=list("ALVZ"))
    assert model.predict_proba(images).shape == (9, 4)
    assert np.array_equal(model.predict(images), labels)


def test_the_callers_arrays_are_not_kept(name):
    images, labels = symbols()
    original = images.copy()
    model = make_model(name).fit(images[:6], labels[:6]).partial_fit(images[6:], labels[6:])
    images[:] = 0
    assert np.array_equal(model.images_, original)


@pytest.mark.parametrize(
    ("side", "labels", "message"),
    [(28, [7], "classes are like"), (28, ["A", "B"], "2 labels"), (16, ["A"], "16 x 16")],
)
def test_refused_examples_change_nothing(name, side, labels, message):
    model = make_model(name).fit(*symbols())
    with pytest.raises(GlyphmatchError, match=message):
        model.partial_fit(symbols(each=1, side=side, names="N")[0], labels)
    assert model.classes_.tolist() == list("LVZ")
    assert len(model.images_) == len(model.targets_) == len(model.index_) == 9


def test_neighbours_number_the_stored_images(name):
    images, labels = symbols()
    model = make_model(name).fit(images, labels)
    distances, rows = model.kneighbors(images)
    assert np.array_equal(rows, model.decide(images).neighbours)
    assert np.array_equal(model.images_[rows[:, 0]], images)
    assert not distances[:, 0].any()
    assert (model.kneighbors()[1] != np.arange(9)[:, None]).all()


@pytest.mark.cuda
@pytest.mark.parametrize("scale", [1, 0.9])
def test_neighbours_index_the_images_when_rows_stay_on_the_host(name, scale, monkeypatch):
    monkeypatch.setattr(index, "storage_device", lambda *_, **__: torch.device("cpu"))
    images, labels = symbols()
    model = make_model(name, device="cuda").fit(images[:6] * scale, labels[:6])
    model.partial_fit(images[6:] * scale, labels[6:])
    nearest = model.decide(images * scale).neighbours[:, 0]
    assert torch.equal(model.images_[nearest], model.images_)
    assert np.array_equal(model.examples(nearest)[1], labels)
    assert model.kneighbors()[1].shape[0] == len(images)
