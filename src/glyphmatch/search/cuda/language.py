# mypy: allow-untyped-decorators
"""What the kernels share, and the few things that Triton's interpreter needs spelled otherwise."""

from typing import Any

import triton
import triton.language as tl

from glyphmatch.search import keys
from glyphmatch.search.cuda import scan

INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)

NEAREST = tl.constexpr(scan.NEAREST)
NO_KEY = tl.constexpr(keys.NO_KEY)
ROW_BITS = tl.constexpr(keys.ROW_BITS)
ROW_MASK = tl.constexpr(keys.ROW_MASK)

# For every launch. No kernel has floats, but Triton 3.9 warns unless this is stated.
OPTIONS = {"enable_fp_fusion": False}

_ADD_GAPS = tl.constexpr("vabsdiff4.u32.u32.u32.add $0, $1, $2, $3;")
_ADD_SQUARED_GAPS = tl.constexpr(
    "{ .reg .b32 gaps, zero; mov.b32 zero, 0; vabsdiff4.u32.u32.u32 gaps, $1, $2, zero;"
    " dp4a.u32.u32 $0, gaps, gaps, $3; }"
)


def _interpreted_range(*bounds: Any, **compiler_hints: Any) -> range:
    return range(*(b.handle.data.item() if isinstance(b, tl.tensor) else b for b in bounds))


# Only `for` loops are pipelined, but the interpreter of Triton 3.6 cannot read their bounds.
loop = _interpreted_range if INTERPRETED else tl.range


@triton.jit
def as_keys(distances: tl.tensor, rows: tl.tensor) -> tl.tensor:
    return (distances.to(tl.int64) << ROW_BITS) | rows.to(tl.int64)


@triton.jit
def keep_least_keys(
    out: tl.tensor, query: tl.tensor, found: tl.tensor, is_query: tl.tensor
) -> None:
    """A minimum is the same in any order, so programs need not wait for each other."""
    tl.atomic_min(out + query, found, is_query, sem="relaxed")


@triton.jit
def add_distances(
    totals: tl.tensor, left: tl.tensor, right: tl.tensor, METRIC: tl.constexpr
) -> tl.tensor:
    """Add the distances between int32 words of four bytes. Finish with `whole_distances`."""
    if METRIC == "match":
        # Sets the top bit of each byte that differs, so that it counts 128.
        differing = (left ^ right).to(tl.uint32, bitcast=True)
        flags = (((differing & 0x7F7F7F7F) + 0x7F7F7F7F) | differing) & 0x80808080
        left, right = flags.to(tl.int32, bitcast=True), tl.full((1, 1), 0, tl.int32)
    if INTERPRETED:  # It runs no assembly.
        shifts = tl.arange(0, 4)[None, None, :] * 8
        gaps = tl.abs((left[:, :, None] >> shifts & 255) - (right[:, :, None] >> shifts & 255))
        totals += tl.sum(gaps * gaps if METRIC == "l2" else gaps, 2)
    else:
        code: tl.constexpr = _ADD_SQUARED_GAPS if METRIC == "l2" else _ADD_GAPS
        totals = tl.inline_asm_elementwise(
            code, "=r,r,r,r", [left, right, totals], dtype=tl.int32, is_pure=True, pack=1
        )
    return totals


@triton.jit
def whole_distances(totals: tl.tensor, METRIC: tl.constexpr) -> tl.tensor:
    return totals >> 7 if METRIC == "match" else totals
