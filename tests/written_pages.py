"""Seeded imitations of photographed handwriting, made from labelled 28 x 28 characters."""

import io
from dataclasses import dataclass, replace
from itertools import repeat

import cv2
import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Style:
    """Lengths are shares of the characters' height, unless they say otherwise."""

    height: int = 60  # pixels
    lines: int = 3
    per_line: int = 8
    size: tuple[int, int] | None = None  # the picture's width and height; None fits the text
    margin: float = 1.2
    pen: float | None = 0.07  # None keeps the source's own strokes
    smallest: float = 0.88
    darkness: float = 0.8
    light_on_dark: bool = False
    shadow: bool = False
    tilt: float = 0.0  # the most, in degrees
    perspective: bool = False
    paper: str = "plain"  # or ruled, squared, boxes (sharing sides), separate boxes
    rule_darkness: float = 0.3
    broken: float = 0.0  # the share of characters in several strokes
    touching: float = 0.0  # the share of characters that touch the one before
    specks: int = 0
    desk: bool = False
    blur: float = 0.012
    noise: float = 3.0  # grey levels
    jpeg: int = 85


_ONE = Style(lines=1, per_line=1)
CONDITIONS = {
    "plain": Style(),
    "source strokes": Style(pen=None),
    "light on dark": Style(light_on_dark=True),
    "shadow and colour cast": Style(shadow=True),
    "thin pen": Style(pen=0.022, height=100, blur=0.006),
    "thick marker": Style(pen=0.16),
    "faint pencil": Style(pen=0.04, darkness=0.3),
    "uneven sizes": Style(smallest=0.55),
    "tilt": Style(tilt=10),
    "perspective": Style(tilt=4, perspective=True),
    "ruled": Style(paper="ruled"),
    "ruled in black": Style(paper="ruled", rule_darkness=0.85),
    "squared": Style(paper="squared"),
    "squared in black": Style(paper="squared", rule_darkness=0.8),
    "boxes": Style(paper="boxes", rule_darkness=0.85),
    "separate boxes": Style(paper="separate boxes", rule_darkness=0.85),
    "several strokes": Style(broken=0.5),
    "touching": Style(touching=0.25),
    "specks": Style(specks=80),
    "desk": Style(desk=True, tilt=5),
    "blur, noise and JPEG": Style(blur=0.035, noise=10, jpeg=35),
    "small": Style(height=18, pen=0.1, blur=0.03),
    "one character": replace(_ONE, height=200, margin=0.5),
    "28 pixels": replace(_ONE, height=20, pen=None, size=(28, 28)),
    "tight crop": replace(_ONE, margin=0, pen=0.1),
    "tight line": Style(lines=1, margin=0),
}


def mixed_style(rng):
    """Several conditions at once."""
    paper = rng.choice(["plain", "plain", "ruled", "squared", "boxes", "separate boxes"])
    light_on_dark = rng.random() < 0.12
    return Style(
        height=int(rng.integers(36, 110)),
        lines=int(rng.integers(1, 5)),
        per_line=int(rng.integers(4, 11)),
        pen=rng.uniform(0.04, 0.13),
        darkness=rng.uniform(0.55, 0.9),
        light_on_dark=light_on_dark,
        shadow=rng.random() < 0.6,
        tilt=rng.choice([2, 10]),
        perspective=rng.random() < 0.4,
        paper=str(paper),
        rule_darkness=rng.uniform(0.4, 0.9) if "boxes" in paper else rng.uniform(0.15, 0.45),
        broken=0.1,
        touching=0.05,
        specks=int(rng.integers(0, 30)),
        desk=not light_on_dark and rng.random() < 0.3,
        blur=rng.uniform(0.008, 0.022),
        noise=rng.uniform(2, 7),
        jpeg=int(rng.integers(50, 95)),
    )


def write_page(images, labels, style, rng):
    """(an RGB picture, its text), with characters drawn at random from `images`."""
    drawn = (int(rng.integers(len(images))) for _ in repeat(None))
    usable = (row for row in drawn if not (style.pen and _is_blotted(images[row])))
    rows = np.fromiter(usable, int, style.lines * style.per_line).reshape(style.lines, -1)
    placed, cells, text = _lay_out(images[rows], labels[rows], style, rng)
    ink, origin = _inked(placed, cells, style)
    rules = _printed(ink.shape, cells, origin, style, rng)
    for _ in range(style.specks):
        centre = rng.integers(ink.shape[::-1]).tolist()
        radius = round(style.height * rng.uniform(0.01, 0.045))
        cv2.circle(ink, centre, radius, rng.uniform(0.4, 1), cv2.FILLED)
    return _photographed(_coloured(ink, rules, style, rng), style, rng), text


def retraced(images, height, pen, rng):
    """The ink of one of the characters, from 0 to 1."""
    usable = (image for image in rng.permutation(images) if not _is_blotted(image))
    return _character(next(usable), Style(height=height, pen=pen), rng)


def photograph(ink, style, rng):
    return _photographed(_coloured(ink, np.zeros_like(ink), style, rng), style, rng)


def character_errors(read, truth):
    """Edit distance, without spaces or case."""
    read, truth = ("".join(text.split()).upper() for text in (read, truth))
    row = list(range(len(truth) + 1))
    for i, got in enumerate(read, 1):
        above, row = row, [i]
        for j, wanted in enumerate(truth):
            row.append(min(above[j] + (got != wanted), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def _lay_out(images, labels, style, rng):
    """Characters as (left, top, ink), the corners of any boxes, and the text."""
    height, boxed = style.height, "boxes" in style.paper
    pitch = round(height * (1.75 if style.paper == "separate boxes" else 1.5))
    placed, cells, lines = [], [], []
    for number, line in enumerate(zip(images, labels, strict=True)):
        x, y, text, touched = 0, 2 * height * number, "", True
        for image, label in zip(*line, strict=True):
            ink = _character(image, style, rng)
            top = y + round((height - len(ink)) / 2 + height * rng.normal(0, 0.06))
            if len(text.rpartition(" ")[2]) >= 3 and rng.random() < 0.35:
                cells += [(x, y)] * boxed
                x, text, touched = x + (pitch if boxed else round(1.1 * height)), text + " ", True
            if boxed:
                cells.append((x, y))
                left = x + round((height - ink.shape[1]) / 2 + height * rng.normal(0, 0.08))
                x += pitch
            else:
                touched = not touched and rng.random() < style.touching
                left = _touching(placed[-1], top, ink) if touched else x
                x = left + ink.shape[1] + round(height * rng.uniform(0.12, 0.4))
                touched |= text[-1:] in " "
            placed.append((left, top, ink))
            text += str(label)
        lines.append(text)
    return placed, cells, "\n".join(lines)


def _touching(before, top, ink):
    """The rightmost position at which `ink` meets the character before it."""
    left, earlier_top, earlier = before
    ends = {earlier_top + y: np.flatnonzero(row > 0.5) for y, row in enumerate(earlier)}
    reaches = [
        ends[top + y][-1] - np.argmax(row > 0.5)
        for y, row in enumerate(ink)
        if len(ends.get(top + y, ())) and row.max() > 0.5
    ]
    return left + max(reaches, default=earlier.shape[1])


def _enlarged(image):
    """The image four times as large, and its shape."""
    large = cv2.resize(np.pad(image, 4), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    return large, (cv2.GaussianBlur(large, (0, 0), 1.5) > 0.5 * large.max()).astype(np.uint8)


def _is_blotted(image):
    """Retracing would turn a loop that is filled with ink into a line, and a 6 into an L."""
    _, shape = _enlarged(image)
    return cv2.distanceTransform(shape, cv2.DIST_L2, 5).max() > max(cv2.boundingRect(shape)[2:]) / 8


def _character(image, style, rng):
    """One character's ink from 0 to 1, retraced with the style's pen."""
    large, shape = _enlarged(image)
    size = max(cv2.boundingRect(shape)[2:])
    if style.pen:
        distance = cv2.distanceTransform(1 - _skeleton(shape), cv2.DIST_L2, 5)
        ink = np.clip(style.pen * size / 2 + 0.5 - distance, 0, 1)
    else:
        ink = large.astype(np.float32) / large.max()
    if rng.random() < style.broken:
        points = cv2.findNonZero(shape).reshape(-1, 2)
        for point in points[rng.integers(len(points), size=2)]:
            cv2.circle(ink, point.tolist(), round(size * ((style.pen or 0.12) / 2 + 0.03)), 0, -1)
    scale = style.height / size * rng.uniform(style.smallest, 1.08)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    ink = cv2.resize(
        cv2.GaussianBlur(ink, (0, 0), 0.6), None, fx=scale, fy=scale, interpolation=method
    )
    x, y, width, height = cv2.boundingRect((ink > 0.2).astype(np.uint8))
    ink = ink[y : y + height, x : x + width]
    pressure = cv2.resize(rng.uniform(0.7, 1, (4, 4)).astype(np.float32), (width, height))
    return ink * pressure


def _thinning_tables():
    """Zhang and Suen's two tests for a removable pixel, for each ring of eight neighbours."""
    ring = (np.arange(256)[:, None] >> np.arange(8)) & 1
    rises = (ring < np.roll(ring, -1, axis=1)).sum(axis=1)
    is_edge = (rises == 1) & (ring.sum(axis=1) >= 3) & (ring.sum(axis=1) <= 6)
    north, east, south, west = ring[:, ::2].T
    inner = (east & south & (north | west), north & west & (east | south))
    return [np.uint8(~is_edge | (corner == 1)) for corner in inner]


_STAYS = _thinning_tables()
_RING = np.float32([[128, 1, 2], [64, 0, 4], [32, 16, 8]])


def _skeleton(shape):
    while True:
        before = shape
        for stays in _STAYS:
            shape = shape & cv2.LUT(cv2.filter2D(shape, -1, _RING), stays)
        if np.array_equal(shape, before):
            return shape


def _inked(placed, cells, style):
    """The page's ink, and where the layout's origin lies on it."""
    corners = [(x, y) for x, y, _ in placed]
    corners += [(x + ink.shape[1], y + ink.shape[0]) for x, y, ink in placed]
    corners += [(x + side, y + side) for x, y in cells for side in (0, style.height)]
    low, extent = np.min(corners, axis=0), np.ptp(corners, axis=0)
    size = np.maximum(style.size or extent + round(2 * style.margin * style.height), extent)
    origin = (size - extent) // 2 - low
    page = np.zeros(size[::-1], np.float32)
    for x, y, ink in placed:
        area = page[origin[1] + y :, origin[0] + x :][: ink.shape[0], : ink.shape[1]]
        np.maximum(area, ink, out=area)
    return page, origin


def _printed(shape, cells, origin, style, rng):
    rules, height = np.zeros(shape, np.float32), style.height
    weight = max(1, round(height * rng.uniform(0.02, 0.04)))
    if style.paper in ("ruled", "squared"):
        step = 2 * height if style.paper == "ruled" else round(height * rng.uniform(0.6, 1.4))
        first = origin[1] + round(height * rng.uniform(0.88, 1.1))
        rules[(np.arange(shape[0]) - first) % step < weight] = 1
        if style.paper == "squared":
            rules[:, (np.arange(shape[1]) - rng.integers(step)) % step < weight] = 1
    side = round(1.5 * height)
    for corner in cells:
        x, y = origin + corner - (side - height) // 2
        box = rules[y : y + side + weight, x : x + side + weight]
        box[:weight] = box[-weight:] = box[:, :weight] = box[:, -weight:] = 1
    return rules


def _coloured(ink, rules, style, rng):
    pen = np.float32([[1, 1, 1], [1.05, 1.05, 0.55], [0.5, 1.1, 1.1]])[
        rng.choice(3, p=[0.5, 0.4, 0.1])
    ]
    light = 1 - np.minimum(ink[..., None] * pen * np.float32(style.darkness), 1)
    light *= 1 - rules[..., None] * np.float32(style.rule_darkness)
    if style.light_on_dark:
        return 240 - light * np.float32(rng.uniform(180, 235))
    return light * np.float32(rng.uniform(190, 250))


def _photographed(page, style, rng):
    if style.tilt or style.desk:
        page = _turned(page, style, rng)
    if style.shadow:
        page *= _lighting(page.shape[:2], style, rng)[..., None] * np.float32(
            rng.uniform(0.7, 1, 3)
        )
    page = cv2.GaussianBlur(page, (0, 0), max(style.blur * style.height, 0.3))
    page += style.noise * rng.standard_normal(page.shape[:2], np.float32)[..., None]
    saved = io.BytesIO()
    Image.fromarray(page.clip(0, 255).astype(np.uint8)).save(saved, "JPEG", quality=style.jpeg)
    return Image.open(saved)


def _turned(page, style, rng):
    height, width = page.shape[:2]
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    angle = rng.choice([-1, 1]) * rng.uniform(0.5, 1) * style.tilt
    moved = corners @ cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2].T
    moved += style.perspective * rng.uniform(-0.05, 0.05, (4, 2)) * min(width, height)
    border = style.desk * style.height * rng.uniform(-0.3, 2, (2, 2))
    moved += border[0] - moved.min(axis=0)
    size = (moved.max(axis=0) + border[1]).astype(int)
    turn = cv2.getPerspectiveTransform(corners, np.float32(moved))
    if not style.desk:
        paper = np.median(page[::5, ::5], axis=(0, 1)).tolist()
        return cv2.warpPerspective(page, turn, size, borderValue=paper)
    grain = cv2.resize(rng.standard_normal((size[1] // 5, 12), np.float32), size)
    desk = (rng.uniform(30, 150) * (1 + 0.12 * grain))[..., None] * np.float32([1.2, 0.95, 0.7])
    return cv2.warpPerspective(page, turn, size, desk, borderMode=cv2.BORDER_TRANSPARENT)


def _lighting(shape, style, rng):
    """Uneven light, with the edge of a shadow across the page."""
    uneven = cv2.resize(rng.uniform(0.6, 1, (3, 3)).astype(np.float32), shape[::-1])
    ys, xs = np.indices(shape, np.float32, sparse=True)
    angle, (y, x) = rng.uniform(0, 2 * np.pi), rng.uniform(0.3, 0.7, 2) * shape
    depth = (xs - x) * np.cos(angle) + (ys - y) * np.sin(angle)
    shade = (1 + np.tanh(depth / (style.height * rng.uniform(0.05, 1)))) / 2
    return np.float32(uneven * (1 - rng.uniform(0.3, 0.55) * shade))
