"""References in the kernels' layout, kept up to date as rows are added."""

from collections.abc import Callable

import numpy as np
import torch

from glyphmatch._utils.tensors import GrowingTensor, aligned_zeros
from glyphmatch._utils.threads import blocks, run_all
from glyphmatch.search.cpu import layout
from glyphmatch.search.cpu.layout import NO_PANELS, NO_TERMS, Bytes, Rows
from glyphmatch.search.cpu.tiles import SQUARES

_BYTES_PER_BLOCK = 1 << 19


class Derived:
    """`size` bytes that `write(rows, out)` computes for each row of a growing array."""

    def __init__(self, size: int, write: Callable[[Bytes, Bytes], None]) -> None:
        self._write = write
        self._stored = GrowingTensor(torch.empty((0, size), dtype=torch.uint8))

    def of(self, rows: Bytes) -> Bytes:
        """The bytes of all `rows`, which start with those of any earlier call."""
        done, size = self._stored.rows.shape
        if done < len(rows):
            new, out = rows[done:], aligned_zeros((len(rows) - done, size))
            step = max(8, _BYTES_PER_BLOCK // rows.shape[1])
            run_all(lambda block: self._write(new[block], out[block]), blocks(len(new), step))
            self._stored.append(torch.from_numpy(out))
        return self._stored.rows.numpy()


class ReferenceLayout:
    def __init__(self, operation: int, width: int) -> None:
        self.operation = operation
        self._width = width
        self._words = layout.word_count(operation, width)
        if operation > 0:
            self._derived = Derived(4 * self._words * operation, self._write_planes)
        else:
            self._derived = Derived(4, self._write_terms)

    def of(self, rows: Bytes) -> Rows:
        data, terms = rows, NO_TERMS
        if self.operation > 0:
            data = self._derived.of(rows)
        elif self.operation == SQUARES:
            terms = self._derived.of(rows).view(np.int32).ravel()
        return Rows(data, terms, NO_PANELS, self._words)

    def _write_planes(self, rows: Bytes, out: Bytes) -> None:
        layout.bit_planes(rows, self.operation, self._width, out)

    @staticmethod
    def _write_terms(rows: Bytes, out: Bytes) -> None:
        layout.square_terms(rows, layout.REFERENCE_SHIFT, out.view(np.int32).ravel())
