"""Ruled lines, printed or drawn, as curves.

Vertical rules are found and stored as the horizontal rules of the transposed picture.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from glyphmatch.imaging.components import (
    Components,
    Flags,
    Floats,
    Indices,
    extents,
    highest,
    pairs_within,
)
from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import rectangle

_STEP = 4  # pixels between the points of a rule
_FAINTEST = 6  # of 255, above the paper on both sides
_FAR = 1e6
_MOST_RUNS, _SAMPLES = 1_500, 32
# A rule is this many characters long, and this many times its own thickness.
_LEAST_LENGTH, _LEAST_SLENDERNESS = 3.2, 20


@dataclass(frozen=True, eq=False)
class Rule:
    along: Floats
    """Rising."""
    across: Floats
    thickness: float
    strength: float
    """Of its ink, up to 255."""

    @cached_property
    def start(self) -> float:
        return float(self.along[0])

    @cached_property
    def stop(self) -> float:
        return float(self.along[-1])

    @property
    def length(self) -> float:
        return self.stop - self.start

    @cached_property
    def position(self) -> float:
        """Across, at its middle."""
        return float(self.across[len(self.across) // 2])

    def at(self, along: ArrayLike) -> Floats:
        """Across, for any place along it. Beyond its ends it runs straight on."""
        return np.asarray(np.interp(np.asarray(along), *self._extended))

    @cached_property
    def _extended(self) -> tuple[Floats, Floats]:
        rise = _FAR * (self.across[-1] - self.across[0]) / self.length
        along = np.concatenate([[self.start - _FAR], self.along, [self.stop + _FAR]])
        return along, np.concatenate(
            [[self.across[0] - rise], self.across, [self.across[-1] + rise]]
        )


def spans(rules: list[Rule]) -> Floats:
    """(3, rules): the position, the start and the stop of each."""
    return np.reshape([(rule.position, rule.start, rule.stop) for rule in rules], (-1, 3)).T


def find_rules(ink: Grey, marks: Components, noise: float) -> tuple[list[Rule], list[Rule]]:
    """The horizontal and the vertical rules of a nearly level picture.

    A straight run of ink is a rule if it is much longer than the characters near it, or if it
    is a side of a box that is larger than they are.
    """
    runs = _straight_runs(ink, noise), _straight_runs(cv2.transpose(ink), noise)
    if not any(runs):
        return [], []
    # A component that is mostly straight runs may be a box, so it says nothing of size.
    (on_runs,) = marks.means(cv2.max(*_bands(*runs, ink.shape)) > 0)
    glyphs = marks[marks.is_glyph & (on_runs < 0.7) & (marks.width < 8 * marks.height)]
    if len(glyphs) >= 3 or glyphs.length.sum() > marks.length.sum() / 10:
        # The dark edges of a desk can outweigh all the writing.
        is_edge = (glyphs.top == 0) | (glyphs.bottom == len(ink))
        glyphs = glyphs[~is_edge | (glyphs.height < 8 * np.quantile(glyphs.height, 0.8))]
        glyphs = glyphs[glyphs.height < 8 * glyphs.typical(glyphs.height)]
    else:  # A speck or two say nothing either.
        glyphs = glyphs[np.zeros(len(glyphs), bool)]
    is_long, is_side, is_short = [], [], []
    for vertical, found in enumerate(runs):
        lengths = np.array([run.length for run in found])
        slenderness = lengths / [run.thickness for run in found]
        heights = _heights_near(found, bool(vertical), glyphs)
        if len(glyphs):
            is_long.append(lengths >= _LEAST_LENGTH * heights)
        else:
            # The writing, if any, is then all joined to the rules.
            joined = np.inf if vertical else _LEAST_LENGTH * _heights_near(found, False, marks)
            is_long.append(lengths >= np.minimum(joined, 0.9 * ink.shape[1 - vertical]))
        is_long[-1] &= slenderness >= _LEAST_SLENDERNESS
        is_side.append((lengths >= 1.1 * heights) & (slenderness >= 6.5) | is_long[-1])
        is_short.append(lengths < 2 * heights)
    meets = crossings(*runs) & is_side[0][:, None] & is_side[1]
    # The tail of a 2 may reach from wall to wall, but it is heavier than they are.
    across, down = (np.array([run.thickness * run.strength for run in found]) for found in runs)
    meets &= is_long[0][:, None] | (across[:, None] < 1.8 * down)
    meets &= is_long[1] | (down < 1.8 * across[:, None])
    meets &= ~(_is_stray(*runs) & is_long[0][:, None] & is_short[1])
    while not np.array_equal(
        meets, closed := meets & (meets.sum(axis=1) >= 2)[:, None] & (meets.sum(axis=0) >= 2)
    ):
        meets = closed
    widest = max(ink.shape) / 150 + 2 * _STEP
    horizontal, _ = _continued(runs[0], is_long[0] | meets.any(axis=1), ink, widest)
    vertical_rules, _ = _continued(runs[1], is_long[1] | meets.any(axis=0), ink.T, widest)
    return horizontal, vertical_rules


def crossings(horizontal: list[Rule], vertical: list[Rule], slack: float = 6) -> Flags:
    """Whether each horizontal rule meets each vertical one."""
    if not horizontal or not vertical:
        return np.zeros((len(horizontal), len(vertical)), bool)
    xs, ys = intersections(horizontal, vertical)
    (left, right, tall), (top, bottom, wide) = (
        np.array([(rule.start - slack, rule.stop + slack, rule.thickness) for rule in rules]).T
        for rules in (horizontal, vertical)
    )
    is_across = (left[:, None] <= xs + wide) & (xs - wide <= right[:, None])
    return np.asarray(is_across & (top <= ys + tall[:, None]) & (ys - tall[:, None] <= bottom))


def intersections(horizontal: list[Rule], vertical: list[Rule]) -> tuple[Floats, Floats]:
    """x and y, each (horizontal, vertical), where the rules would meet if they went on."""
    places = [rule.position for rule in vertical]
    rough_ys = np.array([rule.at(places) for rule in horizontal])
    xs = np.array([rule.at(y) for rule, y in zip(vertical, rough_ys.T, strict=True)]).T
    ys = np.array([rule.at(x) for rule, x in zip(horizontal, xs, strict=True)])
    return xs, ys


def erase_rules(
    ink: Grey, horizontal: list[Rule], vertical: list[Rule]
) -> tuple[Grey, Grey, Flags]:
    """The ink without any rules, and without the vertical ones; and where the rules were.

    Strokes that cross a rule stay whole.
    """
    across, down = _bands(horizontal, vertical, ink.shape)
    level = cv2.add(across, down)
    writing = cv2.bitwise_and(ink, cv2.compare(ink, level, cv2.CMP_GT))
    for rules, direction in ((horizontal, rectangle(1, 3)), (vertical, rectangle(3, 1))):
        grown = writing
        for _ in range(int(np.median([_width(rule) for rule in rules]) / 2 + 1) if rules else 0):
            grown = cv2.min(cv2.dilate(grown, direction), ink)
        writing = cv2.copyTo(grown, across if rules is horizontal else down, writing.copy())
    return writing, cv2.copyTo(ink, across, writing.copy()), level > 0


def _straight_runs(ink: Grey, noise: float) -> list[Rule]:
    """Thin, unbroken and nearly horizontal stretches of ink."""
    height, width = ink.shape
    if width < 8 * _STEP:
        return []
    narrow = cv2.resize(
        ink[:, : width - width % _STEP], (width // _STEP, height), interpolation=cv2.INTER_AREA
    )
    least = max(max(ink.shape) / 50 / _STEP, 5)
    # Widening first lets a run lean or bend a little, as rules do in a photograph.
    widened = cv2.dilate(narrow, rectangle(1, 3))
    runs = cv2.morphologyEx(widened, cv2.MORPH_OPEN, rectangle(least, 1), borderValue=0)
    runs = cv2.morphologyEx(runs, cv2.MORPH_TOPHAT, rectangle(1, 4 * least))
    # Only the crest of each run counts, so that it stays apart from the writing beside it.
    smooth = cv2.GaussianBlur(runs, (3, 7), sigmaX=0.8, sigmaY=1.3)
    crest = (smooth >= cv2.dilate(smooth, rectangle(1, 5))) & (runs >= _FAINTEST + noise / 4)
    ys, xs = np.divmod(np.flatnonzero(crest), crest.shape[1])
    count, label_image = cv2.connectedComponents(cv2.dilate(crest.view(np.uint8), np.ones((2, 1))))
    labels = label_image[ys, xs].astype(np.intp)
    firsts, stops = extents(labels, xs, count)
    lengths, strongest = stops - firsts, highest(labels, runs[ys, xs], count)
    # Most runs are short and faint: the grain of the paper.
    is_likely = (lengths >= 3 * least) | (strongest > 3 * _FAINTEST + noise / 2)
    is_likely &= lengths >= least
    is_likely[np.argsort(-lengths * is_likely, kind="stable")[_MOST_RUNS:]] = False
    if not is_likely.any():
        return []
    # From here on the runs lie end to end in one array, so that all are traced at once.
    places = ((lengths * is_likely).cumsum() - stops)[labels] + xs
    places, ys = places[is_likely[labels]], ys[is_likely[labels]]
    across = np.bincount(places, ys) / np.bincount(places) + 0.5
    found = _traced(ink, firsts[is_likely], lengths[is_likely], across, least, noise)
    # Writing that stands on a rule breaks its crest, but not its ink.
    is_slender = np.array([run.length > _LEAST_SLENDERNESS * run.thickness for run in found], bool)
    whole, is_free = _continued(found, is_slender, ink, widest_break=2)
    return whole + list(compress(found, is_free))


def _traced(
    ink: Grey, firsts: Indices, counts: Indices, across: Floats, least: float, noise: float
) -> list[Rule]:
    """The centre lines of the runs, except those whose ink comes and goes as that of print does.

    Each run has the next `count` values of `across`, one for each step from its `first`.
    """
    run, starts = np.repeat(np.arange(len(counts)), counts), counts.cumsum() - counts
    steps, last = np.arange(len(run)) - starts[run], counts[run] - 1
    # Writing that runs along the rule pulls the crest aside for a while, so take a running median.
    half, sums = np.minimum(int(least), counts // 4), np.append(0, across.cumsum())
    head, tail = (sums[at + 2 * half] - sums[at] for at in (starts, starts + counts - 2 * half))
    trend = steps / last * ((tail - head) / (2 * half))[run]
    around = abs(steps[:, None] + np.outer(half, np.linspace(-1, 1, 9)).round().astype(int)[run])
    around = np.minimum(around, 2 * last[:, None] - around) + starts[run, None]
    across = trend + _quantile((across - trend)[around], 0.5)
    along = (firsts[run] + steps * (last + 1) / last) * _STEP

    def sections(at: Indices, xs: Indices, reach: int) -> NDArray[np.int32]:
        """The ink within reach of the centre line, with a new first axis for the rows."""
        rows = np.add.outer(np.arange(-reach, reach + 1), across[at].astype(np.intp))
        return np.asarray(ink.take(rows.clip(0, len(ink) - 1) * ink.shape[1] + xs), np.int32)

    def samples(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
        """(runs, samples): the step and the x of places spread evenly along each run."""
        pixels = np.outer(counts * _STEP - 2, np.arange(_SAMPLES) * 2 + 1) // (2 * _SAMPLES)
        at = starts[:, None] + pixels // _STEP
        return at, xs[at] + pixels % _STEP

    # The grain of the paper, or a crease, may seem to carry a rule on beyond its end.
    xs, everywhere = (firsts[run] + steps) * _STEP, np.arange(len(run))
    floor = 0.3 * _quantile(sections(*samples(starts, counts), 1).max(axis=0), 0.6)
    peaks = sections(everywhere[None], np.add.outer(np.arange(_STEP), xs), 1).max(axis=0)
    is_inked = peaks.min(axis=0) > floor[run]
    inked = np.flatnonzero(is_inked[:-2] & is_inked[1:-1] & is_inked[2:] & (run[:-2] == run[2:]))
    starts, stops = extents(run[inked], inked, len(counts))
    is_long = np.bincount(run[inked], minlength=len(counts)) >= least - 3
    starts, stops = starts[is_long], stops[is_long] + 2

    (at, x), reach = samples(starts, stops - starts), int(2 * least) + 2
    section = sections(at, x, reach)
    peaks = section[reach - 1 : reach + 2].max(axis=0)
    usual, profile = _quantile(peaks, 0.5), _quantile(section, 0.5)
    is_paper, offsets = profile < 0.5 * usual, np.arange(-reach, reach + 1)[:, None]
    above, below = is_paper[reach::-1].argmax(axis=0), is_paper[reach:].argmax(axis=0)
    # Beside a shaded cell, only one edge of a rule shows.
    above, below = np.where(above, above, below), np.where(below, below, above)
    is_within = (-above <= offsets) & (offsets <= below)
    near = int(max(above.max(initial=0), below.max(initial=0)))
    rows = np.s_[reach - near : reach + near + 1]
    changes = (abs(sections(at, x + 2, near) - section[rows]) * is_within[rows, :, None]).sum(
        axis=0
    )
    is_even = _quantile(changes, 0.5) / (above + below + 1) <= 0.08 * usual + 3 + noise / 2
    is_even &= (above > 0) & (usual >= _FAINTEST) & (_quantile(peaks, 0.2) >= 0.35 * usual)
    thickness = np.maximum((profile * is_within).sum(axis=0) / np.maximum(usual, 1), 1)
    strength = np.minimum(_quantile(peaks, 0.75), 1.5 * usual)
    found = (values[is_even].tolist() for values in (starts, stops, thickness, strength))
    return [Rule(along[a:b], across[a:b], *rest) for a, b, *rest in zip(*found, strict=True)]


def _quantile(values: NDArray[Any], fraction: float) -> NDArray[Any]:
    """Along the last axis. Many times quicker than NumPy's, on short rows."""
    return np.sort(values)[..., int(fraction * values.shape[-1])]


def _is_stray(horizontal: list[Rule], vertical: list[Rule]) -> Flags:
    """For each pair: whether the vertical run stands midway along the other, with few like it.

    A written 1 may reach from one rule to the next, but the walls of a row come in numbers.
    """
    _, left, right = spans(horizontal)[..., None]
    x, top, bottom = spans(vertical)
    offsets = np.maximum(abs(top[:, None] - top), abs(bottom[:, None] - bottom))
    is_alone = (offsets < (bottom - top) / 4).sum(axis=0) < 3
    return np.asarray((np.minimum(x - left, right - x) > bottom - top) & is_alone)


def _heights_near(runs: list[Rule], vertical: bool, glyphs: Components) -> Floats:
    """For each run: of the tallest glyph that stands beside it, or else of the typical one."""
    if not len(glyphs):
        return np.zeros(len(runs))
    typical, glyphs = glyphs.typical(glyphs.height), glyphs[6 * glyphs.width > glyphs.height]
    middles = np.reshape([((r.start + r.stop) / 2, r.position) for r in runs], (-1, 2)).T
    (x, y), height = middles[::-1] if vertical else middles, glyphs.height
    glyph, run = pairs_within(glyphs.y - 0.6 * height, glyphs.y + 0.6 * height, y)
    is_beside = abs(glyphs.x[glyph] - x[run]) < 2.5 * height[glyph]
    tallest = highest(run[is_beside], height[glyph[is_beside]], len(runs))
    return np.where(tallest, tallest, typical)


def _continued(
    runs: list[Rule], is_rule: Flags, ink: Grey, widest_break: float
) -> tuple[list[Rule], Flags]:
    """The rules, each with the runs that carry it on; and which runs are left over."""
    ends = [(r.start, r.stop, r.across[0], r.across[-1], r.thickness) for r in runs]
    starts, stops, firsts, lasts, thicknesses = np.reshape(ends, (-1, 5)).T
    is_free, rules = np.ones(len(runs), bool), []

    def sequel(rule: Rule) -> int | None:
        gaps = np.maximum(starts - rule.stop, rule.start - stops)
        # On curved paper a long run leaves the rule's line, though it starts on it.
        near, far = np.sort([abs(rule.at(starts) - firsts), abs(rule.at(stops) - lasts)], axis=0)
        offsets = np.maximum(near, far - 0.06 * (stops - starts) * (near < 2))
        fits = is_free & (gaps > -3 * _STEP) & (gaps < max(ink.shape) / 8)
        fits &= (offsets < 3 + 0.02 * (stops - starts + gaps)) & (thicknesses < 2 * rule.thickness)
        for number in np.flatnonzero(fits)[np.argsort(gaps[fits])].tolist():
            xs = np.arange(max(gaps[number], 0)) + min(stops[number], rule.stop)
            ys = (rule.at(xs) + np.array([[-1], [0], [1]])).clip(0, len(ink) - 1)
            is_blank = ink[ys.astype(int), xs.astype(int)].max(axis=0) < 0.4 * rule.strength
            if is_blank.sum() < widest_break:
                return int(number)
        return None

    for number in sorted(compress(range(len(runs)), is_rule), key=lambda n: -runs[n].length):
        if is_free[number]:
            rule, is_free[number] = runs[number], False
            while (found := sequel(rule)) is not None:
                more, is_free[found] = runs[found], False
                along, order = np.unique(np.append(rule.along, more.along), return_index=True)
                rule = replace(rule, along=along, across=np.append(rule.across, more.across)[order])
            rules.append(rule)
    return sorted(rules, key=lambda rule: rule.position), is_free


def _width(rule: Rule) -> int:
    """With its blurred edges."""
    return round(1.3 * rule.thickness + 2)


def _bands(horizontal: list[Rule], vertical: list[Rule], shape: tuple[int, ...]) -> list[Grey]:
    """For each direction, the most ink that its rules can account for."""
    bands = [np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)]
    for band, rules, order in zip(bands, (horizontal, vertical), (1, -1), strict=True):
        for rule in rules:
            ends = rule.start - 2, rule.stop + 2
            along = np.concatenate([ends[:1], rule.along[2:-2:4], ends[1:]])
            centre, half = rule.at(along) - 0.5, (_width(rule) - 1) / 2
            sides = np.array([[along, centre - half], [along[::-1], centre[::-1] + half]])
            points = np.rint(np.concatenate(sides, axis=1)[::order].T).astype(np.int32)
            cv2.fillPoly(band, [points], (min(1.3 * rule.strength + 10, 255),))
    return bands
