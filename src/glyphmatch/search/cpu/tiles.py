"""The two inner loops, as Numba intrinsics: a tile of distances, and a single distance.

Both take an *operation*, known at compile time: SQUARES, DIFFERENCES, or a number of bit planes
from 1 to 8 for match. They read `layout.Rows`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from glyphmatch.search.cpu import vectors
from glyphmatch.search.cpu.vectors import I8, I16, I32, I64, VECTOR_BYTES, Builder, Value

SQUARES, DIFFERENCES = -2, -1

# A panel is this many queries, interleaved word by word so that each has a vector lane.
PANEL = VECTOR_BYTES // 2
# Every tile's height divides this.
TILED_ROWS = 8
# Twice a sum of products that is known modulo 2**16 is known modulo this.
NARROW_RANGE = 1 << 17


def word_bytes(operation: int) -> int:
    return 8 if operation == DIFFERENCES and not vectors.HAS_ARM_DOT else 4


def tile_height(operation: int) -> int:
    """References per tile: as many as leave every running sum in a register."""
    height = 8 if VECTOR_BYTES == 64 or vectors.HAS_ARM_DOT else 4
    return height // 2 if word_bytes(operation) == 8 or operation > 4 else height


def sketch_operation(operation: int) -> int:
    """Two-bit codes mostly differ in one bit, so their parity tells nearly as much."""
    return 1 if operation == 2 else operation


class _RowReader:
    """Addresses in a `layout.Rows` tuple."""

    def __init__(self, context: Any, builder: Builder, kind: Any, rows: Value) -> None:
        self._builder = builder
        data, terms, panels, self.words = cgutils.unpack_tuple(builder, rows)
        self._data, self._terms, self._panels = (
            context.make_array(array_kind)(context, builder, array)
            for array_kind, array in zip(kind, (data, terms, panels), strict=False)
        )

    def row(self, number: Value, word: Any) -> Value:
        return self._entry(self._data, number, word)

    def panel(self, number: Value, word: Any) -> Value:
        return self._entry(self._panels, number, word)

    def term(self, number: Value) -> Value:
        return self._builder.gep(self._terms.data, [number])

    def _entry(self, array: Any, number: Value, word: Any) -> Value:
        builder = self._builder
        offset = builder.mul(number, builder.extract_value(array.strides, 0))
        start = builder.gep(builder.bitcast(array.data, I8.as_pointer()), [offset])
        return builder.bitcast(start, word.as_pointer())


def _word_type(operation: int) -> Any:
    return ir.IntType(8 * word_bytes(operation))


def _load(builder: Builder, start: Value, offset: Value, kind: Any) -> Value:
    return builder.load(builder.bitcast(builder.gep(start, [offset]), kind.as_pointer()), align=1)


def _store(builder: Builder, start: Value, offset: Value, value: Value) -> None:
    address = builder.bitcast(builder.gep(start, [offset]), value.type.as_pointer())
    builder.store(value, address, align=1)


def _plane_offsets(builder: Builder, operation: int, words: Value, word: Value) -> list[Value]:
    return [builder.add(builder.mul(words, I64(plane)), word) for plane in range(max(operation, 1))]


def _accumulate(
    builder: Builder, operation: int, total: Value, reference: list[Value], query: list[Value]
) -> None:
    """Add one vector of words, given for each plane, to the sum that `total` points at."""
    sums = builder.load(total)
    is_narrow = sums.type.element.width < 32
    if operation == SQUARES:
        add = vectors.add_narrow_products if is_narrow else vectors.add_products
        sums = add(builder, sums, reference[0], query[0])
    elif operation == DIFFERENCES:
        sums = vectors.add_differences(builder, sums, reference[0], query[0])
    else:
        unequal = builder.xor(reference[0], query[0])
        for left, right in zip(reference[1:], query[1:], strict=True):
            unequal = builder.or_(unequal, builder.xor(left, right))
        count = vectors.add_narrow_set_bits if is_narrow else vectors.add_set_bits
        sums = count(builder, sums, unequal)
    builder.store(sums, total)


def _squared_distance(
    builder: Builder, product: Value, left_term: Value, right_term: Value
) -> Value:
    return builder.sub(builder.add(left_term, right_term), builder.add(product, product))


def _emit_tile(
    builder: Builder,
    operation: int,
    references: _RowReader,
    first: Value,
    queries: _RowReader,
    panel: Value,
    of_sketches: bool = False,
) -> list[Value]:
    """For each reference of the tile, a vector of its distances to the panel's queries.

    Between sketches, narrow sums may wrap. That only lowers a distance, which is still a bound.
    """
    word_type = _word_type(operation)
    vector = vectors.vector_of(word_type)
    running = vectors.vector_of(_narrowest_sum(operation)) if of_sketches else vector
    numbers = [builder.add(first, I64(step)) for step in range(tile_height(operation))]
    rows = [references.row(number, word_type) for number in numbers]
    lanes = queries.panel(panel, word_type)
    parts = range(0, PANEL, vector.count)
    totals = [[cgutils.alloca_once_value(builder, running(None)) for _ in parts] for _ in rows]
    with cgutils.for_range(builder, references.words) as loop:
        offsets = _plane_offsets(builder, operation, references.words, loop.index)
        starts = [builder.gep(lanes, [builder.mul(offset, I64(PANEL))]) for offset in offsets]
        query_parts = [
            [_load(builder, start, I64(part), vector) for start in starts] for part in parts
        ]
        for row, row_totals in zip(rows, totals, strict=True):
            words = [_load(builder, row, offset, word_type) for offset in offsets]
            reference = [vectors.broadcast(builder, word, vector.count) for word in words]
            for total, query in zip(row_totals, query_parts, strict=True):
                _accumulate(builder, operation, total, reference, query)

    def finished(total: Value) -> Value:
        sums = builder.load(total)
        return sums if running == vector else vectors.widen(builder, sums)

    distance_vector = ir.VectorType(I32, PANEL)
    sums = [vectors.join(builder, [finished(total) for total in row]) for row in totals]
    if operation != SQUARES:
        return [builder.trunc(row, distance_vector) if word_type == I64 else row for row in sums]
    query_terms = _load(
        builder, queries.term(builder.mul(panel, I64(PANEL))), I64(0), distance_vector
    )
    terms = [vectors.broadcast(builder, builder.load(references.term(n)), PANEL) for n in numbers]
    found = [_squared_distance(builder, *row, query_terms) for row in zip(sums, terms, strict=True)]
    if running == vector:
        return found
    return [builder.and_(row, vectors.filled(distance_vector, NARROW_RANGE - 1)) for row in found]


def _narrowest_sum(operation: int) -> Any:
    if operation == SQUARES and vectors.HAS_NARROW_PRODUCTS:
        return I16
    return I8 if operation > 0 and not vectors.HAS_POPCOUNT else _word_type(operation)


def _emit_distance(
    builder: Builder,
    operation: int,
    references: _RowReader,
    row: Value,
    queries: _RowReader,
    query: Value,
) -> Value:
    word_type = _word_type(operation)
    vector = vectors.vector_of(word_type)
    starts = references.row(row, word_type), queries.row(query, word_type)
    total = cgutils.alloca_once_value(builder, vector(None))
    with cgutils.for_range_slice(builder, I64(0), references.words, I64(vector.count)) as (word, _):
        offsets = _plane_offsets(builder, operation, references.words, word)
        sides = [[_load(builder, start, offset, vector) for offset in offsets] for start in starts]
        if operation > 0:
            # Planes are not padded, so the last vector of one runs into the next.
            left = builder.trunc(builder.sub(references.words, word), I32)
            lanes = vector(list(range(vector.count)))
            inside = builder.icmp_signed("<", lanes, vectors.broadcast(builder, left, vector.count))
            sides[0] = [builder.select(inside, *planes) for planes in zip(*sides, strict=True)]
        _accumulate(builder, operation, total, *sides)
    name = f"llvm.vector.reduce.add.{vectors.name_of(vector)}"
    distance = vectors.call(builder, name, word_type, builder.load(total))
    if operation == SQUARES:
        terms = builder.load(references.term(row)), builder.load(queries.term(query))
        distance = _squared_distance(builder, distance, *terms)
    return builder.zext(distance, I64)


def _operands(
    context: Any, builder: Builder, signature: Any, arguments: Any
) -> tuple[int, _RowReader, Value, _RowReader, Value]:
    """(operation, references, row, queries, query or panel), with which the intrinsics start."""
    kinds = signature.args
    references = _RowReader(context, builder, kinds[1], arguments[1])
    queries = _RowReader(context, builder, kinds[3], arguments[3])
    return kinds[0].literal_value, references, arguments[2], queries, arguments[4]


def _intrinsic(function: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(function)


@_intrinsic
def distance(
    typing: Any, operation: Any, references: Any, row: Any, queries: Any, query: Any
) -> Any:
    """The distance between one reference and one query."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        return _emit_distance(builder, *_operands(context, builder, signature, arguments))

    return types.int64(operation, references, types.int64, queries, types.int64), generate


def _data(context: Any, builder: Builder, signature: Any, arguments: Any, at: int) -> Value:
    return context.make_array(signature.args[at])(context, builder, arguments[at]).data


@_intrinsic
def tile(
    typing: Any, operation: Any, references: Any, first: Any, queries: Any, panel: Any, out: Any
) -> Any:
    """Write the distances from a panel to `tile_height` references, PANEL to a row."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> None:
        rows = _emit_tile(builder, *_operands(context, builder, signature, arguments))
        out = _data(context, builder, signature, arguments, 5)
        for step, row in enumerate(rows):
            _store(builder, out, I64(step * PANEL), row)

    return types.void(operation, references, types.int64, queries, types.int64, out), generate


def _emit_marks(
    builder: Builder, rows: list[Value], limits: Value, marks: Value, first: Value
) -> None:
    """Write a bit for each distance in these rows, from row `first` on: is it within its limit?"""
    limit, bits = _load(builder, limits, I64(0), rows[0].type), ir.IntType(PANEL)
    marks = builder.bitcast(marks, bits.as_pointer())
    for step, row in enumerate(rows):
        within = builder.bitcast(builder.icmp_signed("<=", row, limit), bits)
        _store(builder, marks, builder.add(first, I64(step)), within)


@_intrinsic
def mark(typing: Any, distances: Any, limits: Any, marks: Any, first: Any) -> Any:
    """Mark the stored distances of TILED_ROWS rows."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> None:
        distances, limits, marks = (
            _data(context, builder, signature, arguments, n) for n in range(3)
        )
        start = builder.gep(distances, [builder.mul(arguments[3], I64(PANEL))])
        vector = ir.VectorType(I32, PANEL)
        rows = [_load(builder, start, I64(step * PANEL), vector) for step in range(TILED_ROWS)]
        _emit_marks(builder, rows, limits, marks, arguments[3])

    return types.void(distances, limits, marks, types.int64), generate


@_intrinsic
def mark_sketch_tile(
    typing: Any,
    operation: Any,
    references: Any,
    first: Any,
    queries: Any,
    panel: Any,
    limits: Any,
    marks: Any,
    row: Any,
) -> Any:
    """Mark a tile of distances between sketches from `row` of the marks on, and store none."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> None:
        operands = _operands(context, builder, signature, arguments)
        limits, marks = (_data(context, builder, signature, arguments, n) for n in (5, 6))
        rows = _emit_tile(builder, *operands, of_sketches=True)
        _emit_marks(builder, rows, limits, marks, arguments[7])

    number = types.int64
    kinds = operation, references, number, queries, number, limits, marks, number
    return types.void(*kinds), generate


@_intrinsic
def lowest_set_bit(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        return builder.cttz(arguments[0], vectors.I1(1))

    return types.int64(types.uint64), generate


@_intrinsic
def prefetch(typing: Any, rows: Any, row: Any) -> Any:
    """Start to bring one row of a two-dimensional array of bytes into the cache."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        size = builder.extract_value(array.strides, 0)
        start = builder.gep(array.data, [builder.mul(arguments[1], size)])
        with cgutils.for_range_slice(builder, I64(0), size, I64(64)) as (offset, _):
            line = builder.gep(start, [offset])
            vectors.call(builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(2), I32(1))

    return types.void(rows, types.int64), generate
