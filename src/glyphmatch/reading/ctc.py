"""Connectionist temporal classification (CTC): from the classes of frames to strings."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.reading.syntax import Syntax

Floats = NDArray[np.float32]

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
    following = syntax.following
    # A prefix is kept with the class of its last frame, since a repeated class writes nothing.
    beam: list[tuple[float, str, int, tuple[int, ...]]] = [(1.0, "", 0, ())]
    for frame, choices in _choices(probabilities).items():
        grown: dict[tuple[str, int], tuple[float, str, int, tuple[int, ...]]] = {}
        floor = 0.0
        for before, text, last, starts in beam:
            for p, class_ in choices:
                if (total := before * p) <= floor:
                    break
                longer, its_starts = text, starts
                if class_ and class_ != last:
                    written, weight = following(text, alphabet[class_ - 1])
                    if (total := total * weight) <= floor:
                        continue
                    if written:
                        longer, its_starts = text + written, (*starts, frame)
                if total * _NEGLIGIBLE > floor:
                    floor = total * _NEGLIGIBLE
                if known := grown.get((longer, class_)):
                    total, its_starts = total + known[0], max(known[::3], (total, its_starts))[1]
                grown[longer, class_] = total, longer, class_, its_starts
        beam = sorted(grown.values(), reverse=True)[:_BEAM_WIDTH]
    texts: dict[str, Hypothesis] = {}
    for total, prefix, _, starts in beam:
        if syntax.fits(text := syntax.finished(prefix)):
            known_total, known_starts = texts.get(text, (0.0, starts[: len(text)]))
            texts[text] = known_total + total, known_starts
    return texts


def _choices(probabilities: Floats) -> dict[int, list[tuple[float, int]]]:
    """Each frame's classes that are worth trying, likeliest first. Bare paper counts once."""
    is_blank = probabilities[:, 0] > 1 - _NEGLIGIBLE
    is_tried = probabilities > _NEGLIGIBLE
    is_tried[1:, 0] &= ~(is_blank[1:] & is_blank[:-1])
    places = is_tried.ravel().nonzero()[0]
    choices: dict[int, list[tuple[float, int]]] = {}
    for place, p in zip(places.tolist(), probabilities.take(places).tolist(), strict=True):
        frame, class_ = divmod(place, probabilities.shape[1])
        choices.setdefault(frame, []).append((p, class_))
    for options in choices.values():
        options.sort(reverse=True)
    return choices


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
