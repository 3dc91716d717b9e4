"""Input in any form gets the right answer, or an error that names the cause."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from strokes import symbols
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from glyphmatch import GlyphmatchError, KNNClassifier, load, load_dataset, save
from glyphmatch.imaging.scale import PixelScale
from glyphmatch.models.presets import make_model

IMAGES, LETTERS = symbols(each=4)
QUERIES, TRUTH = symbols(seed=1)
NUMBERS = np.unique(LETTERS, return_inverse=True)[1]
PIXEL_MODELS = ["l2", "cosine", "pair_match", "svm", "ntuple_memory"]


def flat(images):
    return images.reshape(len(images), -1)


def reloaded(model, folder):
    save(model, folder / "model")
    return load(folder / "model")


@pytest.mark.parametrize("name", ["l2", "accurate"])
@pytest.mark.parametrize("prefix", ["pixel", ""])
def test_columns_are_matched_by_name(name, prefix, tmp_path):
    train, test = (pd.DataFrame(flat(part)) for part in (IMAGES, QUERIES))
    if prefix:
        train, test = train.add_prefix(prefix), test.add_prefix(prefix)
    model = reloaded(make_model(name).fit(train, LETTERS), tmp_path)
    shuffled = test.sample(frac=1, axis=1, random_state=0)
    assert torch.equal(model.decide(shuffled).distances, model.decide(QUERIES).distances)
    assert list(getattr(model, "feature_names_in_", [])) == (list(train) if prefix else [])


@pytest.mark.parametrize("names", [[0, 1], [400.5, 401.5], ["age", 0]])
def test_column_names_of_any_type_are_matched_as_text(names, tmp_path):
    table = pd.DataFrame([[0, 9], [9, 0]], columns=names)
    model = reloaded(KNNClassifier().fit(table, [0, 1]), tmp_path)
    for queries in table, table.rename(columns=str):
        assert model.predict(queries.iloc[:, ::-1]).tolist() == [0, 1]


SCALES = {
    "bytes": lambda images: images * 1.0,
    "unit": lambda images: images / 255,
    "signed": lambda images: images / 127.5 - 1,
    "normalised": lambda images: (images / 255 - 0.13) / 0.31,
}


@pytest.fixture(scope="module")
def digits():
    train, test = load_dataset("mnist_sample")
    return train.images[:1000], train.labels[:1000], test.images[:100], test.labels[:100]


@pytest.mark.parametrize("embedding", ["auto", nn.Flatten()], ids=["pixels", "custom"])
@pytest.mark.parametrize(("fitted", "given"), list(permutations(SCALES, 2)))
def test_images_on_another_scale_are_right_or_refused(fitted, given, embedding, digits):
    images, labels, queries, truth = digits
    model = KNNClassifier(embedding=embedding).fit(flat(SCALES[fitted](images)), labels)
    usual = model.score(flat(SCALES[fitted](queries)), truth)
    if (fitted, given) == ("signed", "normalised"):
        assert model.score(flat(SCALES[given](queries)), truth) > usual - 0.05
        return
    for some in queries, queries[:1]:
        with pytest.raises(GlyphmatchError, match="scale them like the training images"):
            model.predict(flat(SCALES[given](some)))


def test_wide_rows_of_bytes_are_refused_by_a_model_of_small_values(tmp_path):
    rng = np.random.default_rng(0)
    model = reloaded(KNNClassifier().fit(rng.uniform(-1, 1, (12, 90)), LETTERS), tmp_path)
    assert len(model.predict(rng.uniform(0, 99, (2, 90)))) == 2
    with pytest.raises(GlyphmatchError, match="fitted on -1 to"):
        model.predict(rng.integers(0, 256, (2, 90)))


@pytest.mark.parametrize("spread", [0.05, 0.3, 1])
def test_noise_is_no_change_of_scale(spread):
    clean = IMAGES / 255
    noisy = clean + np.random.default_rng(0).normal(0, spread, clean.shape)
    for train, test in (clean, noisy), (noisy, clean):
        assert KNNClassifier().fit(train, LETTERS).score(test, LETTERS) > 0.9


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("is_dark", [False, True])
def test_a_custom_embedding_refuses_the_other_polarity(scale, is_dark):
    train, test = (255 - part if is_dark else part for part in (IMAGES, QUERIES))
    dataset = TensorDataset(torch.tensor(SCALES[scale](train)), torch.tensor(NUMBERS))
    model = KNNClassifier(embedding=nn.AvgPool2d(2)).fit(DataLoader(dataset, 5))
    assert len(model.predict(SCALES[scale](test))) == len(test)
    with pytest.raises(GlyphmatchError, match="invert them"):
        model.predict(SCALES[scale](255 - test))


def test_an_embedding_that_is_blind_to_polarity_and_scale_takes_any():
    def contrast(images):
        rows = images.flatten(1)
        return nn.functional.normalize((rows - rows[:, :1]).abs())

    model = KNNClassifier(embedding=contrast).fit(IMAGES / 255, LETTERS)
    for queries in 1 - QUERIES / 255, QUERIES * 1.0, 1 - QUERIES / 127.5:
        assert np.array_equal(model.predict(queries), model.predict(QUERIES / 255))


def test_other_column_names_are_refused():
    table = pd.DataFrame({"height": [1.5, 2], "width": [3, 4]})
    model = KNNClassifier().fit(table, [0, 1])
    with pytest.raises(GlyphmatchError, match="missing are 'width' and new are 'depth'"):
        model.predict(table.rename(columns={"width": "depth"}))
    assert not hasattr(model.fit(table.to_numpy(), [0, 1]), "feature_names_in_")


@pytest.mark.parametrize("name", PIXEL_MODELS)
@pytest.mark.parametrize("is_dark", [False, True])
def test_images_of_the_other_polarity_are_refused(name, is_dark, tmp_path):
    train, test = (flat(255 - part if is_dark else part) / 255 for part in (IMAGES, QUERIES))
    model = reloaded(make_model(name).fit(train, LETTERS), tmp_path)
    assert len(model.predict(test)) == len(test)
    with pytest.raises(GlyphmatchError, match="invert them"):
        model.predict(np.concatenate([test, 1 - test[:1]]))


def test_features_are_not_mistaken_for_pictures():
    counts = np.random.default_rng(0).poisson(0.1, (50, 100)) * 9
    model = KNNClassifier().fit(counts, np.arange(50))
    assert len(model.predict(np.concatenate([counts[:3] == 0, counts[:3] > 0]) * 1)) == 6


@pytest.mark.parametrize("width", [64, 144, 256])
def test_smooth_series_are_not_mistaken_for_pictures(width):
    heights, peaks = np.geomspace(0.1, 100, 40)[:, None], np.linspace(0, 1, 40)[:, None]
    spectra = heights * np.exp(-50 * (np.linspace(0, 1, width) - peaks) ** 2)
    assert KNNClassifier().fit(spectra, np.arange(40)).predict(spectra[:1]) == [0]


@pytest.mark.parametrize("is_dark", [False, True])
def test_a_blank_image_with_a_speck_is_not_inverted(is_dark):
    blank = np.full((1, 28, 28), 30, np.uint8)
    blank[0, 9, 9] = 0
    train, test = (255 - part if is_dark else part for part in (IMAGES, blank))
    assert len(KNNClassifier().fit(train, LETTERS).predict(test)) == 1


@pytest.mark.parametrize("name", ["accurate", "l2", "svm"])
@pytest.mark.parametrize("place", [0, 784])
def test_a_label_column_is_refused(name, place):
    with pytest.raises(GlyphmatchError, match="holds the labels"):
        make_model(name).fit(np.insert(flat(IMAGES), place, NUMBERS, axis=1), NUMBERS)


def test_models_of_shape_refuse_rows_that_fill_no_square():
    numbered = np.insert(flat(IMAGES), 0, np.arange(len(IMAGES)), axis=1)
    for model in make_model("accurate"), KNNClassifier(embedding="deskewed"):
        with pytest.raises(GlyphmatchError, match="row numbers"):
            model.fit(numbered, LETTERS)
        with pytest.raises(GlyphmatchError, match="row numbers"):
            model.fit(IMAGES, LETTERS).predict(numbered)


@pytest.mark.parametrize(
    ("name", "change"),
    [("pair_match", {"seed": 2}), ("svm", {"C": 9}), ("l2", {"pixel_max": 16}), ("l2", {"p": 1})],
)
def test_no_changed_option_is_ignored(name, change):
    with pytest.raises(GlyphmatchError, match=f"{next(iter(change))}=.*fit it again"):
        make_model(name).fit(IMAGES, LETTERS).set_params(**change).predict(QUERIES)


@pytest.mark.parametrize("full_ink", [1, 255])
def test_a_slight_overshoot_keeps_its_grey_levels(full_ink):
    pixels = torch.tensor([[-0.13, 0.2, 0.6, 1.13]]) * full_ink
    assert PixelScale.settle(pixels).to_bytes(pixels).tolist() == [[0, 51, 153, 255]]


@pytest.mark.parametrize(
    "values", [[0.1, 7.9], [1.0, 1.9], [-0.25, 0.25], [-1.0, 1.0], [0.001, 0.01], [0.0, 256.0]]
)
def test_models_of_pixels_refuse_what_they_would_round_away(values):
    with pytest.raises(GlyphmatchError, match="pixel_max"):
        make_model("svm").fit(np.array([values, values[::-1]]), [0, 1])


def test_bytes_divided_by_255_are_stored_as_bytes_but_queries_are_not_rounded():
    model = KNNClassifier(metric="l1").fit(np.float32(IMAGES) / 255, LETTERS)
    assert np.array_equal(model.images_, IMAGES)
    assert model.kneighbors(IMAGES[:1] / 255 + 1e-4)[0] == pytest.approx(784e-4)


@pytest.mark.parametrize("name", PIXEL_MODELS)
@pytest.mark.parametrize("axis", [1, 3])
def test_models_of_pixels_keep_colours(name, axis, tmp_path, device):
    planes = np.stack([IMAGES, IMAGES // 2, IMAGES * 0], axis=axis)
    images, colours = np.concatenate([planes, planes.take([1, 0, 2], axis)]), [0] * 12 + [1] * 12
    model = make_model(name, device=device, **{"threshold": 200} if "ntuple" in name else {})
    assert reloaded(model.fit(images, colours), tmp_path).score(images, colours) == 1


@pytest.mark.parametrize("options", [{"embedding": "gradients"}, {"normalise": True}])
def test_models_of_shape_take_colour_as_grey(options):
    model = KNNClassifier(**options).fit(np.stack([IMAGES] * 3, axis=3), LETTERS)
    grey = KNNClassifier(**options).fit(IMAGES, LETTERS)
    assert torch.equal(model.images_, grey.images_)
    assert np.array_equal(model.predict(np.stack([QUERIES] * 3, axis=1)), grey.predict(QUERIES))


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return len(IMAGES)

    def __getitem__(self, row):
        return Image.fromarray(IMAGES[row]), str(LETTERS[row])


def test_datasets_and_loaders_bring_their_labels():
    assert np.array_equal(KNNClassifier().fit(Pictures()).predict(Pictures()), LETTERS)
    dataset = TensorDataset(torch.tensor(IMAGES)[:, None] / 255, torch.tensor(NUMBERS))
    shuffled = DataLoader(dataset, 5, shuffle=True)
    model = KNNClassifier().fit(shuffled).partial_fit(dataset)
    assert (model.score(shuffled), model.score(IMAGES / 255, NUMBERS)) == (1, 1)
    assert np.array_equal(model.predict(DataLoader(dataset, 5)), NUMBERS)
    for mistake in lambda: model.predict(shuffled), lambda: model.fit(shuffled, NUMBERS):
        with pytest.raises(GlyphmatchError, match="shuffle=False"):
            mistake()
    with pytest.raises(GlyphmatchError, match="shuffle=False"):
        model.predict(DataLoader(dataset, batch_sampler=shuffled.batch_sampler))


def test_a_network_is_copied_and_run_for_evaluation():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(1, 4, 7, 7), nn.Dropout())
    dataset = TensorDataset(torch.tensor(IMAGES), torch.tensor(NUMBERS))
    model = KNNClassifier(3, embedding=network, metric="cosine").fit(dataset)
    assert network.training
    train, test = (network[0](torch.tensor(part)[:, None] / 255) for part in (IMAGES, QUERIES))
    expected = KNNClassifier(3, metric="cosine").fit(train, NUMBERS).kneighbors(test)
    nn.init.zeros_(network[0].weight)
    np.testing.assert_allclose(model.kneighbors(QUERIES), expected, atol=1e-4)
    assert model.n_features_in_ == 784


def test_a_function_as_embedding(tmp_path):
    rows = np.array([[1.0, 900], [2, 0]])
    model = KNNClassifier(embedding=lambda batch: batch.numpy()[:, 0]).fit(rows, ["a", "b"])
    assert model.predict([[1.2, 0]]) == ["a"]
    with pytest.raises(GlyphmatchError, match="holds no code"):
        save(model, tmp_path / "model")
    with pytest.raises(GlyphmatchError, match="a row for each"):
        KNNClassifier(embedding=torch.sum).fit(rows, ["a", "b"])
    with pytest.raises(GlyphmatchError, match="fitted on uint8"):
        KNNClassifier(embedding=nn.Flatten()).fit(IMAGES, LETTERS).predict(QUERIES * 1.0)


@pytest.mark.parametrize(
    ("name", "scale"), [("accurate", 1), ("l2", 1), ("l2", 0.9), ("l2", 0.9 / 255)]
)
def test_a_decision_on_cut_outs_carries_its_evidence(name, scale, device):
    model = make_model(name, k=3, device=device).fit(IMAGES * scale, LETTERS)
    decision = model.decide(symbols(seed=1, side=40)[0], redraw=True)
    assert np.array_equal(model.classes_[decision.winners.cpu()], TRUTH)
    assert decision.images.shape == QUERIES.shape
    assert (decision.strangeness is not None) == (name == "accurate")
    images, labels = model.examples(decision.neighbours)
    assert np.array_equal(labels, model.classes_[decision.neighbour_classes.cpu()])
    assert images.dtype == np.uint8
    assert images.max() > 200
    rows = model.nearest_among(decision.images, model.classes_ == "V", 5)
    assert model.examples(rows)[1].tolist() == [["V"] * 4] * len(QUERIES)
