import numpy as np
import pytest
from strokes import symbols

from glyphmatch.imaging.polarity import dark_on_light, has_dark_ink, mostly_dark_ink

IMAGES, _ = symbols(each=4)


def test_each_image_is_judged_alone():
    mixed = np.concatenate([IMAGES, 200 - IMAGES // 2])
    assert has_dark_ink(mixed).tolist() == [False] * 12 + [True] * 12


def test_a_set_goes_by_its_majority_without_blanks():
    dark = np.concatenate([255 - IMAGES, IMAGES[:3], np.full((30, 28, 28), 255, np.uint8)])
    assert mostly_dark_ink(dark)
    assert not mostly_dark_ink(255 - dark)
    assert not mostly_dark_ink(np.random.default_rng(0).random((50, 8, 8)))


@pytest.mark.parametrize("desk", [0, 5, 300])
def test_a_page_comes_out_dark_on_light_whatever_lies_around_it(desk):
    paper = np.pad(220 - np.hstack(IMAGES).repeat(2, 0).repeat(2, 1) // 2, 40, constant_values=220)
    photo = np.pad(paper, desk, constant_values=30)
    assert np.array_equal(dark_on_light(photo), photo)
    assert np.array_equal(dark_on_light(255 - photo), photo)
