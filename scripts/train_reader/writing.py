"""A text as one writer's pen points, in heights of a capital, with the baseline at y=1."""

from dataclasses import dataclass, field
from itertools import pairwise
from math import exp, tau
from random import Random

import numba
import numpy as np
from glyphs import Glyphs
from numpy.typing import NDArray
from strokes import Points

_DIGIT_SOURCES = {
    "mnist": 28, "swiss": 12, "pendigits": 14, "sd19": 2, "bhmsds": 3, "allographs": 35,
    "handwriting fonts": 6,
}  # fmt: skip
_LETTER_SOURCES = {"sd19": 30, "emnist": 22, "allographs": 30, "handwriting fonts": 18}
_SMALL_MARKS, _SIGNS = ".,:'", "+-×÷=*"
_SPACE = 0.45
"""How much wider than the usual gap a space is, at least."""


@dataclass
class Written:
    """`points` has columns x, y and the pen's pressure."""

    characters: str = ""
    points: list[NDArray[np.float32]] = field(default_factory=list)
    """For each character; a space has two points, which leave no ink."""
    extras: list[NDArray[np.float32]] = field(default_factory=list)
    """Ink that is no character: ligatures, accents and the dot where a pen rested."""
    width: float = 0.0
    spread: float = 0.0
    """In pixels, around points that fill the strokes, as in print. At 0, a pen follows them."""


class Hands:
    """Chooses the shapes of a line: mostly from one writer, as real lines are."""

    def __init__(self, glyphs: Glyphs) -> None:
        self.writers = {source: list(writers.values()) for source, writers in glyphs.items()}
        self.pooled: dict[str, dict[str, list[Points]]] = {source: {} for source in glyphs}
        for source, writers in self.writers.items():
            for writer in writers:
                for character, samples in writer.items():
                    self.pooled[source].setdefault(character, []).extend(samples)

    def handwriting(self, text: str, rng: Random, is_whole_ink: bool) -> list[Points]:
        favourites = {}
        shapes, inconstancy = [], rng.choice((0.1, 0.2, 0.6))
        for character in text:
            weights = _DIGIT_SOURCES if character.isdigit() else _LETTER_SOURCES
            weights = {"whole ink": 1} if is_whole_ink else weights
            if character.isdigit() not in favourites:
                favourites[character.isdigit()] = self._writer(weights, rng)
            source, writer = favourites[character.isdigit()]
            if rng.random() < inconstancy or not character.isalnum():
                source, writer = self._writer(weights, rng)
            samples = writer.get(character) or self.pooled[source].get(character)
            shapes.append(rng.choice(samples or self.pooled["allographs"][character]))
        return shapes

    def print(self, text: str, rng: Random) -> list[Points]:
        font = rng.choice(self.writers["print"])
        return [rng.choice(font.get(c) or self.pooled["print"][c]) for c in text]

    def _writer(self, weights: dict[str, int], rng: Random) -> tuple[str, dict[str, list[Points]]]:
        source = rng.choices(list(weights), list(weights.values()))[0]
        return source, rng.choice(self.writers[source])


def typeset(text: str, hands: Hands, rng: Random) -> Written:
    shapes = iter(hands.print(text.replace(" ", ""), rng))
    line = Written(text, spread=rng.choice((0.25, 0.3, 0.3, 0.6, 0.9)))
    gap, stretch = rng.uniform(0.05, 0.2), rng.uniform(0.8, 1.15)
    for character in text:
        if character == " ":
            _add_space(line, rng.uniform(0.3, 0.6))
            continue
        shape = next(shapes)
        line.width += 0.1 * (character in "1.,:")
        points = np.ones((len(shape), 3), np.float32)
        points[:, :2] = shape[:, :2] * (stretch, 1) + (line.width, 0)
        line.points.append(points)
        line.width = float(points[:, 0].max()) + gap + 0.1 * (character in "1.,:")
    return line


def write(text: str, hands: Hands, rng: Random, pitch: float = 0.0, whole: float = 0.3) -> Written:
    """With a pitch, each character sits in a box of that width.

    `whole` is how often a digit keeps all of its ink, in place of being drawn again with a pen.
    """
    has_letters = any(map(str.isalpha, text))
    is_spread = rng.random() < (0.5 if text.isupper() else 0.14)
    gap = rng.uniform(0.25, 0.85) if is_spread else rng.triangular(-0.02, 0.45, 0.16)
    gap = (gap * 0.6 if not text.isupper() else gap) + 0.04 if has_letters else gap
    stretch = exp(rng.gauss(-0.03 if has_letters else -0.04, 0.17 if has_letters else 0.22))
    stretch *= rng.uniform(1.2, 1.6) if rng.random() < 0.08 and stretch < 1.25 else 1
    slant = rng.gauss(0.05, 0.13) if pitch or text.isupper() else rng.gauss(0.12, 0.25)
    unrest = rng.uniform(0.3, 1.3)
    unsteadiness, kerning = unrest * rng.choice((1, 1, 1, 2)), rng.random() ** 2
    joining = rng.uniform(0.2, 0.9) if rng.random() < 0.2 and gap < 0.35 and not pitch else 0
    small_zeros, descent = rng.random() < 0.3, rng.uniform(0.1, 0.4) * (rng.random() < 0.25)
    x_height, sign_gap = rng.uniform(0.8, 1.2), rng.uniform(0, 0.45)
    hurry = rng.uniform(0.55, 1.3) * (rng.random() < 0.45 and gap < 0.3 and not pitch)
    raised_point = rng.uniform(0.15, 0.55) * (rng.random() < 0.3)
    is_sum = any(sign in text[1:] for sign in "+×÷=*)")
    if is_sum:  # A sum is written with care, but at no one size.
        unsteadiness, sign_gap = 1.2 * unsteadiness, sign_gap * rng.choice((1, 1, 1.7)) + 0.04
        gap, slant, kerning = max(gap, 0.14), 0.7 * slant, kerning / 2
    brackets = 1 + 0.75 * rng.random() ** 1.5
    # Many hands start large and dwindle.
    growth = rng.gauss(-0.08, 0.2) * (rng.random() < 0.4 and len(text) > 2)
    is_whole_ink = text.isdigit() and rng.random() < whole / len(text) ** 0.4
    line = Written(text, spread=rng.uniform(0.5, 0.9) * is_whole_ink)
    lightness = rng.random()
    if is_whole_ink:  # These have a hand's slant and width already.
        stretch, slant, unrest, lightness = stretch**0.5, slant / 3, unrest * 0.7, 1

    shapes = iter(hands.handwriting(text.replace(" ", ""), rng, is_whole_ink))
    drift, size = 0.0, 1.0
    for at, character in enumerate(text):
        if character == " ":
            _add_space(line, pitch or _SPACE + 0.5 * max(gap, 0) + rng.uniform(0, 0.7))
            continue
        drift = 0.7 * drift + rng.gauss(0, 0.05 * unsteadiness)
        height, lift = size * exp(rng.gauss(0, 0.08 * unsteadiness)), drift
        height *= exp(growth * (at / len(text) - 0.5))
        if character == "0" and small_zeros and len(text) > 1 and (at or "." in text):
            height *= rng.uniform(0.55, 0.9)
            lift += rng.random() ** 2 * (1 - height) * 0.8
        elif character == "1" and len(text) > 1 and rng.random() < 0.2:
            taller = rng.uniform(0.05, 0.45)
            height, lift = height + taller, lift - taller * rng.random() * 0.8
        elif character == "1" and len(text) > 1 and rng.random() < 0.1:
            height *= rng.uniform(0.55, 0.85)
            lift += rng.random() * (1 - height)
        elif character in "34579":
            height, lift = height + descent * 0.8, lift - descent * rng.uniform(0.5, 1)
        elif character.islower() and character not in "bdfhklt":
            height *= x_height * (rng.uniform(1, 1.5) if text[-1:].isupper() else 1)
        elif character in _SIGNS:
            height *= rng.uniform(0.7, 1.2)
            lift += (1 - height) / 2 + rng.gauss(0, 0.08 if at < len(text) - 1 else 0.2)
        elif character == "." and text[at + 1 : at + 2].isdigit() and raised_point:
            height *= rng.uniform(1, 1.7)
            lift += raised_point * rng.uniform(0.7, 1.1)
        elif character in "()/":
            height = max(height * rng.uniform(0.92, 1.12) * brackets, 1)
            lift += (1 - height) / 2
        is_hurried = hurry and character == "0" and "00" in text[max(at - 1, 0) : at + 2]
        if is_hurried and at:
            line.width -= max(gap, 0) + rng.uniform(-0.05, 0.12)
        lean = rng.gauss(0, 0.07 * unrest)
        waves = [rng.gauss(0, 0.028 * unrest) for _ in range(3)] + [
            rng.uniform(0, tau) for _ in range(4)
        ]
        width = (height + 1) / 2 * stretch * exp(rng.gauss(0, 0.1 * unrest))
        width *= hurry if is_hurried else 1
        shape = next(shapes)
        points, left, right = _shaped(
            shape, width, height, lift, lean, rng.gauss(0, 0.05 * unrest), kerning, *waves
        )
        points[:, 2] *= (1 - lightness * (1 - shape[:, 2])).clip(0.3)
        if character in ".,":
            points[:, 2] *= rng.choice((1, rng.uniform(0.5, 1)))
        if pitch:
            points[:, 0] *= min(1, 0.9 * pitch / max(right - left, 0.01))
            points[:, 0] += line.width + pitch * rng.gauss(0.5, 0.07) - points[:, 0].mean()
            line.width += pitch
        else:
            room = sign_gap * (character in _SIGNS + "/" and is_sum) + rng.uniform(0.01, 0.17) * (
                character in _SMALL_MARKS + "-=" or right - left < 0.25
            )
            room += 0.6 * sign_gap * bool(character == "." and raised_point)
            points[:, 0] += line.width + room - left
            step = gap * (0.5 if character in ".," or text[at + 1 : at + 2] in (".", ",") else 1)
            line.width += (
                right - left + 2 * room + step + rng.gauss(0, (0.04 + 0.15 * gap) * unrest)
            )
        pair = text[at - 1 : at + 1]
        if (
            pair.isalnum()
            and at
            and rng.random() < joining + 0.3 * (pair in ("00", "50") and gap < 0.3 and not pitch)
        ):
            line.extras.append(_ligature(line.points[-1][-1], points[0], rng))
        if character in "AEEIOUCaeeou" and rng.random() < (0.14 if character in "EI" else 0.025):
            line.extras.append(_accent(points, character, rng))
        line.points.append(points)
        if character in ".," and not has_letters and rng.random() < 0.2:
            size = rng.uniform(0.7, 0.95)
    if text[-1:].isalnum() and rng.random() < 0.03:
        line.extras.append(_stroke((line.width + 0.1, rng.uniform(0.3, 1.1)), (0.02, 0.01), 0, 0.7))
    if not pitch:
        line.width = max(line.width - gap, 0.1)
    for points in line.points + line.extras:
        points[:, 0] += slant * (0.5 - points[:, 1])
    return line


def _add_space(line: Written, width: float) -> None:
    line.points.append(np.array([[line.width, 0, 0], [line.width + width, 1, 0]], np.float32))
    line.width += width


@numba.njit(fastmath=True)
def _shaped(shape, width, height, lift, lean, turn, kerning, wave_x, wave_y, bulge, *phases):
    """The distorted points, and their left and right. Kerning lets neighbours reach under arms."""
    points = np.empty((len(shape), 3), np.float32)
    middle = shape[:, 0].mean()
    left = right = inner_left = inner_right = 0.0
    for at in range(len(shape)):
        x, y = shape[at, 0] - middle, shape[at, 1] - 0.5
        u = x + wave_x * np.sin(5 * y + phases[0]) + (lean + turn + 5 * bulge * x) * -y
        v = (
            y
            + wave_y * np.sin(5 * x + phases[1])
            + 1.5 * bulge * np.sin(4 * y + phases[2])
            + turn * x
        )
        u, v = u * width, (v - 0.5) * height + 1 - lift
        points[at] = u, v, 0.85 + 0.15 * np.sin(4 * x + 5 * y + phases[3])
        left, right = min(left, u), max(right, u)
        if 0.25 < v < 0.85:
            inner_left, inner_right = min(inner_left, u), max(inner_right, u)
    share = 0.8 * kerning
    return points, left + share * (inner_left - left), right + share * (inner_right - right)


def _stroke(start, offset, sag: float, pressure: float) -> NDArray[np.float32]:
    along = np.linspace(0, 1, int(50 * np.hypot(*offset)) + 2, dtype=np.float32)
    points = np.full((len(along), 3), pressure, np.float32)
    points[:, 0] = start[0] + along * offset[0]
    points[:, 1] = start[1] + along * offset[1] + 4 * sag * along * (1 - along)
    return points


def _ligature(start, stop, rng: Random) -> NDArray[np.float32]:
    return _stroke(start, stop[:2] - start[:2], rng.uniform(-0.03, 0.15), rng.uniform(0.35, 0.9))


def _accent(letter, character: str, rng: Random) -> NDArray[np.float32]:
    x, y = letter[:, 0].mean(), letter[:, 1].min() - rng.uniform(0.15, 0.3)
    if character == "C":
        return _stroke((x, 1), (-0.1, 0.3), 0, 0.9)
    if character == "I":
        return _stroke((x, y), (0.03, 0.02), 0, 1)
    if rng.random() < 0.25:
        return np.concatenate([_stroke((x + dx, y), (0.02, 0.02), 0, 1) for dx in (-0.13, 0.13)])
    return _stroke((x, y), (rng.choice((1, 1, -1)) * rng.uniform(0.1, 0.3), -0.2), 0, 0.9)


def struck_out(line: Written, rng: Random) -> list[NDArray[np.float32]]:
    """One or more strokes through all of a line, or a zigzag over it."""
    left, width = -rng.uniform(0.1, 0.4), line.width + rng.uniform(0.2, 0.6)
    if rng.random() < 0.25:
        xs = np.arange(left, left + width + 0.3, rng.uniform(0.1, 0.25))
        corners = [(x, 0.5 + (-1) ** n * rng.uniform(0.25, 0.6)) for n, x in enumerate(xs)]
        return [_stroke(a, np.subtract(b, a), 0, 0.9) for a, b in pairwise(corners)]
    heights = [
        (rng.gauss(0.5, 0.14), rng.gauss(0.5, 0.14)) for _ in range(rng.choice((1, 1, 2, 3)))
    ]
    return [_stroke((left, a), (width, b - a), rng.gauss(0, 0.04), 0.95) for a, b in heights]


def scribble(rng: Random) -> Written:
    """A blot, a tangle or a sign that is in no alphabet of ours."""
    along = np.linspace(0, 1, 700, dtype=np.float32)[:, None]
    turns = np.array([[rng.uniform(6, 38) for _ in range(3)] for _ in range(2)], np.float32)
    phases = np.array([rng.uniform(0, tau) for _ in range(6)], np.float32).reshape(2, 3)
    points = np.ones((700, 3), np.float32)
    for axis in (0, 1):
        points[:, axis] = 0.5 + 0.21 * np.sin(along * turns[axis] + phases[axis]).sum(axis=1)
    return Written("#", [points], width=1.1)
