import errno
import io
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from strokes import symbols, write_sheet

import glyphmatch
from glyphmatch import load, read
from glyphmatch.cli.main import main
from glyphmatch.data.named import load_dataset
from glyphmatch.models.presets import MODELS
from glyphmatch.training import run

IMAGES, LETTERS = symbols(each=4)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", images=IMAGES, labels=LETTERS)
    write_sheet("sheet.png", "NZL")


def train(command):
    return main(["train", *command.split()])


def all_files():
    return {path: path.read_bytes() for path in Path().glob("*") if path.is_file()}


@pytest.mark.parametrize("name", MODELS)
def test_every_model_is_trained_for_reading(name, capsys):
    assert train(f"data.npz -o model --model {name}") == 0
    assert f"{name} on 12 images of 3 classes: L V Z" in capsys.readouterr().out
    model = load("model")
    assert model.normalise
    assert model.score(*symbols(seed=1, side=40)) == 1
    with Image.open("model.samples.png") as sheet:
        assert np.asarray(sheet).std() > 0


def test_the_sample_needs_no_download():
    assert train("mnist_sample -o model --model l2") == 0
    model = load("model")
    assert (len(model.images_), model.classes_.tolist()) == (
        len(load_dataset("mnist_sample")[0]),
        list(range(10)),
    )


def test_named_dataset(data_dir):
    assert main(["train", "mnist", "-o", "m", "--model", "l1", "--data-dir", str(data_dir)]) == 0
    assert len(load("m").images_) == 60_000


def test_file_options_reach_the_reader():
    rows = np.column_stack([IMAGES.swapaxes(1, 2).reshape(12, -1) * 4.0, [1, 2, 3] * 4])
    np.savetxt("data.csv", rows, "%d", ";")
    assert train("data.csv -o model --transpose --label-column last --pixel-max 1020") == 0
    assert load("model").predict(IMAGES[:3]).tolist() == [1, 2, 3]


def test_a_sheet_teaches_new_symbols():
    assert train("sheet.png --text nzl -o model") == 0
    assert read(write_sheet("other.png", "LNZ", seed=1), "model").text == "lnz"


def test_corrections_read_right_next_time():
    np.savez("digits.npz", images=IMAGES, labels=[1, 7, 2] * 4)
    train("digits.npz -o model")
    for text, classes in (("471", [1, 2, 4, 7]), ("N21", ["1", "2", "7", "N"])):
        assert train(f"sheet.png --text {text} --add-to model") == 0
        assert read("sheet.png", "model").text == text
        assert load("model").classes_.tolist() == classes


def test_a_correction_in_a_folder_is_cut_as_read_cuts_it():
    train("data.npz -o model --model l2")
    Path("fixes/Q").mkdir(parents=True)
    Image.fromarray(IMAGES[0]).save("fixes/Q/1.png")
    assert train("fixes --add-to model") == 0
    assert read("fixes/Q/1.png", "model").text == "Q"


def test_adding_with_an_output_keeps_the_original():
    train("data.npz -o model --model l1")
    before = Path("model").read_bytes()
    assert train("sheet.png --text NZL --add-to model --model l1 -o more") == 0
    assert Path("model").read_bytes() == before
    assert len(load("more").images_) == 15


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("data.npz --add-to svm", "SVM"),
        ("data.npz --add-to model --model l2", "cannot change its kind"),
        ("data.npz --add-to nothing", "no model file"),
        ("data.npz --add-to sheet.png", "not a glyphmatch model"),
        ("sheet.png --text NZ --add-to model", "3 marks but the text has 2"),
        ("sheet.png -o model", "--text"),
        ("data.npz -o data.npz", "not a glyphmatch model"),
        ("data.npz -o .", "is a folder"),
        ("data.npz -o nowhere/model", "no folder"),
        ("data.npz -o model --device tpu", "device"),
        ("data.npz -o model --label-column 1", "CSV"),
        ("model.samples.png --text LVZ -o model", "replace the training data"),
        ("mnist_sampel -o model", "mnist_sample"),
        ("mnist_sample -o model --transpose", "--transpose"),
        ("usps -o model", "./usps"),
    ],
)
def test_refusals_change_nothing(command, message, capsys):
    train("data.npz -o model --model l1")
    train("data.npz -o svm --model svm")
    Path("usps").mkdir()
    capsys.readouterr()
    before = all_files()
    assert train(command) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert all_files() == before


def test_the_output_is_checked_before_the_data_is_read(capsys):
    assert train("nothing.csv -o sheet.png") == 1
    assert "sheet.png" in capsys.readouterr().err


def test_a_full_disk_loses_nothing(monkeypatch, capsys):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left")

    train("data.npz -o model --model l1")
    before = all_files()
    monkeypatch.setattr(os, "fsync", fail)
    assert train("sheet.png --text NZL --add-to model") == 1
    assert "No space left: model" in capsys.readouterr().err
    assert all_files() == before


def test_two_additions_at_once_both_count(monkeypatch):
    both_loaded = threading.Barrier(2)

    def load_and_linger(*arguments):
        model = load(*arguments)
        with suppress(threading.BrokenBarrierError):
            both_loaded.wait(0.3)
        return model

    train("data.npz -o model --model l2")
    for seed, name in enumerate("MN"):
        np.savez(name, images=symbols(1, seed, names="N")[0], labels=[name])
    monkeypatch.setattr(run, "load", load_and_linger)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(train, [f"{name}.npz --add-to model" for name in "MN"])) == [0, 0]
    assert load("model").classes_.tolist() == list("LMNVZ")


def test_classes_are_named_and_printed_in_any_code_page(monkeypatch):
    np.savez("numbered.npz", images=IMAGES, labels=[0, 1, 2] * 4)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert train("numbered.npz -o model --model l2 --classes é,λ,π") == 0
    assert "3 classes: é \\u03bb \\u03c0" in sys.stdout.buffer.getvalue().decode("cp1252")
    assert load("model").classes_.tolist() == ["é", "λ", "π"]


def test_training_from_python():
    training = glyphmatch.train(Path("data.npz"), "model", model="l1")
    assert str(training).startswith("Trained l1 on 12 images")
    assert training.model.predict(IMAGES).tolist() == load("model").predict(IMAGES).tolist()
    with pytest.raises(glyphmatch.GlyphmatchError, match="output file"):
        glyphmatch.train("data.npz")


def test_help_does_not_import_torch():
    code = "from glyphmatch.cli.main import main; main(['train', '--help'])"
    command = [sys.executable, "-X", "importtime", "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--add-to" in done.stdout
    assert "torch" not in done.stderr
