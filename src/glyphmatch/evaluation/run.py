"""What the models of one run have in common, and what the run hands back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glyphmatch.data.splits import Split
from glyphmatch.evaluation.published import Published, PublishedResult


@dataclass(frozen=True)
class Run:
    dataset: str
    """A dataset's name, or that of the user's file."""
    split: Split
    folder: Path
    figure_format: str | None
    """None leaves out the figures."""
    config: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    published: Published | None = None

    @property
    def data(self) -> str:
        """The data in words, for the terminal and for every figure."""
        split = self.split
        if split.name == "kfold":
            return (
                f"{self.dataset}, {len(split.folds)}-fold cross-validation on {len(split.test):,} "
                f"training images, fitting on {split.train_size:,}"
            )
        return (
            f"{self.dataset}, {split.name} split, {split.train_size:,} training and "
            f"{len(split.test):,} test images"
        )

    def published_result(self, model: str) -> PublishedResult | None:
        """What the study found, if it ran this model on this much of this data."""
        study, ours = self.published, (self.dataset, self.split.train_size, len(self.split.test))
        if study is None or ours != (study.dataset, study.training_images, study.test_images):
            return None
        return next((result for result in study.results if result.model == model), None)

    def figure(self, name: str) -> Path:
        return self.folder / f"{name}.{self.figure_format}"
