from dataclasses import replace

import numpy as np
import pytest
from written_pages import Style, write_page

from glyphmatch import AccurateClassifier
from glyphmatch.data.named import SAMPLE, load_dataset


@pytest.fixture(scope="session")
def sample():
    """(training part, test part). No model here has seen the test part."""
    return load_dataset(SAMPLE)


@pytest.fixture(scope="session")
def digit_model(sample):
    return AccurateClassifier(normalise=True).fit(sample[0].images[::3], sample[0].labels[::3])


@pytest.fixture(scope="session")
def clear_digits(sample, digit_model):
    """Unseen digits that a classifier is sure of, so that errors are the page reader's."""
    images, labels = sample[1].images[:400], sample[1].labels[:400]
    decision = digit_model.decide(images)
    is_right = decision.winners.numpy() == labels
    is_clear = is_right & (decision.confidence >= decision.confidence.median()).numpy()
    return images[is_clear], labels[is_clear]


@pytest.fixture
def page(clear_digits):
    """Makes (a picture, its text) in a style."""

    def make(style=None, seed=0, **changes):
        style = replace(style or Style(lines=2, per_line=6), **changes)
        return write_page(*clear_digits, style, np.random.default_rng(seed))

    return make
