"""A sweep's results: for each setting, the mean over seeds with its sampling error."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

from glyphmatch.evaluation.records import JobRecord, Outcome, Settings, describe
from glyphmatch.evaluation.significance import (
    describe_interval,
    describe_p_value,
    mcnemar,
    wilson_interval,
)
from glyphmatch.evaluation.tables import remove_outputs, save_records, text_table

Results = list[tuple[Settings, Outcome]]


@dataclass(frozen=True)
class Group:
    """The runs that share their settings, each with its seed."""

    settings: Settings
    runs: list[tuple[str | None, Outcome]]

    def values(self, name: str) -> list[Any]:
        return [getattr(outcome, name) for _, outcome in self.runs]

    @property
    def mean(self) -> float:
        return fmean(self.values("accuracy"))

    @property
    def interval(self) -> tuple[float, float]:
        """At one run's test size: seeds reuse the same images, so more of them do not narrow it."""
        return wilson_interval(self.mean, min(self.values("total")))

    @property
    def is_repeated(self) -> bool:
        """Whether several runs got exactly the same images right."""
        distinct = {(outcome.test_digest, outcome.packed_right) for _, outcome in self.runs}
        return len(distinct) == 1 < len(self.runs)

    def p_value(self, other: "Group") -> float | None:
        """McNemar's test where the test images are the same; over seeds, the median."""
        p_values = [
            mcnemar(ours.right, theirs.right).p_value
            for seed, ours in self.runs
            for their_seed, theirs in other.runs
            if (seed, ours.test_digest) == (their_seed, theirs.test_digest)
        ]
        return median(p_values) if p_values and other is not self else None


def summarise(jobs: list[JobRecord], folder: Path) -> str:
    """Write summary.csv, jobs.csv and the summary plot, and return the text to print."""
    swept = [key for key in jobs[0].settings if len({job.settings.get(key) for job in jobs}) > 1]
    remove_outputs(folder, ["summary"], ["summary"])
    save_records(folder / "jobs.csv", [row for job in jobs for row in _job_rows(job, swept)])
    closing = f"Results are in {folder}"
    results = _results(jobs, swept)
    if not results:
        return closing
    keys = [key for key in results[0][0] if key != "seed"]
    groups = _grouped(results, keys)
    best = max(groups, key=lambda group: group.mean)
    rows = [_summary_row(group, best) for group in groups]
    save_records(folder / "summary.csv", rows)
    figure_format = next(job.figure_format for job in jobs if job.outcomes)
    _plot(groups if keys else _grouped(results, swept), folder / f"summary.{figure_format}")
    notes = [
        f"{job.title}: {warning}"
        for job in jobs
        for outcome in job.outcomes.values()
        for warning in outcome.warnings
    ]
    if any(group.is_repeated for group in groups):
        notes.append("Where runs are identical, the seed changes nothing; try split=random.")
    if any(row["p_against_best"] is not None for row in rows):
        over_seeds = ", the median over seeds" if "seed" in swept else ""
        notes.append(f"p is from McNemar's test against the best{over_seeds}.")
    return "\n".join([_table(groups, rows, best), "", *notes, closing])


def _results(jobs: list[JobRecord], swept: list[str]) -> Results:
    """Where a job compares several models, their names count as one more swept setting."""
    compared = any(len(job.outcomes) > 1 for job in jobs)
    return [
        (({"name": name} if compared else {}) | {key: job.settings[key] for key in swept}, outcome)
        for job in jobs
        for name, outcome in job.outcomes.items()
    ]


def _grouped(results: Results, keys: list[str]) -> list[Group]:
    members = defaultdict(list)
    for settings, outcome in results:
        members[tuple(settings[key] for key in keys)].append((settings.get("seed"), outcome))
    return [Group(dict(zip(keys, values, strict=True)), runs) for values, runs in members.items()]


def _job_rows(job: JobRecord, swept: list[str]) -> list[dict[str, Any]]:
    measures = ("accuracy", "balanced_accuracy", "correct", "total")
    return [
        {"job": job.number, "name": name}
        | {key: job.settings[key] for key in swept}
        | {key: getattr(job.outcomes.get(name), key, None) for key in measures}
        | {"error": job.error}
        for name in job.outcomes or [""]
    ]


def _summary_row(group: Group, best: Group) -> dict[str, Any]:
    accuracies = group.values("accuracy")
    return group.settings | {
        "runs": len(accuracies),
        "accuracy_mean": group.mean,
        "accuracy_std": stdev(accuracies) if len(accuracies) > 1 else None,
        "accuracy_min": min(accuracies),
        "accuracy_max": max(accuracies),
        "seconds_mean": fmean(group.values("seconds")),
        "interval_95_low": group.interval[0],
        "interval_95_high": group.interval[1],
        "balanced_accuracy_mean": fmean(group.values("balanced_accuracy")),
        "p_against_best": group.p_value(best),
    }


def _table(groups: list[Group], rows: list[dict[str, Any]], best: Group) -> str:
    """Columns with nothing to say are left out."""
    lines = []
    for group, row in zip(groups, rows, strict=True):
        spread = "" if row["accuracy_std"] is None else f"{row['accuracy_std']:.2%}"
        p_value = "" if row["p_against_best"] is None else describe_p_value(row["p_against_best"])
        cells = {
            "runs": row["runs"],
            "mean accuracy": f"{group.mean:.2%}",
            "95% interval": describe_interval(group.interval),
            "std dev": "identical" if group.is_repeated else spread,
            "p": "best" if group is best and len(groups) > 1 else p_value,
            "balanced": f"{row['balanced_accuracy_mean']:.2%}",
            "seconds": f"{row['seconds_mean']:.2f}",
        }
        lines.append(group.settings | cells)
    header = [key for key in lines[0] if key in best.settings or any(line[key] for line in lines)]
    table = [header, *([line[key] for key in header] for line in lines)]
    return text_table(table, text_columns=len(best.settings))


def _plot(groups: list[Group], path: Path) -> None:
    """Accuracy against one swept setting, with a line for each combination of the others."""
    from glyphmatch.evaluation.figures.plots import Point, are_numbers, plot_accuracy

    values = {key: list({g.settings[key] for g in groups}) for key in groups[0].settings}
    across = max(values, key=lambda key: (are_numbers(values[key]), len(values[key])), default="")
    lines = defaultdict(list)
    for group in groups:
        others = describe({key: value for key, value in group.settings.items() if key != across})
        lines[others].append(Point(group.settings.get(across, ""), group.mean, group.interval))

    def distinct(name: str) -> list[Any]:
        return list(dict.fromkeys(value for group in groups for value in group.values(name)))

    models = " and ".join(dict.fromkeys(title.split()[0] for title in distinct("model")))
    totals = " or ".join(f"{total:,}" for total in distinct("total"))
    data = f"{', '.join(distinct('dataset'))}, {' or '.join(distinct('split'))} split"
    seeds = max(len(group.runs) for group in groups)
    data += f", {totals} images scored" + (f", mean of {seeds} seeds" if seeds > 1 else "")
    plot_accuracy(lines, across, f"Accuracy of {models}", data, path)
