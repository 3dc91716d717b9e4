"""What every evaluation writes to its folder and says on the terminal."""

import platform
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from glyphmatch.data.named import SAMPLE
from glyphmatch.data.splits import Split
from glyphmatch.evaluation.calibration import calibration
from glyphmatch.evaluation.confusion import Confusion
from glyphmatch.evaluation.tables import printable, save_csv, save_json, save_records, text_table
from glyphmatch.evaluation.trial import Trial

_OUTPUTS = (
    *(f"{name}.csv" for name in ("predictions", "per_class", "counts", "comparison")),
    *(
        f"{name}.png"
        for name in ("confusion", "examples", "mistakes", "set_aside", "counts", "samples")
    ),
)


@dataclass(frozen=True)
class Run:
    """What the models of one run have in common."""

    dataset: str
    split: Split
    folder: Path
    figures: bool
    config: dict[str, Any]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    text: str
    scores: dict[str, dict[str, Any]]
    """The `score` of each model."""


def score(trial: Trial) -> dict[str, Any]:
    confusion = trial.confusion
    return {
        "model": trial.title,
        "accuracy": confusion.accuracy,
        "correct": confusion.correct,
        "total": confusion.total,
        "interval_95": confusion.interval,
        "seconds": {
            "fit": trial.fit_seconds,
            "predict": trial.predict_seconds,
            "total": trial.seconds,
        },
        "device": str(trial.model.device_),
        "route": trial.model.route_,
        "warnings": trial.warnings,
    }


def provenance(run: Run) -> dict[str, Any]:
    return {
        "split": run.split.name,
        "training_images": len(run.split.train),
        "threads": torch.get_num_threads(),
        "config": run.config,
        "versions": _versions(),
    }


def clear_earlier_outputs(folder: Path) -> None:
    """In a folder that is used again, an earlier run's pictures would pass for this run's."""
    results = folder / "results.json"
    if results.is_file() and b'"glyphmatch":' in results.read_bytes():
        for name in _OUTPUTS:
            (folder / name).unlink(missing_ok=True)


def write_outputs(trial: Trial, run: Run, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    clear_earlier_outputs(folder)
    save_json(folder / "results.json", _results(trial) | provenance(run))
    save_records(folder / "per_class.csv", trial.confusion.per_class())
    columns = {
        "row": trial.split.test_rows,
        "label": trial.split.test.labels,
        "predicted": trial.predicted,
        "correct": trial.right.astype(np.int64),
    }
    if trial.confidence is not None:
        columns["confidence"] = trial.confidence.round(6)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    save_csv(folder / "predictions.csv", columns, rows)
    if run.figures:
        _draw_figures(trial, folder)


def describe_data(run: Run) -> str:
    split = run.split
    return (
        f"{run.dataset}, {split.name} split, {len(split.train):,} training and "
        f"{len(split.test):,} test images"
    )


def describe_trial(trial: Trial, run: Run) -> str:
    confusion, model = trial.confusion, trial.model
    low, high = confusion.interval
    rows = [
        ("data", describe_data(run)),
        ("model", trial.title),
        (
            "accuracy",
            f"{confusion.accuracy:.2%} ({confusion.correct:,} of {confusion.total:,}), "
            f"95% interval {low:.2%} to {high:.2%}",
        ),
        ("time", f"fit {trial.fit_seconds:.2f} s, predict {trial.predict_seconds:.2f} s"),
        ("device", f"{model.device_}, {model.route_} route"),
        ("confused", describe_pairs(confusion)),
    ]
    if trial.confidence is not None:
        rows.append(
            ("confidence", _describe_calibration(calibration(trial.confidence, trial.right)))
        )
    return text_table(rows, text_columns=2)


def describe_pairs(confusion: Confusion) -> str:
    names = [printable(name) for name in confusion.classes.tolist()]
    pairs = (
        f"{names[pair.first]} and {names[pair.second]} "
        f"({pair.first_as_second + pair.second_as_first:,})"
        for pair in confusion.confused_pairs(4)
    )
    return ", ".join(pairs) or "none"


def closing_notes(trials: list[Trial], run: Run) -> str:
    notes = [*run.notes, *(f"{t.title}: {warning}" for t in trials for warning in t.warnings)]
    labels = run.split.test.labels
    if len(unknown := labels[~np.isin(labels, trials[0].model.classes_)]):
        notes.append(
            f"Test images with a label that no training image has, such as {unknown[0].item()!r}, "
            f"count as errors: there are {len(unknown):,}."
        )
    if run.split.name != run.config["split"]["name"]:
        notes.append(
            "The data has no test part, so one was drawn at random; dataset.test_path names one."
        )
    if run.dataset == SAMPLE:
        notes.append(
            "This is a sample of MNIST, which scores lower than the whole. For all of it, run: "
            "glyphmatch evaluate dataset=mnist"
        )
    return "\n".join([*notes, f"Results are in {run.folder}"])


def _results(trial: Trial) -> dict[str, Any]:
    confusion = trial.confusion
    classes = confusion.classes.tolist()
    results = score(trial) | {
        "options": trial.model.get_params(),
        "classes": classes,
        "confusion": confusion.counts.tolist(),
        "per_class": confusion.per_class(),
        "confused_pairs": [
            pair._asdict() | {"first": classes[pair.first], "second": classes[pair.second]}
            for pair in confusion.confused_pairs(10)
        ],
    }
    if hasattr(trial.model, "tuple_size_"):
        results["fitted_tuple_size"] = trial.model.tuple_size_
    if trial.confidence is not None:
        results["calibration"] = calibration(trial.confidence, trial.right)
    return results


def _describe_calibration(figures: dict[str, Any]) -> str:
    aside = next(entry for entry in figures["set_aside"] if entry["share"] == 0.02)
    return (
        f"calibration error {figures['expected_calibration_error']:.2%}; errors left with the "
        f"least confident 2% set aside: {aside['errors']:,}"
    )


def _draw_figures(trial: Trial, folder: Path) -> None:
    from glyphmatch.evaluation.figures.grids import confusion_chart, example_grid
    from glyphmatch.evaluation.figures.mistakes import mistake_sheet
    from glyphmatch.evaluation.mistakes import confident_mistakes

    confusion, title = trial.confusion, trial.caption
    confusion_chart(confusion, title).save(folder / "confusion.png")
    example_grid(confusion, trial.split.test.images, title).save(folder / "examples.png")
    mistake_sheet(confident_mistakes(trial), title).save(folder / "mistakes.png")
    if trial.confidence is not None:
        from glyphmatch.evaluation.figures.plots import plot_set_aside

        plot_set_aside(trial.confidence, trial.right, title, folder / "set_aside.png")


@cache
def _versions() -> dict[str, str]:
    packages = ("glyphmatch", "torch", "numpy", "numba", "hydra-core")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
