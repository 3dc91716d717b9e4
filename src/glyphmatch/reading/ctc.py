"""Connectionist temporal classification (CTC): from the classes of frames to strings."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.reading.syntax import Syntax

Floats = NDArray[np.float32]
Key = TypeVar("Key")

_BEAM_WIDTH, _NEGLIGIBLE = 14, 2e-3


def ctc_loss(
    log_probabilities: Tensor, counts: Sequence[int], texts: Sequence[Sequence[int]]
) -> Tensor:
    """Minus the log-probability of each text. Its line has the next `count` of the frames."""
    lengths = torch.tensor(counts)
    frames = (lengths.cumsum(0) - lengths) + torch.arange(max(counts))[:, None]
    return torch.nn.functional.ctc_loss(
        torch.nn.functional.embedding(frames.clamp(max=sum(counts) - 1), log_probabilities),
        torch.tensor([c for text in texts for c in text], dtype=torch.long),
        lengths,
        torch.tensor([len(text) for text in texts]),
        reduction="none",
        zero_infinity=True,
    )


Hypothesis = tuple[float, tuple[int, ...]]
"""A text's probability over all its alignments, and where each character starts in a likely one."""


def beam_search(probabilities: Floats, alphabet: str, syntax: Syntax) -> dict[str, Hypothesis]:
    """The likeliest texts that fit the syntax, by prefix beam search over (frames, classes)."""
    # A prefix is kept with the class of its last frame, since a repeated class writes nothing.
    beam: list[tuple[tuple[str, int], Hypothesis]] = [(("", 0), (1.0, ()))]
    for frame, choices in _choices(probabilities):
        grown: dict[tuple[str, int], Hypothesis] = {}
        floor = 0.0
        for (text, last), (before, starts) in beam:
            for p, class_ in choices:
                if (total := before * p) < floor:
                    break
                written = ""
                if class_ and class_ != last:
                    written, weight = syntax.following(text, alphabet[class_ - 1])
                    total *= weight
                if total > floor:
                    _merge(grown, (text + written, class_), total, starts + (frame,) * len(written))
                    floor = max(floor, total * _NEGLIGIBLE)
        beam = sorted(grown.items(), key=itemgetter(1), reverse=True)[:_BEAM_WIDTH]
    texts: dict[str, Hypothesis] = {}
    for (prefix, _), (total, starts) in beam:
        if syntax.fits(text := syntax.finished(prefix)):
            _merge(texts, text, total, starts[: len(text)])
    return texts


def _choices(probabilities: Floats) -> Iterator[tuple[int, list[tuple[float, int]]]]:
    """Each frame's classes that are worth trying, likeliest first. Bare paper counts once."""
    is_blank = probabilities[:, 0] > 1 - _NEGLIGIBLE
    is_tried = probabilities > _NEGLIGIBLE
    is_tried[1:][is_blank[1:] & is_blank[:-1]] = False
    frames, classes = np.nonzero(is_tried)
    found = zip(frames.tolist(), probabilities[is_tried].tolist(), classes.tolist(), strict=True)
    for frame, group in groupby(found, itemgetter(0)):
        yield frame, sorted(((p, class_) for _, p, class_ in group), reverse=True)


def _merge(
    found: dict[Key, Hypothesis], key: Key, probability: float, starts: tuple[int, ...]
) -> None:
    known, known_starts = found.get(key, (0.0, ()))
    found[key] = probability + known, starts if probability > known else known_starts


def align(log_probabilities: Floats, text: Sequence[int]) -> tuple[NDArray[np.int64], float]:
    """The likeliest class of each frame that spells the text (Viterbi), and its log-probability."""
    states = np.zeros(2 * len(text) + 1, np.int64)
    states[1::2] = text
    cannot_skip = np.concatenate([[True, True], states[2:] == states[:-2]])[: len(states)]
    scores = np.where(np.arange(len(states)) == 0, 0, -np.inf)
    ways, steps = np.full((3, len(states)), -np.inf), []
    for row in log_probabilities[:, states]:
        ways[0], ways[1, 1:], ways[2, 2:] = scores, scores[:-1], scores[:-2]
        ways[2, cannot_skip] = -np.inf
        steps.append(ways.argmax(axis=0))
        scores = ways.max(axis=0) + row
    state = len(states) - 1 - int(scores[::-1][:2].argmax())
    path, score = [], float(scores[state])
    for step in reversed(steps):
        path.append(state)
        state -= step[state]
    return states[path[::-1]], score
