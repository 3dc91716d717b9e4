"""A sweep's results, as the mean and spread over seeds of each setting."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from glyphmatch.evaluation.tables import save_records, text_table

Settings = dict[str, str]
Scores = list[tuple[Settings, dict[str, Any]]]


@dataclass(frozen=True)
class JobRecord:
    number: int
    settings: Settings
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    error: str | None = None

    @property
    def title(self) -> str:
        return f"job {self.number} ({describe(self.settings)})"


@dataclass(frozen=True)
class Group:
    """The runs that share their settings."""

    settings: Settings
    accuracies: list[float]
    seconds: list[float]

    @property
    def mean(self) -> float:
        return fmean(self.accuracies)

    @property
    def spread(self) -> float | None:
        """The sample standard deviation, which one run does not have."""
        return stdev(self.accuracies) if len(self.accuracies) > 1 else None


def describe(settings: Settings) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def summarise(jobs: list[JobRecord], folder: Path) -> str:
    """Write summary.csv, jobs.csv and summary.png, and return the text to print."""
    swept = [key for key in jobs[0].settings if len({job.settings.get(key) for job in jobs}) > 1]
    save_records(folder / "jobs.csv", [row for job in jobs for row in _job_rows(job, swept)])
    closing = f"Results are in {folder}"
    scores = _scores(jobs, swept)
    if not scores:
        for earlier in ("summary.csv", "summary.png"):
            (folder / earlier).unlink(missing_ok=True)
        return closing
    keys = [key for key in scores[0][0] if key != "seed"]
    groups = _grouped(scores, keys)
    save_records(folder / "summary.csv", [_summary_row(group) for group in groups])

    from glyphmatch.evaluation.figures.plots import plot_sweep

    plot_sweep(groups if keys else _grouped(scores, swept), folder / "summary.png")
    warnings = [
        f"{job.title}: {warning}"
        for job in jobs
        for score in job.scores.values()
        for warning in score["warnings"]
    ]
    return "\n".join([_table(groups), "", *warnings, closing])


def _scores(jobs: list[JobRecord], swept: list[str]) -> Scores:
    """Where a job compares several models, their names count as one more swept setting."""
    compared = any(len(job.scores) > 1 for job in jobs)
    return [
        (({"name": name} if compared else {}) | {key: job.settings[key] for key in swept}, score)
        for job in jobs
        for name, score in job.scores.items()
    ]


def _grouped(scores: Scores, keys: list[str]) -> list[Group]:
    members = defaultdict(list)
    for settings, score in scores:
        members[tuple(settings[key] for key in keys)].append(score)
    return [
        Group(
            dict(zip(keys, values, strict=True)),
            [score["accuracy"] for score in group],
            [score["seconds"]["total"] for score in group],
        )
        for values, group in members.items()
    ]


def _job_rows(job: JobRecord, swept: list[str]) -> list[dict[str, Any]]:
    return [
        {"job": job.number, "name": name}
        | {key: job.settings[key] for key in swept}
        | {key: score.get(key) for key in ("accuracy", "correct", "total")}
        | {"error": job.error}
        for name, score in (job.scores or {"": {}}).items()
    ]


def _summary_row(group: Group) -> dict[str, Any]:
    return group.settings | {
        "runs": len(group.accuracies),
        "accuracy_mean": group.mean,
        "accuracy_std": group.spread,
        "accuracy_min": min(group.accuracies),
        "accuracy_max": max(group.accuracies),
        "seconds_mean": fmean(group.seconds),
    }


def _table(groups: list[Group]) -> str:
    header = [
        *groups[0].settings,
        "runs",
        "mean accuracy",
        "std dev",
        "lowest",
        "highest",
        "seconds",
    ]
    rows = [
        [
            *group.settings.values(),
            len(group.accuracies),
            f"{group.mean:.2%}",
            "" if group.spread is None else f"{group.spread:.2%}",
            f"{min(group.accuracies):.2%}",
            f"{max(group.accuracies):.2%}",
            f"{fmean(group.seconds):.2f}",
        ]
        for group in groups
    ]
    return text_table([header, *rows], text_columns=len(groups[0].settings))
