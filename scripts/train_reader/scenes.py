"""Generated fields: writing on paper, among rules and neighbours, seen through a poor camera."""

from dataclasses import dataclass
from math import exp, tau
from random import Random

import cv2
import numba
import numpy as np
import texts
from numpy.typing import NDArray
from writing import Hands, Written, scribble, struck_out, typeset, write

from glyphmatch.reading.darkness import darkness, stretched
from glyphmatch.reading.network import HEIGHT, STRIDE, WRITING_HEIGHT

HANDWRITTEN, PRINTED, ILLEGIBLE = range(3)
_WIDEST = 448


@dataclass
class Scene:
    image: NDArray[np.float32]
    characters: str
    boxes: NDArray[np.float32]
    """Left, top, right and bottom of each character."""
    kinds: NDArray[np.int64]
    """HANDWRITTEN, PRINTED or ILLEGIBLE; the last are not to be read."""
    bands: list[tuple[float, float, float, float]]
    """For each whole line of writing: its left, its right, its middle at x=0, and its height."""
    slope: float
    weight: float = 1.0
    """How many scenes this one stands for, if it was picked from many."""


class Generator:
    def __init__(self, hands: Hands, seed: int) -> None:
        self.hands, self.rng = hands, Random(seed)
        noise = np.random.default_rng(seed).standard_normal((256, 1024), np.float32)
        blurred = (cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (0.4, 1.2, 3, 14))
        self.noises = [layer / layer.std() for layer in blurred]

    def framed(self) -> Scene:
        """A line as the recogniser gets it, cropped about as well as the locator can."""
        rng = self.rng
        size = WRITING_HEIGHT * exp(min(max(rng.gauss(0, 0.12), -0.35), 0.28))
        return self._scene(
            size, rng.gauss(0, 1.6), rng.gauss(0, 0.012), margin=(0.3, 1.3), crop=0.6
        )

    def cell(self) -> Scene:
        """A lone character, as it is cut from a table: without its rules, and often blurred."""
        rng = self.rng
        text = texts.single(rng) if rng.random() < 0.4 else texts.figures(rng, 1)
        kind = PRINTED if rng.random() < 0.27 else HANDWRITTEN
        line = typeset(text, self.hands, rng) if kind else write(text, self.hands, rng, whole=0.6)
        defocus = rng.uniform(0.07, 0.24 if kind else 0.15) * (
            rng.random() < (0.8 if kind else 0.1)
        )
        # The locator takes some of the blur for the character.
        size = WRITING_HEIGHT * exp(rng.gauss(0, 0.08) - defocus * rng.uniform(0, 1.4))
        before, after = rng.uniform(0.6, 1.2) * size, rng.uniform(0.6, 1.2) * size
        width = STRIDE * int((before + line.width * size + after) / STRIDE + 1)
        canvas = _Canvas(rng, width, size, HEIGHT / 2 + rng.gauss(0, 1.1), 0)
        boxes = np.array(canvas.draw(line, before))
        left, top, right, bottom = (boxes[0] + 0.35 * size * np.array([-1, -1, 1, 1])).clip(0)
        if rng.random() < 0.06:  # What is left of a rule.
            y = rng.choice((top + 2, bottom - 2))
            canvas.rule(0, y, width, y, worn=rng.random() < 0.5)
        grey = self._photograph(canvas, rng.random() < 0.5, defocus, is_cell=True)
        image = np.zeros(grey.shape, np.float32)
        window = np.s_[int(top) : int(bottom) + 1, int(left) : int(right) + 1]
        image[window] = darkness(grey, int(size * rng.uniform(0.8, 1.1)) + 3)[window]
        return Scene(stretched(image), text, boxes, np.array([kind]), [], 0)

    def unframed(self) -> Scene:
        """A whole field, as the locator gets it."""
        rng = self.rng
        size = HEIGHT * exp(rng.choice((rng.uniform(-1.8, 0), rng.uniform(-1.2, 0.03))))
        offset = (HEIGHT - size) * rng.uniform(-0.55, 0.55) * rng.choice((0.4, 1, 1))
        margin = (0, rng.choice((0.3, 1.5, 3, 150 / size)))
        return self._scene(size, offset, rng.gauss(0, 0.03), margin, crop=0.1, crowding=0.4)

    def _scene(self, size, offset, slope, margin, crop, crowding=0.2) -> Scene:
        rng = self.rng
        while True:
            parts, pitch = self._parts()
            length = sum(part.width + gap for part, _, gap in parts)
            before, after = rng.uniform(*margin) * size, rng.uniform(*margin) * size
            width = 16 * int((before + length * size + after) / 16 + 1)
            if width <= _WIDEST:
                break
        before += rng.random() * (width - before - length * size - after)
        slope *= min(1, 140 / width) if crop < 0.5 else min(3, 140 / width)
        canvas = _Canvas(rng, max(width, 32), size, HEIGHT / 2 + offset - slope * width / 2, slope)
        written = "".join(part.characters for part, kind, _ in parts if kind == HANDWRITTEN)
        odds = 0.36 if set(written[1:]) & set("+×÷=)") else 0.12
        is_drawing = bool(written) and not pitch and rng.random() < odds
        if is_drawing:  # The pen has one width on the screen, whatever the size of the writing.
            canvas.pen = size * min(0.005 * (length + 0.5) * exp(rng.gauss(0, 0.45)), 0.11)
            canvas.press, canvas.dot = 1.0, max(canvas.pen, min(canvas.dot, 1.6 * canvas.pen))
        characters, boxes, kinds, x = "", [], [], before
        for part, kind, gap in parts:
            x += gap * size
            boxes += canvas.draw(_evenly(part, rng) if is_drawing else part, x)
            characters += part.characters
            kinds += [kind] * len(part.characters)
            x += part.width * size
        bands = [_band(boxes, canvas.middle, size)] if boxes else []
        found = characters, np.reshape(boxes, (-1, 4)), np.array(kinds, int), bands, slope
        if is_drawing:
            return Scene(stretched(darkness(self._screen(canvas), int(size) + 3)), *found)
        bounds = self._surround(canvas, before, x, pitch, crop)
        if boxes and size < HEIGHT / 2.6 and rng.random() < 0.1:
            # A second value must be seen, so that the first is not taken for all there is.
            shift = size * rng.uniform(1.2, 2.2) * (-1 if offset > 0 else 1)
            second = write(texts.text(rng) or "0", self.hands, rng)
            if abs(offset + shift) < (HEIGHT - size) / 2:
                bands.append(_band(canvas.draw(second, before, shift), canvas.middle + shift, size))
        elif rng.random() < crowding:
            self._neighbouring_lines(canvas, is_captioned=PRINTED not in kinds[-1:] and bool(kinds))
        is_poor = rng.random() < (0.4 if canvas.pen > size / 45 else 0.15)
        defocus = rng.uniform(0.1, 0.13) * (is_poor and rng.random() < 0.05)
        grey = self._photograph(canvas, is_poor, defocus)
        left, top, right, bottom = bounds
        image = np.zeros(grey.shape, np.float32)
        reach = int(size * rng.uniform(0.6, 1.1)) + 3
        image[top:bottom, left:right] = darkness(grey[top:bottom, left:right], reach)
        return Scene(stretched(image), *found)

    def _parts(self) -> tuple[list[tuple[Written, int, float]], float]:
        """The pieces of a line, each with its kind and the gap before it, and the comb's pitch."""
        rng, hands = self.rng, self.hands
        text, roll = texts.text(rng), rng.random()
        if not text:
            return [(Written(width=rng.uniform(0.5, 7)), HANDWRITTEN, 0)], rng.choice((0, 0, 1.2))
        if roll < (0.3 if text.upper() != text else 0.2 if len(text) == 1 else 0.07):
            return [(typeset(text, hands, rng), PRINTED, 0)], 0
        roll = rng.random()
        if roll < 0.08:
            pitch = rng.uniform(0.85, 1.7)
            return [(write(text[:8].strip(), hands, rng, pitch), HANDWRITTEN, 0)], pitch
        line = write(text, hands, rng)
        if roll < 0.08 + (0.12 if text.isupper() else 0.025):
            caption = _scaled(typeset(texts.caption(rng), hands, rng), rng.uniform(0.5, 1.05), rng)
            if rng.random() < 0.25:  # A code that runs up the margin, cut off by the edges.
                code = typeset(texts.figures(rng, 4), hands, rng)
                shift = (rng.uniform(-0.9, -0.2), rng.uniform(-2.5, 0.6), 0)
                caption.extras += [
                    (p[:, [1, 0, 2]] + shift).astype(np.float32) for p in code.points
                ]
            space = Written(" ", [np.array([[0, 0, 0], [0.5, 1, 0]], np.float32)], width=0.5)
            parts = (
                (caption, PRINTED, 0),
                (space, PRINTED, 0),
                (line, HANDWRITTEN, 3 * rng.random() ** 2),
            )
            return list(parts), 0
        roll = rng.random()
        if roll < 0.02 and len(text) > 2 and set(text) - set("0125689.,-+=×÷/():HINOSXZlosxz "):
            turn = rng.choice(((-1, -1), (-1, -1), (-1, 1)))
            if rng.random() < 0.3:
                return [(_turned(typeset(text, hands, rng), turn), ILLEGIBLE, 0)], 0
            return [(_turned(line, turn), ILLEGIBLE, 0)], 0
        if roll < 0.05 and len(text) == 1:
            return [(self._sideways(1), ILLEGIBLE, 0)], 0
        if roll > 0.965:
            junk = write(rng.choice((texts.number, texts.capitals))(rng)[:4].strip(), hands, rng)
            junk.extras += struck_out(junk, rng)
            junk = rng.choice((junk, junk, junk, scribble(rng), self._sideways(3)))
            parts = [(junk, ILLEGIBLE, 0.3), (line, HANDWRITTEN, 0.3)][: rng.choice((1, 2))]
            return rng.choice((parts, parts[::-1])), 0
        return [(line, HANDWRITTEN, 0)], 0

    def _sideways(self, count: int) -> Written:
        line = write(
            "".join(self.rng.choices("245679ABFGKPRaeh", k=count)), self.hands, self.rng, 1.5
        )
        turn = self.rng.choice((1, -1))
        for points in line.points:
            centre = points[:, :2].mean(axis=0)
            points[:, :2] = (points[:, :2] - centre)[:, ::-1] * (1.3 * turn, -1.3 * turn) + centre
        line.extras = []
        return line

    def _surround(self, canvas: "_Canvas", start, stop, pitch, crop) -> tuple[int, int, int, int]:
        """Adds what a form puts around a value, and returns the edges of the field's image."""
        rng, size = self.rng, canvas.size
        width, middle = canvas.ink.shape[1], canvas.middle + canvas.slope * (start + stop) / 2
        top, bottom = middle - size / 2, middle + size / 2

        def beyond(low: float = -0.05, high: float = 0.6) -> float:
            return size * rng.uniform(low, high)

        left, right = start - beyond(0.08, 1.2), stop + beyond(-0.2, 1.1)
        over, under = top - beyond(), bottom + beyond(-0.12, 0.5)
        roll = rng.random()
        if pitch:
            left, right = start, stop + pitch * size * rng.randrange(3)
            teeth = rng.choice((over, over, under - size * rng.uniform(0.25, 0.6)))
            inset = rng.choice((0, 0, size * rng.uniform(0.04, 0.1)))
            for x in np.arange(left, right + 1, pitch * size):
                for edge in {x - inset, x + inset}:
                    canvas.rule(edge, teeth, edge, under)
            for y in {under, over if teeth == over else under}:
                canvas.rule(left, y, right, y)
        elif roll < 0.3:
            is_closed, is_worn = rng.random() < 0.45, rng.random() < 0.5
            # A short side would be a 1, unless it is weaker than the pen.
            reach = rng.choice((0, width)) if is_closed or is_worn else width
            if is_worn or (under - over < 1.6 * size and not is_closed):
                canvas.rule_shade *= canvas.press * 0.7 * min(canvas.pen / canvas.rule_radius, 1)
            sides = [(x, over - reach, x, under + reach) for x in (left, right)]
            for side in sides + [(left - reach, y, right + reach, y) for y in (over, under)]:
                if is_closed or rng.random() < 0.6:
                    canvas.rule(*side, worn=is_worn and rng.random() < 0.7)
            if rng.random() < 0.12:
                neighbour = write(texts.figures(rng, 2), self.hands, rng)
                at_left = rng.random() < 0.5
                x = (
                    -neighbour.width * size + beyond(0.1, 0.45)
                    if at_left
                    else width - beyond(0.1, 0.3)
                )
                if (left > 0.5 * size) if at_left else (right < width - 0.4 * size):
                    edge = left if at_left else right
                    canvas.rule(edge, 0, edge, HEIGHT)
                    canvas.draw(neighbour, x)
        elif roll < 0.43:
            for y in (bottom + beyond(-0.2, 0.25), top - beyond(-0.1, 0.8))[: rng.choice((1, 2))]:
                canvas.rule(0, y, width, y + rng.gauss(0, 1.5), dotted=rng.random() < 0.25)
        elif roll < 0.47:
            canvas.squares(size * rng.uniform(0.5, 1.5))
        elif roll < 0.485 and stop - start < 3.5 * size:
            canvas.ring((start + stop) / 2, middle, (stop - start) / 2 + beyond(0.25, 0.6))
        elif roll < 0.5:
            canvas.underline(start - beyond(), stop + beyond(), bottom + beyond(0.12, 0.3))
        if rng.random() < 0.06:  # Ruled paper under a printed table; a pen's stroke is darker.
            canvas.rule_shade = canvas.press * rng.uniform(0.1, 0.45)
            y = middle + beyond(-0.5, 0.5)
            canvas.rule(0, y, width, y, worn=rng.random() < 0.5)
        if rng.random() > crop:
            return 0, 0, width, HEIGHT
        edges = (
            left - beyond(0, 0.3),
            over - beyond(0, 0.3),
            right + beyond(0, 0.3),
            under + beyond(0, 0.3),
        )
        left, top, right, bottom = np.clip(edges, 0, (width, HEIGHT) * 2).astype(int)
        return (
            (left, top, right, bottom)
            if min(right - left, bottom - top) > 7
            else (0, 0, width, HEIGHT)
        )

    def _neighbouring_lines(self, canvas: "_Canvas", is_captioned: bool) -> None:
        """Scraps that the edges cut off, and whole lines of print if the value is handwritten."""
        rng, size, width = self.rng, canvas.size, canvas.ink.shape[1]
        middle = canvas.middle + canvas.slope * width / 2
        for side in rng.choice(((-1,), (-1,), (1,), (-1, 1), (-1, -1, 1))):
            printed = rng.random() < 0.6
            text = texts.caption(rng, rng.choice((1, 1, 2, 4))) if printed else texts.text(rng)
            line = (typeset if printed else write)(text, self.hands, rng)
            scale = rng.uniform(0.5, 1) if printed else rng.uniform(0.8, 1.2)
            room = (middle if side < 0 else HEIGHT - middle) - size / 2
            gap = size * rng.uniform(0.08, 0.9)
            if not (printed and is_captioned and rng.random() < 0.6):
                gap = max(gap, room - rng.uniform(0.2, 0.75) * scale * size)
            shift = side * (size / 2 + gap + scale * size / 2)
            x = rng.uniform(-size, width * rng.choice((0.2, 0.7)))
            canvas.draw(_scaled(line, scale, None), x, shift)

    def _screen(self, canvas: "_Canvas") -> NDArray[np.uint8]:
        """Drawn with a stylus or a mouse: black on white, and small writing shows its pixels."""
        rng, ink = self.rng, canvas.ink
        shrink = max(rng.uniform(0.85, 1.6) / canvas.pen, 8 / canvas.size)
        if shrink < 1:
            ink = cv2.resize(ink, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            ink = np.clip((ink - rng.uniform(0.4, 0.55)) * rng.choice((1.5, 3, 20)) + 0.5, 0, 1)
            ink = cv2.resize(ink, canvas.ink.shape[::-1], interpolation=cv2.INTER_CUBIC)
        return np.clip(255 - 255 * ink, 0, 255).astype(np.uint8)

    def _photograph(
        self, canvas: "_Canvas", is_poor: bool, defocus: float, is_cell: bool = False
    ) -> NDArray[np.uint8]:
        """`defocus` is a radius, in heights of the writing."""
        rng, size = self.rng, canvas.size
        ink, shape = canvas.ink, canvas.ink.shape

        def noise(kind: int) -> NDArray[np.float32]:
            y, x = rng.randrange(256 - shape[0]), rng.randrange(1024 - shape[1])
            return self.noises[kind][y : y + shape[0], x : x + shape[1]]

        if rng.random() < 0.55:  # A ballpoint skips, and a pencil shows the grain.
            ink = ink * np.clip(
                1 + rng.uniform(0.05, 0.3) * (noise(rng.choice((0, 1, 2, 2))) - 0.5), 0.1, 1.1
            )
        if rng.random() < 0.04:  # A rule was rubbed out, and took the ink on it along.
            y = max(int(canvas.middle + size * rng.choice((-1, 1, 1)) * rng.uniform(0.35, 0.6)), 0)
            ink[y : y + rng.randint(1, 3)] *= rng.uniform(0, 0.4)
        marks = 1 - (1 - np.minimum(ink, 1)) * (1 - canvas.form)
        is_bilevel = rng.random() < (0.04 if is_cell else 0.12) and not defocus
        if rng.random() < (0.01 if is_cell else 0.2) and not is_bilevel:
            strength = canvas.press * min(canvas.pen + 0.2, 1)
            marks = np.maximum(marks, _guilloche(shape, size, rng, noise(3)) * strength)
        if rng.random() < 0.08:
            back = _Canvas(rng, shape[1], size, rng.uniform(0, HEIGHT), 0)
            back.draw(write(texts.text(rng), self.hands, rng), rng.uniform(0, shape[1] / 2))
            strength = rng.uniform(0.08, 0.3) * (ink.max() or 0.35)
            marks = np.maximum(marks, cv2.GaussianBlur(back.ink[:, ::-1], (0, 0), 1.1) * strength)
        for _ in range(rng.choice((0, 0, 0, 0, 1, 2, 5))):
            x, y = rng.randrange(shape[1]), rng.randrange(shape[0])
            marks[y : y + rng.choice((1, 1, 2)), x : x + rng.choice((1, 1, 2))] += rng.uniform(
                0.05, 0.4
            )
        blur = size / WRITING_HEIGHT * (rng.uniform(0.6, 1.3) if is_poor else rng.uniform(0.3, 0.7))
        shake = exp(rng.gauss(0, 0.18 if is_cell else 0.1))
        if defocus:
            # A lens that is out of focus spreads a point over a disc, which can fill in loops
            # and hollow out strokes.
            radius = size * defocus
            marks = cv2.filter2D(marks, -1, _ellipse(radius * shake, radius / shake))
        marks = cv2.GaussianBlur(marks, (0, 0), blur * shake, sigmaY=blur / shake)
        if rng.random() < 0.3:  # Ink that soaks in, or a camera that crushes the shadows.
            marks = np.tanh(marks * (rng.uniform(1, 2.2) / max(marks.max(), 0.4))) * marks.max()
        if is_bilevel:  # A scanner that drops the form's colour, or a fax.
            level = (
                rng.uniform(0.18, 0.48) * (cv2.GaussianBlur(ink, (0, 0), blur).max() or 0.6) + 0.01
            )
            marks = np.clip(
                (marks + 0.12 * level * noise(0) - level) / level * rng.uniform(1, 4) + 0.5, 0, 1
            )
            grey = 255 - 255 * cv2.GaussianBlur(marks, (0, 0), rng.uniform(0.3, 0.9))
        else:
            contrast = exp(rng.uniform(-1.4, 0)) if is_poor else rng.uniform(0.45, 1)
            grain = contrast * max(marks.max(), 0.3) * 0.055 * rng.random() ** 2 + 0.002
            if is_cell and not defocus and rng.random() < 0.1:  # Pencil, in a dim light.
                grain = contrast * marks.max() * rng.uniform(0.04, 0.13)
            light = 1 + rng.uniform(0, 0.04) * noise(3) + grain * noise(rng.choice((0, 1, 1, 2)))
            grey = rng.uniform(110, 245) * light * (1 - contrast * marks)
        if rng.random() < 0.1:  # A scanner that leaves the paper pure white.
            grey = np.minimum(
                grey, np.median(grey) * (0.995 - 0.06 * (1 - grey.min() / grey.max()))
            )
        if rng.random() < 0.15:  # Phones sharpen.
            grey += rng.uniform(0.3, 1.2) * (grey - cv2.GaussianBlur(grey, (0, 0), 2))
        grey = np.clip(grey, 0, 255).astype(np.uint8)
        if rng.random() < (0.6 if is_poor else 0.2):
            shrink = min(1, rng.uniform(14 if is_cell else 9, 24) / size)
            small = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            if rng.random() < 0.5:
                quality = cv2.IMWRITE_JPEG_QUALITY, rng.randint(55, 95)
                small = cv2.imdecode(cv2.imencode(".jpg", small, quality)[1], cv2.IMREAD_GRAYSCALE)
            grey = cv2.resize(
                small, shape[::-1], interpolation=rng.choice((cv2.INTER_LINEAR, cv2.INTER_CUBIC))
            )
        return grey


class _Canvas:
    """The pen's ink and the form's print, each from 0 to 1."""

    def __init__(self, rng: Random, width: int, size: float, middle: float, slope: float) -> None:
        self.rng, self.size, self.middle, self.slope = rng, size, middle, slope
        self.ink, self.form = np.zeros((2, HEIGHT, width), np.float32)
        self.pen = size * min(0.044 * exp(rng.gauss(0, 0.45)), 0.125)
        if rng.random() < 0.12:  # A felt pen.
            self.pen = size * rng.uniform(0.06, 0.11)
        if rng.random() < 0.11:  # Large writing with a fine pen, much reduced.
            self.pen = size * rng.uniform(0.006, 0.02)
        self.dot = min(size * rng.uniform(0.03, 0.07), 3 * self.pen)
        self.press = rng.uniform(0.45, 1) if rng.random() < 0.3 else 1.0
        self.rule_radius = size * rng.uniform(0.012, 0.05)
        self.rule_shade = min(rng.uniform(0.15, 1), 2 * self.press * self.pen / self.rule_radius)

    def draw(self, line: Written, x: float, shift: float = 0) -> list:
        """Returns the characters' boxes."""
        place = x, self.middle + shift, self.slope, self.size
        radius, shade = (line.spread, 1.0) if line.spread else (self.pen, self.press)
        for points in line.extras:
            _stamp(self.ink, points, *place, radius, shade)
        return [
            _stamp(
                self.ink,
                points,
                *place,
                max(1.2 * radius, self.dot) if len(points) < 12 else radius,
                shade,
            )
            for points in line.points
        ]

    def rule(self, x0, y0, x1, y1, worn: bool = False, dotted: bool = False) -> None:
        along = np.linspace(0, 1, int(2 * np.hypot(x1 - x0, y1 - y0)) + 2, dtype=np.float32)
        wobble = self.rng.gauss(0, 0.7) * (along - 0.5)
        points = np.stack(
            [x0 + along * (x1 - x0) + wobble, y0 + along * (y1 - y0) + wobble, 1 + 0 * along], 1
        )
        if worn:
            points[:, 2] = np.clip(
                0.5 + np.sin(along * self.rng.uniform(2, 9) + self.rng.uniform(0, tau)), 0, 1
            )
        if dotted:
            points[:, 2] = np.arange(len(along)) % self.rng.randint(7, 14) < self.rng.randint(2, 5)
        shade = self.rule_shade * self.rng.uniform(0.7, 1)
        _stamp(self.form, points.astype(np.float32), 0.0, 0.5, 0.0, 1.0, self.rule_radius, shade)

    def squares(self, side: float) -> None:
        self.rule_shade *= 0.65
        width, lean = self.ink.shape[1], self.rng.gauss(0, 0.02)
        for x in np.arange(self.rng.uniform(0, side), width, side):
            self.rule(x, 0, x - lean * HEIGHT, HEIGHT)
        for y in np.arange(self.rng.uniform(0, side), HEIGHT, side):
            self.rule(0, y, width, y + lean * width)

    def ring(self, x: float, y: float, reach: float) -> None:
        rng = self.rng
        angle = rng.uniform(0, tau) + np.linspace(0, tau * rng.uniform(0.95, 1.1), 600)
        swell = 1 + 0.05 * np.sin(angle * 0.6 + rng.uniform(0, tau))
        tall = self.size * rng.triangular(0.65, 1.1, 0.75)
        reach = max(reach, 0.85 * tall)
        points = np.stack(
            [x + reach * swell * np.cos(angle), y + tall * swell * np.sin(angle), 1 + 0 * angle], 1
        )
        _stamp(
            self.ink,
            points.astype(np.float32),
            0.0,
            0.5,
            0.0,
            1.0,
            self.pen * rng.uniform(0.6, 1),
            self.press,
        )

    def underline(self, start: float, stop: float, y: float) -> None:
        self.rule_radius, self.rule_shade = self.pen, self.press
        self.rule(start, y + self.rng.gauss(0, 1), stop, y + self.rng.gauss(0, 1))


@numba.njit(fastmath=True)
def _stamp(image, points, x0, middle, slope, size, radius, shade):
    """A disc at each point, as wide and dark as the pressure there. Returns their box."""
    left = top = np.inf
    right = bottom = -np.inf
    for at in range(len(points)):
        x = x0 + size * points[at, 0]
        y = middle + size * (points[at, 1] - 0.5) + slope * x
        pressure = points[at, 2]
        reach = radius * (0.3 + 0.7 * pressure) + 0.5
        left, right = min(left, x - radius), max(right, x + radius)
        top, bottom = min(top, y - radius), max(bottom, y + radius)
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, image.shape[0])):
            for column in range(max(int(x - reach), 0), min(int(x + reach) + 1, image.shape[1])):
                cover = min(reach - np.sqrt((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2), 1)
                image[row, column] = max(image[row, column], cover * pressure * shade)
    return left, top, right, bottom


def _ellipse(across: float, down: float) -> NDArray[np.float32]:
    reach = int(max(across, down)) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    cover = ((1 - np.hypot(x / across, y / down)) * min(across, down) + 0.5).clip(0, 1)
    return (cover / cover.sum()).astype(np.float32)


def _guilloche(shape, size: float, rng: Random, swell) -> NDArray[np.float32]:
    """The fine waves that are printed on cheques and certificates."""
    y, x = np.arange(shape[0], dtype=np.float32)[:, None], np.arange(shape[1], dtype=np.float32)
    pattern = np.zeros(shape, np.float32)
    for _ in range(rng.choice((1, 2))):
        angle, period = rng.choice((0, rng.uniform(0, tau))), size * rng.uniform(0.1, 0.35)
        ripple = rng.uniform(0, 3) * np.sin(x * (rng.uniform(1, 9) / size) + rng.uniform(0, tau))
        phase = (y * float(np.cos(angle)) + x * float(np.sin(angle))) * (tau / period) + ripple
        waves = np.sin(phase + rng.uniform(0, 5) * swell)
        pattern = np.maximum(pattern, np.maximum(waves, 0) ** 2)
    return pattern * rng.uniform(0.08, 0.36)


def _band(boxes: list, middle: float, size: float) -> tuple[float, float, float, float]:
    return min(box[0] for box in boxes), max(box[2] for box in boxes), middle, size


def _scaled(line: Written, scale: float, rng: Random | None) -> Written:
    shift = rng.uniform(-0.15, 0.25) if rng else 0
    for points in line.points + line.extras:
        points[:, :2] = (points[:, :2] - (0, 0.5)) * scale + (0, 0.5 + shift)
    line.width *= scale
    return line


def _evenly(line: Written, rng: Random) -> Written:
    """With one pressure throughout, and so without the faint drags between characters."""
    line.extras = []
    for character, points in zip(line.characters, line.points, strict=True):
        points[:, 2] = points[:, 2] > 0
        if character == "." and rng.random() < 0.4:  # A tap fades more than a line when reduced.
            points[:, 2] *= rng.uniform(0.4, 1)
    return line


def _turned(line: Written, turn: tuple[int, int]) -> Written:
    centre = np.array([line.width / 2, 0.5])
    for points in line.points + line.extras:
        points[:, :2] = (points[:, :2] - centre) * turn + centre
    return line
