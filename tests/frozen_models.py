"""Small model files of each format, which every later version must read as they were written.

`python tests/frozen_models.py` writes those of the current format. Run it when that format is
new, and never again once it is released.
"""

from pathlib import Path
from unittest.mock import patch

import numpy as np
from strokes import symbols

from glyphmatch import KNNClassifier, Reader, ReaderModel, load, save
from glyphmatch.models.files import FORMAT_VERSION
from glyphmatch.models.presets import MODELS, make_model
from glyphmatch.reading.learning import embedded

FOLDER = Path(__file__).parent / "models" / "frozen"


def write_current_format():
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    images, labels = symbols(each=2)
    # No model knows an N, so its answers turn on fine detail.
    queries, _ = symbols(each=2, seed=1, side=32, names="LVZN")
    answers = {"queries": queries}
    models = {name: make_model(name, normalise=True).fit(images, labels) for name in MODELS}
    fractions = symbols(each=1, side=32)[0] * np.float32(0.9)
    models["floats"] = KNNClassifier(3, weights="distance").fit(fractions, list("LVZ"))
    for name, model in models.items():
        save(model, folder / f"{name}.safetensors")
        answers[f"{name}_labels"] = model.predict(queries)
        answers[f"{name}_scores"] = model.decide(queries).scores.numpy()
    np.savez_compressed(folder / "answers.npz", **answers)
    write_reader(folder / "reader")


def write_reader(folder):
    """A taught reader, with few of the bundled examples so that the file is small."""
    folder.mkdir(exist_ok=True)
    images, _ = symbols(each=3, seed=2, side=32, names="LVZN")
    fields = 255 - np.stack([np.hstack(images[start::4]) for start in range(4)])
    model = ReaderModel.default()
    model.examples = embedded(model, model.examples.lines[:10])
    assert model.learn(fields[:1], ["LÉ7"]) == []
    save(model, folder / "reader.safetensors")
    with in_full_precision():
        texts, confidences = readings(load(folder / "reader.safetensors"), fields)
    np.savez_compressed(folder / "answers.npz", fields=fields, texts=texts, confidences=confidences)


def in_full_precision():
    """As on a GPU or an ARM CPU. Bytes move a middling confidence by a few hundredths."""
    return patch("glyphmatch.reading.model.fused", lambda network, quantised: network)


def readings(model, fields):
    lines = [page.lines[0] for page in Reader(model, field=True).read_pages(fields)]
    return [line.text for line in lines], [line.confidence for line in lines]


if __name__ == "__main__":
    write_current_format()
