"""The inner loops, as Numba intrinsics: a tile of distances, and a single distance.

They take an *operation*, known at compile time: one of those named below, or a number of bit planes
from 1 to 8 for match. They read `layout.Rows`.
"""

from collections.abc import Callable
from functools import reduce
from itertools import chain, product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from glyphmatch.search.cpu import vectors
from glyphmatch.search.cpu.vectors import I1, I8, I16, I32, I64, VECTOR_BYTES, Builder, Value

SQUARES, DIFFERENCES = -2, -1
# SQUARES from queries rounded to multiples of ROUNDING, for tiles where products are narrow.
ROUNDED_SQUARES, ROUNDING = -3, 4
# SQUARES where no pair of a reference's bytes sums to more than this, so narrow products are exact.
SMALL_SQUARES, LARGEST_SMALL_PAIR = -4, 256

# A panel is this many queries, interleaved word by word so that each has a vector lane.
PANEL = VECTOR_BYTES // 2
# Every tile's height divides this.
TILED_ROWS = 8
# The bytes of a coarse sketch: so few that a panel of them stays in registers.
COARSE_SIZE = 16
# Marks are made a register at a time, and at least a byte at a time.
_MARK_LANES = max(8, PANEL // 2)
# Twice a sum of products that is known modulo 2**16 is known modulo this.
NARROW_RANGE = 1 << 17


def word_bytes(operation: int) -> int:
    return 8 if operation == DIFFERENCES and not vectors.HAS_ARM_DOT else 4


def plane_count(operation: int) -> int:
    """A step takes a word from each plane. For rounded queries, the planes are a row's halves."""
    return 2 if operation == ROUNDED_SQUARES else max(operation, 1)


def tile_height(operation: int) -> int:
    """References per tile: as many as leave every running sum in a register."""
    height = 8 if VECTOR_BYTES == 64 or vectors.HAS_ARM_DOT else 4
    return height // 2 if word_bytes(operation) == 8 or operation > 4 else height


def has_narrow_sums(operation: int) -> bool:
    """Whether this CPU sums its products twice as fast in 16-bit lanes."""
    return operation == SQUARES and vectors.HAS_NARROW_PRODUCTS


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
    planes = range(plane_count(operation))
    return [builder.add(builder.mul(words, I64(plane)), word) for plane in planes]


def _accumulate(
    builder: Builder, operation: int, total: Value, reference: list[Value], query: list[Value]
) -> None:
    """Add one vector of words, given for each plane, to the sum that `total` points at."""
    sums = builder.load(total)
    is_narrow = sums.type.element.width < 32
    if operation == SQUARES:
        add = vectors.add_narrow_products if is_narrow else vectors.add_products
        sums = add(builder, sums, reference[0], query[0])
    elif operation in (ROUNDED_SQUARES, SMALL_SQUARES):
        # Four products of a byte with six bits fit a 16-bit lane.
        narrow = vectors.vector_of(I16)(None)
        for left, right in zip(reference, query, strict=True):
            narrow = vectors.add_narrow_products(builder, narrow, left, right)
        factor = ROUNDING if operation == ROUNDED_SQUARES else 1
        sums = builder.add(sums, vectors.widen(builder, narrow, factor))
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
    numbers: list[Value],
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
        if of_sketches:  # Lets LLVM keep them in registers from one tile to the next.
            for load in chain(*query_parts):
                load.set_metadata("invariant.load", builder.module.add_metadata([]))
        for row, row_totals in zip(rows, totals, strict=True):
            words = [_load(builder, row, offset, word_type) for offset in offsets]
            reference = [vectors.broadcast(builder, word, vector.count) for word in words]
            for total, query in zip(row_totals, query_parts, strict=True):
                _accumulate(builder, operation, total, reference, query)

    def finished(row: list[Value]) -> Value:
        sums = [builder.load(total) for total in row]
        if running != vector:
            sums = [vectors.widen(builder, part) for part in sums]
        if word_type == I64:
            sums = [vectors.pack(builder, *sums[at : at + 2]) for at in range(0, len(sums), 2)]
        return vectors.join(builder, sums)

    distance_vector = ir.VectorType(I32, PANEL)
    sums = [finished(row) for row in totals]
    if operation not in (SQUARES, ROUNDED_SQUARES, SMALL_SQUARES):
        return sums
    query_terms = _load(
        builder, queries.term(builder.mul(panel, I64(PANEL))), I64(0), distance_vector
    )
    terms = [vectors.broadcast(builder, builder.load(references.term(n)), PANEL) for n in numbers]
    found = [_squared_distance(builder, *row, query_terms) for row in zip(sums, terms, strict=True)]
    if running == vector:
        return found
    return [builder.and_(row, vectors.filled(distance_vector, NARROW_RANGE - 1)) for row in found]


def _narrowest_sum(operation: int) -> Any:
    if has_narrow_sums(operation):
        return I16
    return I8 if operation > 0 and not vectors.HAS_POPCOUNT else _word_type(operation)


def _emit_prefetch(builder: Builder, address: Value) -> None:
    line = builder.bitcast(address, I8.as_pointer())
    vectors.call(builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(3), I32(1))


def _emit_distance(
    builder: Builder,
    operation: int,
    references: _RowReader,
    row: Value,
    queries: _RowReader,
    query: Value,
    upcoming: list[Value],
    of_sketches: bool = False,
) -> Value:
    word_type = _word_type(operation)
    vector = vectors.vector_of(word_type)
    is_narrow = of_sketches and _narrowest_sum(operation) == I16
    running = vectors.vector_of(I16) if is_narrow else vector
    starts = references.row(row, word_type), queries.row(query, word_type)
    fetched = [
        rows.row(number, word_type)
        for rows, number in zip((references, queries), upcoming, strict=False)
    ]
    # Bytes are padded to whole cache lines.
    step = vector.count if operation > 0 else 64 // word_bytes(operation)
    total = cgutils.alloca_once_value(builder, running(None))
    with cgutils.for_range_slice(builder, I64(0), references.words, I64(step)) as (word, _):
        offsets = _plane_offsets(builder, operation, references.words, word)
        for start, offset in product(fetched, offsets):
            _emit_prefetch(builder, builder.gep(start, [offset]))
        for part in range(0, step, vector.count):
            places = [builder.add(offset, I64(part)) for offset in offsets]
            sides = [[_load(builder, start, at, vector) for at in places] for start in starts]
            if operation > 0:
                # Planes are not padded, so the last vector of one runs into the next.
                left = builder.trunc(builder.sub(references.words, word), I32)
                lanes = vector(list(range(step)))
                inside = builder.icmp_signed("<", lanes, vectors.broadcast(builder, left, step))
                sides[0] = [builder.select(inside, *planes) for planes in zip(*sides, strict=True)]
            _accumulate(builder, operation, total, *sides)
    sums = vectors.widen(builder, builder.load(total)) if is_narrow else builder.load(total)
    name = f"llvm.vector.reduce.add.{vectors.name_of(vector)}"
    distance = vectors.call(builder, name, word_type, sums)
    if operation == SQUARES:
        terms = builder.load(references.term(row)), builder.load(queries.term(query))
        distance = _squared_distance(builder, distance, *terms)
    if is_narrow:
        distance = builder.and_(distance, I32(NARROW_RANGE - 1))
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
    typing: Any, operation: Any, references: Any, row: Any, queries: Any, query: Any, upcoming: Any
) -> Any:
    """The distance between one reference and one query.

    Meanwhile, the `upcoming` pair of a reference and a query, if any, is brought into the cache.
    """

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        operands = _operands(context, builder, signature, arguments)
        return _emit_distance(builder, *operands, cgutils.unpack_tuple(builder, arguments[5]))

    return types.int64(operation, references, types.int64, queries, types.int64, upcoming), generate


@_intrinsic
def sketch_distance(
    typing: Any, operation: Any, references: Any, row: Any, queries: Any, query: Any
) -> Any:
    """Like `distance`, for sketches, where it may come out lower."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        operands = _operands(context, builder, signature, arguments)
        return _emit_distance(builder, *operands, [], of_sketches=True)

    return types.int64(operation, references, types.int64, queries, types.int64), generate


def _data(context: Any, builder: Builder, signature: Any, arguments: Any, at: int) -> Value:
    return context.make_array(signature.args[at])(context, builder, arguments[at]).data


def _tile_of(
    context: Any, builder: Builder, signature: Any, arguments: Any, of_sketches: bool = False
) -> list[Value]:
    operation, references, at, queries, panel = _operands(context, builder, signature, arguments)
    start = builder.gep(_data(context, builder, signature, arguments, 5), [at])
    numbers = [_load(builder, start, I64(step), I64) for step in range(tile_height(operation))]
    return _emit_tile(builder, operation, references, numbers, queries, panel, of_sketches)


@_intrinsic
def tile(
    typing: Any,
    operation: Any,
    references: Any,
    at: Any,
    queries: Any,
    panel: Any,
    rows: Any,
    out: Any,
) -> Any:
    """Write a panel's distances to the `tile_height` references listed from `rows[at]` on."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> None:
        out = _data(context, builder, signature, arguments, 6)
        for step, row in enumerate(_tile_of(context, builder, signature, arguments)):
            _store(builder, out, I64(step * PANEL), row)

    return types.void(operation, references, types.int64, queries, types.int64, rows, out), generate


def _emit_marks(
    builder: Builder, rows: list[Value], limits: Value, marks: Value, first: Value
) -> None:
    """Write a bit for each distance in these rows, from row `first` on: is it below its limit?"""
    marks = builder.bitcast(marks, I8.as_pointer())
    for step, row in enumerate(rows):
        start = builder.gep(marks, [builder.mul(builder.add(first, I64(step)), I64(PANEL // 8))])
        for part, within in enumerate(_within(builder, row, limits)):
            bits = builder.bitcast(within, ir.IntType(_MARK_LANES))
            _store(builder, start, I64(part * _MARK_LANES // 8), bits)


def _within(builder: Builder, distances: Value, limits: Value) -> list[Value]:
    """Whether each distance is below its limit, a register at a time."""
    parts = []
    for lane in range(0, PANEL, _MARK_LANES):
        part = vectors.shuffle(builder, distances, distances, [*range(lane, lane + _MARK_LANES)])
        parts.append(builder.icmp_signed("<", part, _load(builder, limits, I64(lane), part.type)))
    return parts


def _narrow_screen(
    builder: Builder, references: _RowReader, queries: _RowReader, panel: Value, limits: Value
) -> Callable[[Value], Value]:
    """Emits the test of one row modulo 2**16, with the whole panel in one register.

    The panel's two halves trade the upper half of each word, so that one swap completes the sums.
    """
    narrow, wide, half = vectors.vector_of(I16), ir.VectorType(I32, PANEL), PANEL // 2

    def in_lanes(values: Value) -> Value:
        """x86 compares only signed lanes, so both sides are moved by half the range."""
        order = [lane // 2 + lane % 2 * half for lane in range(PANEL)]
        moved = builder.add(values, vectors.filled(wide, 1 << 15))
        return builder.trunc(vectors.shuffle(builder, moved, moved, order), narrow)

    traded, words = [lane + lane % 2 * PANEL for lane in range(PANEL)], []
    for word in range(0, COARSE_SIZE // 4 * PANEL, PANEL):
        a, b = (_load(builder, queries.panel(panel, I32), I64(word + n), narrow) for n in (0, half))
        words.append(
            [vectors.shuffle(builder, a, b, traded), vectors.shuffle(builder, b, a, traded)]
        )
    terms = in_lanes(_load(builder, queries.term(builder.mul(panel, I64(PANEL))), I64(0), wide))
    limit = _load(builder, limits, I64(0), wide)
    limit = vectors.call(
        builder, f"llvm.smin.v{PANEL}i32", wide, limit, vectors.filled(wide, 0xFFFF)
    )
    limit = in_lanes(limit)

    def is_near(row: Value) -> Value:
        sums = [narrow(None)] * 2
        for at, sides in enumerate(words):
            word = _load(builder, references.row(row, I32), I64(at), I32)
            reference = vectors.broadcast(builder, word, half)
            sums = [
                vectors.add_narrow_products(builder, total, reference, side)
                for total, side in zip(sums, sides, strict=True)
            ]
        swapped = vectors.shuffle(builder, sums[1], sums[1], [lane ^ 1 for lane in range(PANEL)])
        term = vectors.broadcast(builder, _load(builder, references.term(row), I64(0), I16), PANEL)
        found = _squared_distance(builder, builder.add(sums[0], swapped), term, terms)
        within = builder.icmp_signed("<=", found, limit)
        return vectors.call(builder, f"llvm.vector.reduce.or.v{PANEL}i1", I1, within)

    return is_near


@_intrinsic
def list_near_any(
    typing: Any,
    operation: Any,
    references: Any,
    first: Any,
    queries: Any,
    panel: Any,
    limits: Any,
    rows: Any,
    count: Any,
) -> Any:
    """Of `count` coarse sketches, list and count those within the limit of any in a panel."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        operation, left, first, right, panel = _operands(context, builder, signature, arguments)
        limits, rows = (_data(context, builder, signature, arguments, n) for n in (5, 6))
        left.words = I64(COARSE_SIZE // word_bytes(operation))

        def is_near(row: Value) -> Value:
            [distances] = _emit_tile(builder, operation, left, [row], right, panel, True)
            within = reduce(builder.or_, _within(builder, distances, limits))
            return vectors.call(builder, f"llvm.vector.reduce.or.v{_MARK_LANES}i1", I1, within)

        is_narrow = _narrowest_sum(operation) == I16
        test = _narrow_screen(builder, left, right, panel, limits) if is_narrow else is_near
        kept = cgutils.alloca_once_value(builder, I64(0))
        with cgutils.for_range(builder, builder.add(first, arguments[7]), first) as loop:
            at = builder.load(kept)
            _store(builder, rows, at, loop.index)
            builder.store(builder.add(at, builder.zext(test(loop.index), I64)), kept)
        return builder.load(kept)

    number = types.int64
    return number(operation, references, number, queries, number, limits, rows, number), generate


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
    at: Any,
    queries: Any,
    panel: Any,
    rows: Any,
    limits: Any,
    marks: Any,
) -> Any:
    """Like `tile` and then `mark`, for sketches, whose distances need not be stored."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> None:
        limits, marks = (_data(context, builder, signature, arguments, n) for n in (6, 7))
        distances = _tile_of(context, builder, signature, arguments, of_sketches=True)
        _emit_marks(builder, distances, limits, marks, arguments[2])

    number = types.int64
    return types.void(operation, references, number, queries, number, rows, limits, marks), generate


@_intrinsic
def lowest_set_bit(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        return builder.cttz(arguments[0], I1(0))

    return types.int64(types.uint64), generate


@_intrinsic
def set_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, values: builder.ctpop(values[0])


@_intrinsic
def prefetch(typing: Any, rows: Any, row: Any) -> Any:
    """Start to bring one row of a two-dimensional array of bytes into the cache."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        size = builder.extract_value(array.strides, 0)
        start = builder.gep(array.data, [builder.mul(arguments[1], size)])
        with cgutils.for_range_slice(builder, I64(0), size, I64(64)) as (offset, _):
            _emit_prefetch(builder, builder.gep(start, [offset]))

    return types.void(rows, types.int64), generate
