"""Running one model or several, with the extra tables and pictures of the two studies."""

from typing import Any

from glyphmatch.evaluation.confusion import Confusion
from glyphmatch.evaluation.published import (
    PAIR_MATCH_NOTE,
    Published,
    letters_figures,
    repeats_pair_match,
)
from glyphmatch.evaluation.report import (
    Report,
    Run,
    clear_earlier_outputs,
    closing_notes,
    describe_data,
    describe_pairs,
    describe_trial,
    provenance,
    score,
    write_outputs,
)
from glyphmatch.evaluation.tables import save_csv, save_json, save_records, text_table
from glyphmatch.evaluation.trial import Entrant, Trial, run_trial

_MOST_CLASSES_PRINTED = 30


def evaluate(entrants: dict[str, Entrant], run: Run, *, counts_table: bool = False) -> Report:
    """One model writes to the run's folder; each of several, to a folder named by its key."""
    trials = {}
    for key, entrant in entrants.items():
        trials[key] = run_trial(entrant, run.split)
        if len(trials) == 1:
            clear_earlier_outputs(run.folder)
        write_outputs(trials[key], run, run.folder / key if len(entrants) > 1 else run.folder)
    first, *others = trials.values()
    if others:
        sections = _comparison(trials, run)
    elif counts_table:
        sections = _with_counts(first, run)
    else:
        sections = [describe_trial(first, run)]
    text = "\n\n".join([*sections, closing_notes([first, *others], run)])
    return Report(text, {key: score(trial) for key, trial in trials.items()})


def _with_counts(trial: Trial, run: Run) -> list[str]:
    confusion = trial.confusion
    header, *rows = _counts_as_published(confusion)
    save_csv(run.folder / "counts.csv", header, rows)
    if run.figures:
        from glyphmatch.evaluation.figures.grids import confusion_chart

        confusion_chart(confusion, trial.caption, true_in_rows=False).save(
            run.folder / "counts.png"
        )
    sections = [describe_trial(trial, run)]
    if len(rows) <= _MOST_CLASSES_PRINTED:
        heading = "Counts, with the true class in columns and the predicted class in rows:"
        sections.insert(0, f"{heading}\n{text_table([header, *rows])}")
    if repeats_pair_match(trial, run):
        sections.append(PAIR_MATCH_NOTE)
    return sections


def _counts_as_published(confusion: Confusion) -> list[list[Any]]:
    classes = confusion.classes.tolist()
    rows = ([name, *row] for name, row in zip(classes, confusion.counts.T.tolist(), strict=True))
    return [["predicted \\ true", *classes], *rows]


def _comparison(trials: dict[str, Trial], run: Run) -> list[str]:
    published = {key: letters_figures(trial, run) for key, trial in trials.items()}
    records = [_record(key, trial) for key, trial in trials.items()]
    if any(published.values()):
        records = [
            a | _published_record(b) for a, b in zip(records, published.values(), strict=True)
        ]
    save_records(run.folder / "comparison.csv", records)
    scores = {key: score(trial) for key, trial in trials.items()}
    save_json(run.folder / "results.json", {"models": scores} | provenance(run))
    if run.figures:
        _draw_comparison(list(trials.values()), run)
    pairs = [(trial.title, describe_pairs(trial.confusion)) for trial in trials.values()]
    return [
        describe_data(run),
        _comparison_table(trials, published),
        f"Most confused pairs, with errors in both directions:\n{text_table(pairs, 2)}",
    ]


def _record(key: str, trial: Trial) -> dict[str, Any]:
    confusion = trial.confusion
    return {
        "name": key,
        "model": trial.title,
        "correct": confusion.correct,
        "total": confusion.total,
        "accuracy": confusion.accuracy,
        "seconds": trial.seconds,
    }


def _published_record(figures: Published | None) -> dict[str, Any]:
    names = ("correct", "accuracy", "seconds")
    return {f"published_{name}_another_draw": figures and getattr(figures, name) for name in names}


def _comparison_table(trials: dict[str, Trial], published: dict[str, Published | None]) -> str:
    total = next(iter(trials.values())).confusion.total
    rows = [
        ["name", "model", "ran on", f"correct of {total:,}", "accuracy", "95% interval", "seconds"]
    ]
    for key, trial in trials.items():
        confusion, model = trial.confusion, trial.model
        names = [key, trial.title, f"{model.device_}, {model.route_}"]
        interval = "{:.2%} to {:.2%}".format(*confusion.interval)
        accuracy = [f"{confusion.correct:,}", f"{confusion.accuracy:.2%}", interval]
        rows.append([*names, *accuracy, f"{trial.seconds:.2f}"])
    if any(published.values()):
        cells = ["published (another draw)", *(str(f or "") for f in published.values())]
        rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
    return text_table(rows, text_columns=3)


def _draw_comparison(trials: list[Trial], run: Run) -> None:
    from glyphmatch.evaluation.figures.canvas import two_abreast
    from glyphmatch.evaluation.figures.grids import confusion_chart
    from glyphmatch.evaluation.figures.samples import draw_samples

    charts = [confusion_chart(trial.confusion, trial.caption) for trial in trials]
    two_abreast(charts).save(run.folder / "confusion.png")
    draw_samples(run.split.train, run.folder / "samples.png")
