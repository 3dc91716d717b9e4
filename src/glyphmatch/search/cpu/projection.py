"""Sketches for L1 and L2.

A sketch is `clip((W x - low) / 2**shift, 0, top)` for an integer matrix W, rounded to whole
numbers. Its *error* is how far the rounding has moved it, in the metric's norm. If W stretches no
difference by more than a factor s in that norm, then, because clipping only draws entries together,

    |sketch(x) - sketch(y)|  <=  |x - y| * s / 2**shift  +  error(x)  +  error(y).

That holds for any W. Fitting W to the data only decides how much the bound prunes.
"""

from math import sqrt

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.jit import kernel
from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch._utils.torch_threads import one_thread
from glyphmatch.search.cpu import layout
from glyphmatch.search.cpu.layout import NO_PANELS, Bytes, Rows
from glyphmatch.search.cpu.tiles import (
    NARROW_RANGE,
    PANEL,
    SQUARES,
    has_narrow_sums,
    tile,
    tile_height,
)
from glyphmatch.search.cpu.vectors import QUERY_OFFSET

_SAMPLE_ROWS = 2048
_RANGE_ROWS = 256
_HEIGHT = tile_height(SQUARES)
# The levels span this many standard deviations of a typical entry.
_SPREADS_SPANNED = 5.5
# Narrow sums wrap at this many times the mean squared distance between sketches, or more.
_WRAPPING_HEADROOM = 3


class Projection:
    @one_thread()
    def __init__(self, operation: int, references: Bytes, width: int, size: int) -> None:
        self.size, self._squared = size, operation == SQUARES
        is_narrow = has_narrow_sums(operation)
        self._top = 127 if is_narrow else 255
        spread = (self._top + 1) / _SPREADS_SPANNED
        if is_narrow:
            spread = min(spread, sqrt(NARROW_RANGE / _WRAPPING_HEADROOM / (2 * size)))
        rng = np.random.default_rng(0)
        picks = rng.choice(len(references), min(_SAMPLE_ROWS, len(references) // 8), replace=False)
        sample = torch.from_numpy(references[picks, :width].astype(np.float32))
        fit = _principal_directions if operation == SQUARES else _column_groups
        with torch.autocast("cpu", enabled=False):
            directions = fit(sample - sample.mean(dim=0), self.size, rng)
            weights, self._shift, self._lows = _quantise(directions, sample, spread, self._top)
        if operation == SQUARES:
            stretch = sqrt(float(torch.linalg.eigvalsh(weights @ weights.T)[-1]))
        else:
            stretch = float(weights.abs().sum(dim=0).max())
        # The excess is far above float64's error in the eigenvalue.
        self.gain = stretch / 2**self._shift * (1 + 1e-6)

        # Laid out as queries of value weight + 128.
        stored = aligned_zeros((size + -size % PANEL, references.shape[1]))
        stored[:size, :width] = (weights.numpy() + 128).astype(np.uint8) ^ QUERY_OFFSET
        words = layout.word_count(SQUARES, width)
        panels = layout.interleave(SQUARES, stored, words)
        self._weights = Rows(stored, np.zeros(len(stored), np.int32), panels, words)

    def write(self, rows: Bytes, out: Bytes) -> NDArray[np.float64]:
        """Write the rows' sketches, and return their errors."""
        terms = np.zeros(len(rows), np.int32)
        if QUERY_OFFSET == 0:  # The 128 added to each weight must then be taken off again.
            terms = 256 * rows.sum(axis=1, dtype=np.int32)
        source = Rows(rows, terms, NO_PANELS, self._weights.words)
        errors = _project(
            source, self._weights, self._lows, self._shift, self._top, self._squared, out
        )
        return (np.sqrt(errors) if self._squared else errors) / 2.0**self._shift


@kernel
def _project(
    rows: Rows,
    weights: Rows,
    lows: NDArray[np.int32],
    shift: int,
    top: int,
    squared: bool,
    out: Bytes,
) -> NDArray[np.int64]:
    # With these terms, a tile's "distance" is -2 times the product.
    products = np.empty(_HEIGHT * PANEL, np.int32)
    numbers, errors = np.empty(_HEIGHT, np.int64), np.zeros(len(out), np.int64)
    for first in range(0, len(out), _HEIGHT):
        for row in range(_HEIGHT):
            numbers[row] = min(first + row, len(out) - 1)
        for base in range(0, len(lows), PANEL):
            tile(SQUARES, rows, 0, weights, base // PANEL, numbers, products)
            for row in range(min(_HEIGHT, len(out) - first)):
                error = 0
                for lane in range(min(PANEL, len(lows) - base)):
                    entry = np.uint64(base + lane)
                    product = -products[np.uint64(row * PANEL + lane)] >> 1
                    exact = min(max(product - lows[entry], 0), top << shift)
                    level = (exact + (1 << shift >> 1)) >> shift
                    out[np.uint64(first + row), entry] = level
                    moved = abs(exact - (level << shift))
                    error += moved * moved if squared else moved
                errors[first + row] += error
    return errors


def _passes(sample: Tensor) -> int:
    """More references, and so a larger sample, repay a closer fit."""
    return 1 + 2 * len(sample) // _SAMPLE_ROWS


def _principal_directions(centred: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Orthonormal rows near the leading principal components, mixed to spread alike."""
    basis = centred[torch.arange(count) % len(centred)].T
    for _ in range(_passes(centred)):
        basis = torch.linalg.qr(centred.T @ (centred @ basis)).Q
    mixing = torch.linalg.qr(torch.from_numpy(rng.standard_normal((count, count), np.float32))).Q
    directions: Tensor = mixing @ basis.T
    return directions


def _column_groups(centred: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """0/1 rows that share out the columns, summing those that rise and fall together."""
    columns = centred[: len(centred) // 2 + 1].T
    spread = columns.abs().mean(dim=1).double().numpy() ** 2 + 1e-6
    seeds = rng.choice(len(columns), count, replace=False, p=spread / spread.sum())
    centres = columns[seeds]
    for _ in range(_passes(centred) + 1):
        nearest = (columns @ torch.nn.functional.normalize(centres, dim=1).T).argmax(dim=1)
        groups = torch.nn.functional.one_hot(nearest, count).T.float()
        centres = groups @ columns
    return groups


def _quantise(
    directions: Tensor, sample: Tensor, spread: float, top: int
) -> tuple[Tensor, int, NDArray[np.int32]]:
    """(W, shift, low) that give the sample's entries a standard deviation of `spread` levels."""
    projected = sample[:_RANGE_ROWS] @ directions.T
    step = max(float(projected.std(dim=0, correction=0).mean()) / spread, 0.25)
    # Products must stay within the 31 bits that a tile's doubled sum leaves them.
    largest = min(
        127 / float(directions.abs().max()), 2**29 / 255 / float(directions.abs().sum(dim=1).max())
    )
    shift = max(0, int(np.floor(np.log2(largest * step))))
    factor = min(2**shift / step, largest)
    lows = torch.maximum(projected.mean(dim=0) - top / 2 * step, projected.amin(dim=0)) * factor
    return (directions * factor).round().double(), shift, lows.int().numpy()
