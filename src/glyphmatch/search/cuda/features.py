# mypy: allow-untyped-decorators
"""Rows as int8 features, whose products give the distances.

    distance = query's term + reference's term + factor * (query's features . reference's features)

For L2 the features are x - 128, the terms their sums of squares, and the factor -2.

For match, a reference x has the feature [x == v] for each level v from 1 to the highest in any
reference, and a query [x == v] - [x == 0]. Their product at one position is [equal] - [the query is
0], also where the query is above every level. The query's term counts its bytes that are not 0,
the reference's is 0, and the factor is -1.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from glyphmatch.search.cuda.language import OPTIONS, loop
from glyphmatch.search.cuda.scan import parts, round_up

# Features are padded with zeros to whole steps of any product tile.
_ALIGNMENT = 128
_LEVEL_ALIGNMENT = 16


def feature_width(width: int, levels: int) -> int:
    return round_up(levels * round_up(width, _LEVEL_ALIGNMENT), _ALIGNMENT)


def int8_features(
    rows: Tensor, metric: str, width: int, levels: int, *, are_queries: bool, tile_rows: int
) -> tuple[Tensor, Tensor]:
    """(features, terms). `levels` is 1 for L2."""
    count, columns = len(rows), feature_width(width, levels)
    features = rows.new_empty((count, columns), dtype=torch.int8)
    terms = rows.new_empty(count, dtype=torch.int32)
    _write_features[(parts(count, tile_rows),)](
        rows,
        features,
        terms,
        count,
        rows.shape[1],
        width,
        round_up(width, _LEVEL_ALIGNMENT),
        levels,
        columns,
        int(are_queries),
        L2=metric == "l2",
        ROWS=tile_rows,
        COLUMNS=_ALIGNMENT,
        num_warps=2,
        **OPTIONS,
    )
    return features, terms


@triton.jit(do_not_specialize=["count", "width", "levels", "are_queries"])
def _write_features(
    rows: tl.tensor,
    features: tl.tensor,
    terms: tl.tensor,
    count: tl.tensor,
    row_stride: tl.tensor,
    width: tl.tensor,
    level_stride: tl.tensor,
    levels: tl.tensor,
    columns: tl.tensor,
    are_queries: tl.tensor,
    L2: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    is_row = (row < count)[:, None]
    sums = tl.zeros((ROWS, COLUMNS), tl.int32)
    for start in loop(0, columns, COLUMNS):
        column = start + tl.arange(0, COLUMNS)[None, :]
        level = column // level_stride + 1
        position = column % level_stride
        values = tl.load(rows + row[:, None] * row_stride + position, is_row, 0).to(tl.int32)
        used = (position < width) & (level <= levels)
        if L2:
            feature = tl.where(used, values - 128, 0)
            sums += feature * feature
        else:
            feature = tl.where(values == 0, -are_queries, (values == level).to(tl.int32))
            feature = tl.where(used, feature, 0)
            sums += tl.where((values != 0) & (level == 1), are_queries, 0)
        tl.store(features + row[:, None] * columns + column, feature.to(tl.int8), is_row)
    tl.store(terms + row, tl.sum(sums, 1), row < count)
