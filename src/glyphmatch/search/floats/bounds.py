"""Scalar quantisation: bytes whose distances bound those of the floats from below.

The rows are moved, scaled, clipped and rounded. Clipping only draws rows together, so by the
triangle inequality two rows are at least as far apart as their bytes, less the lengths of both
rounding errors. That holds for any data; fitting decides only how much the bound rules out.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from glyphmatch._utils.tensors import new_zeros
from glyphmatch._utils.threads import blocks
from glyphmatch._utils.torch_threads import one_thread, run_all_on
from glyphmatch.search.floats.distances import Distance, Vectors, rows_per_block

if TYPE_CHECKING:
    from glyphmatch.search.index import Index

_SAMPLE_ROWS = 400
# The bytes' range is fitted to this share of the rows, and may clip the others badly.
_SHARE_FITTED = 0.95
_SMALLEST_SCALE = 1e-140
# Far more than float64 rounds a distance by.
_CAUTION = 1 - 1e-6


def quantise(vectors: Vectors, lows: Tensor, step: float, p: int) -> tuple[Tensor, Tensor]:
    """Each point's bytes, in steps above `lows`, and the p-norm of its rounding error."""
    (count, width), device = vectors.values.shape, vectors.values.device
    codes, errors = new_zeros((count, width), torch.uint8, device), torch.empty_like(vectors.norms)
    for block in blocks(count, rows_per_block(device, width)):
        levels = vectors.take(block).points().sub_(lows.to(device)).div_(step).clamp_(0, 255)
        codes[block] = rounded = levels.round()
        errors[block] = levels.sub_(rounded).norm(p=p, dim=1)
    return codes, errors


class ByteBounds:
    def __init__(
        self,
        distance: Distance,
        references: Vectors,
        new_index: Callable[[Tensor, str], "Index"],
        quantise: Callable[[Vectors, Tensor, float, int], tuple[Tensor, Tensor]] = quantise,
    ) -> None:
        self.fitted_on = len(references.values)
        self._distance, self._new_index, self._quantise = distance, new_index, quantise
        self._index: Index | None = None
        self._worst_error = 0.0
        with one_thread():
            every = max(1, self.fitted_on // _SAMPLE_ROWS)
            sample = references.take(slice(None, None, every)).points()
            self._lows, self._step = _fit_levels(sample, distance.power)

    def catch_up(self, references: Vectors) -> None:
        """Take in those references that have been added since the last call."""
        added = references.take(slice(len(self._index or ()), None))
        if len(added.values) == 0:
            return
        codes, errors = self._quantise(added, self._lows, self._step, self._distance.power)
        with one_thread():
            self._worst_error = max(self._worst_error, float(errors.max()))
        if self._index:
            self._index.add(codes)
        else:
            self._index = self._new_index(codes, f"l{self._distance.power}")

    def candidates(self, queries: Vectors, depth: int) -> tuple[Tensor, Tensor]:
        """(rows, bounds) of the `depth` nearest. The last bound holds for all other rows too."""
        assert self._index
        p = self._distance.power
        codes, errors = self._quantise(queries, self._lows, self._step, p)
        distances, rows = self._index.search(codes, depth)
        bounds = new_zeros(tuple(rows.shape), torch.float64, rows.device)

        def bound(block: slice) -> None:
            lengths = bounds[block].copy_(distances[block]).pow_(1 / p).mul_(_CAUTION)
            lengths -= errors[block, None] + (self._worst_error + 1e-6)
            lengths.relu_().pow_(p).mul_(self._step**p * self._distance.factor)

        run_all_on(rows.device, bound, blocks(len(rows), rows_per_block(rows.device, depth)))
        return rows, bounds


def _fit_levels(sample: Tensor, p: int) -> tuple[Tensor, float]:
    """Each column's lowest level, and the step between levels."""
    centre, (least, most) = sample.median(dim=0).values, sample.aminmax(dim=0)
    reach = float((sample - centre).abs_().amax(dim=1).quantile(_SHARE_FITTED))

    def lows(step: float) -> Tensor:
        # Where a column has a floor, as after a ReLU, its commonest value rounds exactly.
        return torch.minimum(centre - 127 * step, most - 255 * step).clamp_(min=least)

    def loss(step: float) -> float:
        levels = (sample - lows(step)).div_(step)
        errors = levels.clamp(0, 255).round_().sub_(levels).norm(p=p, dim=1)
        return step * float(errors.quantile(_SHARE_FITTED))

    step = min((max(reach, _SMALLEST_SCALE) / 127 * 0.8**power for power in range(5)), key=loss)
    return lows(step), step
