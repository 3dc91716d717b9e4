"""Short summaries of rows, whose distances bound the rows' distances from below."""

import numpy as np

from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch.search.cpu import layout
from glyphmatch.search.cpu.layout import Bytes, Rows
from glyphmatch.search.cpu.projection import Projection
from glyphmatch.search.cpu.references import Derived, ReferenceLayout
from glyphmatch.search.cpu.scan import Bound
from glyphmatch.search.route import padded_width

# Below these, a summary saves too little.
NARROWEST_ROWS = 160
FEWEST_REFERENCES = 2000


class Folding:
    """Summaries for match: XORs of several positions, which differ only if one of them does."""

    gain, margin = 1.0, 0.0

    def __init__(self, width: int) -> None:
        self.size = 32 * round(width * 0.4 / 32)

    def write(self, rows: Bytes, out: Bytes) -> None:
        for start in range(0, rows.shape[1], self.size):
            part = rows[:, start : start + self.size]
            np.bitwise_xor(out[:, : part.shape[1]], part, out=out[:, : part.shape[1]])


class LowerBounds:
    """Of one index's references, and of its queries as they come."""

    def __init__(self, operation: int, references: Bytes, width: int) -> None:
        self.fitted_on = len(references)
        self._operation = operation
        self._method = Folding(width) if operation > 0 else Projection(operation, references, width)
        self._bytes = Derived(padded_width(self._method.size), self._method.write)
        self._layout = ReferenceLayout(operation, self._method.size)

    def of_references(self, references: Bytes) -> Rows:
        return self._layout.of(self._bytes.of(references))

    def bound(self, reference_summaries: Rows, queries: Bytes) -> Bound:
        method = self._method
        summaries = aligned_zeros((len(queries), padded_width(method.size)))
        method.write(queries, summaries)
        query_summaries = layout.query_rows(self._operation, summaries, method.size)
        return Bound(reference_summaries, query_summaries, method.gain, method.margin)
