from dataclasses import replace

import numpy as np
import pytest
import torch
from written_pages import Style, write_page

from glyphmatch.data.named import SAMPLE, load_dataset
from glyphmatch.reading.default import default_model


@pytest.fixture(scope="package", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def sample():
    """(training part, test part). No model here has seen the test part."""
    return load_dataset(SAMPLE)


@pytest.fixture(scope="package")
def clear_digits(sample, private_cache):
    """Unseen digits that the default model is sure of, so that errors are the page reader's."""
    images, labels = sample[1].images[:600], sample[1].labels[:600]
    decision = default_model(torch.device("cpu")).decide(images)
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
