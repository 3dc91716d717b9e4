"""The spaces between words."""

from itertools import pairwise
from statistics import median

import numpy as np

from glyphmatch.imaging.marks import Mark


def word_starts(lines: list[list[Mark]]) -> list[list[bool]]:
    """For each character, whether a space comes before it."""
    gaps = [_gaps(line) for line in lines]
    everywhere = [gap for line in gaps for gap in line]
    starts = []
    for line in gaps:
        # A short line shows too few gaps to tell which of them is usual.
        sample = line if len(line) >= 5 else line + everywhere
        usual = float(np.quantile(sample, 0.4)) if len(sample) > 2 else min([*sample, 0.6])
        widest_within_word = min(max(1.45 * usual + 0.28, 0.5), usual + 0.8)
        starts.append([False, *(gap > widest_within_word for gap in line)])
    return starts


def _gaps(line: list[Mark]) -> list[float]:
    """In character heights. A narrow character owns some of the room on each side of it."""
    height = median(mark.height for mark in line)
    return [
        (after.x - before.x - sum(max(m.width, 0.45 * height) for m in (before, after)) / 2)
        / height
        for before, after in pairwise(line)
    ]
