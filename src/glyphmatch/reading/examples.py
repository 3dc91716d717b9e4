"""The lines that a reader stores: its evidence, and the corrections that vote on what it reads."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.network import HEIGHT, STRIDE
from glyphmatch.search.index import Index

Rows = NDArray[np.uint8]

_ROW_LENGTH = 500
_NEIGHBOURS, _SHOWN = 16, 5
_NEAR = 0.1
"""The squared distance between rows of length 1 at which a neighbour counts for little."""
_ROUNDING = 8
"""Grey levels by which two machines' crops of one image may differ."""
_MOST_VOTE = 0.3
# The plain route gives the same neighbours, and spares a small store the loading of kernels.
_LARGEST_PLAIN = 5000


def as_rows(features: Tensor) -> Rows:
    """Bytes whose distances follow the angles between the features, which are never negative."""
    unit = torch.nn.functional.normalize(features.float(), dim=1)
    return unit.mul_(_ROW_LENGTH).round_().clamp_(max=255).byte().numpy()


def character_images(line: NDArray[np.uint8], frames: Iterable[int]) -> list[Grey]:
    """The square around each frame, dark on light."""
    margin = (HEIGHT - STRIDE) // 2
    padded = np.full((HEIGHT, line.shape[1] + 2 * margin), 255, np.uint8)
    padded[:, margin:-margin] -= line
    return [padded[:, STRIDE * frame : STRIDE * frame + HEIGHT] for frame in frames]


def character_starts(classes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether a character starts at each frame."""
    starts: NDArray[np.bool_] = (np.diff(classes, prepend=0) != 0) & (classes != 0)
    return starts


@dataclass(frozen=True, eq=False)
class StoredLine:
    image: NDArray[np.uint8]
    """As the recogniser saw it, with full ink at 255."""
    classes: NDArray[np.int64]
    """Each frame's class; negated in a printed caption, which is no part of the value."""
    is_correction: bool

    @property
    def starts(self) -> NDArray[np.bool_]:
        return character_starts(self.classes)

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
        line, frame = self._lines_and_frames[number]
        stored = self.lines[line]
        return character_images(stored.image, [frame])[0], abs(int(stored.classes[frame]))

    def nearest(self, row: Rows) -> list[int]:
        """The numbers of the stored characters most like a row."""
        if not any(line.classes.any() for line in self.lines):
            return []
        index, numbers = self._characters
        found = index.search(row[None], min(_SHOWN, len(index)))[1]
        return numbers[found[0].cpu()].tolist()

    def correction_of(self, image: NDArray[np.uint8]) -> StoredLine | None:
        """The latest correction of this very image, if there is one."""
        for line in reversed(self._corrections_by_width.get(image.shape[1], [])):
            if cv2.norm(line.image, image, cv2.NORM_INF) <= _ROUNDING:
                return line
        return None

    def voted(self, probabilities: Tensor, rows: Rows) -> Tensor:
        """The network's (frames, classes), mixed with the vote of the nearest corrected frames."""
        if not self._corrections_by_width:
            return probabilities
        index, numbers = self._corrections
        squares, found = (part.cpu() for part in index.search(rows, min(_NEIGHBOURS, len(index))))
        distances = squares.float() / _ROW_LENGTH**2
        classes = self._classes[numbers[found]]
        weights = (-distances / _NEAR).exp()
        votes = torch.zeros_like(probabilities).scatter_add_(1, classes.abs(), weights)
        total = weights.sum(dim=1, keepdim=True)
        return probabilities.lerp(votes / total, _MOST_VOTE * total / (total + 1))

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

    def _for_each_row(self, of_frames: Callable[[StoredLine], Any]) -> Tensor:
        parts = [of_frames(line)[line.searched] for line in self.lines]
        return torch.from_numpy(np.concatenate(parts))

    @cached_property
    def _lines_and_frames(self) -> list[tuple[int, int]]:
        searched = (np.flatnonzero(line.searched).tolist() for line in self.lines)
        return [(at, frame) for at, frames in enumerate(searched) for frame in frames]

    @cached_property
    def _classes(self) -> Tensor:
        return self._for_each_row(lambda line: line.classes)

    @cached_property
    def _characters(self) -> tuple[Index, Tensor]:
        return self._index(self._for_each_row(lambda line: line.starts))

    @cached_property
    def _corrections(self) -> tuple[Index, Tensor]:
        return self._index(self._for_each_row(lambda line: line.searched & line.is_correction))

    @cached_property
    def _corrections_by_width(self) -> dict[int, list[StoredLine]]:
        found: dict[int, list[StoredLine]] = {}
        for line in self.lines:
            if line.is_correction:
                found.setdefault(line.image.shape[1], []).append(line)
        return found

    def _index(self, is_wanted: Tensor) -> tuple[Index, Tensor]:
        numbers = is_wanted.nonzero()[:, 0]
        backend = "plain" if len(numbers) <= _LARGEST_PLAIN else "auto"
        return Index(self.rows[numbers], "l2", self.device, backend=backend), numbers


@dataclass(eq=False)
class NearestExamples(Sequence[int]):
    """A list that is searched for when it is first used, since most readings never need it."""

    examples: Examples
    row: Rows

    @cached_property
    def _numbers(self) -> list[int]:
        return self.examples.nearest(self.row)

    def __getitem__(self, index: Any) -> Any:
        return self._numbers[index]

    def __len__(self) -> int:
        return len(self._numbers)

    def __eq__(self, other: object) -> bool:
        return other == self._numbers

    def __repr__(self) -> str:
        return repr(self._numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._numbers,)
