"""The figures that the two studies published, and the runs that may stand beside them."""

from dataclasses import dataclass

from glyphmatch.evaluation.report import Run
from glyphmatch.evaluation.trial import Trial

PAIR_MATCH_NOTE = "Published, for another draw: about 96.4%; its table of counts sums to 96.19%."


@dataclass(frozen=True)
class Published:
    correct: int
    total: int
    seconds: float

    @property
    def accuracy(self) -> float:
        return self.correct / self.total

    def __str__(self) -> str:
        return f"{self.correct:6,}  {self.accuracy:.2%}  {self.seconds:4g} s"


_LETTERS = {
    "l2 k=28": Published(9_496, 13_000, 424),
    "l1 k=28": Published(9_202, 13_000, 423),
    "l2 k=1": Published(10_096, 13_000, 21.5),
    "svm C=1": Published(9_518, 13_000, 41.3),
}


def letters_figures(trial: Trial, run: Run) -> Published | None:
    """What the letters study found, if it ran this model on this much of this data."""
    return _LETTERS.get(trial.title) if _data(run) == ("emnist_letters", 13_000, 13_000) else None


def repeats_pair_match(trial: Trial, run: Run) -> bool:
    return trial.title == "pair_match k=1" and _data(run) == ("mnist", 63_000, 7_000)


def _data(run: Run) -> tuple[str, int, int]:
    return run.dataset, len(run.split.train), len(run.split.test)
