"""The files that one model's evaluation writes to its folder."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from glyphmatch.evaluation.calibration import calibration
from glyphmatch.evaluation.mistakes import MISTAKES_SHOWN
from glyphmatch.evaluation.run import Run
from glyphmatch.evaluation.significance import wilson_interval
from glyphmatch.evaluation.tables import remove_outputs, save_csv, save_json, save_records
from glyphmatch.evaluation.trial import Selection, Trial
from glyphmatch.models.vote import WEIGHTS

_TABLES = ("predictions", "per_class", "counts", "comparison", "mcnemar")
_FIGURES = ("confusion", "examples", "mistakes", "set_aside", "counts", "samples")
_SELECTION = ("selection", "mislabelled")


def score(trial: Trial) -> dict[str, Any]:
    confusion = trial.confusion
    return {
        "model": trial.title,
        "accuracy": confusion.accuracy,
        "balanced_accuracy": confusion.balanced_accuracy,
        "correct": confusion.correct,
        "total": confusion.total,
        "interval_95": confusion.interval,
        "seconds": {
            "fit": trial.fit_seconds,
            "predict": trial.predict_seconds,
            "total": trial.seconds,
        },
        "device": trial.fits[0].device,
        "route": trial.fits[0].route,
        "warnings": trial.warnings,
    }


def save_results(results: dict[str, Any], run: Run) -> None:
    """results.json, with all that is needed to repeat the run."""
    provenance = {
        "split": run.split.name,
        "training_images": run.split.train_size,
        "threads": torch.get_num_threads(),
        "config": run.config,
        "versions": _versions(),
    }
    save_json(run.folder / "results.json", results | provenance)


def clear_earlier_outputs(folder: Path) -> None:
    """In a folder that is used again, an earlier run's pictures would pass for this run's."""
    results = folder / "results.json"
    if results.is_file() and b'"glyphmatch":' in results.read_bytes():
        remove_outputs(folder, (*_TABLES, *_SELECTION), (*_FIGURES, *_SELECTION))


def write_outputs(trial: Trial, run: Run) -> None:
    run.folder.mkdir(exist_ok=True)
    clear_earlier_outputs(run.folder)
    save_results(_results(trial) | chosen_settings(trial.selection), run)
    save_records(run.folder / "per_class.csv", trial.confusion.per_class())
    columns = {
        "row": trial.split.test_rows,
        "label": trial.split.test.labels,
        "predicted": trial.predicted,
        "correct": trial.right.astype(np.int64),
    }
    save_predictions(columns, trial.confidence, run)
    write_selection(trial.selection, trial.title, run)
    if run.figure_format:
        _draw_figures(trial, run)


def save_predictions(
    columns: dict[str, NDArray[Any]], confidence: NDArray[np.float64] | None, run: Run
) -> None:
    if confidence is not None:
        columns = columns | {"confidence": confidence.round(6)}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    save_csv(run.folder / "predictions.csv", columns, rows)


def chosen_settings(selection: Selection) -> dict[str, Any]:
    return {"chosen": [s._asdict() for s in selection.chosen]} if selection.chosen else {}


def write_selection(selection: Selection, title: str, run: Run) -> None:
    """The leave-one-out curve and the suspect labels, where k or the weights were "auto"."""
    if not selection.chosen:
        return
    curve = (
        (*setting, selection.correct[setting], total, selection.accuracy(setting))
        for setting, total in selection.total.items()
    )
    save_csv(run.folder / "selection.csv", ("k", "weights", "correct", "total", "accuracy"), curve)
    rows, labels = run.split.train_rows.tolist(), run.split.train.labels.tolist()
    suspects = (
        (rows[suspect.position], labels[suspect.position], suspect.predicted, suspect.certainty)
        for suspect in selection.suspects
    )
    save_csv(run.folder / "mislabelled.csv", ("row", "label", "suggested", "doubt"), suspects)
    if run.figure_format:
        _draw_selection(selection, title, run)


def _results(trial: Trial) -> dict[str, Any]:
    confusion = trial.confusion
    classes = confusion.classes.tolist()
    results = score(trial) | {
        "options": trial.spec.options,
        "classes": classes,
        "confusion": confusion.counts.tolist(),
        "per_class": confusion.per_class(),
        "confused_pairs": [
            pair._asdict() | {"first": classes[pair.first], "second": classes[pair.second]}
            for pair in confusion.confused_pairs(10)
        ],
    }
    if len(trial.fits) > 1:
        results["fold_accuracies"] = trial.fold_accuracies
    if trial.fits[0].tuple_size is not None:
        results["fitted_tuple_size"] = trial.fits[0].tuple_size
    if trial.confidence is not None:
        results["calibration"] = calibration(trial.confidence, trial.right)
    return results


def _draw_figures(trial: Trial, run: Run) -> None:
    from glyphmatch.evaluation.figures.grids import draw_confusion, draw_examples
    from glyphmatch.evaluation.figures.mistakes import draw_mistakes
    from glyphmatch.evaluation.figures.plots import plot_set_aside

    confusion, caption, split = trial.confusion, trial.caption, trial.split
    certainty = None if trial.confidence is None else "confidence"
    draw_confusion({caption: confusion}, run.data, run.figure("confusion"))
    draw_examples(confusion, split.test.images, caption, run.data, run.figure("examples"))
    draw_mistakes(trial.mistakes, split, caption, run.data, run.figure("mistakes"), certainty)
    if trial.confidence is not None:
        plot_set_aside(trial.confidence, trial.right, caption, run.data, run.figure("set_aside"))


def _draw_selection(selection: Selection, title: str, run: Run) -> None:
    from glyphmatch.evaluation.figures.mistakes import draw_mistakes
    from glyphmatch.evaluation.figures.plots import Point, plot_accuracy

    size = run.split.train_size
    data = f"{run.dataset}, leave-one-out on {size:,} training images"
    if (folds := len(run.split.folds)) > 1:
        data += f" in each of {folds} folds"
    lines: dict[str, list[Point]] = {f"weights={weights}": [] for weights in WEIGHTS}
    for setting in selection.total:
        accuracy = selection.accuracy(setting)
        lines[f"weights={setting.weights}"].append(
            Point(
                str(setting.k),
                accuracy,
                wilson_interval(accuracy, size),
                setting in selection.chosen,
            )
        )
    plot_accuracy(lines, "k", f"{title}: the ring marks the choice", data, run.figure("selection"))
    shown, path = selection.suspects[:MISTAKES_SHOWN], run.figure("mislabelled")
    draw_mistakes(shown, run.split, title, data, path, "doubt", in_training=True)


@cache
def _versions() -> dict[str, str]:
    packages = ("glyphmatch", "torch", "numpy", "numba", "hydra-core")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
