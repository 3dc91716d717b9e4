"""The lines that a reader stores: its evidence, and the corrections that vote on what it reads."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.network import HEIGHT, STRIDE
from glyphmatch.search.index import Index

_ROW_LENGTH = 500
_NEIGHBOURS, _SHOWN = 16, 5
# Squared distances between rows of length 1: at which a neighbour counts for little, and at which
# it is the very same frame.
_NEAR, _SAME = 0.1, 0.0007
_MOST_VOTE = 0.3
# The plain route gives the same neighbours, and spares a small store the loading of kernels.
_LARGEST_PLAIN = 5000


def as_rows(features: Tensor) -> Tensor:
    """Bytes whose distances follow the angles between the features, which are never negative."""
    unit = torch.nn.functional.normalize(features.float(), dim=1)
    return (unit * _ROW_LENGTH).round().clamp(max=255).to("cpu", torch.uint8)


def character_image(line: NDArray[np.uint8], frame: int) -> Grey:
    """The square around a frame, dark on light."""
    left = STRIDE * frame + (STRIDE - HEIGHT) // 2
    part = line[:, max(left, 0) : left + HEIGHT]
    square = np.full((HEIGHT, HEIGHT), 255, np.uint8)
    square[:, max(-left, 0) :][:, : part.shape[1]] -= part
    return square


@dataclass(frozen=True, eq=False)
class StoredLine:
    image: NDArray[np.uint8]
    """As the recogniser saw it, with full ink at 255."""
    classes: NDArray[np.int64]
    """Each frame's class; negated in a printed caption, which is no part of the value."""
    is_correction: bool

    @property
    def starts(self) -> NDArray[np.bool_]:
        """Whether a character starts at each frame."""
        starts: NDArray[np.bool_] = (np.diff(self.classes, prepend=0) != 0) & (self.classes != 0)
        return starts

    @property
    def text(self) -> list[int]:
        """The class of each character, a caption's too."""
        return [abs(class_) for class_ in self.classes[self.starts].tolist()]

    @property
    def searched(self) -> NDArray[np.bool_]:
        """The frames that get a row: all of a correction's, since its blanks vote too."""
        return self.starts | self.is_correction


@dataclass(frozen=True, eq=False)
class Examples:
    lines: list[StoredLine]
    rows: Tensor
    """For the searched frames of each line in turn. An example's number is its row."""
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    def example(self, number: int) -> tuple[Grey, int]:
        """A character's picture and its class."""
        line, frame, class_ = self._sources[number, :3]
        return character_image(self.lines[line].image, frame), abs(int(class_))

    def nearest(self, rows: Tensor) -> list[list[int]]:
        """The numbers of the stored characters most like each row."""
        index, numbers = self._characters
        if index is None or not len(rows):
            return [[] for _ in rows]
        found: list[list[int]] = numbers[
            index.search(rows, min(_SHOWN, len(index)))[1].cpu()
        ].tolist()
        return found

    def voted(self, probabilities: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The network's (frames, classes), mixed with the vote of the nearest corrected frames.

        Returns:
            The mixture; and for each frame the stored class if that very frame is stored, else -1.
        """
        index, numbers = self._corrections
        if index is None:
            return probabilities, torch.full((len(rows),), -1)
        squares, found = (part.cpu() for part in index.search(rows, min(_NEIGHBOURS, len(index))))
        distances = squares / _ROW_LENGTH**2
        classes = torch.from_numpy(self._sources[:, 2])[numbers[found]]
        weights = (-distances / _NEAR).exp()
        votes = torch.zeros_like(probabilities).scatter_add_(1, classes.abs(), weights)
        total = weights.sum(dim=1, keepdim=True)
        mixture = probabilities.lerp(votes / total, _MOST_VOTE * total / (total + 1))
        return mixture, torch.where(distances[:, 0] < _SAME, classes[:, 0].clamp(min=0), -1)

    def arrays(self) -> dict[str, Tensor]:
        return {
            "images": torch.from_numpy(np.concatenate([line.image for line in self.lines], axis=1)),
            "classes": torch.from_numpy(
                np.concatenate([line.classes for line in self.lines])
            ).short(),
            "frames": torch.tensor([len(line.classes) for line in self.lines]),
            "is_correction": torch.tensor([line.is_correction for line in self.lines]),
            "rows": self.rows,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Tensor], device: torch.device) -> Self:
        ends = arrays["frames"].cumsum(0)[:-1].numpy()
        images = np.split(arrays["images"].numpy(), STRIDE * ends, axis=1)
        classes = np.split(arrays["classes"].long().numpy(), ends)
        lines = map(StoredLine, images, classes, arrays["is_correction"].tolist())
        return cls(list(lines), arrays["rows"], device)

    @cached_property
    def _sources(self) -> NDArray[np.int64]:
        """For each row: its line, frame and class, whether a character starts, whether it votes."""
        parts = [np.zeros((0, 5), np.int64)]
        for number, line in enumerate(self.lines):
            columns = (
                number,
                np.arange(len(line.classes)),
                line.classes,
                line.starts,
                line.is_correction,
            )
            parts.append(np.stack(np.broadcast_arrays(*columns), axis=1)[line.searched])
        return np.concatenate(parts)

    @cached_property
    def _characters(self) -> tuple[Index | None, Tensor]:
        return self._index(self._sources[:, 3])

    @cached_property
    def _corrections(self) -> tuple[Index | None, Tensor]:
        return self._index(self._sources[:, 4])

    def _index(self, is_wanted: NDArray[np.int64]) -> tuple[Index | None, Tensor]:
        numbers = torch.from_numpy(np.flatnonzero(is_wanted))
        if not len(numbers):
            return None, numbers
        backend = "plain" if len(numbers) <= _LARGEST_PLAIN else "auto"
        return Index(self.rows[numbers], "l2", self.device, backend=backend), numbers
