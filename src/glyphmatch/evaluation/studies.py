"""A whole run: one model or several on a split, or one model on images that have no labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from glyphmatch.data.labelled import UnlabelledImages
from glyphmatch.data.splits import Split, subset
from glyphmatch.evaluation.answers import ModelSpec, answer
from glyphmatch.evaluation.comparison import compare
from glyphmatch.evaluation.confusion import check_class_count
from glyphmatch.evaluation.outputs import (
    chosen_settings,
    clear_earlier_outputs,
    save_predictions,
    save_results,
    write_outputs,
    write_selection,
)
from glyphmatch.evaluation.report import closing, describe_selection, describe_trial, trial_notes
from glyphmatch.evaluation.run import Run
from glyphmatch.evaluation.shared_searches import SharedSearches
from glyphmatch.evaluation.tables import save_csv, text_table
from glyphmatch.evaluation.trial import Selection, Trial, run_trial

_MOST_CLASSES_PRINTED = 30


class Report(NamedTuple):
    text: str
    dataset: str
    trials: dict[str, Trial]


def evaluate(
    specs: dict[str, ModelSpec],
    run: Run,
    shared: SharedSearches | None = None,
    *,
    grey_split: Split | None = None,
    counts_table: bool = False,
) -> Report:
    """One model writes to the run's folder; each of several, to a folder named by its key.

    `grey_split` is the run's split as read without colour, for the models that have no use for it.
    """
    trials = {}
    for key, spec in specs.items():
        split = grey_split if grey_split and spec.model.sees_shapes else run.split
        trials[key] = run_trial(spec, split, shared, mistakes=bool(run.figure_format))
        if len(trials) == 1:
            clear_earlier_outputs(run.folder)
        folder = run.folder / key if len(specs) > 1 else run.folder
        write_outputs(trials[key], replace(run, split=split, folder=folder))
    first, *others = trials.values()
    if others:
        sections = compare(trials, run)
    else:
        sections = [*(_counts(first, run) if counts_table else []), describe_trial(first, run)]
    notes = closing(trial_notes([first, *others], run), run)
    return Report("\n\n".join([*sections, notes]), run.dataset, trials)


def predict_unlabelled(spec: ModelSpec, test: UnlabelledImages, run: Run) -> Report:
    """Fit on the split's training images, and write predictions.csv for these."""
    split, fold, images = run.split, run.split.folds[0], test.images
    check_class_count(split.train.labels, split.train.labels[:0])
    answers, selection = answer(spec, subset(split.train, fold.train), images), Selection()
    selection.add(answers.fit, split, fold)
    clear_earlier_outputs(run.folder)
    results = {"model": spec.title, "options": spec.options, "total": len(images)}
    save_results(results | {"warnings": answers.fit.warnings} | chosen_settings(selection), run)
    columns = {
        "row": np.arange(len(images)),
        "id": np.asarray(test.names),
        "predicted": answers.predicted,
    }
    save_predictions(columns, answers.confidence, run)
    write_selection(selection, spec.title, run)
    rows = [
        ("data", f"{run.dataset}, {split.train_size:,} training images"),
        ("model", spec.title),
        *describe_selection(selection),
        ("predicted", f"{len(images):,} test images, which have no labels, in predictions.csv"),
    ]
    return Report(f"{text_table(rows, 2)}\n\n{closing(answers.fit.warnings, run)}", run.dataset, {})


def _counts(trial: Trial, run: Run) -> list[str]:
    """The confusion matrix the other way round, as the pair-match study has it."""
    confusion = trial.confusion
    classes = confusion.classes.tolist()
    header = ["predicted \\ true", *classes]
    rows = [[name, *row] for name, row in zip(classes, confusion.counts.T.tolist(), strict=True)]
    save_csv(run.folder / "counts.csv", header, rows)
    if run.figure_format:
        from glyphmatch.evaluation.figures.grids import draw_confusion

        charts = {trial.caption: confusion}
        draw_confusion(charts, run.data, run.figure("counts"), true_in_rows=False)
    if len(rows) > _MOST_CLASSES_PRINTED:
        return []
    heading = "Counts, with the true class in columns and the predicted class in rows:"
    return [f"{heading}\n{text_table([header, *rows])}"]
