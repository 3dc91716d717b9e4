"""The commands give on a GPU what they give on the CPU."""

import numpy as np
import pytest
from evaluate_runs import Evaluate
from strokes import symbols, write_sheet

from glyphmatch import load
from glyphmatch.cli.main import main
from glyphmatch.models.presets import MODELS

pytestmark = pytest.mark.cuda


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    for name, seed in (("train", 0), ("test", 1)):
        images, labels = symbols(each=6, seed=seed)
        np.savez(tmp_path / f"{name}.npz", images=images, labels=np.roll(labels, seed))
    return Evaluate(tmp_path, monkeypatch, capsys)


@pytest.mark.parametrize("model", MODELS)
def test_evaluate(model, evaluate):
    line = f"dataset=file dataset.path=train.npz dataset.test_path=test.npz model={model}"
    expected = evaluate(f"{line} device=cpu figures=false")
    found = evaluate(f"{line} device=cuda figures={model in ('pair_match', 'accurate')}")
    assert found.status == 0, found.err
    assert "cuda" in found.out
    assert [row["predicted"] for row in found.csv()] == [row["predicted"] for row in expected.csv()]


def test_evaluate_chooses_k_within_folds(evaluate):
    line = "dataset=file dataset.path=train.npz model=l2 k=auto split=kfold figures=false"
    expected, found = (evaluate(f"{line} device={device}") for device in ("cpu", "cuda"))
    assert found.status == 0, found.err
    assert found.csv() == expected.csv()


@pytest.mark.parametrize("model", ["accurate", "svm"])
def test_train_then_read(model, evaluate, capsys):
    assert main(f"train train.npz -o model --model {model} --device cuda".split()) == 0
    assert load("model").score(*symbols(seed=2)) == 1
    write_sheet("sheet.png", "NZL")
    capsys.readouterr()
    assert main(["read", "sheet.png", "--model", "model", "--device", "cuda"]) == 0
    assert capsys.readouterr().out.replace(" ", "").strip().endswith("ZL")


def test_read_with_the_default_model(evaluate, capsys):
    write_sheet("sheet.png", "LZV")
    texts = []
    for device in ("cpu", "cuda"):
        assert main(["read", "sheet.png", "--device", device]) == 0
        texts.append(capsys.readouterr().out)
    assert texts[0].strip() and texts[0] == texts[1]
