"""Several models on the same test images, side by side and beside a study's published figures."""

from itertools import combinations
from typing import Any

from glyphmatch.evaluation.outputs import save_results, score
from glyphmatch.evaluation.published import PublishedResult
from glyphmatch.evaluation.report import describe_pairs, describe_selection
from glyphmatch.evaluation.run import Run
from glyphmatch.evaluation.significance import describe_interval, describe_p_value, mcnemar
from glyphmatch.evaluation.tables import save_records, text_table
from glyphmatch.evaluation.trial import Trial


def compare(trials: dict[str, Trial], run: Run) -> list[str]:
    """Write the comparison's files, and return the sections to print."""
    published = [run.published_result(trial.title) for trial in trials.values()]
    records = [_record(key, trial) for key, trial in trials.items()]
    table = _table(trials)
    if any(result and result.correct for result in published):
        table[0].append("published (another draw)")
        for record, row, result in zip(records, table[1:], published, strict=True):
            figures, text = _published(result, record["total"])
            record |= {f"published_{name}_another_draw": value for name, value in figures.items()}
            row.append(text)
    tests = [
        {"first": a, "second": b} | mcnemar(trials[a].right, trials[b].right)._asdict()
        for a, b in combinations(trials, 2)
    ]
    save_records(run.folder / "comparison.csv", records)
    save_records(run.folder / "mcnemar.csv", tests)
    save_results({"models": {key: score(trial) for key, trial in trials.items()}}, run)
    if run.figure_format:
        _draw(trials, run)
    pairs = [(trial.title, describe_pairs(trial.confusion)) for trial in trials.values()]
    choices = (
        f"{key} has {text}"
        for key, trial in trials.items()
        for _, text in describe_selection(trial.selection)[:1]
    )
    return [
        run.data,
        text_table(table, text_columns=3),
        "\n".join(
            ["p is from McNemar's test against the best; mcnemar.csv has every pair.", *choices]
        ),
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
        "balanced_accuracy": confusion.balanced_accuracy,
        "seconds": trial.seconds,
    }


def _published(result: PublishedResult | None, total: int) -> tuple[dict[str, Any], str]:
    if result is None or result.correct is None:
        return dict.fromkeys(("correct", "accuracy", "seconds")), ""
    accuracy = result.correct / total
    time = "" if result.seconds is None else f"  {result.seconds:4g} s"
    figures = {"correct": result.correct, "accuracy": accuracy, "seconds": result.seconds}
    return figures, f"{result.correct:6,}  {accuracy:.2%}{time}"


def _table(trials: dict[str, Trial]) -> list[list[str]]:
    best = max(trials.values(), key=lambda trial: trial.confusion.correct)
    correct = f"correct of {best.confusion.total:,}"
    rows = [
        ["name", "model", "ran on", correct, "accuracy", "95% interval", "p", "balanced", "seconds"]
    ]
    for key, trial in trials.items():
        confusion, fit = trial.confusion, trial.fits[0]
        p_value = mcnemar(trial.right, best.right).p_value
        rows.append(
            [
                key,
                trial.title,
                f"{fit.device}, {fit.route}",
                f"{confusion.correct:,}",
                f"{confusion.accuracy:.2%}",
                describe_interval(confusion.interval),
                "best" if trial is best else describe_p_value(p_value),
                f"{confusion.balanced_accuracy:.2%}",
                f"{trial.seconds:.2f}",
            ]
        )
    return rows


def _draw(trials: dict[str, Trial], run: Run) -> None:
    from glyphmatch.evaluation.figures.grids import draw_confusion
    from glyphmatch.evaluation.figures.samples import draw_samples

    charts = {f"{key}, {trial.caption}": trial.confusion for key, trial in trials.items()}
    draw_confusion(charts, run.data, run.figure("confusion"))
    draw_samples(run.split.train, run.figure("samples"), name=run.dataset)
