"""Which way up a page is, from how legible a few of its characters are at each quarter turn."""

from collections.abc import Callable

import numpy as np

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.layout.crops import crop
from glyphmatch.reading.layout.lines import Segment
from glyphmatch.reading.layout.region import Region

Legibility = Callable[[list[Region]], list[float]]
"""How surely each region holds upright writing, from 0 to 1."""

_FEWEST, _MOST = 3, 16  # characters to judge by
_SURELY_UPRIGHT = 0.7
# A turn must gain this much for each character, and this much in all.
_LEAST_MEAN_GAIN, _LEAST_TOTAL_GAIN = 0.15, 1.5


def upright(grey: Grey, legibility: Legibility) -> tuple[Writing, int]:
    """The writing of the upright page, and the turns of `numpy.rot90` that make it so."""
    writing = Writing.of(grey)
    sample = _sample(writing)
    if len(sample) < _FEWEST:
        return writing, 0
    as_given = np.mean(legibility([Region.whole(image) for image in sample]))
    if as_given >= _SURELY_UPRIGHT:
        return writing, 0
    turned = [Region.whole(np.rot90(image, k).copy()) for k in (1, 2, 3) for image in sample]
    gains = np.reshape(legibility(turned), (3, -1)).mean(axis=1) - as_given
    if gains.max() < max(_LEAST_MEAN_GAIN, _LEAST_TOTAL_GAIN / len(sample)):
        return writing, 0
    turns = int(gains.argmax()) + 1
    return Writing.of(np.ascontiguousarray(np.rot90(grey, turns))), turns


def _sample(writing: Writing) -> list[Grey]:
    """Characters from all over the page. A plain stroke looks the same either way up."""
    marks = writing.marks[writing.marks.is_glyph]
    if not len(marks):
        return []
    size = marks.size / marks.typical(marks.size)
    telling = np.flatnonzero((size > 0.7) & (size < 2) & (marks.length > 1.3 * marks.size))
    chosen = np.random.default_rng(0).permutation(telling)[:_MOST].tolist()
    return [crop(writing, Segment(marks[[number]], 0)).image for number in chosen]
