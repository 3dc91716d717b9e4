"""Tables: rules give the rows and columns, and white space gives those that are not ruled."""

from dataclasses import dataclass, field, replace
from itertools import compress, product
from typing import Self

import numpy as np

from glyphmatch._utils.grouping import runs_of
from glyphmatch.imaging.components import (
    Components,
    Flags,
    Floats,
    Indices,
    members,
)
from glyphmatch.imaging.rules import Rule, intersections
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.borders import (
    Border,
    drawn_borders,
    is_ruled_through,
    straight_border,
    with_outer_borders,
)
from glyphmatch.reading.layout.lines import Segment, cut_between_lines, find_segments, join_rows
from glyphmatch.reading.layout.region import in_reading_order
from glyphmatch.reading.layout.rule_groups import ruled_groups

# In heights of the writing.
_NARROWEST_GUTTER, _SMALLEST_VALUE, _ONE_LINE = 1.1, 0.4, 1.3
_NEARLY_FULL = 0.7  # of the cells


@dataclass(frozen=True)
class Cell:
    box: tuple[float, float, float, float]
    segments: list[Segment] = field(default_factory=list)
    """One for each line of writing in it."""
    is_faint: bool = False
    """Whether its only ink is so faint that it may be a value or a smudge."""

    @property
    def is_written(self) -> bool:
        return bool(self.segments) and not self.is_faint


Cells = list[list[Cell]]


def find_tables(writing: Writing) -> list[Cells]:
    """In reading order. If no table is ruled, all the writing is taken for one."""
    marks, tables = writing.marks, list[Cells]()
    grids = [_Grid.of(*group, writing) for group in ruled_groups(writing)]
    for grid in sorted(grids, key=lambda grid: (not grid.is_boxed, grid.cell_area)):
        is_inside = grid.holds(marks)
        cells = grid.cells(marks[is_inside], writing)
        # Underlines and frames are common, so a table with no boxes must show itself by its values.
        full_rows = sum(sum(bool(cell.segments) for cell in row) > 1 for row in cells)
        least = max(4, len(cells) / 2) if tables else 2
        is_written = any(cell.segments for row in cells for cell in row)
        if (is_written or len(cells) > 2) if grid.is_boxed else full_rows >= least:
            tables.append(cells)
            marks = marks[~is_inside]
    if not tables and marks.is_glyph.any():
        tables = [_Grid.unruled(marks, writing).cells(marks, writing)]
    return in_reading_order(
        filter(None, tables), lambda cells: (*cells[0][0].box[:2], *cells[-1][-1].box[2:])
    )


@dataclass(frozen=True)
class _Grid:
    rows: list[Border]
    columns: list[Border]

    @classmethod
    def of(cls, horizontal: list[Rule], vertical: list[Rule], writing: Writing) -> Self:
        height, (bottom, right) = writing.height, writing.ink.shape
        rows = drawn_borders(horizontal, vertical, right, height)
        columns = drawn_borders(vertical, horizontal, bottom, height)
        pitch = np.median(np.diff([row.curve.position for row in rows])) if rows[1:] else height
        return cls(
            with_outer_borders(rows, columns, right, height, reach=min(float(pitch), 4 * height)),
            with_outer_borders(columns, rows, bottom, height, reach=right),
        )

    @classmethod
    def unruled(cls, marks: Components, writing: Writing) -> Self:
        slope, far = find_segments(marks)[0].slope, float(sum(writing.ink.shape))
        rows, columns = (
            [straight_border(place, way * slope, far) for place in (-far, 2 * far)]
            for way in (1, -1)
        )
        return cls(rows, columns)

    @property
    def cell_area(self) -> float:
        spans = (way[-1].curve.position - way[0].curve.position for way in vars(self).values())
        return float(np.prod(list(spans))) / (len(self.rows) - 1) / (len(self.columns) - 1)

    @property
    def is_boxed(self) -> bool:
        """Whether rules close at least two cells."""
        rows, columns = (sum(bool(border.drawn) for border in way) for way in vars(self).values())
        return min(rows, columns) >= 2 and rows + columns > 4

    def holds(self, marks: Components) -> Flags:
        row, column = self._places(marks)
        is_inside = (row >= 0) & (row < len(self.rows) - 1)
        return is_inside & (column >= 0) & (column < len(self.columns) - 1)

    def cells(self, marks: Components, writing: Writing) -> Cells:
        grid, height = self, writing.height
        if marks.is_glyph.any():
            height = marks.typical(marks.height)
            if sum(bool(border.drawn) for border in self.columns[1:-1]) < 2:
                grid = self._with_gutters(marks, height)
            marks = marks[~grid._is_rule(marks, height)]
            marks = marks.cut(grid._bridges(marks, height))
            if np.diff([row.curve.position for row in grid.rows]).max() > 4 * height:
                marks = cut_between_lines(marks)
        xs, ys = intersections(*([border.curve for border in way] for way in vars(grid).values()))
        shape = len(grid.rows) - 1, len(grid.columns) - 1
        contents = solid = grid._contents(marks, height)
        if len(contents) > _NEARLY_FULL * shape[0] * shape[1]:
            # Here a faint mark the size of a value is more likely that value than show-through.
            contents = grid._contents(grid._faint_values(writing.faint, height), height) | solid

        table: list[list[Cell]] = []
        for r in range(shape[0]):
            cells = [
                Cell(
                    (xs[r, c], ys[r, c], xs[r + 1, c + 1], ys[r + 1, c + 1]),
                    contents.get(number, []),
                    is_faint=number in contents and number not in solid,
                )
                for c, number in enumerate(range(r * shape[1], (r + 1) * shape[1]))
            ]
            is_ruled = is_ruled_through(grid.rows[r : r + 2], grid.columns, ys[r : r + 2])
            if is_ruled or any(cell.is_written for cell in cells):
                table += _unruled_rows(cells, is_ruled, is_header=not table and shape[0] > 1)
        kept = [
            c
            for c in range(shape[1])
            if is_ruled_through(grid.columns[c : c + 2], grid.rows, xs.T[c : c + 2])
            or any(cells[c].is_written for cells in table)
        ]
        return [[cells[c] for c in kept] for cells in table if kept]

    def _faint_values(self, faint: Components, height: float) -> Components:
        """Those of about a character's size, well inside a cell."""
        is_sized = (faint.size > _SMALLEST_VALUE * height) & (faint.size < 2 * height)
        faint = faint[self.holds(faint) & is_sized]
        return faint[np.min(np.abs(self._to_borders(faint)), axis=0) > height / 3]

    def _offsets(self, marks: Components) -> tuple[Floats, Floats]:
        """How far each mark's centre is below each row border, and right of each column border."""
        x, y = marks.x, marks.y
        below = np.array([y - border.curve.at(x) for border in self.rows])
        return below, np.array([x - border.curve.at(y) for border in self.columns])

    def _places(self, marks: Components) -> tuple[Indices, Indices]:
        below, beyond = self._offsets(marks)
        return (below > 0).sum(axis=0) - 1, (beyond > 0).sum(axis=0) - 1

    def _contents(self, marks: Components, height: float) -> dict[int, list[Segment]]:
        """The lines of writing in each cell that has any, with cells numbered row by row."""
        row, column = self._places(marks)
        column = self._strays_returned(marks, row, column, height)
        shape = len(self.rows) - 1, len(self.columns) - 1
        cell_of = np.zeros(int(marks.label.max(initial=0)) + 1, np.intp)
        cell_of[marks.label] = np.ravel_multi_index((row, column), shape, mode="clip")

        def is_parted(marks: Components, one: Indices, other: Indices) -> Flags:
            return np.asarray(cell_of[marks.label[one]] != cell_of[marks.label[other]])

        found: dict[int, list[Segment]] = {}
        for segment in find_segments(marks, is_parted):
            cell = int(cell_of[segment.marks.label[0]])
            # Short values say little about the slope, which a rule shows plainly.
            if (border := self.rows[cell // shape[1] + 1]).drawn:
                x, reach = segment.marks.x[0], 3 * height
                rise = float(np.diff(border.curve.at([x - reach, x + reach]))[0])
                segment = Segment(segment.marks, rise / (2 * reach))
            found.setdefault(cell, []).append(segment)
        return {cell: lines for cell, parts in found.items() if (lines := _lines(parts, height))}

    def _with_gutters(self, marks: Components, height: float) -> Self:
        """With a border in each white strip that runs down nearly all the rows."""
        marks = marks[marks.size > _SMALLEST_VALUE * height]
        rows = join_rows(find_segments(marks))
        guide = next((border for border in self.columns if border.drawn), self.columns[0])
        origin = np.floor((marks.left - guide.curve.at(marks.y)).min())
        cover = np.zeros((len(rows), int(np.ptp(marks.box[::2]) + np.ptp(marks.y)) + 2), bool)
        for covered, row in zip(cover, rows, strict=True):
            part = Segment.joined(row).marks
            lefts = (part.left - guide.curve.at(part.y) - origin).astype(int)
            for left, width in zip(lefts, part.width, strict=True):
                covered[max(left - round(height / 3), 0) : left + width + round(height / 3)] = True
        # A title or one long value may run across a gutter.
        is_white = cover.sum(axis=0) <= len(rows) // 5
        edges = runs_of(is_white)
        drawn = [b.curve.position - guide.curve.position - origin for b in self.columns if b.drawn]
        columns, narrowest = list(self.columns), (_NARROWEST_GUTTER - 2 / 3) * height
        for start, stop in edges[(edges[:, 0] > 0) & (edges[:, 1] < cover.shape[1])]:
            depths = cover[:, start:stop].sum(axis=0)
            # A column with few values lies inside the strip, and leaves each side of it clear.
            clear = [run for run in start + runs_of(depths == 0) if np.ptp(run) > narrowest]
            for left, right in clear if clear[1:] else [(start, stop)]:
                is_ruled = any(left - height < place < right + height for place in drawn)
                if right - left > narrowest and not is_ruled:
                    depths = cover[:, left:right].sum(axis=0)
                    middle = left + np.median(np.flatnonzero(depths == depths.min()))
                    columns.append(guide.shifted(origin + middle))
        return replace(self, columns=sorted(columns, key=lambda border: border.curve.position))

    def _to_borders(self, marks: Components) -> list[Floats]:
        """The offset of each mark from the nearest row border, and from the nearest column's."""
        return [
            np.take_along_axis(offsets, abs(offsets).argmin(axis=0)[None], 0)[0]
            for offsets in self._offsets(marks)
        ]

    def _is_rule(self, marks: Components, height: float) -> Flags:
        """Which marks are plain strokes along a border: rules too uneven to have been traced."""
        to_row, to_column = (abs(offsets) < height / 3 for offsets in self._to_borders(marks))
        is_along = to_row & (marks.width > 4 * marks.height)
        is_along |= to_column & (marks.height > 4 * marks.width)
        return np.asarray(is_along & (marks.size > 1.8 * height))

    def _bridges(self, marks: Components, height: float) -> dict[int, tuple[float, bool]]:
        """Where to cut marks in which the writing of two cells touches."""
        cuts: dict[int, tuple[float, bool]] = {}
        sizes = marks.height, marks.width
        for vertical, offsets in enumerate(self._to_borders(marks)):
            is_bridge = sizes[vertical] / 2 - abs(offsets) > 0.55 * height
            is_bridge &= sizes[vertical] > 1.7 * height
            places = (marks.x if vertical else marks.y) - offsets
            cuts |= {int(n): (places[n], bool(vertical)) for n in np.flatnonzero(is_bridge)}
        return cuts

    def _strays_returned(
        self, marks: Components, row: Indices, column: Indices, height: float
    ) -> Indices:
        """A value that runs over a border, or over a place where none is drawn, stays whole."""
        column, xs, ys = column.copy(), marks.x, marks.y
        for band, number in product(members(row), range(1, len(self.columns) - 1)):
            both = band[(column[band] == number - 1) | (column[band] == number)]
            both, border = both[np.argsort(xs[both])], self.columns[number]
            split = int((column[both] < number).sum())
            if not 0 < split < len(both) or np.ptp(ys[both]) > 1.2 * height:
                continue
            gaps = marks.left[both[1:]] - np.maximum.accumulate(marks.right[both[:-1]])
            if gaps[split - 1] > 0.4 * height:
                continue
            if border.is_drawn_at(ys[both[0]]):
                offsets = abs(xs[both] - border.curve.at(ys[both]))
                split = _clearer_split(split, gaps / height, offsets < 0.45 * height)
            else:
                split = len(both)
            column[both] = number - (np.arange(len(both)) < split)
        return column


def _lines(segments: list[Segment], height: float) -> list[Segment]:
    """The lines of writing in one cell, without its specks."""
    boxes = np.array([segment.marks.box for segment in segments])
    sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    large = list(compress(segments, sizes >= _SMALLEST_VALUE * height))
    if not large[1:]:
        return large
    if np.ptp(Segment.joined(large).marks.box[1::2]) < _ONE_LINE * height:
        return [Segment.joined(large)]
    # Beside writing, a lone dash or dot is a smudge or what is left of a rule.
    tallest = max(segment.height for segment in large)
    kept = [segment for segment in large if len(segment.glyphs) > 1 or segment.height > tallest / 2]
    return [Segment.joined(row) for row in join_rows(kept)]


def _clearer_split(split: int, gaps: Floats, is_on_rule: Flags) -> int:
    """Marks on a rule go with whichever neighbours are clearly the closer."""
    gaps, best = np.concatenate([[2], gaps, [2]]), split
    for step in (1, -1):
        at = split
        while 0 < at < len(is_on_rule) and is_on_rule[min(at, at + step)]:
            at += step
            if gaps[at] > max(gaps[split], 0) + 0.5 and gaps[at] > gaps[best]:
                best = at
    return best


def _unruled_rows(cells: list[Cell], is_ruled: bool, is_header: bool) -> Cells:
    """A ruled row as several, if it holds lines of writing that each run across many cells."""
    most = max(len(cell.segments) for cell in cells)
    if most < (4 if is_header else 2):
        return [cells]
    column_of = {segment: c for c, cell in enumerate(cells) for segment in cell.segments}
    lines = join_rows(list(column_of))
    written = len(set(column_of.values()))
    if is_ruled and most < 5 and sum(len(line) >= max(2, written / 2) for line in lines) < 2:
        return [cells]
    table = []
    for line in lines:
        _, top, _, bottom = Segment.joined(line).marks.box
        boxes = [(cell.box[0], top, cell.box[2], bottom) for cell in cells]
        table.append([Cell(b, [s for s in line if column_of[s] == c]) for c, b in enumerate(boxes)])
    return table
