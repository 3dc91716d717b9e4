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
from glyphmatch.search.cpu.tiles import (
    COARSE_SIZE,
    SQUARES,
    has_narrow_sums,
    sketch_operation,
)
from glyphmatch.search.route import padded_width

# Below these, a sketch saves too little.
FEWEST_REFERENCES = 2048
_NARROWEST_FOR_COARSE = 32
_NARROWEST_FOR_FINE = 160

_SAMPLE_ROWS = 512


class Folding:
    """Sketches for match: XORs of several positions, which differ only if one of them does."""

    gain = 1.0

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

    def write(self, rows: Bytes, out: Bytes) -> NDArray[np.float64]:
        """Write the rows' sketches, and return their errors: nothing is rounded."""
        _fold(rows, self._codes, self._places, out)
        return np.zeros(len(rows))


@kernel
def _fold(rows: Bytes, codes: Bytes, places: NDArray[np.uint32], out: Bytes) -> None:
    for row in range(len(rows)):
        for column in range(len(places)):
            out[row, places[column]] ^= codes[rows[row, column]]


class Sketcher:
    """One kind of sketch, of an index's references and of its queries as they come."""

    def __init__(self, operation: int, method: Folding | Projection) -> None:
        self._operation, self._method = sketch_operation(operation), method
        # Coarse sketches are read only by tiles, which need no padding.
        self._size = method.size if method.size == COARSE_SIZE else padded_width(method.size)
        self._bytes = Derived(self._size, self._write_references)
        self._layout = ReferenceLayout(self._operation, method.size)
        self._reference_errors = [0.0]

    def of_references(self, references: Bytes) -> Rows:
        sketches = self._bytes.of(references)
        self._reference_errors = [max(self._reference_errors)]
        return self._layout.of(sketches)

    def of_queries(self, queries: Bytes) -> tuple[Bytes, NDArray[np.float64]]:
        """(sketches, their errors)."""
        sketches = aligned_zeros((len(queries), self._size))
        return sketches, self._method.write(queries, sketches)

    def bound(self, references: Rows, sketches: Bytes, errors: NDArray[np.float64]) -> Bound:
        """For queries with these sketches and errors."""
        rows = layout.query_rows(self._operation, sketches, self._method.size)
        return Bound(references, rows, self._method.gain, errors + max(self._reference_errors))

    def _write_references(self, rows: Bytes, out: Bytes) -> None:
        # Several threads call this at once, so each only appends.
        self._reference_errors.append(self._method.write(rows, out).max())


def fit_sketchers(operation: int, references: Bytes, width: int) -> dict[str, Sketcher]:
    """A "coarse" and a "fine" one, each where rows are wide enough to gain by it."""
    methods: dict[str, Folding | Projection] = {}
    if operation < 0 and width >= _NARROWEST_FOR_COARSE:
        methods["coarse"] = Projection(operation, references, width, COARSE_SIZE)
    if operation < 0 and width >= _NARROWEST_FOR_FINE:
        middling = 96 if operation == SQUARES and width >= 700 else 64
        size = 32 if width < 400 else middling if width < 1600 else 128
        methods["fine"] = Projection(operation, references, width, size)
    elif width >= _NARROWEST_FOR_FINE:
        methods["fine"] = Folding(operation, references, width)
    elif has_narrow_sums(operation) and methods:
        # Hardly shorter than the row, but a sketch's products take half the instructions.
        methods["fine"] = Projection(operation, references, width, min(48, width - width % 4))
    return {name: Sketcher(operation, method) for name, method in methods.items()}


def rounded_bound(references: Rows, queries: Bytes, width: int) -> Bound:
    """For L2, with each query rounded. It needs no sketches, and halves the cost of a product."""
    rows, errors = layout.rounded_query_rows(queries, width)
    return Bound(references._replace(words=rows.words), rows, 1.0, np.sqrt(errors))
