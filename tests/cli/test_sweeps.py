from statistics import fmean, stdev

import numpy as np
import pytest

from glyphmatch.cli.evaluate import job
from glyphmatch.data.named import SAMPLE, load_dataset
from glyphmatch.evaluation import shared_searches
from glyphmatch.evaluation.significance import wilson_interval

SMALL = "dataset.max_images=600 figures=false"


def test_a_sweep_loads_once_and_summarises_over_seeds(evaluate, monkeypatch):
    loads, load = [], job.load_dataset
    monkeypatch.setattr(job, "load_dataset", lambda *source: loads.append(source) or load(*source))
    run = evaluate(f"model=pair_match,l2 -m k=1,3 seed=0,1 {SMALL}")
    assert len(loads) == 1
    summary = run.csv("summary.csv")
    settings = [(row["model"], row["k"]) for row in summary]
    assert settings == [("pair_match", "1"), ("pair_match", "3"), ("l2", "1"), ("l2", "3")]
    accuracies = [run.json(f"{number}/results.json")["accuracy"] for number in (2, 3)]
    assert float(summary[1]["accuracy_mean"]) == fmean(accuracies)
    assert float(summary[1]["accuracy_std"]) == stdev(accuracies)
    assert f"{fmean(accuracies):.2%}" in run.out
    assert run.pictures == {"summary.png"}


def test_a_failed_job_is_listed_and_the_others_stay(evaluate):
    run = evaluate(f"-m k=1,9999,3 {SMALL}")
    assert run.status == 1
    assert "job 1 (k=9999" in run.err.splitlines()[-1]
    assert "Traceback" not in run.err
    assert [row["k"] for row in run.csv("summary.csv")] == ["1", "3"]
    assert [bool(row["error"]) for row in run.csv("jobs.csv")] == [False, True, False]
    assert (run.folder / "2" / "results.json").is_file()


def test_an_interrupted_sweep_still_summarises(evaluate, monkeypatch):
    run_job = job.run_job

    def interrupted(config, *rest):
        if config.seed == 2:
            raise KeyboardInterrupt
        return run_job(config, *rest)

    monkeypatch.setattr(job, "run_job", interrupted)
    run = evaluate(f"-m seed=0,1,2 {SMALL}")
    assert run.status == 130
    assert [row["runs"] for row in run.csv("summary.csv")] == ["2"]
    assert "did not finish" in run.err


def test_an_earlier_sweep_in_the_same_folder_is_not_counted(evaluate):
    first = evaluate(f"-m k=1,2,3 {SMALL}")
    second = evaluate(f"-m k=4,0 {SMALL}", folder=first.folder)
    assert [row["k"] for row in second.csv("summary.csv")] == ["4"]
    third = evaluate(f"-m k=0,-1 {SMALL}", folder=first.folder)
    assert not (third.folder / "summary.csv").exists()


def test_a_swept_comparison_has_a_row_for_each_model(evaluate):
    run = evaluate(f"-m experiment=letters_comparison dataset=mnist_sample seed=0,1 {SMALL}")
    rows = [(row["name"], row["runs"]) for row in run.csv("summary.csv")]
    assert rows == [(name, "2") for name in ("custom_l2", "custom_l1", "fitcknn", "fitcecoc")]


@pytest.mark.parametrize(
    "launcher", ["hydra/launcher=joblib hydra.launcher.n_jobs=2", "hydra/launcher=submitit_local"]
)
def test_launchers_give_the_same_results(evaluate, launcher):
    line = f"-m k=3,9999 seed=1 {SMALL}"
    here, there = evaluate(line), evaluate(f"{line} {launcher}")
    assert there.status == 1
    assert there.csv("jobs.csv") == here.csv("jobs.csv")
    assert there.csv("0/predictions.csv") == here.csv("0/predictions.csv")


def test_a_sweep_over_the_vote_searches_once_and_answers_as_single_runs_do(evaluate, monkeypatch):
    searches, answer = [], shared_searches.answer
    monkeypatch.setattr(
        shared_searches,
        "answer",
        lambda *given: searches.append(given[0].model.k) or answer(*given),
    )
    line = f"model=l2 split=kfold split.folds=2 {SMALL}"
    sweep = evaluate(f"-m {line} k=range(2,9,6) model.weights=uniform,distance seed=0,1")
    assert searches == [8] * 4  # For each of two seeds and two folds.
    for number, options in {1: "k=2 seed=1", 6: "k=8 model.weights=distance"}.items():
        assert sweep.csv(f"{number}/predictions.csv") == evaluate(f"{line} {options}").csv()


def test_identical_runs_still_show_their_sampling_error(evaluate):
    run = evaluate(f"-m model=l2 seed=0,1 k=1,60 {evaluate.files(*digits(300, 200))} figures=false")
    good, bad = run.csv("summary.csv")
    interval = float(good["interval_95_low"]), float(good["interval_95_high"])
    assert interval == wilson_interval(float(good["accuracy_mean"]), 200)
    assert "identical" in run.out
    assert " 0.00%" not in run.out
    assert good["p_against_best"] == ""
    assert float(bad["p_against_best"]) < 0.001


def test_different_test_images_get_no_mcnemar_test(evaluate):
    run = evaluate(f"-m split=random split.test_fraction=0.2,0.3 {SMALL}")
    assert [row["p_against_best"] for row in run.csv("summary.csv")] == ["", ""]


def digits(*counts):
    return [part.take(np.arange(n)) for part, n in zip(load_dataset(SAMPLE), counts, strict=True)]
