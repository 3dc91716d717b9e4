"""The two loops over floats that LLVM does not keep in vector registers, as Numba intrinsics."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from glyphmatch.search.cpu.tiles import PANEL
from glyphmatch.search.cpu.vectors import I64, Builder, Value, broadcast, call, shuffle
from glyphmatch.search.floats.distances import LANES

# As many rows as leave every running sum in one of 16 registers.
TILE_HEIGHT = 5
# After each run of this many columns, a tile ends if all its sums are past their limits.
_RUN = 32


def _arrays(context: Any, builder: Builder, signature: Any, arguments: Any) -> list[Any]:
    pairs = zip(signature.args, arguments, strict=True)
    return [
        context.make_array(kind)(context, builder, value)
        for kind, value in pairs
        if isinstance(kind, types.Array)
    ]


def _vector(builder: Builder, array: Any, number: Value, kind: Any) -> Value:
    return builder.load(
        builder.gep(builder.bitcast(array.data, kind.as_pointer()), [number]), align=4
    )


@intrinsic  # type: ignore[untyped-decorator]
def sum_in_lanes(typing: Any, terms: Any) -> Any:
    """The sum of whole lanes of float64, in the order of `distances.LANES`."""

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        [terms] = _arrays(context, builder, signature, arguments)
        kind = ir.VectorType(ir.DoubleType(), LANES)
        total = cgutils.alloca_once_value(builder, _vector(builder, terms, I64(0), kind))
        with cgutils.for_range(builder, builder.udiv(terms.nitems, I64(LANES)), I64(1)) as loop:
            more = _vector(builder, terms, loop.index, kind)
            builder.store(builder.fadd(builder.load(total), more), total)
        sums = builder.load(total)
        while half := sums.type.count // 2:
            halves = (shuffle(builder, sums, sums, [*range(at, at + half)]) for at in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, I64(0))

    return types.float64(terms), generate


def _accumulate(builder: Builder, power: int, total: Value, gaps: Value) -> None:
    sums, kind = builder.load(total), gaps.type
    if power == 2:
        sums = call(builder, f"llvm.fmuladd.v{PANEL}f32", kind, gaps, gaps, sums)
    else:
        sums = builder.fadd(sums, call(builder, f"llvm.fabs.v{PANEL}f32", kind, gaps))
    builder.store(sums, total)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def mark_tile(typing: Any, power: Any, rows: Any, panel: Any, limits: Any, marks: Any) -> Any:
    """For each of the first TILE_HEIGHT rows, a bit for each query that it is within the limit of.

    `rows` (n, width), `panel` (width, PANEL) and `limits` (PANEL,) are float32. Distances are sums
    of differences to the `power` 1 or 2, so unlike a matrix product's their error is relative.
    """

    def generate(context: Any, builder: Builder, signature: Any, arguments: Any) -> None:
        rows, panel, limits, marks = _arrays(context, builder, signature, arguments)
        kind, width = ir.VectorType(ir.FloatType(), PANEL), builder.extract_value(rows.shape, 1)
        starts = [builder.gep(rows.data, [builder.mul(width, I64(n))]) for n in range(TILE_HEIGHT)]
        totals = [cgutils.alloca_once_value(builder, kind(None)) for _ in starts]
        limit = _vector(builder, limits, I64(0), kind)

        def within(sums: Value) -> Value:
            bits = builder.bitcast(builder.fcmp_ordered("<=", sums, limit), ir.IntType(PANEL))
            return builder.zext(bits, I64)

        def lesser(left: Value, right: Value) -> Value:
            return builder.select(builder.fcmp_ordered("<", left, right), left, right)

        with cgutils.for_range(
            builder, builder.udiv(builder.add(width, I64(_RUN - 1)), I64(_RUN))
        ) as runs:
            first = builder.mul(runs.index, I64(_RUN))
            end = call(builder, "llvm.umin.i64", I64, builder.add(first, I64(_RUN)), width)
            with cgutils.for_range(builder, end, first) as columns:
                queries = _vector(builder, panel, columns.index, kind)
                for start, total in zip(starts, totals, strict=True):
                    value = builder.load(builder.gep(start, [columns.index]))
                    gaps = builder.fsub(queries, broadcast(builder, value, PANEL))
                    _accumulate(builder, power.literal_value, total, gaps)
            least = reduce(lesser, map(builder.load, totals))
            with builder.if_then(cgutils.is_null(builder, within(least))):
                runs.do_break()
        for row, total in enumerate(totals):
            builder.store(within(builder.load(total)), builder.gep(marks.data, [I64(row)]))

    return types.void(power, rows, panel, limits, marks), generate
