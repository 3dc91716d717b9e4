import cv2
import numpy as np
import pytest
import torch

from glyphmatch import GlyphmatchError, KNNClassifier
from glyphmatch.data.named import SAMPLE, load_dataset
from glyphmatch.imaging.cutout import cut_out_only_character
from glyphmatch.imaging.framing import Framing
from glyphmatch.imaging.normalise import normalise

TWO = np.array([[0.1, 0.2], [0.4, 0], [0.7, 0.25], [0, 1], [0.8, 1]])


def two(shape=(100, 100), corner=(20, 20), height=60, pen=6, ink=255, ground=0):
    image = np.full(shape, ground, np.uint8)
    return cv2.polylines(image, [np.int32(TWO * height + corner)], False, ink, pen, cv2.LINE_AA)


def likeness(one, other):
    """Blurred, so that being a pixel apart is a small difference."""
    one, other = (cv2.GaussianBlur(image.squeeze(), (0, 0), 1.5).ravel() for image in (one, other))
    return np.corrcoef(one, other)[0, 1]


VARIANTS = [
    {"shape": (300, 200), "corner": (30, 110), "height": 150, "pen": 15},
    {"shape": (28, 28), "corner": (9, 3), "height": 20, "pen": 1},
    {"pen": 1},
    {"pen": 9},
    {"ink": 90},
    {"ink": 40, "ground": 200},
]


@pytest.mark.parametrize("variant", VARIANTS)
def test_size_place_pen_and_polarity_fall_away(variant):
    (standard,), (varied,) = normalise(two()[None]), normalise(two(**variant)[None])
    assert likeness(standard, varied) > 0.8
    assert likeness(standard[:, ::-1], varied) < 0.7
    assert varied.mean() == pytest.approx(standard.mean(), rel=0.25)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_picture_of_one_character_comes_out_like_a_training_image(variant):
    framed = normalise(cut_out_only_character(two(**variant))[None])
    assert likeness(framed, normalise(two()[None])) > 0.85


def test_a_distant_speck_is_not_part_of_the_character():
    specked = cv2.circle(two(shape=(300, 300)), (280, 280), 4, 255, cv2.FILLED)
    assert likeness(cut_out_only_character(specked), cut_out_only_character(two())) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (1, 9), (9, 1), (8, 8), (200, 3)])
def test_any_shape_is_redrawn_and_blanks_stay_blank(shape):
    images = np.random.default_rng(0).integers(256, size=(40, *shape), dtype=np.uint8)
    images[0], images[1] = 0, 255
    redrawn = normalise(images)
    assert redrawn.shape == (40, 28, 28)
    assert np.array_equal(redrawn.any(axis=(1, 2)), np.ptp(images, axis=(1, 2)) > 0)


def test_an_image_does_not_depend_on_its_batch():
    images = load_dataset(SAMPLE)[1].images
    assert np.array_equal(normalise(images)[::-1], normalise(images[::-1]))


@pytest.mark.parametrize("framing", [Framing(), Framing(0.6, 0.15, dark_ink=True)])
def test_a_framing_is_measured_back(framing):
    images = normalise(load_dataset(SAMPLE)[1].images[::10], (40, 40), framing)
    measured = Framing.measure(torch.from_numpy(images))
    assert measured.dark_ink == framing.dark_ink
    assert measured.extent == pytest.approx(framing.extent, abs=0.05)
    assert measured.stroke == pytest.approx(framing.stroke, abs=0.025)


def test_a_normalising_model_predicts_images_of_any_size(device):
    train, test = load_dataset(SAMPLE)
    model = KNNClassifier(normalise=True, device=device).fit(train.images[::4], train.labels[::4])
    images, labels = test.images[::10], test.labels[::10]
    moved = np.pad([cv2.resize(image, (50, 50)) for image in images], ((0, 0), (40, 0), (3, 20)))
    assert model.score(images.reshape(-1, 784), labels) > 0.9
    assert model.score(moved, labels) > 0.9
    with pytest.raises(GlyphmatchError, match="fill no square"):
        model.predict(moved.reshape(len(moved), -1))
