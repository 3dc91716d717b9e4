"""Summaries for L1 and L2.

A summary is `clip((W x - low) >> shift, 0, 255)` for an integer matrix W. If W stretches no
difference by more than a factor s in the metric's norm, then, because the shift moves each entry
by less than 1 and clipping only draws entries together,

    |summary(x) - summary(y)|  <=  |x - y| * s / 2**shift  +  |(1, ..., 1)|.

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
from glyphmatch.search.cpu.tiles import PANEL, SQUARES, distance, tile, tile_height

_SAMPLE_ROWS = 2048
_RANGE_ROWS = 256
_HEIGHT = tile_height(SQUARES)
# A byte spans this many standard deviations of a typical entry.
_SPREADS_PER_BYTE = 7


class Projection:
    @one_thread()
    def __init__(self, operation: int, references: Bytes, width: int) -> None:
        self.size = 32 if width < 400 else 64 if width < 1600 else 128
        rng = np.random.default_rng(0)
        picks = rng.choice(len(references), min(_SAMPLE_ROWS, len(references) // 8), replace=False)
        sample = torch.from_numpy(references[picks, :width].astype(np.float32))
        fit = _principal_directions if operation == SQUARES else _column_groups
        with torch.autocast("cpu", enabled=False):
            directions = fit(sample - sample.mean(dim=0), self.size, rng)
            weights, self._shift, self._lows = _fit_to_bytes(directions, sample)
        if operation == SQUARES:
            stretch = sqrt(float(torch.linalg.eigvalsh(weights @ weights.T)[-1]))
            self.margin = sqrt(self.size)
        else:
            stretch, self.margin = float(weights.abs().sum(dim=0).max()), float(self.size)
        # The excess is far above float64's error in the eigenvalue and in the scan's limits.
        self.gain = stretch / 2**self._shift * (1 + 1e-6)

        signed = aligned_zeros((self.size, references.shape[1]))
        signed.view(np.int8)[:, :width] = weights.numpy()
        words = layout.word_count(SQUARES, width)
        panels = layout.interleave(SQUARES, signed, words)
        self._weights = Rows(signed, np.zeros(self.size, np.int32), panels, words)

    def write(self, rows: Bytes, out: Bytes) -> None:
        source = Rows(rows, np.zeros(len(rows), np.int32), NO_PANELS, self._weights.words)
        _summarise(source, self._weights, self._lows, self._shift, out)


@kernel
def _summarise(rows: Rows, weights: Rows, lows: NDArray[np.int32], shift: int, out: Bytes) -> None:
    # With no terms, a tile's "distance" is -2 times the product.
    products = np.empty(_HEIGHT * PANEL, np.int32)
    tiled = len(out) - len(out) % _HEIGHT
    for first in range(0, len(out), _HEIGHT):
        height = min(_HEIGHT, len(out) - first)
        for base in range(0, len(lows), PANEL):
            if first < tiled:
                tile(SQUARES, rows, first, weights, base // PANEL, products)
            else:
                for place in range(height * PANEL):
                    row, lane = divmod(place, PANEL)
                    products[place] = distance(SQUARES, rows, first + row, weights, base + lane)
            for row in range(height):
                for lane in range(PANEL):
                    entry = np.uint64(base + lane)
                    product = -products[np.uint64(row * PANEL + lane)] >> 1
                    level = (product - lows[entry]) >> shift
                    out[np.uint64(first + row), entry] = min(max(level, 0), 255)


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
    spread = columns.abs().mean(dim=1).double().numpy() + 1e-6
    seeds = rng.choice(len(columns), count, replace=False, p=spread / spread.sum())
    centres = columns[seeds]
    for _ in range(_passes(centred) + 1):
        nearest = (columns @ torch.nn.functional.normalize(centres, dim=1).T).argmax(dim=1)
        groups = torch.nn.functional.one_hot(nearest, count).T.float()
        centres = groups @ columns
    return groups


def _fit_to_bytes(directions: Tensor, sample: Tensor) -> tuple[Tensor, int, NDArray[np.int32]]:
    """(W, shift, low) that spread the sample's projections over 0-255, clipping a few."""
    projected = sample[:_RANGE_ROWS] @ directions.T
    step = max(float(projected.std(dim=0, correction=0).mean()) * _SPREADS_PER_BYTE / 256, 0.25)
    # Products must stay within the 31 bits that a tile's doubled sum leaves them.
    largest = min(
        127 / float(directions.abs().max()), 2**29 / 255 / float(directions.abs().sum(dim=1).max())
    )
    shift = max(0, int(np.floor(np.log2(largest * step))))
    factor = min(2**shift / step, largest)
    lows = torch.maximum(projected.mean(dim=0) - 128 * step, projected.amin(dim=0)) * factor
    return (directions * factor).round().double(), shift, lows.int().numpy()
