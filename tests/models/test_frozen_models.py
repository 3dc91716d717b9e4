from contextlib import nullcontext

import numpy as np
import pytest
from frozen_models import FOLDER, in_full_precision, readings

from glyphmatch import load
from glyphmatch.models.files import FORMAT_VERSION
from glyphmatch.models.presets import MODELS

FILES = sorted(FOLDER.glob("*/*.safetensors"))


def test_every_model_is_frozen_in_the_current_format():
    current = {file.stem for file in FILES if file.parent.name == f"format-{FORMAT_VERSION}"}
    assert current >= set(MODELS)


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_stored_file_answers_as_when_it_was_written(file, device):
    model = load(file, device)
    with np.load(file.with_name("answers.npz")) as answers:
        queries = answers["queries"]
        assert model.predict(queries).tolist() == answers[f"{file.stem}_labels"].tolist()
        scores = model.decide(queries).scores.cpu().numpy()
        np.testing.assert_allclose(scores, answers[f"{file.stem}_scores"], rtol=0.02, atol=0.01)


@pytest.mark.parametrize("number", range(2, FORMAT_VERSION + 1))
@pytest.mark.parametrize(
    ("precision", "tolerance"), [(in_full_precision, 0.02), (nullcontext, 0.1)]
)
def test_a_stored_reader_answers_as_when_it_was_written(number, precision, tolerance, device):
    folder = FOLDER / f"format-{number}" / "reader"
    with np.load(folder / "answers.npz") as answers, precision():
        texts, confidences = readings(
            load(folder / "reader.safetensors", device), answers["fields"]
        )
        assert texts == answers["texts"].tolist()
        np.testing.assert_allclose(confidences, answers["confidences"], atol=tolerance)
