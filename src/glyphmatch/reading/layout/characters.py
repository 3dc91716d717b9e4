"""Cutting a line of writing into characters, for models that classify one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.components import Components, Flags, Floats
from glyphmatch.imaging.cutout import cut_out
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.layout.region import Box

# In heights of the line.
_CRUMB, _SHORTEST, _WIDEST, _NARROWEST_TO_CUT = 0.22, 0.55, 1.3, 0.55
_THINNEST, _BETWEEN_CUTS = 0.16, 0.22
_MOST_PIECES, _MOST_STROKES_WIDE = 8, 10
_CUT_COST, _GAP_COST, _SHAPE_COST = 0.9, 10.0, 5.0
_LEAST_PLAUSIBLE = 0.01


@dataclass(frozen=True, eq=False)
class Glyph:
    """Ink that may be one character."""

    points: NDArray[np.intp]
    """(2, n): the x and the y of each pixel."""

    @cached_property
    def box(self) -> Box:
        left, top = self.points.min(axis=1).tolist()
        right, bottom = (self.points.max(axis=1) + 1).tolist()
        return left, top, right, bottom

    @property
    def outline(self) -> list[tuple[float, float]]:
        """The convex hull of its pixels' corners. Unlike the box, it stays tight when turned."""
        corners = self.points.T[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
        hull = cv2.convexHull(corners.astype(np.int32).reshape(-1, 2))
        return [(x, y) for ((x, y),) in hull.tolist()]

    @property
    def width(self) -> int:
        return self.box[2] - self.box[0]

    @property
    def height(self) -> int:
        return self.box[3] - self.box[1]

    @cached_property
    def image(self) -> Grey:
        """(28, 28), light on dark."""
        mask = np.zeros((self.height, self.width), np.uint8)
        mask[self.points[1] - self.box[1], self.points[0] - self.box[0]] = 1
        return cut_out(mask)


class Lattice:
    """The ways in which a line's pieces of ink could make up characters, each with a cost.

    Dashes and discs count only with `symbols`, and touching characters part only with `cut`.
    """

    def __init__(self, marks: Components, *, symbols: bool, cut: bool = True) -> None:
        stroke = marks.typical(marks.stroke)
        self._symbols, self._point_area = symbols, stroke**2 / 2
        self._area = int(marks.area[marks.area > self._point_area].sum())
        self._height = max(marks.typical(marks.height), marks.typical(marks.width) / 4)
        left, top, right, bottom = marks.box
        if right - left < bottom - top:  # One character, perhaps in pieces.
            self._height = max(self._height, 0.9 * (bottom - top))
        if symbols:
            self._height = max(self._height, float(np.quantile(marks.size, 0.5)) * 0.8)
        elif marks.is_glyph.any():
            marks = marks[marks.is_glyph | (marks.height < _SHORTEST * self._height)]
        wholes = sorted(self._without_crumbs(marks), key=lambda whole: whole.box[0] + whole.box[2])
        self._widest = _WIDEST + 0.4 * (symbols or len(wholes) == 1)
        if len(wholes) == 1:  # The height of a low letter, such as m, says little by itself.
            self._widest = max(self._widest, _MOST_STROKES_WIDE * stroke / self._height)
        pieces = [
            (piece, number)
            for number, whole in enumerate(wholes)
            for piece in (self._cut(whole) if cut else [whole])
        ]
        self._pieces = [piece for piece, _ in pieces]
        self._sources = np.array([source for _, source in pieces])
        self.candidates = dict(self._candidates())

    def best(self, plausibility: dict[Glyph, float]) -> list[Glyph]:
        """The cheapest reading. A glyph with no plausibility is judged by its shape alone."""
        best: dict[int, tuple[float, list[Glyph]]] = {0: (0.0, [])}
        for glyph, (start, stop, cost) in self.candidates.items():
            cost -= np.log(max(plausibility.get(glyph, 1), _LEAST_PLAUSIBLE))
            options = [(cost, [glyph])]
            if not self._symbols and glyph.height < _SHORTEST * self._height and stop == start + 1:
                options.append((2 * glyph.height / self._height + 0.5, []))
            for extra, glyphs in options:
                if stop not in best or best[start][0] + extra < best[stop][0]:
                    best[stop] = best[start][0] + extra, best[start][1] + glyphs
        return best[max(best)][1]

    def leaves_ink(self, chosen: list[Glyph]) -> bool:
        """Whether a reading passes over as much as a decimal point."""
        return self._area - sum(glyph.points.shape[1] for glyph in chosen) > self._point_area

    def _without_crumbs(self, marks: Components) -> list[Glyph]:
        """Each dot or chip goes with the stroke that it is close to, or else is dropped."""
        points = [
            np.array(np.nonzero(marks.mask(n))[::-1]) + np.array([[marks.left[n]], [marks.top[n]]])
            for n in range(len(marks))
        ]
        is_stroke: Flags = marks.size >= min(_CRUMB * self._height, marks.size.max())
        strokes = marks[is_stroke]
        parts = [[points[n]] for n in np.flatnonzero(is_stroke)]
        for n in np.flatnonzero(~is_stroke & (marks.area > strokes.stroke.mean() ** 2 / 2)):
            gaps = np.maximum(strokes.left - marks.x[n], marks.x[n] - strokes.right)
            if gaps.min() < (0.3 if self._symbols else 0.03) * self._height:
                parts[int(gaps.argmin())].append(points[n])
        return [Glyph(np.hstack(part)) for part in parts]

    def _cut(self, glyph: Glyph) -> list[Glyph]:
        """In pieces, at the columns where it has least ink."""
        if glyph.width < _NARROWEST_TO_CUT * self._height or glyph.height < self._height / 2:
            return [glyph]
        xs = glyph.points[0] - glyph.box[0]
        ink = cv2.blur(np.bincount(xs).astype(np.float32)[None], (int(self._height / 12) | 1, 1))[0]
        edge, reach = (max(round(size * self._height), 1) for size in (_THINNEST, _BETWEEN_CUTS))
        ink[:edge] = ink[-edge:] = np.inf
        cuts: list[int] = []
        while ink.min() < 0.4 * self._height:
            cuts.append(place := int(ink.argmin()))
            ink[max(place - reach, 0) : place + reach] = np.inf
        parts = np.searchsorted(sorted(cuts), xs)
        return [Glyph(glyph.points[:, parts == part]) for part in np.unique(parts)]

    def _candidates(self) -> Iterator[tuple[Glyph, tuple[int, int, float]]]:
        """Each run of pieces with its start, stop and cost, in order of start."""
        pieces, height, widest = self._pieces, self._height, self._widest
        joins = self._joining_costs()
        for start in range(len(pieces)):
            for stop in range(start + 1, len(pieces) + 1):
                sources = self._sources[start:stop]
                cost = float(joins[start : stop - 1].sum())
                if len(set(sources)) > _MOST_PIECES or stop - start > 2 * _MOST_PIECES or cost > 4:
                    break
                glyph = Glyph(np.hstack([piece.points for piece in pieces[start:stop]]))
                if stop > start + 1 and glyph.width > max(2.2, widest + 0.5) * height:
                    break
                cost += _SHAPE_COST * max(glyph.width / height - widest, 0)
                size = max(glyph.height, glyph.width * self._symbols) / height
                yield glyph, (start, stop, cost + 2 * _SHAPE_COST * max(_SHORTEST - size, 0))

    def _joining_costs(self) -> Floats:
        """For each piece and the next. A gap much narrower than the line's usual one is a gain."""
        left, _, right, _ = np.array([piece.box for piece in self._pieces]).T
        gaps = np.minimum.accumulate(left[::-1])[-2::-1] - np.maximum.accumulate(right)[:-1]
        gaps = gaps / self._height
        is_cut = self._sources[1:] == self._sources[:-1]
        usual = np.quantile(gaps[~is_cut], 0.75) if (~is_cut).sum() > 2 else 0.25
        costs = _GAP_COST * (gaps - np.clip(0.45 * usual - 0.12, -0.05, 0.35))
        # Neighbours that lean overlap a little without being one.
        # With no neighbours to compare it with, a wide mark may well be one wide character.
        cutting = _CUT_COST * (4 if is_cut.all() else 1)
        return np.where(is_cut, -cutting, np.where(costs < 0, costs * 0.4, costs).clip(-2))


def word_starts(lines: list[list[Glyph]]) -> list[list[bool]]:
    """For each character, whether a space comes before it."""
    gaps = [_gaps(line) if line else [] for line in lines]
    everywhere = [gap for line in gaps for gap in line]
    starts = []
    for line in gaps:
        # A short line shows too few gaps to tell which of them is usual.
        sample = line if len(line) >= 5 else line + everywhere
        usual = float(np.quantile(sample, 0.4)) if len(sample) > 2 else min([*sample, 0.6])
        widest_within_word = min(max(1.45 * usual + 0.28, 0.5), usual + 0.8)
        starts.append([False, *(gap > widest_within_word for gap in line)])
    return starts


def _gaps(line: list[Glyph]) -> list[float]:
    """In character heights. A narrow character owns some of the room on each side of it."""
    height = float(np.median([glyph.height for glyph in line]))
    extents = [((g.box[0] + g.box[2]) / 2, max(g.width, 0.45 * height) / 2) for g in line]
    return [(x - last - half - other) / height for (last, other), (x, half) in pairwise(extents)]
