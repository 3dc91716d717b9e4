"""Connectionist temporal classification (CTC): from the classes of frames to strings."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.reading.syntax import Syntax

Floats = NDArray[np.float32]
Key = TypeVar("Key")

_BEAM_WIDTH, _LEAST_PROBABILITY = 24, 2e-4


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


class Hypothesis(NamedTuple):
    probability: float
    """Summed over the alignments of a text."""
    frames: tuple[int, ...]
    """Where each of its characters starts, in a likely one of them."""


def beam_search(probabilities: Floats, alphabet: str, syntax: Syntax) -> dict[str, Hypothesis]:
    """The likeliest texts that fit the syntax, by prefix beam search over (frames, classes)."""
    # A prefix is kept with the class of its last frame, since a repeated class writes nothing.
    beam = {("", 0): Hypothesis(1.0, ())}
    rows, columns = np.nonzero(probabilities > _LEAST_PROBABILITY)
    choices: dict[int, list[tuple[int, float]]] = {}
    for frame, class_, p in zip(
        *(a.tolist() for a in (rows, columns, probabilities[rows, columns])), strict=True
    ):
        choices.setdefault(frame, []).append((class_, p))
    for frame, classes in choices.items():
        grown: dict[tuple[str, int], Hypothesis] = {}
        floor = 0.0
        for (text, last), (before, frames) in beam.items():
            for class_, p in classes:
                if (total := before * p) < floor:
                    continue
                written = ""
                if class_ and class_ != last:
                    written, weight = syntax.following(text, alphabet[class_ - 1])
                    total *= weight
                if total:
                    _merge(grown, (text + written, class_), total, frames + (frame,) * len(written))
                    floor = max(floor, total * _LEAST_PROBABILITY)
        beam = dict(sorted(grown.items(), key=lambda item: -item[1].probability)[:_BEAM_WIDTH])
    texts: dict[str, Hypothesis] = {}
    for (prefix, _), (total, frames) in beam.items():
        if syntax.fits(text := syntax.finished(prefix)):
            _merge(texts, text, total, frames[: len(text)])
    return texts


def _merge(
    found: dict[Key, Hypothesis], key: Key, probability: float, frames: tuple[int, ...]
) -> None:
    if known := found.get(key):
        frames = frames if probability > known.probability else known.frames
        probability += known.probability
    found[key] = Hypothesis(probability, frames)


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
