"""Connected components of ink, measured all at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import rectangle

MAX_COMPONENTS = 20_000
ABOVE_GRAIN = 2.5
"""How many times the level of the grain a mark must reach, to be surely ink."""

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_FAINTEST_EDGE, _FAINTEST_PEAK = 10, 22  # of 255
_OUTLINE = 0.42  # A stroke ends where it falls to this share of the strongest ink near it.
_DUST, _SPECK = 4, 30  # pixels


@dataclass(frozen=True)
class Components:
    """Each array holds one value for each component. Indexing selects some of them."""

    label_image: NDArray[np.int32] = field(repr=False)
    """The label of each pixel; 0 is paper."""
    label: Indices
    left: Indices
    top: Indices
    right: Indices
    bottom: Indices
    area: Indices
    stroke: Floats
    """The width of its strokes: twice the area over the outline."""
    peak: Floats
    """Its strongest ink."""

    @classmethod
    def of(cls, ink: Grey, grain: Grey, reach: int) -> Self:
        """`reach` spans the blurred edge of a stroke, so each shade of ink has its own outline."""
        outline = cv2.convertScaleAbs(cv2.dilate(ink, rectangle(reach, reach)), alpha=_OUTLINE)
        mask = cv2.compare(ink, cv2.max(cv2.max(outline, grain), _FAINTEST_EDGE), cv2.CMP_GT)
        count, label_image = cv2.connectedComponents(mask)
        points = np.flatnonzero(mask > 0)
        labels = label_image.take(points).astype(np.intp)
        ys, xs = np.divmod(points, ink.shape[1])
        levels = ink.take(points)
        inner = cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), borderValue=0)
        area = np.bincount(labels, minlength=count)
        edge = np.bincount(labels[inner.take(points) == 0], minlength=count)
        (left, right), (top, bottom) = extents(labels, xs, count), extents(labels, ys, count)
        found = cls(
            np.asarray(label_image, np.int32),
            np.arange(count),
            *(left, top, right, bottom),
            area,
            2 * area / np.maximum(edge, 1),
            highest(labels, levels, count).astype(np.float64),
        )
        noise = grain[found.top, found.left]
        is_seen = (area >= _DUST) & (found.peak >= _FAINTEST_PEAK)
        is_sure = is_seen & (found.peak >= ABOVE_GRAIN * noise)
        if is_sure.sum() > MAX_COMPONENTS:
            raise GlyphmatchError(
                f"There are {is_sure.sum():,} marks, over the limit of {MAX_COMPONENTS:,}."
            )
        # The grain makes small peaks of its own, but seldom a whole stroke.
        return found[is_sure | is_seen & (area >= _SPECK) & (found.peak >= 1.4 * noise)]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Selections from one picture, together."""
        names = parts[0]._arrays()
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in names)
        return cls(parts[0].label_image, *arrays)

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, chosen: Flags | Indices | list[int]) -> Self:
        return type(self)(self.label_image, *(array[chosen] for array in self._arrays().values()))

    def _arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__match_args__[1:]}

    @cached_property
    def width(self) -> Indices:
        return self.right - self.left

    @cached_property
    def height(self) -> Indices:
        return self.bottom - self.top

    @cached_property
    def size(self) -> Indices:
        return np.maximum(self.width, self.height)

    @cached_property
    def x(self) -> Floats:
        return (self.left + self.right) / 2

    @cached_property
    def y(self) -> Floats:
        return (self.top + self.bottom) / 2

    @cached_property
    def length(self) -> Floats:
        """Of all its strokes, end to end."""
        return self.area / self.stroke

    @cached_property
    def is_glyph(self) -> Flags:
        """Whether it could be a character by itself, unlike a dot, a disc or a dash."""
        is_dot = (self.size < 2.5 * self.stroke) | (self.height < 6)
        # A long dash may be ragged, but a short one that winds is a low m.
        longest = np.where(self.width > 5 * self.height, 1.4, 1.1) * self.width + self.stroke
        is_dash = (self.width > 2.2 * self.height) & (self.length < longest)
        return ~is_dot & ~is_dash

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Around them all."""
        left, top = int(self.left.min()), int(self.top.min())
        return left, top, int(self.right.max()), int(self.bottom.max())

    def typical(self, values: ArrayLike) -> float:
        """The median over the glyphs, by their ink. One large drawing cannot outweigh them."""
        weights = np.minimum(self.length, 60 * self.stroke) * self.peak**2
        return weighted_median(values, weights * np.where(self.is_glyph, 1, 1e-6))

    def window(self, number: int) -> tuple[slice, slice]:
        return np.s_[self.top[number] : self.bottom[number], self.left[number] : self.right[number]]

    def mask(self, number: int) -> Flags:
        """One component, within its window."""
        return np.asarray(self.label_image[self.window(number)] == self.label[number])

    def mask_within(self, window: tuple[slice, slice]) -> Flags:
        is_chosen = np.zeros(self.label.max() + 2, bool)
        is_chosen[self.label] = True
        return is_chosen.take(self.label_image[window], mode="clip")

    def means(self, *images: NDArray[Any]) -> list[Floats]:
        """Of each image, over the pixels of each component."""
        points = np.flatnonzero(self.label_image > 0)
        labels = self.label_image.take(points).astype(np.intp)
        return [np.bincount(labels, image.take(points))[self.label] / self.area for image in images]

    def transposed(self) -> Self:
        corners = self.top, self.left, self.bottom, self.right
        return type(self)(
            self.label_image.T, self.label, *corners, self.area, self.stroke, self.peak
        )

    def merged(self, groups: Indices) -> Self:
        """With the components of each group as one, under the label of its largest."""
        count, label_image = int(groups.max()) + 1, self.label_image.copy()
        order = np.argsort(-self.area, kind="stable")
        whole = self[order[np.unique(groups[order], return_index=True)[1]]]
        for number in np.flatnonzero(whole.label[groups] != self.label).tolist():
            label_image[self.window(number)][self.mask(number)] = whole.label[groups[number]]
        return replace(
            whole,
            label_image=label_image,
            left=extents(groups, self.left, count)[0],
            top=extents(groups, self.top, count)[0],
            right=highest(groups, self.right, count),
            bottom=highest(groups, self.bottom, count),
            area=np.bincount(groups, self.area).astype(np.intp),
        )

    def cut(self, cuts: dict[int, tuple[float, bool]]) -> Self:
        """With some components cut in two, at an x if the flag is set, or else at a y."""
        if not cuts:
            return self
        label_image, label = self.label_image.copy(), int(self.label_image.max())
        arrays = {name: array.tolist() for name, array in self._arrays().items()}
        for number, (place, is_vertical) in cuts.items():
            ys, xs = np.nonzero(self.mask(number))
            ys, xs = ys + self.top[number], xs + self.left[number]
            is_first = (xs if is_vertical else ys) < place
            for part in filter(np.any, (is_first, ~is_first)):
                y, x, label = ys[part], xs[part], label + 1
                label_image[y, x] = label
                values = (label, x.min(), y.min(), x.max() + 1, y.max() + 1, len(x))
                shared = self.stroke[number], self.peak[number]
                for array, value in zip(arrays.values(), values + shared, strict=True):
                    array.append(value)
        kept = {name: np.delete(array, list(cuts)) for name, array in arrays.items()}
        return replace(self, label_image=label_image, **kept)


def highest(groups: Indices, values: NDArray[Any], count: int) -> Indices:
    """The largest value in each group, or 0."""
    result = np.zeros(count, np.intp)
    np.maximum.at(result, groups, values.astype(np.intp, copy=False))
    return result


def extents(groups: Indices, values: Indices, count: int) -> tuple[Indices, Indices]:
    """The least value in each group and one more than the largest, or 0 and 0."""
    stops = highest(groups, values + 1, count)
    starts = stops.copy()
    np.minimum.at(starts, groups, values)
    return starts, stops


def weighted_median(values: ArrayLike, weights: ArrayLike) -> float:
    values, weights = np.asarray(values), np.asarray(weights)
    order = values.argsort()
    passed = weights[order].cumsum()
    return float(values[order[passed.searchsorted(passed[-1] / 2)]])


def pairs_within(lows: ArrayLike, highs: ArrayLike, values: Floats) -> tuple[Indices, Indices]:
    """Every (i, j) with lows[i] <= values[j] < highs[i]."""
    order = np.argsort(values, kind="stable")
    starts = np.searchsorted(values[order], np.asarray(lows))
    counts = (np.searchsorted(values[order], np.asarray(highs)) - starts).clip(0)
    first = np.repeat(np.arange(len(starts)), counts)
    return first, order[np.arange(len(first)) + (starts + counts - counts.cumsum())[first]]


def connected_groups(count: int, first: Indices, second: Indices) -> Indices:
    """Number the groups that pairs join `count` things into, from 0."""
    roots = np.arange(count)
    while (roots[first] != roots[second]).any():
        one, other = roots[first], roots[second]
        np.minimum.at(roots, np.maximum(one, other), np.minimum(one, other))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return np.unique(roots, return_inverse=True)[1]


def members(groups: Indices) -> list[Indices]:
    """The positions of each distinct value, in order of value."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else []
