"""Tables: rules give the rows and columns, and white space gives those that are not ruled."""

from dataclasses import dataclass, field, replace
from itertools import compress, product
from typing import Self

import numpy as np

from glyphmatch.imaging.components import (
    Components,
    Flags,
    Floats,
    Indices,
    connected_groups,
    members,
    weighted_median,
)
from glyphmatch.imaging.rules import Rule, crossings, intersections
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.lines import Segment, cut_between_lines, find_segments, join_rows

# In heights of the writing.
_NARROWEST_CELL, _NARROWEST_GUTTER, _SMALLEST_VALUE = 0.6, 1.1, 0.4
_SURELY_DRAWN = 30  # ink, of 255
_NEARLY_FULL = 0.7
_LEAST_COVER = 0.4  # of the table's width or height, for a rule to part rows or columns


@dataclass(frozen=True)
class Cell:
    box: tuple[float, float, float, float]
    segments: list[Segment] = field(default_factory=list)
    """One for each line of writing in it."""


Cells = list[list[Cell]]


def find_tables(writing: Writing) -> list[Cells]:
    """From the top of the page down. If no table is ruled, all the writing is taken for one."""
    marks, tables = writing.marks, list[Cells]()
    grids = [_Grid.of(*group, writing) for group in _ruled_groups(writing)]
    for grid in sorted(grids, key=lambda grid: (not grid.is_boxed, grid.cell_area)):
        is_inside = grid.holds(marks)
        cells = grid.cells(marks[is_inside], writing)
        # Underlines and frames are common, so a table with no boxes must show itself by its values.
        full_rows = sum(sum(bool(cell.segments) for cell in row) > 1 for row in cells)
        is_written = any(cell.segments for row in cells for cell in row)
        if (is_written or len(cells) > 2) if grid.is_boxed else full_rows > 1 + bool(tables):
            tables.append(cells)
            marks = marks[~is_inside]
    if not tables and marks.is_glyph.any():
        tables = [_Grid.unruled(marks, writing).cells(marks, writing)]
    return sorted(filter(None, tables), key=lambda cells: cells[0][0].box[1::-1])


def _ruled_groups(writing: Writing) -> list[tuple[list[Rule], list[Rule]]]:
    """Rules that meet, or that run side by side and end at no other rule."""
    rules = writing.horizontal + writing.vertical
    if not rules:
        return []
    # Rules on the other side of the sheet show through.
    usual = weighted_median([rule.strength for rule in rules], [rule.length for rule in rules])
    horizontal, vertical = (
        [rule for rule in way if rule.strength > min(usual / 4, _SURELY_DRAWN)]
        for way in (writing.horizontal, writing.vertical)
    )
    rules, count = horizontal + vertical, len(horizontal)
    across, down = np.nonzero(crossings(horizontal, vertical, writing.height / 2))
    start, stop, position = np.array([(r.start, r.stop, r.position) for r in rules]).T
    is_vertical, is_open = np.arange(len(rules)) >= count, stop - start > 3 * writing.height
    for rule, other in ((across, down + count), (down + count, across)):
        to_end = np.minimum(abs(position[other] - start[rule]), abs(position[other] - stop[rule]))
        is_open[rule[to_end < 0.05 * (stop - start)[rule] + writing.height / 2]] = False
    loose = np.flatnonzero(is_open)
    start, stop, way = start[loose], stop[loose], is_vertical[loose]
    shared = np.minimum.outer(stop, stop) - np.maximum.outer(start, start)
    is_parallel = shared > 0.6 * np.maximum.outer(stop - start, stop - start)
    one, other = loose[np.array(np.nonzero(is_parallel & (way[:, None] == way)))]
    groups = connected_groups(len(rules), np.append(across, one), np.append(down + count, other))
    return [
        ([rules[n] for n in group if n < count], [rules[n] for n in group if n >= count])
        for group in members(groups)
        if len(group) > 1
    ]


@dataclass(frozen=True)
class _Border:
    """Between two rows or two columns, for the whole length of the table."""

    curve: Rule
    drawn: tuple[Rule, ...] = ()
    """The rules that lie on it, if any."""

    def shifted(self, by: float) -> Self:
        return type(self)(replace(self.curve, across=self.curve.across + by))

    def is_drawn_at(self, along: float) -> bool:
        return any(rule.start <= along <= rule.stop for rule in self.drawn)


@dataclass(frozen=True)
class _Grid:
    rows: list[_Border]
    columns: list[_Border]

    @classmethod
    def of(cls, horizontal: list[Rule], vertical: list[Rule], writing: Writing) -> Self:
        height, (bottom, right) = writing.height, writing.ink.shape
        rows = _borders(horizontal, vertical, right, height)
        columns = _borders(vertical, horizontal, bottom, height)
        pitch = np.median(np.diff([row.curve.position for row in rows])) if rows[1:] else height
        return cls(
            _closed(rows, columns, right, height, reach=min(float(pitch), 4 * height)),
            _closed(columns, rows, bottom, height, reach=right),
        )

    @classmethod
    def unruled(cls, marks: Components, writing: Writing) -> Self:
        slope, far = find_segments(marks)[0].slope, float(sum(writing.ink.shape))
        rows, columns = (
            [_straight(place, way * slope, far) for place in (-far, 2 * far)] for way in (1, -1)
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
        contents = grid._contents(marks, height)
        if len(contents) > _NEARLY_FULL * shape[0] * shape[1]:
            # Here a faint mark the size of a value is more likely that value than show-through.
            faint = writing.faint[grid.holds(writing.faint) & (writing.faint.size < 2 * height)]
            faint = faint[np.min(np.abs(grid._to_borders(faint)), axis=0) > height / 3]
            contents = grid._contents(faint, height) | contents

        table = []
        for r in range(shape[0]):
            cells = [
                Cell(
                    (xs[r, c], ys[r, c], xs[r + 1, c + 1], ys[r + 1, c + 1]),
                    contents.get(r * shape[1] + c, []),
                )
                for c in range(shape[1])
            ]
            is_ruled = _is_ruled(grid.rows[r : r + 2], grid.columns, ys[r : r + 2])
            if is_ruled or any(cell.segments for cell in cells):
                table += _unruled_rows(cells, is_header=not table and shape[0] > 1)
        kept = [
            c
            for c in range(shape[1])
            if _is_ruled(grid.columns[c : c + 2], grid.rows, xs.T[c : c + 2])
            or any(cells[c].segments for cells in table)
        ]
        return [[cells[c] for c in kept] for cells in table if kept]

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
            left, top, right, bottom = segment.marks.box
            if max(right - left, bottom - top) >= _SMALLEST_VALUE * height:
                found.setdefault(int(cell_of[segment.marks.label[0]]), []).append(segment)
        for cell, segments in found.items():
            if segments[1:]:
                # Beside writing, a lone dash or dot is a smudge or what is left of a rule.
                tallest = max(segment.height for segment in segments)
                kept = [s for s in segments if len(s.glyphs) > 1 or s.height > tallest / 2]
                found[cell] = [Segment.joined(row) for row in join_rows(kept)]
        return found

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
        edges = np.flatnonzero(np.diff(is_white, prepend=False, append=False)).reshape(-1, 2)
        drawn = [b.curve.position - guide.curve.position - origin for b in self.columns if b.drawn]
        columns = list(self.columns)
        for start, stop in edges[(edges[:, 0] > 0) & (edges[:, 1] < cover.shape[1])]:
            is_ruled = any(start - height < place < stop + height for place in drawn)
            if stop - start > (_NARROWEST_GUTTER - 2 / 3) * height and not is_ruled:
                depths = cover[:, start:stop].sum(axis=0)
                middle = start + np.median(np.flatnonzero(depths == depths.min()))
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
        cuts, sizes = {}, (marks.height, marks.width)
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


def _is_ruled(sides: list[_Border], crossing: list[_Border], corners: Floats) -> bool:
    """Whether a row or column is drawn, and is not just the space beside a table."""
    runs_through = [
        border.is_drawn_at(middle)
        for border, middle in zip(crossing, corners.mean(axis=0), strict=True)
        if border.drawn
    ]
    return all(side.drawn for side in sides) and 2 * sum(runs_through) >= len(runs_through)


def _straight(place: float, slope: float, length: float) -> _Border:
    along = np.array([0, length / 2, length])
    return _Border(Rule(along, place + slope * along, 0, 0))


def _borders(rules: list[Rule], crossing: list[Rule], limit: int, height: float) -> list[_Border]:
    """Rules, with their pieces and doubles gathered. A short one bends as its neighbour does."""
    along, borders = np.linspace(0, limit, limit // 16 + 2), list[_Border]()
    for rule in sorted(rules, key=lambda rule: -rule.length):
        across = rule.at(along)
        if borders:
            offsets = [np.median(rule.across - border.curve.at(rule.along)) for border in borders]
            nearest = int(np.abs(offsets).argmin())
            guide, drawn = borders[nearest].curve, borders[nearest].drawn
            if abs(offsets[nearest]) < _NARROWEST_CELL * height:
                borders[nearest] = _Border(guide, (*drawn, rule))
                continue
            across = guide.across + np.interp(along, rule.along, rule.across - guide.at(rule.along))
        borders.append(_Border(replace(rule, along=along, across=across), (rule,)))
    places = [rule.position for rule in crossing]
    span = max(np.ptp(places or [0]), max((rule.length for rule in rules), default=0))
    covers = np.array([sum(rule.length for rule in border.drawn) for border in borders]) / span
    if covers.max(initial=0) < 0.7:
        return []
    borders = list(compress(borders, covers > _LEAST_COVER))
    return sorted(borders, key=lambda border: border.curve.position)


def _closed(
    borders: list[_Border], crossing: list[_Border], limit: int, height: float, reach: float
) -> list[_Border]:
    """With a border on each side that is open: where the crossing rules end, or within reach."""
    if (borders and len(crossing) < 2) or not crossing:
        borders = borders or [_straight(0, 0, limit)]
        return [borders[0].shifted(-reach), *borders, borders[-1].shifted(reach)]
    starts = [min(rule.start for rule in border.drawn) for border in crossing]
    stops = [max(rule.stop for rule in border.drawn) for border in crossing]
    places = [border.curve.position for border in crossing]
    curve = crossing[0].curve
    slope = (curve.across[0] - curve.across[-1]) / curve.length
    guides = borders or [_straight(0, slope, limit)]
    before = float(np.median(starts - guides[0].curve.at(places)))
    after = float(np.median(stops - guides[-1].curve.at(places)))
    first = [guides[0].shifted(before)] if before < -height or not borders else []
    last = [guides[-1].shifted(after)] if after > height or not borders else []
    closed = [*first, *borders, *last]
    return closed if closed[1:] else [*closed, closed[0].shifted(height)]


def _unruled_rows(cells: list[Cell], is_header: bool) -> Cells:
    """A ruled row as several, if it holds lines of writing that each run across many cells."""
    most = max(len(cell.segments) for cell in cells)
    if most < (4 if is_header else 2):
        return [cells]
    column_of = {segment: c for c, cell in enumerate(cells) for segment in cell.segments}
    lines = join_rows(list(column_of))
    written = len(set(column_of.values()))
    if most < 5 and sum(len(line) >= max(2, written / 2) for line in lines) < 2:
        return [cells]
    table = []
    for line in lines:
        _, top, _, bottom = Segment.joined(line).marks.box
        boxes = [(cell.box[0], top, cell.box[2], bottom) for cell in cells]
        table.append([Cell(b, [s for s in line if column_of[s] == c]) for c, b in enumerate(boxes)])
    return table
