"""Two cheap stand-ins for the references, whose distances bound the true ones from below.

Both move, scale and clip the rows. Clipping only draws rows together, so the bounds hold for any
data; fitting decides only how much they rule out. Cosine distance is half the squared distance
between rows of unit length.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from glyphmatch._utils.tensors import GrowingTensor, new_zeros
from glyphmatch._utils.threads import blocks
from glyphmatch._utils.torch_threads import one_thread, run_all_on
from glyphmatch.search.floats.distances import Vectors, rows_per_block

if TYPE_CHECKING:
    from glyphmatch.search.index import Index

_SAMPLE_ROWS = 400
# The bytes' range is fitted to this share of the rows, and may clip the others badly.
_SHARE_FITTED = 0.95
_SMALLEST_SCALE = 1e-140
# Far more than float32 rounds a bound by, or float64 a distance.
_CAUTION = 1 - 1e-6


class LowerBounds(ABC):
    unit: float
    """The distance for which a bound of 1 stands."""

    def __init__(self, metric: str, references: Vectors) -> None:
        self.fitted_on = len(references.values)
        self._count = 0
        with one_thread():
            every = max(1, self.fitted_on // _SAMPLE_ROWS)
            sample = references.take(slice(None, None, every)).points()
            centre = sample.median(dim=0).values
            reach = float((sample - centre).abs_().amax(dim=1).quantile(_SHARE_FITTED))
            scale = self._fit(sample, centre, max(reach, _SMALLEST_SCALE))
        self.unit = {"l1": scale, "l2": scale**2, "cosine": scale**2 / 2}[metric]

    def catch_up(self, references: Vectors) -> None:
        """Take in those references that have been added since the last call."""
        if self._count < len(references.values):
            self._append(references.take(slice(self._count, None)))
            self._count = len(references.values)

    @abstractmethod
    def _fit(self, sample: Tensor, centre: Tensor, reach: float) -> float:
        """Settle the encoding, and return the length that it maps to 1."""

    @abstractmethod
    def _append(self, references: Vectors) -> None: ...


class ByteBounds(LowerBounds):
    """Scalar quantisation, searched as bytes.

    By the triangle inequality, two rows are at least as far apart as their bytes, less the
    lengths of both rounding errors.
    """

    def __init__(
        self, metric: str, references: Vectors, new_index: Callable[[Tensor, str], "Index"]
    ) -> None:
        self._p = 1 if metric == "l1" else 2
        self._new_index = new_index
        self._worst_error = 0.0
        super().__init__(metric, references)

    def candidates(self, queries: Vectors, depth: int) -> tuple[Tensor, Tensor]:
        """(rows, bounds) of the `depth` nearest. The last bound holds for all other rows too."""
        codes, errors = self._encode(queries)
        distances, rows = self._index.search(codes, depth)
        with one_thread():
            lengths = distances.double().pow_(1 / self._p).mul_(_CAUTION)
            lengths -= errors[:, None] + (self._worst_error + 1e-6)
            return rows, lengths.relu_().pow_(self._p).float()

    def _fit(self, sample: Tensor, centre: Tensor, reach: float) -> float:
        least, most = sample.aminmax(dim=0)

        def lows(step: float) -> Tensor:
            # Where a column has a floor, as after a ReLU, its commonest value rounds exactly.
            return torch.minimum(centre - 127 * step, most - 255 * step).clamp_(min=least)

        def loss(step: float) -> float:
            levels = (sample - lows(step)).div_(step)
            errors = levels.clamp(0, 255).round_().sub_(levels).norm(p=self._p, dim=1)
            return step * float(errors.quantile(_SHARE_FITTED))

        self._step = min((reach / 127 * 0.8**power for power in range(5)), key=loss)
        self._lows = lows(self._step)
        return self._step

    def _append(self, references: Vectors) -> None:
        codes, errors = self._encode(references)
        self._worst_error = max(self._worst_error, float(errors.max()))
        if self._count:
            self._index.add(codes)
        else:
            self._index: Index = self._new_index(codes, f"l{self._p}")

    def _encode(self, vectors: Vectors) -> tuple[Tensor, Tensor]:
        """Bytes, and the length of each row's rounding error."""
        device = vectors.values.device
        codes = new_zeros(tuple(vectors.values.shape), torch.uint8, device)
        errors, lows = torch.empty_like(vectors.norms), self._lows.to(device)

        def encode(block: slice, points: Tensor) -> None:
            levels = points.sub_(lows).mul_(1 / self._step).clamp_(0, 255)
            codes[block] = rounded = levels.round()
            errors[block] = torch.linalg.vector_norm(levels.sub_(rounded), self._p, dim=1)

        _in_blocks(encode, vectors)
        return codes, errors


class ProductBounds(LowerBounds):
    """Squared distances by one float32 matrix product, less the most that it can be off.

    It is slower than the bytes, but outliers and tight clusters do not blunt it.
    """

    def queries(self, queries: Vectors) -> Tensor:
        """(-2 q, 1, |q|^2), to be multiplied by references (r, |r|^2, 1)."""
        rows = self._encode(queries)
        return torch.cat([-2 * rows[:, :-2], rows[:, -2:].flip(1)], dim=1)

    def between(self, queries: Tensor, block: slice) -> Tensor:
        """Bounds from the result of `queries` to a block of the references."""
        rows = self._stored.rows[block]
        # NumPy and float64 are out of reach of autocast and of torch's matmul precision.
        if queries.is_cpu:
            return torch.from_numpy(queries.numpy() @ rows.numpy().T)
        return (queries.double() @ rows.to(queries.device).double().T).float()

    def _fit(self, sample: Tensor, centre: Tensor, reach: float) -> float:
        self._centre, self._reach = centre, reach
        self._stored = GrowingTensor(centre.new_empty((0, len(centre) + 2), dtype=torch.float32))
        return reach

    def _append(self, references: Vectors) -> None:
        self._stored.append(self._encode(references))

    def _encode(self, vectors: Vectors) -> Tensor:
        (count, width), device = vectors.values.shape, vectors.values.device
        rows, centre = new_zeros((count, width + 2), torch.float32, device), self._centre.to(device)
        # In any order of summing, the product is off by less than this share of |q|^2 + |r|^2.
        error = (width + 8) * 2.0**-22

        def encode(block: slice, points: Tensor) -> None:
            rows[block, :-2] = points.sub_(centre).mul_(1 / self._reach).clamp_(-1e14, 1e14)
            rows[block, -2] = points.square_().sum(dim=1) * (1 - error) - 1e-30
            rows[block, -1] = 1

        _in_blocks(encode, vectors)
        return rows


def _in_blocks(encode: Callable[[slice, Tensor], None], vectors: Vectors) -> None:
    (count, width), device = vectors.values.shape, vectors.values.device
    parts = blocks(count, rows_per_block(device, width))
    run_all_on(device, lambda block: encode(block, vectors.take(block).points()), parts)
