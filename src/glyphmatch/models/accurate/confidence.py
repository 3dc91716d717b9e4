"""From votes to probabilities.

An answer is right if the image is a character at all, which its strangeness tells, and if the
winner is then the right one, which its margins and the disagreement among the neighbours tell.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from glyphmatch._utils.torch_threads import one_thread
from glyphmatch.embeddings.gradients import ROW_LENGTH
from glyphmatch.models.accurate.duplicates import SAME_PICTURE
from glyphmatch.models.accurate.scribbles import distance_to_scribbles

# What is believed of the predictors' weights before any example is left out.
_PRIOR_WEIGHTS = (0.0, 7.5, 0.0, 0.0, 1.0, -0.6)
_PRIOR_DEVIATIONS = (0.3, 3.0, 1.5, 2.5, 0.7, 0.4)
_MIDDLING_DISAGREEMENT = 0.3
_CLEAR_PROJECTION = ROW_LENGTH / 20
_PRIOR_STRANGENESS = 0.9
_PRIOR_EXAMPLES = 10
_FITTING_STEPS = 30

# Set on validation images beside generated scribbles, which no user's training set has.
_LEAST_TOLERANCE = 0.6
_TOLERANCE_PER_TYPICAL = 1.1
_LOGITS_PER_LOG_STRANGENESS = 12.5
_LOGITS_PER_VOTE = 7.5
_LOGITS_PER_DISAGREEMENT = 4.0
_STRANGEST = 5.0

_LOGITS_PER_LOSING_VOTE = 7.0
_LOGITS_PER_PROJECTION = 15 / ROW_LENGTH


class Evidence(NamedTuple):
    votes: Tensor
    projections: Tensor
    """(n, classes) each."""
    distances: Tensor
    classes: Tensor
    """(n, k) each, of the neighbours."""
    disagreement: Tensor
    strangeness: Tensor
    """(n,) each."""


def strangeness(queries: Tensor, nearest: Tensor, backend: str = "auto") -> Tensor:
    """The squared distance to the nearest example, over that to the nearest scribbles.

    Noise and scribbles have edges every way in every place, which puts them fairly near to all
    characters, but nearer still to other scribbles.
    """
    ratios = nearest / distance_to_scribbles(queries, backend)
    return ratios.clamp_(max=_STRANGEST).where(queries.amax(dim=1) > 0, _STRANGEST)


def best_and_lead(votes: Tensor) -> tuple[Tensor, Tensor]:
    """The winner's vote, and its lead over the runner-up or, failing one, over no vote."""
    best, second = pad(votes, (0, 1)).topk(2, dim=1).values.unbind(dim=1)
    return best, best - second


@dataclass(frozen=True)
class Calibration:
    tolerance: float
    """The strangeness at which even a full, undisputed vote is only half believed."""
    weights: list[float]
    """Of the predictors, in the log-odds that a character's winner is right."""

    @classmethod
    def fit(cls, evidence: Evidence, truth: Tensor) -> Self:
        """The most probable calibration, given what left-out examples got."""
        evidence = Evidence(*(field.cpu() for field in evidence))
        is_right = evidence.votes.argmax(dim=1) == truth.cpu()
        tolerance = _LEAST_TOLERANCE + _TOLERANCE_PER_TYPICAL * _typical_strangeness(
            evidence.strangeness[is_right]
        )
        weights = _fit_logistic(_predictors(evidence), _familiarity(evidence, tolerance), is_right)
        return cls(tolerance, weights.tolist())

    def probabilities(self, evidence: Evidence) -> Tensor:
        """(n, classes). What a row lacks of 1 is the chance that no class fits the image."""
        votes, projections = evidence.votes, evidence.projections
        log_odds = (_predictors(evidence) * votes.new_tensor(self.weights)).sum(dim=1, keepdim=True)
        chance = log_odds.sigmoid_()
        winners = votes.argmax(dim=1, keepdim=True)
        # Most classes have no neighbour and so no vote; their mean rows put them in order.
        logits = _LOGITS_PER_LOSING_VOTE * votes.relu() + _LOGITS_PER_PROJECTION * projections
        shares = logits.scatter_(1, winners, -1e3).softmax(dim=1)
        short_of_winner = 0.999 * chance / shares.amax(dim=1, keepdim=True)
        shares *= torch.minimum(1 - chance, short_of_winner)
        return shares.scatter_(1, winners, chance) * _familiarity(evidence, self.tolerance)[:, None]


def _predictors(evidence: Evidence) -> Tensor:
    _, lead = best_and_lead(evidence.votes)
    disagreement = evidence.disagreement - _MIDDLING_DISAGREEMENT
    winners = evidence.votes.argmax(dim=1, keepdim=True)
    margins = _neighbour_margin(evidence, winners), _mean_margin(evidence.projections, winners)
    return torch.stack(
        [torch.ones_like(lead), lead, disagreement, lead * disagreement, *margins], dim=1
    )


def _neighbour_margin(evidence: Evidence, winners: Tensor) -> Tensor:
    """How much nearer the winner's nearest example is than any other class's, as a log."""
    logs = evidence.distances.clamp(min=SAME_PICTURE).double().log_()
    is_winner, farthest = evidence.classes == winners, logs[:, -1:]
    return logs.where(~is_winner, farthest).amin(1) - logs.where(is_winner, farthest).amin(1)


def _mean_margin(projections: Tensor, winners: Tensor) -> Tensor:
    """From -1 to 1: how much better the winner's mean row fits than any other class's.

    It counts against the winner. Among many examples, a close call won against the class means
    rests on a telling detail; one that merely follows them is nearer to a guess.
    """
    others = projections.scatter(1, winners, 0).amax(dim=1)
    return ((projections.gather(1, winners)[:, 0] - others) / _CLEAR_PROJECTION).tanh_()


@one_thread()
def _fit_logistic(predictors: Tensor, ceilings: Tensor, outcomes: Tensor) -> Tensor:
    """Fit outcomes as ceilings * sigmoid(predictors @ weights), by Fisher scoring."""
    prior, precision = (
        predictors.new_tensor(_PRIOR_WEIGHTS),
        predictors.new_tensor(_PRIOR_DEVIATIONS) ** -2,
    )
    weights = prior.clone()
    for _ in range(_FITTING_STEPS):
        chances = (predictors @ weights).sigmoid_()
        forecasts = ceilings * chances
        pull = (1 - chances) / (1 - forecasts).clamp_(min=1e-12)
        gradient = (pull * (outcomes.double() - forecasts)) @ predictors - precision * (
            weights - prior
        )
        information = (
            predictors.T * (pull * forecasts * (1 - chances)) @ predictors + precision.diag()
        )
        step = torch.linalg.solve(information, gradient)
        # Far from the prior, as with random labels, whole steps overshoot.
        weights += step / step.abs().max().clamp(min=1)
    return weights


def _typical_strangeness(strange: Tensor) -> float:
    """The strangeness that nine in ten characters stay under."""
    seen = float(strange.quantile(0.9)) if len(strange) else 0.0
    total = len(strange) * seen + _PRIOR_EXAMPLES * _PRIOR_STRANGENESS
    return total / (len(strange) + _PRIOR_EXAMPLES)


def _familiarity(evidence: Evidence, tolerance: float) -> Tensor:
    """The chance that each image is a character of some known class."""
    best, _ = best_and_lead(evidence.votes)
    nearness = _LOGITS_PER_LOG_STRANGENESS * (tolerance / evidence.strangeness).log()
    # Where classes mingle, even a character splits its vote.
    support = (
        _LOGITS_PER_VOTE * (best.clamp(max=1) - 1)
        + _LOGITS_PER_DISAGREEMENT * evidence.disagreement
    )
    return (nearness + support).sigmoid()
