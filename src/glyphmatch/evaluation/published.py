"""What a study published. The figures themselves are in the experiment's config."""

from dataclasses import dataclass, field


@dataclass
class PublishedResult:
    model: str
    """The model's title, such as "l2 k=28"."""
    correct: int | None = None
    seconds: float | None = None
    note: str | None = None


@dataclass
class Published:
    dataset: str
    training_images: int
    test_images: int
    results: list[PublishedResult] = field(default_factory=list)
