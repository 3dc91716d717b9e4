"""Telling I from L where the shape cannot.

A model that merges the cases, as EMNIST Letters does, has learnt a bare stem both as I and as a
small l. Its line settles which: among capitals it is I, and among small letters, l is the tall one.
"""

from dataclasses import replace
from statistics import median

import numpy as np

from glyphmatch.imaging.marks import Mark
from glyphmatch.reading.recogniser import Answer

# Under this share, the model has reasons of its own, such as a user's correction.
_LEAST_SHARE = 0.07


def settle_stems(line: list[Mark], answers: list[Answer], labels: list[str]) -> list[Answer]:
    if not {"I", "L"} <= set(labels) or "l" in labels:
        return answers
    low, high = np.quantile([mark.height for mark in line], [0.3, 0.9])
    has_small_letters = low < 0.72 * high
    baseline = median(mark.bottom for mark in line)
    settled = []
    for mark, answer in zip(line, answers, strict=True):
        # A small j hangs below the line.
        could_be = "IJL" if has_small_letters and mark.bottom < baseline + high / 6 else "IL"
        if mark.is_straight and answer.label in tuple(could_be):
            is_unbroken = bool(mark.mask.any(axis=1).all())
            is_l = has_small_letters and is_unbroken and mark.height > (low + high) / 2
            answer = _preferring("L" if is_l else "I", answer)
        settled.append(answer)
    return settled


def _preferring(label: str, answer: Answer) -> Answer:
    share = dict(answer.runners_up).get(label, 0)
    if share < _LEAST_SHARE:
        return answer
    others = [other for other in answer.runners_up if other[0] != label]
    return replace(answer, label=label, runners_up=[(answer.label, answer.confidence), *others])
