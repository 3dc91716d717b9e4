"""Gradient features, the exact search, and a vote weighted anew for each image."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.threads import blocks
from glyphmatch.embeddings.base import Embedding
from glyphmatch.embeddings.gradients import Gradients
from glyphmatch.errors import check_integer
from glyphmatch.models.accurate.class_totals import ClassTotals
from glyphmatch.models.accurate.confidence import Calibration, Evidence, best_and_lead, strangeness
from glyphmatch.models.accurate.duplicates import SAME_PICTURE, search_past_duplicates
from glyphmatch.models.accurate.outline import OutlineLength
from glyphmatch.models.accurate.ridge import (
    ridge_weights,
    ridge_weights_and_disagreement,
    ridge_weights_on_cpu,
)
from glyphmatch.models.base import Decision
from glyphmatch.models.examples import ExampleClassifier
from glyphmatch.search.index import Progress

# A lead under this is a close call, which many more neighbours then settle...
_CLEAR_LEAD = 0.45
_WIDE_NEIGHBOURS = 256
_WIDE_WEIGHT = 0.75
# ...but at most one example in this many: beyond that they gain nothing.
_EXAMPLES_PER_WIDE_NEIGHBOUR = 16

# A class with a tenth of the usual examples, or fewer, has its votes raised by 10 ** 0.2.
_RARITY_LIMIT = 10
_RARITY_POWER = 0.2

# A spiral has the features of a 0 but far more line. Only odd images are worth measuring.
_ODD = 0.3
_LINE_NEIGHBOURS = 5
_LINE_POWER = 1.2

# Large training sets leave few mistakes to learn from, so their sample grows, within these limits.
_CALIBRATION_EXAMPLES = (3000, 10_000)
_CALIBRATION_FRACTION = 1 / 8
_IMAGES_PER_BLOCK = {"cpu": 10_000, "cuda": 16_384}

Search = Callable[[Tensor, int], tuple[Tensor, Tensor]]


class AccurateClassifier(ExampleClassifier):
    """Nearest neighbours with the accuracy of a trained network, and a calibrated confidence.

    `decide` gives each image's `confidence`, the `neighbours` behind the answer, and `scores`:
    each class's probability, of which the highest is the confidence. Scores sum to less than 1
    where an image resembles no class. A stored image gets the label that it was given last.

    Args:
        k: how many neighbours vote first, 1 to 256. Close calls go on to more.
        device: "cpu", "cuda", "cuda:N" or "auto".
        pixel_max: the value of full ink. By default 1 if no training pixel is above 1, else 255.
        normalise: bring every image to one size, centre and stroke width first, as `read` needs.
        backend: "auto" or "plain", as for `Index`.
        batch_size: images to search at a time. It changes no answer.

    Example:
        >>> upright, level = np.zeros((2, 16, 16), np.uint8)
        >>> upright[2:14, 7:9] = level[7:9, 2:14] = 255
        >>> model = AccurateClassifier().fit([upright, level], ["|", "-"])
        >>> model.predict([np.roll(level, 3, axis=0)]).tolist()
        ['-']
    """

    metric = "l2"
    embedding = "gradients"
    _takes_any_size = True

    def __init__(
        self,
        k: int = 20,
        *,
        device: str | torch.device = "cpu",
        pixel_max: float | None = None,
        normalise: bool = False,
        backend: str = "auto",
        batch_size: int | None = None,
    ) -> None:
        self.k = k
        self.device = device
        self.pixel_max = pixel_max
        self.normalise = normalise
        self.backend = backend
        self.batch_size = batch_size

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Shape (n, classes): the scores, with the chance of no class shared evenly among all."""
        scores = self.decide(X).scores
        spare = (1 - scores.sum(dim=1, keepdim=True)).clamp_(min=0)
        return (scores + spare / scores.shape[1]).cpu().numpy()

    def _new_embedding(self) -> Embedding:
        return Gradients()

    def _fit(self, images: Tensor, targets: Tensor) -> None:
        super()._fit(images, targets)
        self._calibrate()

    def _state(self) -> dict[str, Tensor]:
        numbers = [self.calibration_.tolerance, *self.calibration_.weights]
        return super()._state() | {
            "calibration": torch.tensor(numbers, dtype=torch.float64),
            "calibrated_at": torch.tensor(self._calibrated_at),
        }

    def _restore(self, state: dict[str, Tensor]) -> None:
        super()._restore(state)
        tolerance, *weights = state["calibration"].tolist()
        self.calibration_ = Calibration(tolerance, weights)
        self._calibrated_at = int(state["calibrated_at"])

    def _keep(self, rows: Tensor, targets: Tensor, images: Tensor) -> None:
        super()._keep(rows, targets, images)
        self._totals = ClassTotals(len(self.classes_), self.index_.width, self.device_)
        self._totals.add(rows, targets)
        # Each example's outline is measured when it is first needed, and is 0 until then.
        self._outlines = np.zeros(0, np.uint8)

    def _codes_for(self, labels: NDArray[Any]) -> Tensor:
        codes = super()._codes_for(labels)
        self._totals.make_room(len(self.classes_))
        return codes

    def _append(self, rows: Tensor, codes: Tensor, images: Tensor) -> None:
        super()._append(rows, codes, images)
        self._totals.add(rows, codes)
        # Only at each doubling, so that the cost for each example added stays level.
        if len(self.index_) >= 2 * self._calibrated_at:
            self._calibrate()

    def _decide(self, images: Tensor, progress: Progress | None) -> Decision:
        k = self._voters(len(self.index_))
        scores = images.new_empty(len(images), len(self.classes_), dtype=torch.float64)
        strange = scores.new_empty(len(images))
        distances, rows = images.new_empty(2, len(images), k, dtype=torch.int64)
        for block in blocks(len(images), _IMAGES_PER_BLOCK[self.device_.type]):
            queries = self.embedding_(images[block])
            distances[block], rows[block] = found = self._search(queries, k)
            scores[block], strange[block] = self._scores(images[block], queries, *found)
            if progress:
                progress(len(queries))
        strange /= self.calibration_.tolerance
        evidence = self._evidence_of(distances, rows)
        return Decision(scores, scores.amax(dim=1), strangeness=strange, **evidence)

    def _voters(self, available: int) -> int:
        return min(check_integer("k", self.k, 1, _WIDE_NEIGHBOURS), available)

    def _scores(
        self, images: Tensor, queries: Tensor, distances: Tensor, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each class's probability, and each image's strangeness."""
        evidence = self._evidence(images, queries, distances, rows, self._search)
        is_stored = distances[:, 0] <= SAME_PICTURE
        if is_stored.any():
            latest = search_past_duplicates(self.index_, queries[is_stored], 1).latest
            evidence.votes[is_stored] = evidence.disagreement[is_stored] = 0
            evidence.votes[is_stored, self._targets_of(latest)] = 1
        return self.calibration_.probabilities(evidence), evidence.strangeness

    def _evidence(
        self, images: Tensor, queries: Tensor, distances: Tensor, rows: Tensor, search: Search
    ) -> Evidence:
        references, classes = self.index_.references, self._targets_of(rows)
        in_numba = self.index_.route == "numba"
        weights, disagreement = ridge_weights_and_disagreement(
            references, distances, rows, classes, in_numba
        )
        votes = self._votes(classes, weights)
        wide = min(_WIDE_NEIGHBOURS, len(references) // _EXAMPLES_PER_WIDE_NEIGHBOUR)
        is_close = (best_and_lead(votes)[1] < _CLEAR_LEAD) & (distances[:, 0] > SAME_PICTURE)
        if wide > rows.shape[1] and is_close.any():
            wide_distances, wide_rows = search(queries[is_close], wide)
            solve = ridge_weights_on_cpu if in_numba else ridge_weights
            weights = solve(references, wide_distances, wide_rows)
            wide_votes = self._votes(self._targets_of(wide_rows), weights)
            votes[is_close] = votes[is_close].lerp(wide_votes, _WIDE_WEIGHT)
        # Rounding drops the last bits, which may vary with the batch and would break ties.
        votes = votes.float().double()
        projections = self._by_target(self._totals.projections(queries))
        strange = strangeness(queries, distances[:, 0], self.backend)
        if (is_odd := strange > _ODD).any():
            strange[is_odd] *= self._extra_line(images[is_odd], rows[is_odd]) ** _LINE_POWER
        return Evidence(votes, projections, distances, classes, disagreement, strange)

    def _extra_line(self, images: Tensor, rows: Tensor) -> Tensor:
        """Each outline's length over the longest among its nearest examples, and at least 1."""
        measure = OutlineLength()
        own = measure(images)[:, 0].cpu().numpy()
        nearest, known = rows[:, :_LINE_NEIGHBOURS].cpu().numpy(), self._outlines
        lengths = np.pad(known, (0, len(self.index_) - len(known)))
        for examples in nearest.T:
            # Once one example is as long as the image, the others need no measuring.
            is_open = (lengths[examples] == 0) & (lengths[nearest].max(axis=1) < own)
            new = np.unique(examples[is_open])
            lengths[new] = measure(self.images_[new])[:, 0].cpu().numpy()
        self._outlines = lengths
        return torch.from_numpy(own / lengths[nearest].max(axis=1)).clamp_(min=1).to(rows.device)

    def _votes(self, classes: Tensor, weights: Tensor) -> Tensor:
        votes = weights.new_zeros(len(classes), len(self.classes_))
        votes.scatter_add_(1, classes, weights)
        counts = self._totals.counts
        rarity = (counts.median() / counts.clamp(min=1)).clamp_(1, _RARITY_LIMIT)
        return votes * self._by_target(rarity**_RARITY_POWER)

    def _by_target(self, by_code: Tensor) -> Tensor:
        """Columns in the order of `classes_`."""
        return by_code[..., self._target_of_code.argsort()]

    def _calibrate(self) -> None:
        """Classify a sample of the examples, each without itself and its copies."""
        count, (fewest, most) = len(self.index_), _CALIBRATION_EXAMPLES
        size = min(max(fewest, int(count * _CALIBRATION_FRACTION)), most, count)
        sample = torch.from_numpy(np.random.default_rng(0).choice(count, size, replace=False))
        queries, truth = self.index_.references[sample].to(self.device_), self._targets_of(sample)
        found = search_past_duplicates(self.index_, queries, self._voters(count))
        images = self.images_[sample]
        evidence = self._evidence(images, queries, found.distances, found.rows, self._search_others)
        own = self._totals.projections_without(queries, self._codes.rows[sample], found.copies)
        evidence.projections.scatter_(1, truth[:, None], own[:, None])
        # The only picture of a class cannot be got right without itself, which proves nothing.
        is_fair = self._by_target(self._totals.counts)[truth] > found.copies
        fair = Evidence(*(field[is_fair] for field in evidence))
        self.calibration_, self._calibrated_at = Calibration.fit(fair, truth[is_fair]), count

    def _search_others(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        found = search_past_duplicates(self.index_, queries, k)
        return found.distances, found.rows
