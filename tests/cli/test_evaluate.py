import subprocess
import sys

import numpy as np
import pytest
import torch
from dataset_files import noisy_classes, save_npz
from PIL import Image

from glyphmatch.cli.evaluate.command import config_folder
from glyphmatch.cli.main import main
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import DATASETS, load_dataset
from glyphmatch.models.presets import MODELS

SMALL = "dataset.max_images=600"
PICTURES = {"confusion.png", "examples.png", "mistakes.png"}


def modules_after(*arguments, cwd):
    program = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from glyphmatch.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, check=True
    ).stderr.split()


def test_the_default_run(evaluate):
    run = evaluate("")
    results, predictions = run.json(), run.csv()
    assert 0.93 < results["accuracy"] == results["correct"] / 2000 < 0.94
    assert results["classes"] == list(range(10))
    assert results["config"]["dataset"]["name"] == "mnist_sample"
    assert results["versions"]["torch"] == torch.__version__.partition("+")[0]
    confusion = np.zeros((10, 10), int)
    for row in predictions:
        confusion[int(row["label"]), int(row["predicted"])] += 1
    assert results["confusion"] == confusion.tolist()
    assert float(run.csv("per_class.csv")[8]["recall"]) == confusion[8, 8] / confusion[8].sum()
    assert run.pictures == PICTURES
    for words in (f"{results['accuracy']:.2%}", "95% interval", "route", "sample", "dataset=mnist"):
        assert words in run.out


def test_a_run_imports_only_what_it_needs_and_makes_its_own_folder(tmp_path):
    modules = modules_after("evaluate", SMALL, cwd=tmp_path)
    assert not {"torchvision", "sklearn", "pandas", "matplotlib.pyplot"} & set(modules)
    assert len(list(tmp_path.glob("outputs/*/*/confusion.png"))) == 1


@pytest.mark.parametrize("arguments", [["--help"], ["evaluate", "--help"]])
def test_help_does_not_import_torch(tmp_path, arguments):
    assert "torch" not in modules_after(*arguments, cwd=tmp_path)


def test_an_unknown_command_is_refused(capsys):
    assert main(["evalute"]) == 1
    assert "must be one of evaluate" in capsys.readouterr().err


@pytest.mark.parametrize(("model", "k", "correct"), [("l2", 3, 9705), ("l1", 1, 9631)])
def test_mnist_gives_the_right_answers(evaluate, data_dir, device, model, k, correct):
    line = f"dataset=mnist model={model} k={k} device={device} figures=false"
    run = evaluate(line, f"data_dir={data_dir}")
    assert run.json()["correct"] == correct
    assert run.pictures == set()


def test_only_the_seed_changes_the_predictions(evaluate, device):
    line = f"{SMALL} split=random split.test_fraction=0.25 figures=false"
    first = evaluate(f"{line} seed=1 device={device}")
    plain = evaluate(f"{line} seed=1 device=cpu backend=plain batch_size=7")
    assert (plain.json()["route"], plain.json()["total"]) == ("plain", 150)
    assert first.csv() == plain.csv() != evaluate(f"{line} seed=2").csv()


def test_every_dataset_and_model_has_a_config(evaluate):
    def choices(group):
        return {path.stem for path in (config_folder() / group).iterdir()}

    assert choices("model") == set(MODELS)
    assert choices("dataset") == {*DATASETS, "file", "emnist_letters_26000"}
    for name in DATASETS:
        assert f"name: {name}\n" in evaluate(f"dataset={name} --cfg job").out


@pytest.mark.parametrize(
    "line",
    [
        "model=pair_match model.tuple_size=3 model.threshold=100",
        "model=l1 model.embedding=deskewed",
        "model=l2 model.normalise=true",
        "model=cosine model.weights=distance",
        "model=svm model.embedding=gradients model.C=10",
        "model=ntuple_memory model.tuple_size=10 model.min_count=2",
    ],
)
def test_options_reach_the_model(evaluate, line):
    run = evaluate(f"{SMALL} {line} figures={'svm' in line}")
    results = run.json()
    for option in line.split()[1:]:
        name, value = option.removeprefix("model.").split("=")
        assert str(results["options"][name]).lower().removesuffix(".0") == value
    assert results["accuracy"] > 0.7
    assert run.pictures == (PICTURES if "svm" in line else set())


def test_the_accurate_model_reports_its_confidence(evaluate):
    run = evaluate(f"{SMALL} model=accurate")
    confidence, right = (
        np.array([float(row[column]) for row in run.csv()]) for column in ("confidence", "correct")
    )
    brier = run.json()["calibration"]["brier"]
    assert brier == pytest.approx(np.mean((confidence - right) ** 2), abs=1e-5)
    assert run.pictures == PICTURES | {"set_aside.png"}


def test_idle_options_and_the_iteration_cap_are_reported(evaluate):
    run = evaluate(f"{SMALL} model=svm model.max_iter=2 k=3 figures=false")
    assert "k=3 changes nothing" in run.out
    assert run.json()["warnings"][0] in run.out
    assert "change nothing" in evaluate(f"{SMALL} model=l2 model.threshold=9 figures=false").out


def test_a_reused_folder_keeps_nothing_of_the_earlier_run(evaluate):
    folder = evaluate(f"{SMALL} model=accurate counts_table=true").folder
    (folder / "mine.png").touch()
    evaluate(f"{SMALL} k=9999", folder=folder)
    assert (folder / "set_aside.png").exists()
    evaluate(f"{SMALL} +model=l2 figures=false", folder=folder)
    left = {path.name for path in folder.glob("[!.]*")}
    assert left == {"results.json", "predictions.csv", "per_class.csv", "mine.png"}


def test_unknown_test_labels_count_as_errors(evaluate):
    run = evaluate(
        evaluate.files(noisy_classes(["a", "c"], 5, 1), noisy_classes([*"acb"], 4, 2)),
        "figures=false",
    )
    results = run.json()
    assert (results["classes"], results["correct"], results["total"]) == ([*"abc"], 8, 12)
    assert "such as 'b'" in run.out


def test_testing_on_the_training_images_is_pointed_out(evaluate):
    data = noisy_classes(["a", "b"], 5, 1)
    assert "are the training images" in evaluate(evaluate.files(data, data), "figures=false").out


def test_colour_can_be_left_out(evaluate, tmp_path):
    labels = np.arange(40) % 2
    reds_and_greens = np.uint8([[200, 0, 0], [0, 102, 0]])[labels, None, None]
    np.savez(tmp_path / "flat.npz", x=np.tile(reds_and_greens, (1, 4, 4, 1)), y=labels)
    line = "dataset=file dataset.path=flat.npz model=l2 split=kfold figures=false"
    assert evaluate(line).json()["accuracy"] == 1
    assert evaluate(f"{line} dataset.colour=false").json()["accuracy"] == 0.5


def test_odd_labels_stay_text(evaluate):
    labels = ["=1+1", "+", 'a,"b"', "$x^$", "中", "two\nlines", "\x1b[2J"]
    train, test = noisy_classes(labels, 3, 1), noisy_classes(labels[::-1], 2, 2)
    run = evaluate(evaluate.files(train, test))
    assert run.json()["classes"] == sorted(labels)
    assert {row["label"] for row in run.csv()} == {"'=1+1", *labels[1:]}
    assert "\x1b" not in run.out
    assert run.pictures == PICTURES


def test_hundreds_of_classes(evaluate):
    parts = (noisy_classes(range(300), 2, seed, side=12) for seed in (1, 2))
    run = evaluate(f"{evaluate.files(*parts)} model=l1")
    assert (run.json()["accuracy"], len(run.json()["confusion"])) == (1, 300)
    assert run.pictures == PICTURES


def test_one_class_is_an_error(evaluate):
    run = evaluate(evaluate.files(*(noisy_classes(["Img"], 4, seed) for seed in (1, 2))))
    assert (run.status, run.out) == (1, "")
    assert "Every training image has the label 'Img'" in run.err


def test_pixel_models_tell_red_from_green(evaluate):
    # Red at 255 and green at 130 are the same grey.
    images, labels = np.zeros((20, 8, 8, 3), np.uint8), np.array(["red", "green"] * 10)
    images[0::2, 2:6, 2:6, 0], images[1::2, 2:6, 2:6, 1] = 255, 130
    data = LabelledImages(images, labels)
    run = evaluate(f"{evaluate.files(data, data)} model=l2")
    assert run.json()["accuracy"] == 1
    assert (
        (np.asarray(Image.open(run.folder / "examples.png"))[..., :3] == (255, 0, 0)).all(2).any()
    )


def test_a_model_of_shape_gets_the_same_grey_images_in_any_company(evaluate):
    train, test = (part.take(np.arange(100)) for part in load_dataset("mnist_sample"))
    blue_on_white = (
        LabelledImages(255 - part.images[..., None] // np.uint8([1, 1, 3]), part.labels)
        for part in (train, test)
    )
    line = f"{evaluate.files(*blue_on_white)} model=l2 model.embedding=deskewed figures=false"
    assert evaluate(line).csv() == evaluate(f"{line} +model@compare.raw=l1").csv(
        "l2/predictions.csv"
    )


def test_a_test_file_without_labels_gets_predictions_with_named_classes(evaluate, tmp_path):
    train, test = noisy_classes(range(3), 5, 1), noisy_classes(range(3), 2, 2)
    pixels = ",".join(f"pixel{number}" for number in range(train.images[0].size))
    for name, header, rows in (
        ("train", f"label,{pixels}", np.c_[train.labels, train.images.reshape(len(train), -1)]),
        ("test", pixels, test.images.reshape(len(test), -1)),
    ):
        np.savetxt(tmp_path / f"{name}.csv", rows, "%d", ",", header=header, comments="")
    files = "dataset=file dataset.path=train.csv dataset.test_path=test.csv"
    run = evaluate(f"{files} dataset.classes=x,y,z model=l2 k=auto figures=false")
    assert [row["predicted"] for row in run.csv()] == ["xyz"[label] for label in test.labels]
    assert "accuracy" not in run.json()
    assert evaluate(f"{files} split=kfold figures=false").json()["total"] == len(train)


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_figures_come_in_vector_formats(evaluate, suffix, start):
    run = evaluate(f"dataset.max_images=120 figure_format={suffix}")
    files = [path.read_bytes() for path in run.folder.glob(f"*.{suffix}")]
    assert [content.startswith(start) for content in files] == [True] * 3
    assert run.pictures == set()
    if suffix == "svg":
        assert all(b"mnist_sample, official split, 100 training" in content for content in files)


def test_a_users_config_names_an_embedding(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_features.py").write_text(
        "def top(images, rows):\n    return images[:, :, :rows].flatten(1)\n"
    )
    (tmp_path / "mine" / "model").mkdir(parents=True)
    (tmp_path / "mine" / "model" / "top.yaml").write_text(
        "defaults: [l2, _self_]\nembedding: {_target_: my_features.top, _partial_: true, rows: 28}"
    )
    line = f"--config-dir mine {SMALL} figures=false"
    whole, pixels = evaluate(f"{line} model=top"), evaluate(f"{line} model=l2")
    assert whole.csv() == pixels.csv()
    assert whole.json()["model"] == "l2 k=1 embedding=top"
    assert evaluate(f"{line} model=top model.embedding.rows=5").json()["accuracy"] < 0.5


def test_a_lone_file_with_an_awkward_name_is_split_at_random(evaluate, tmp_path):
    save_npz(tmp_path / "Übung (1), a=b's.npz", noisy_classes(range(4), 10, 1))
    run = evaluate(
        "dataset=file hydra.job.chdir=true figures=false", "dataset.path=Übung (1), a=b's.npz"
    )
    assert (run.json()["split"], run.json()["total"]) == ("random", 4)
    assert "no test part" in run.out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("k=abc", "whole number of at least 1, not 'abc'"),
        ("k=0", "at least 1"),
        ("k=10001", "more than the 10,000"),
        ("k=1,3", "--multirun"),
        ("-m seed=1,abc", "seed: Value 'abc'"),
        ("k=${nowhere}", "nowhere"),
        ("modle=l2", "did you mean model?"),
        ("+modle=l2", "did you mean model?"),
        ("+dataset.path=mine.npz", "needs dataset=file"),
        ("+split.fraction=0.5", "no option split.fraction"),
        ("++split.test_fraction=0.2", "needs split=random"),
        ("model=svm C=10", "did you mean model.C?"),
        ("experiment=letters_comparison model.C=10", "compare.NAME.OPTION"),
        ("--k=3", "no flag --k"),
        ("mnist", "write NAME=VALUE"),
        ("model=l3", "model must be one of"),
        ("model=null", "Config group"),
        ("model=[l1,l2]", "takes one name"),
        ("model.C=2", "no option model.C"),
        ("figures=maybe", "figures: Value 'maybe'"),
        ("figure_format=gif", "png, pdf, svg"),
        ("model.weights=near", "uniform, distance, auto"),
        ("model.embedding._target_=torch.nn.Flatten", "one of l1, l2, cosine"),
        ("split.train_size=1 k=auto", "at least two training images"),
        ("split.folds=3", "needs split=kfold"),
        ("split=kfold split.folds=1", "from 2 to 100"),
        ("split.train_size=10001", "from 1 to 10,000"),
        ("model=l2 model.embedding._target_=absent.Net", "No module named 'absent'"),
        ("model=l2 model.embedding._target_=torch.nn.Linear", "in_features"),
        ("model=l2 model.embedding._target_=collections.Counter", "must be a function"),
        ("device=cuda:99", "cuda:99"),
        ("model=svm backend=fast", "backend must be one of"),
        ("split.test_fraction=0.2", "needs split=random"),
        ("split=random split.test_fraction=1", "between 0 and 1"),
        ("dataset=file", "dataset.path needs a value"),
        ("dataset=file dataset.path=absent.npz", "absent.npz"),
        ("hydra.run.dir=/dev/null/run", "/dev/null/run"),
    ],
)
def test_bad_input_gets_one_sentence(evaluate, line, words):
    run = evaluate(line)
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert words in run.err
