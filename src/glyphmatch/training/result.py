"""What a run of training gives back."""

from dataclasses import dataclass, field
from typing import Any

_CLASSES_LISTED = 62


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


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(classes: list[Any]) -> str:
    names = [str(name) if str(name).isprintable() else ascii(name) for name in classes]
    return " ".join(names[:_CLASSES_LISTED] + ["..."] * (len(names) > _CLASSES_LISTED))
