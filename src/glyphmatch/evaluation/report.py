"""What an evaluation says on the terminal."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import Any

import numpy as np

from glyphmatch.evaluation.calibration import calibration
from glyphmatch.evaluation.confusion import Confusion
from glyphmatch.evaluation.run import Run
from glyphmatch.evaluation.significance import describe_interval
from glyphmatch.evaluation.tables import printable, text_table
from glyphmatch.evaluation.trial import Selection, Trial


def describe_trial(trial: Trial, run: Run) -> str:
    confusion, fit = trial.confusion, trial.fits[0]
    rows = [
        ("data", run.data),
        ("model", trial.title),
        *describe_selection(trial.selection),
        (
            "accuracy",
            f"{confusion.accuracy:.2%} ({confusion.correct:,} of {confusion.total:,}), "
            f"95% interval {describe_interval(confusion.interval)}",
        ),
        ("balanced", f"{confusion.balanced_accuracy:.2%}, the mean recall of the classes"),
    ]
    if len(folds := trial.fold_accuracies) > 1:
        spread = f"standard deviation {stdev(folds):.2%}"
        rows.append(("folds", f"{min(folds):.2%} to {max(folds):.2%}, {spread}"))
    rows += [
        ("time", f"fit {trial.fit_seconds:.2f} s, predict {trial.predict_seconds:.2f} s"),
        ("device", f"{fit.device}, {fit.route} route"),
        ("confused", describe_pairs(confusion)),
    ]
    if trial.confidence is not None:
        figures = calibration(trial.confidence, trial.right)
        rows.append(("confidence", _describe_calibration(figures)))
    return text_table(rows, text_columns=2)


def describe_selection(selection: Selection) -> list[tuple[str, str]]:
    if not selection.chosen:
        return []
    chosen = ", ".join(
        f"k={setting.k} weights={setting.weights}"
        + (f" ({count} of {len(selection.chosen)} folds)" if len(selection.chosen) > 1 else "")
        for setting, count in Counter(selection.chosen).most_common()
    )
    accuracy = fmean(map(selection.accuracy, selection.chosen))
    return [
        ("chosen", f"{chosen}, {accuracy:.2%} by leave-one-out on the training images"),
        ("outvoted", f"{len(selection.suspects):,} training labels, ranked in mislabelled.csv"),
    ]


def describe_pairs(confusion: Confusion) -> str:
    names = [printable(name) for name in confusion.classes.tolist()]
    pairs = (
        f"{names[pair.first]} and {names[pair.second]} "
        f"({pair.first_as_second + pair.second_as_first:,})"
        for pair in confusion.confused_pairs(4)
    )
    return ", ".join(pairs) or "none"


def trial_notes(trials: list[Trial], run: Run) -> list[str]:
    notes = [f"{trial.title}: {warning}" for trial in trials for warning in trial.warnings]
    published = (run.published_result(trial.title) for trial in trials)
    notes += (result.note for result in published if result and result.note)
    by_fold = [run.split.test.labels[fold.test] for fold in run.split.folds]
    unknown = np.concatenate(
        [
            labels[~np.isin(labels, fit.classes)]
            for labels, fit in zip(by_fold, trials[0].fits, strict=True)
        ]
    )
    if len(unknown):
        notes.append(
            f"Test images with a label that no training image has, such as {unknown[0].item()!r}, "
            f"count as errors: there are {len(unknown):,}."
        )
    return notes


def closing(notes: Iterable[str], run: Run) -> str:
    return "\n".join([*notes, *run.notes, f"Results are in {run.folder}"])


def _describe_calibration(figures: dict[str, Any]) -> str:
    aside = next(entry for entry in figures["set_aside"] if entry["share"] == 0.02)
    return (
        f"calibration error {figures['expected_calibration_error']:.2%}; errors left with the "
        f"least confident 2% set aside: {aside['errors']:,}"
    )
