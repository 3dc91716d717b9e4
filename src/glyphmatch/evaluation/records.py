"""What a sweep's job hands to the summary. It travels as JSON, and imports no torch."""

from base64 import b64decode, b64encode
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from glyphmatch.evaluation.trial import Trial

Settings = dict[str, str]


@dataclass(frozen=True)
class Outcome:
    """One model's result."""

    model: str
    dataset: str
    split: str
    correct: int
    total: int
    balanced_accuracy: float
    seconds: float
    warnings: list[str]
    test_digest: str
    """Equal for the same test images and labels in the same order."""
    packed_right: str

    @classmethod
    def of(cls, trial: "Trial", dataset: str) -> "Outcome":
        confusion, test = trial.confusion, trial.split.test
        digest = sha256(test.images.tobytes())
        digest.update(test.labels.tobytes())
        return cls(
            trial.title,
            dataset,
            trial.split.name,
            confusion.correct,
            confusion.total,
            confusion.balanced_accuracy,
            trial.seconds,
            trial.warnings,
            digest.hexdigest(),
            b64encode(np.packbits(trial.right).tobytes()).decode(),
        )

    @property
    def accuracy(self) -> float:
        return self.correct / self.total

    @property
    def right(self) -> NDArray[np.bool_]:
        packed = np.frombuffer(b64decode(self.packed_right), np.uint8)
        return np.unpackbits(packed, count=self.total).astype(bool)


@dataclass(frozen=True)
class JobRecord:
    number: int
    settings: Settings
    figure_format: str = "png"
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    error: str | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "JobRecord":
        outcomes = {name: Outcome(**outcome) for name, outcome in fields["outcomes"].items()}
        return replace(cls(**fields), outcomes=outcomes)

    @property
    def title(self) -> str:
        return f"job {self.number} ({describe(self.settings)})"


def describe(settings: Settings) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())
