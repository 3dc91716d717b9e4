"""From votes to probabilities.

An answer is right if the image is a character at all, which its strangeness tells, and if the
winner is then the right one, which its lead over the runner-up tells.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, pad

from glyphmatch.embeddings.gradients import ROW_LENGTH

# What is believed before any example is left out: (centre, standard deviation).
_OFFSET_PRIOR = (-0.1, 0.3)
_LOG_SLOPE_PRIOR = (2.0, 0.35)
_USUAL_STRANGENESS_PRIOR = 0.45
_PRIOR_EXAMPLES = 10

# Set on validation images beside generated scribbles, which no user's training set has.
_LEAST_TOLERANCE = 0.4
_TOLERANCE_PER_USUAL = 0.8
_LOGITS_PER_LOG_STRANGENESS = 9.5
_LOGITS_PER_VOTE = 4.5
_STRANGEST = 3.0

_LOGITS_PER_PROJECTION = 15 / ROW_LENGTH


def strangeness(queries: Tensor, nearest: Tensor) -> Tensor:
    """The squared distance to the nearest example, over that to a perfectly even texture.

    Noise and tangles have edges every way in every place, which puts them fairly near to all
    characters, but nearer still to that texture.
    """
    totals = queries.sum(dim=1, dtype=torch.int32).double()
    to_texture = 2 * ROW_LENGTH * (ROW_LENGTH - totals / sqrt(queries.shape[1]))
    ratios = (nearest / to_texture.clamp_(min=1)).clamp_(max=_STRANGEST)
    return ratios.where(totals > 0, _STRANGEST)


def best_and_lead(votes: Tensor) -> tuple[Tensor, Tensor]:
    """The winner's vote, and its lead over the runner-up or, failing one, over no vote."""
    best, second = pad(votes, (0, 1)).topk(2, dim=1).values.unbind(dim=1)
    return best, best - second


@dataclass(frozen=True)
class Calibration:
    offset: float
    slope: float
    """The winner's log-odds are offset + slope * lead."""
    tolerance: float
    """The strangeness at which even a full vote is only half believed."""

    @classmethod
    def fit(cls, votes: Tensor, strange: Tensor, truth: Tensor) -> Self:
        """The most probable calibration, given what left-out examples got."""
        votes, strange = votes.cpu(), strange.cpu()
        is_right = votes.argmax(dim=1) == truth.cpu()
        tolerance = _LEAST_TOLERANCE + _TOLERANCE_PER_USUAL * _usual(strange[is_right])
        best, lead = best_and_lead(votes)

        # A grid over both priors, in standard deviations, is quick and cannot diverge.
        steps = torch.linspace(-3.5, 3.5, 29, dtype=torch.float64)
        offsets = _OFFSET_PRIOR[0] + _OFFSET_PRIOR[1] * steps
        slopes = (_LOG_SLOPE_PRIOR[0] + _LOG_SLOPE_PRIOR[1] * steps).exp()
        familiar, outcomes = _familiarity(best, strange, tolerance), is_right.double()
        losses = (steps[:, None] ** 2 + steps**2) / 2
        for row, offset in zip(losses, offsets, strict=True):
            chances = familiar * (offset + slopes[:, None] * lead).sigmoid_()
            each = binary_cross_entropy(chances, outcomes.expand_as(chances), reduction="none")
            row += each.sum(dim=1)
        belief = (-losses).flatten().softmax(dim=0).view_as(losses)
        return cls(float(belief.sum(dim=1) @ offsets), float(belief.sum(dim=0) @ slopes), tolerance)

    def probabilities(self, votes: Tensor, strange: Tensor, projections: Tensor) -> Tensor:
        """(n, classes). What a row lacks of 1 is the chance that no class fits the image."""
        best, lead = best_and_lead(votes)
        chance = (self.offset + self.slope * lead[:, None]).sigmoid_()
        winners = votes.argmax(dim=1, keepdim=True)
        # Most classes have no neighbour and so no vote; their mean rows put them in order.
        logits = self.slope * votes.relu() + _LOGITS_PER_PROJECTION * projections
        shares = logits.scatter_(1, winners, -1e3).softmax(dim=1)
        short_of_winner = 0.999 * chance / shares.amax(dim=1, keepdim=True)
        shares *= torch.minimum(1 - chance, short_of_winner)
        familiar = _familiarity(best, strange, self.tolerance)
        return shares.scatter_(1, winners, chance) * familiar[:, None]


def _usual(strange: Tensor) -> float:
    """The strangeness that nine in ten characters stay under."""
    seen = float(strange.quantile(0.9)) if len(strange) else 0.0
    total = len(strange) * seen + _PRIOR_EXAMPLES * _USUAL_STRANGENESS_PRIOR
    return total / (len(strange) + _PRIOR_EXAMPLES)


def _familiarity(best: Tensor, strange: Tensor, tolerance: float) -> Tensor:
    """The chance that each image is a character of some known class."""
    nearness = _LOGITS_PER_LOG_STRANGENESS * (tolerance / strange).log()
    return (nearness + _LOGITS_PER_VOTE * (best.clamp(max=1) - 1)).sigmoid()
