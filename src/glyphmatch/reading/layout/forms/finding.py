"""Finding the places on a template where people are meant to write."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import cv2
import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import measure_contrast, rectangle
from glyphmatch.reading.layout.forms.alignment import resized
from glyphmatch.reading.layout.forms.marks import looks_written, outside, straight_runs, strokes
from glyphmatch.reading.layout.region import Box, in_reading_order
from glyphmatch.reading.results import enclosing

# Sizes are in pixels of the page once it has been brought to this longer side, as A4 at 200 dpi.
_PAGE_SIDE = 2300
_SMALLEST_BOX, _LARGEST_TICK, _TALLEST_BOX = 18, 48, 400
_SHORTEST_LINE, _WRITING_HEIGHT = 110, 62


@dataclass(frozen=True)
class Place:
    box: Box
    boxes: int = 0
    """How many boxes it is made of; none if it is a line to write on."""
    is_tick: bool = False


def find_places(grey: Grey) -> list[Place]:
    """Combs, boxes, tick boxes and underlines, in reading order."""
    scale = _PAGE_SIDE / max(grey.shape)
    mask = strokes(measure_contrast(resized(grey, scale), 31).ink)
    boxes = _innermost(_ruled_boxes(mask) + _lone_boxes(mask))
    rows = _rows_of(boxes, mask)
    is_filled = any(len(row) > 3 and looks_written(*_contents(mask, row)) for row in rows)
    places = []
    for row in rows:
        left, top, right, bottom = box = enclosing(row)
        width, height = right - left, bottom - top
        is_tick = len(row) == 1 and max(width, height) < min(
            1.4 * width, 1.4 * height, _LARGEST_TICK
        )
        if is_tick or len(row) > 2 or not _holds_print(*_contents(mask, row), is_filled):
            places.append(Place(box, len(row), is_tick))
    places += map(Place, _underlines(mask, boxes))
    limits = np.tile(grey.shape[::-1], 2)
    margins = np.array([-6, -6, 6, 6])
    return [
        Place(
            tuple(np.rint((p.box + margins) / scale).clip(0, limits).astype(int).tolist()),
            p.boxes,
            p.is_tick,
        )
        for p in in_reading_order(places, lambda place: place.box)
    ]


def _ruled_boxes(mask: Grey) -> list[Box]:
    """The paper that long rules enclose, with the sides that reach from one rule to the next."""
    rules = straight_runs(straight_runs(mask, 30, gap=3), 70, gap=9, lean=0)
    is_rule = cv2.dilate(rules, rectangle(9, 1)).T > 0
    is_edge = np.diff(is_rule, prepend=~is_rule[:, :1])
    stretches = is_edge.cumsum()
    inked = np.bincount(stretches, cv2.dilate(mask, rectangle(3, 3)).T.ravel() > 0)
    is_side = (inked > 0.9 * np.bincount(stretches))[stretches].reshape(is_rule.shape)
    lines = np.ascontiguousarray((is_rule | is_side).T, np.uint8)
    outlines, links = cv2.findContours(lines, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    return _rectangles(
        [cv2.convexHull(hole) for at, hole in enumerate(outlines) if links[0, at, 3] >= 0], 0.8
    )


def _lone_boxes(mask: Grey) -> list[Box]:
    """Boxes too small to have long rules. They are squarer than any letter, and hollow."""
    outlines, links = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parents = links[0, :, 3] if outlines else np.zeros(0, int)
    areas = np.array([cv2.contourArea(outline) for outline in outlines])
    hollows = np.bincount(parents + 1, areas, len(outlines) + 1)[1:]
    # A box that touches its caption still has a square hole; a crossed one, a square outline.
    shapes = list(compress(outlines, (4 * hollows > areas) | (parents >= 0)))
    boxes = _rectangles(shapes, 0.92)
    return [box for box in boxes if 0.6 * (box[3] - box[1]) < box[2] - box[0] < 90]


def _rectangles(outlines: list[Any], least_fill: float) -> list[Box]:
    boxes = []
    for outline in outlines:
        left, top, width, height = cv2.boundingRect(outline)
        is_sized = min(width, height) >= _SMALLEST_BOX and width / 0.3 > height < _TALLEST_BOX
        if is_sized and cv2.contourArea(outline) > least_fill * np.prod(
            cv2.minAreaRect(outline)[1]
        ):
            boxes.append((left, top, left + width, top + height))
    return boxes


def _innermost(boxes: list[Box]) -> list[Box]:
    """Without the frames around other boxes."""
    edges = np.reshape(boxes, (-1, 4)) * (1, 1, -1, -1)
    holds = (edges[:, None] <= edges).all(axis=2) & (edges[:, None] < edges).any(axis=2)
    return [box for box, is_frame in zip(boxes, holds.any(axis=1), strict=True) if not is_frame]


def _rows_of(boxes: list[Box], mask: Grey) -> list[list[Box]]:
    """Boxes for one character each join their neighbours, to make a comb."""
    rows: list[list[Box]] = []
    for box in sorted(boxes):
        row = next((row for row in rows if _follows(row[-1], box, mask)), None)
        if row:
            row.append(box)
        else:
            rows.append([box])
    return rows


def _follows(before: Box, box: Box, mask: Grey) -> bool:
    height = max(before[3] - before[1], box[3] - box[1])
    overlap = min(before[3], box[3]) - max(before[1], box[1])
    is_narrow = max(before[2] - before[0], box[2] - box[0]) < 1.6 * height
    if not is_narrow or overlap < 0.7 * height:
        return False
    # Writing may hide a box of a comb, but its rule runs on.
    gap, rule = box[0] - before[2], mask[max(box[1] - 8, 0) : box[1] + 4, before[2] : box[0]]
    return gap < 0.6 * height or (gap < 3 * height and bool(rule.any(axis=0).mean() > 0.9))


def _contents(mask: Grey, row: list[Box]) -> tuple[Grey, int]:
    """What the boxes hold, side by side, and their height."""
    _, top, _, bottom = enclosing(row)
    parts = [mask[top + 5 : bottom - 5, left + 3 : right - 3] for left, _, right, _ in row]
    return np.hstack(parts), bottom - top


def _holds_print(marks: Grey, height: int, is_filled: bool) -> bool:
    """A heading lies across the middle of its box. A caption leaves room to write."""
    columns = np.flatnonzero(marks[2 * len(marks) // 5 : 3 * len(marks) // 5 + 1].any(axis=0))
    if len(columns) < 4 or max(columns[0], marks.shape[1] - columns[-1]) > marks.shape[1] / 2:
        return False
    return not (is_filled and looks_written(marks, height))


def _underlines(mask: Grey, boxes: list[Box]) -> list[Box]:
    """Solid or dotted lines that have room above them."""
    thin = outside(mask, cv2.dilate(straight_runs(mask, 9, lean=1, vertical=True), rectangle(3, 1)))
    lines = straight_runs(thin, _SHORTEST_LINE, gap=13)
    for left, top, right, bottom in boxes:
        lines[max(top - 10, 0) : bottom + 10, max(left - 10, 0) : right + 10] = 0
    found = []
    for left, y, width, height, area in cv2.connectedComponentsWithStats(lines)[2][1:].tolist():
        if not _SHORTEST_LINE <= width < 0.75 * mask.shape[1] or area > 14 * width:
            continue
        columns, bottom = np.s_[left : left + width], y + height
        # The serifs of a row of print line up too, but have letters right above or below.
        beside = (
            mask[max(y - 14, 0) : max(y - 2, 1), columns],
            mask[bottom + 1 : bottom + 9, columns],
        )
        if max(ink.any(axis=0).mean() for ink in beside) > 0.3:
            continue
        top = max(y - _WRITING_HEIGHT, 0)
        is_ceiling = np.count_nonzero(mask[top : max(y - 14, 0), columns], axis=1) > 0.25 * width
        top += int(np.flatnonzero(is_ceiling).max(initial=-8)) + 8
        if y - top > 22:
            found.append((left, top, left + width, bottom))
    return found
