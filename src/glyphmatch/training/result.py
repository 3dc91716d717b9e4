"""What a run of training gives back."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Training:
    """Printing it gives the lines that `glyphmatch train` prints."""

    model: Any
    """The classifier or reader, as it was saved."""
    summary: list[str]
    left_out: list[str] = field(default_factory=list)
    """A sentence for each row of corrections that could not be learnt."""

    def __str__(self) -> str:
        return "\n".join(self.summary)
