"""Connected patches of ink."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import FAINTEST_INK, Contrast, rectangle
from glyphmatch.imaging.patches import Patches

MAX_MARKS = 20_000

# Shares of the page's usual strength of ink: where a stroke may end, and what a mark must reach.
_WEAKEST_EDGE, _WEAKEST_MARK = 0.2, 0.38
# A stroke ends where it falls to this share of the strongest ink near it.
_OUTLINE = 0.45
_DUST = 3  # pixels
_CLEAR_OF_GRAIN = 2.2
# On a blank page the strongest marks are noise, so writing as a whole must stand out further.
_WRITING_OVER_GRAIN, _FAINTEST_WRITING = 4.2, 30


@dataclass(frozen=True, eq=False)
class Mark:
    left: int
    top: int
    mask: Grey
    """1 for ink, with no blank margin."""

    @classmethod
    def trimmed(cls, left: int, top: int, mask: Grey) -> Self:
        x, y, width, height = cv2.boundingRect(mask)
        return cls(left + x, top + y, mask[y : y + height, x : x + width])

    @property
    def width(self) -> int:
        return int(self.mask.shape[1])

    @property
    def height(self) -> int:
        return int(self.mask.shape[0])

    @property
    def size(self) -> int:
        return max(self.width, self.height)

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def x(self) -> float:
        return self.left + self.width / 2

    @property
    def y(self) -> float:
        return self.top + self.height / 2

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @cached_property
    def area(self) -> int:
        return cv2.countNonZero(self.mask)

    @cached_property
    def _contours(self) -> Sequence[np.ndarray]:
        return cv2.findContours(self.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]

    @cached_property
    def outline(self) -> NDArray[np.complex64]:
        """Up to about a hundred points of the outline, as x + iy."""
        points = np.concatenate(self._contours).reshape(-1, 2) + np.array([self.left, self.top])
        return np.asarray(points[:: 1 + len(points) // 100] @ [1, 1j], np.complex64)

    @cached_property
    def stroke(self) -> float:
        """The width of its strokes: twice the area over the outline."""
        return 2 * self.area / sum(cv2.arcLength(line, True) + 3 for line in self._contours)

    @property
    def length(self) -> float:
        """Of all its strokes, end to end."""
        return self.area / self.stroke

    @property
    def is_flat(self) -> bool:
        """Whether it is a dash or a streak."""
        return self.width > 2.2 * self.height and self.length < 2 * self.width

    @property
    def is_straight(self) -> bool:
        _, sides, _ = cv2.minAreaRect(np.concatenate(self._contours))
        return min(sides) < max(2 * self.stroke, 0.22 * max(sides))

    @property
    def is_blob(self) -> bool:
        """Whether it is a dot rather than a stroke."""
        return self.size < max(3 * self.stroke, 5)

    @property
    def is_disc(self) -> bool:
        """Whether it is solid and round, as a punched hole is."""
        return 0.7 < self.area / self.size**2 < 0.85 and self.stroke > 0.42 * self.size


def join(marks: Sequence[Mark]) -> Mark:
    if len(marks) == 1:
        return marks[0]
    left, top = min(mark.left for mark in marks), min(mark.top for mark in marks)
    right, bottom = max(mark.right for mark in marks), max(mark.bottom for mark in marks)
    mask = np.zeros((bottom - top, right - left), np.uint8)
    for mark in marks:
        mask[mark.top - top : mark.bottom - top, mark.left - left : mark.right - left] |= mark.mask
    return Mark(left, top, mask)


def gap_between(one: Mark, other: Mark) -> float:
    """The shortest distance from ink to ink."""
    return float(np.abs(one.outline[:, None] - other.outline).min())


def stack(marks: list[Mark], gap: float) -> list[list[Mark]]:
    """Groups of marks that lie within `gap` above each other, or nearly touch sideways."""
    if not marks:
        return []
    whole = join(marks)
    _, labels = cv2.connectedComponents(cv2.dilate(whole.mask, rectangle(gap / 2, gap + 1)))
    groups: dict[int, list[Mark]] = {}
    for mark in marks:
        x = mark.left + int(mark.mask[0].argmax())
        groups.setdefault(int(labels[mark.top - whole.top, x - whole.left]), []).append(mark)
    return list(groups.values())


def find_marks(contrast: Contrast, reach: int) -> list[Mark]:
    """The marks that stand out like the writing does. `reach` must span a stroke's blurred edge."""
    ink = contrast.ink
    outline = cv2.convertScaleAbs(cv2.dilate(ink, rectangle(reach, reach)), alpha=_OUTLINE)
    outline = cv2.max(outline, contrast.grain)
    patches, peaks = _patches_above(np.maximum(outline, FAINTEST_INK // 2), contrast)
    if not peaks.any():
        return []
    say = peaks**2 * _say(patches)
    strength = weighted_median(peaks, say)
    grain = weighted_median(contrast.grain[patches.tops, patches.lefts], say)
    if strength < max(_WRITING_OVER_GRAIN * grain, _FAINTEST_WRITING):
        return []
    weakest = int(max(_WEAKEST_EDGE * strength, FAINTEST_INK // 2))
    patches, peaks = _patches_above(np.maximum(outline, weakest), contrast)
    kept = np.flatnonzero(peaks >= _WEAKEST_MARK * strength)
    if len(kept) > MAX_MARKS:
        raise GlyphmatchError(f"There are {len(kept):,} marks, over the limit of {MAX_MARKS:,}.")
    kept = kept[patches.areas[kept] > _DUST]
    return [
        Mark(int(patches.lefts[n]), int(patches.tops[n]), patches.mask_of(n)) for n in kept.tolist()
    ]


def usual_stroke(marks: Sequence[Mark]) -> float:
    lengths = [mark.length for mark in marks]
    return weighted_median([mark.stroke for mark in marks], lengths) if marks else 1.0


def weighted_median(values: ArrayLike, weights: ArrayLike) -> float:
    order = np.argsort(values)
    passed = np.cumsum(np.take(weights, order))
    return float(np.take(values, order[np.searchsorted(passed, passed[-1] / 2)]))


def _say(patches: Patches) -> NDArray[np.float64]:
    """How much each patch counts as writing: by its size, unless it is a blot or on the border."""
    height, width = patches.labels.shape
    on_border = (patches.lefts == 0) | (patches.lefts + patches.widths == width)
    on_border |= (patches.tops == 0) | (patches.tops + patches.heights == height)
    sizes = np.maximum(patches.widths, patches.heights)
    return np.where(on_border | (patches.areas > 0.45 * sizes**2), sizes / 100, sizes)


def _patches_above(threshold: Grey, contrast: Contrast) -> tuple[Patches, NDArray[np.intp]]:
    """With the peak of each. A peak that is lost in the grain is 0."""
    patches = Patches(contrast.ink > threshold)
    levels, grains = contrast.ink.take(patches.points), contrast.grain.take(patches.points)
    is_clear = levels >= np.maximum(_CLEAR_OF_GRAIN * grains, FAINTEST_INK)
    return patches, patches.highest(levels * is_clear)
