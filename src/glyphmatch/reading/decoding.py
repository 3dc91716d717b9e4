"""From the frames of a line to its text, and the probability that the text is right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import exp, log

import numpy as np

from glyphmatch._utils.grouping import runs_of
from glyphmatch.reading.ctc import Floats, Hypothesis
from glyphmatch.reading.model import Frames
from glyphmatch.reading.network import SPACE
from glyphmatch.reading.syntax import FREE, Syntax, is_usual

# How likely writing is to break the syntax, against keeping it; and the support below which a
# fitting text is given up for what is really written.
_MISFIT_ODDS, _LEAST_FIT = 0.2, 0.06
_UNSEEN, _UNUSUAL_ODDS = 2e-3, 0.2
_MISFIT_CONFIDENCE = 0.5


@dataclass(frozen=True)
class Decoded:
    text: str
    confidence: float
    syntax: Syntax
    """The one asked for, or `FREE` if the writing does not fit it."""
    look: Frames
    """The view of the line that supports the text best."""
    starts: tuple[int, ...]
    """The frame of that view at which each character starts."""


def decode(looks: Sequence[Frames], alphabet: str, syntax: Syntax) -> Decoded:
    """The text that several views of the same writing agree on."""
    beams = [look.beam(alphabet, syntax) for look in looks]
    if syntax.is_free:
        beams = list(map(_favouring_the_usual, beams))
    fit = sum(map(_total, beams)) / len(beams)
    if fit < _LEAST_FIT and not syntax.is_free:
        free = decode(looks, alphabet, FREE)
        return replace(free, confidence=_MISFIT_CONFIDENCE * free.confidence)
    meanings = [_by_meaning(beam, syntax) for beam in beams]
    # The product of the views chooses, and their mean says how sure that choice is.
    meaning = max(
        dict.fromkeys(meaning for view in meanings for meaning in view),
        key=lambda meaning: sum(log(view.get(meaning, 0) + _UNSEEN * fit) for view in meanings),
        default=None,
    )
    if meaning is None:
        return Decoded("", 0.0, syntax, looks[0], ())
    spellings = [
        (probability, text, at)
        for at, beam in enumerate(beams)
        for text, (probability, _) in beam.items()
        if syntax.meaning(text) == meaning
    ]
    _, text, at = max(spellings)
    support = sum(probability for probability, _, _ in spellings) / len(beams)
    whole = 1 if syntax.is_free else fit + _MISFIT_ODDS * max(1 - fit, 0)
    legible = sum(look.legibility for look in looks) / len(looks)
    return Decoded(text, min(support / whole, 1) * legible, syntax, looks[at], beams[at][text][1])


def _favouring_the_usual(beam: dict[str, Hypothesis]) -> dict[str, Hypothesis]:
    """Where the ink allows both, "912705" is likelier than "9/2705". The total stays the same."""
    weighted = {text: p * (1 if is_usual(text) else _UNUSUAL_ODDS) for text, (p, _) in beam.items()}
    scale = _total(beam) / (sum(weighted.values()) or 1)
    return {text: (scale * weighted[text], starts) for text, (_, starts) in beam.items()}


def _total(beam: dict[str, Hypothesis]) -> float:
    return sum(probability for probability, _ in beam.values())


def _by_meaning(beam: dict[str, Hypothesis], syntax: Syntax) -> dict[str, float]:
    totals: dict[str, float] = {}
    for text, (probability, _) in beam.items():
        totals[syntax.meaning(text)] = totals.get(syntax.meaning(text), 0) + probability
    return totals


def spaces(probabilities: Floats) -> list[int]:
    """A frame in each space between words."""
    return [(start + stop) // 2 for start, stop in runs_of(probabilities[:, SPACE] > 0.5).tolist()]


def after_caption(look: Frames) -> tuple[int, float]:
    """The frame where handwriting follows a printed caption, or 0; and how sure that is."""
    inked = 1 - look.probabilities[:, : SPACE + 1].sum(axis=1)
    best, evidence, sureness = 0, 0.0, 1.0
    for frame in spaces(look.probabilities):
        before, after = (
            float(look.printed[part] @ inked[part]) for part in (slice(frame), slice(frame, None))
        )
        sizes = float(inked[:frame].sum()), float(inked[frame:].sum())
        if min(before, -after) > 0 and min(sizes) > 0.5 and before - after > evidence:
            margin = min(before / sizes[0], -after / sizes[1])
            best, evidence, sureness = frame, before - after, 1 / (1 + exp(-2 * margin))
    return best, sureness


def word_spans(look: Frames) -> list[tuple[float, float]]:
    """From space to space, in the region's pixels, so that any view can be cut alike."""
    return list(
        pairwise([-np.inf, *(look.x_of(frame) for frame in spaces(look.probabilities)), np.inf])
    )
