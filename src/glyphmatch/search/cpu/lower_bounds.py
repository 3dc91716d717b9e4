"""Short sketches of rows, whose distances bound the rows' distances from below."""

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel
from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch.search.cpu import layout
from glyphmatch.search.cpu.layout import Bytes, Rows
from glyphmatch.search.cpu.projection import Projection
from glyphmatch.search.cpu.references import Derived, ReferenceLayout
from glyphmatch.search.cpu.scan import Bound
from glyphmatch.search.cpu.tiles import sketch_operation
from glyphmatch.search.route import padded_width

# Below these, a sketch saves too little.
NARROWEST_ROWS = 160
FEWEST_REFERENCES = 2000

_SAMPLE_ROWS = 512


class Folding:
    """Sketches for match: XORs of several positions, which differ only if one of them does."""

    gain, margin = 1.0, 0.0

    def __init__(self, planes: int, references: Bytes, width: int) -> None:
        is_parity = sketch_operation(planes) < planes
        self.size = 32 * round(width * (0.57 if is_parity else 0.35) / 32)
        codes = np.arange(256, dtype=np.uint8)
        self._codes = (np.bitwise_count(codes) & 1).astype(np.uint8) if is_parity else codes
        # Two differences in one place may cancel, so the busiest positions get the quietest.
        sample = references[:: max(1, len(references) // _SAMPLE_ROWS), :width]
        busiest = np.argsort(-(sample != np.roll(sample, len(sample) // 2, 0)).sum(axis=0))
        layer, place = np.divmod(np.arange(width), self.size)
        self._places = np.empty(width, np.uint32)
        self._places[busiest] = np.where(layer == 0, place, self.size - 1 - place)

    def write(self, rows: Bytes, out: Bytes) -> None:
        _fold(rows, self._codes, self._places, out)


@kernel
def _fold(rows: Bytes, codes: Bytes, places: NDArray[np.uint32], out: Bytes) -> None:
    for row in range(len(rows)):
        for column in range(len(places)):
            out[row, places[column]] ^= codes[rows[row, column]]


class LowerBounds:
    """Of one index's references, and of its queries as they come."""

    def __init__(self, operation: int, references: Bytes, width: int) -> None:
        self.fitted_on = len(references)
        self._operation = sketch_operation(operation)
        self._method = (Folding if operation > 0 else Projection)(operation, references, width)
        self._bytes = Derived(padded_width(self._method.size), self._method.write)
        self._layout = ReferenceLayout(self._operation, self._method.size)

    def of_references(self, references: Bytes) -> Rows:
        return self._layout.of(self._bytes.of(references))

    def bound(self, reference_sketches: Rows, queries: Bytes) -> Bound:
        method = self._method
        sketches = aligned_zeros((len(queries), padded_width(method.size)))
        method.write(queries, sketches)
        query_sketches = layout.query_rows(self._operation, sketches, method.size)
        return Bound(reference_sketches, query_sketches, method.gain, method.margin)
