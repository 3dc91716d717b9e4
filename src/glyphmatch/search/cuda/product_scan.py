# mypy: allow-untyped-decorators
"""L2, and match over few levels, as an int8 product on the tensor cores."""

from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from glyphmatch._utils.tensors import GrowingTensor
from glyphmatch.search.cuda import scan
from glyphmatch.search.cuda.features import int8_features
from glyphmatch.search.cuda.language import NEAREST, OPTIONS, as_keys, keep_least_keys, loop
from glyphmatch.search.cuda.tiles import Tiles

# A score is a distance less the query's term. A column adds at most this to one for L2.
_COLUMN_SCORE = 128**2 + 2 * 127 * 128
# For rows past the last: above every score, yet a query's term can be added within an int32.
_NO_SCORE = tl.constexpr((3 << 29) - 1)
# A strand is every eighth row of a tile, which the tensor cores leave in one thread.
_STRANDS = tl.constexpr(8)
# A row's place in its strand is packed below its score.
_PLACE_BITS = tl.constexpr(5)
_PLACES = tl.constexpr(1 << _PLACE_BITS.value)

WIDEST_FOR_NEAREST_L2 = _NO_SCORE.value // _PLACES.value // _COLUMN_SCORE


class ProductScan(scan.Scan):
    """Keeps the references a second time, as the features of `levels` levels."""

    def __init__(
        self, metric: str, width: int, tiles: Tiles, references: Tensor, levels: int
    ) -> None:
        super().__init__(metric, width, tiles)
        self.levels = levels
        self._encode = partial(
            int8_features, metric=metric, width=width, levels=levels, tile_rows=tiles.feature_rows
        )
        features, terms = self._encode(references, are_queries=False)
        self._features, self._terms = GrowingTensor(features), GrowingTensor(terms)

    @property
    def finds_nearest(self) -> bool:
        return self.metric == "match" or self.width <= WIDEST_FOR_NEAREST_L2

    def append(self, rows: Tensor) -> None:
        features, terms = self._encode(rows, are_queries=False)
        self._features.append(features)
        self._terms.append(terms)

    def run(self, queries: Tensor, block: Tensor, start: int, group: int) -> Tensor:
        rows = slice(start, start + len(block))
        references, reference_terms = self._features.rows[rows], self._terms.rows[rows]
        queries, query_terms = self._encode(queries, are_queries=True)
        tile = self.tiles.product
        assert tile is not None
        query_count, count = len(queries), len(references)
        out = scan.new_output(queries, count, group)
        tile_count = scan.parts(query_count, tile.queries) * scan.parts(count, tile.rows)
        programs = min(tile_count, self.tiles.processors * tile.programs_per_processor)
        _scan_products[(programs,)](
            queries,
            query_terms,
            references,
            reference_terms,
            out,
            query_count,
            count,
            queries.shape[1],
            out.stride(0),
            -2 if self.metric == "l2" else -1,
            GROUP=group,
            QUERIES=tile.queries,
            ROWS=tile.rows,
            COLUMNS=tile.columns,
            num_warps=tile.warps,
            num_stages=tile.stages,
            **OPTIONS,
        )
        return out


@triton.jit(do_not_specialize=["query_count", "count"])
def _scan_products(
    queries: tl.tensor,
    query_terms: tl.tensor,
    references: tl.tensor,
    reference_terms: tl.tensor,
    out: tl.tensor,
    query_count: tl.tensor,
    count: tl.tensor,
    columns: tl.tensor,
    out_stride: tl.tensor,
    factor: tl.tensor,
    GROUP: tl.constexpr,
    QUERIES: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    # Programs that run together share references, so these are read from memory once.
    query_tiles = tl.cdiv(query_count, QUERIES)
    tile_count = query_tiles * tl.cdiv(count, ROWS)
    steps = columns // COLUMNS
    tl.assume(steps > 0)
    # Flattening lets the next tile load while this one ends, so the ending has its own counter.
    ending = tl.program_id(0) - tl.num_programs(0)
    for tile in loop(tl.program_id(0), tile_count, tl.num_programs(0), flatten=True):
        first_query = tile % query_tiles * QUERIES
        first_row = tile // query_tiles * ROWS
        lefts, has_left = _row_starts(queries, first_query, query_count, columns, QUERIES)
        rights, has_right = _row_starts(references, first_row, count, columns, ROWS)
        products = tl.zeros((QUERIES, ROWS), tl.int32)
        for step in loop(steps):
            column = step * COLUMNS + tl.arange(0, COLUMNS)[None, :]
            left = tl.load(lefts + column, has_left, 0)
            right = tl.load(rights + column, has_right, 0)
            products = tl.dot(left, tl.trans(right), products, out_dtype=tl.int32)

        ending += tl.num_programs(0)
        query = ending % query_tiles * QUERIES + tl.arange(0, QUERIES)
        is_query = query < query_count
        terms = tl.load(query_terms + query, is_query, 0)
        first = ending // query_tiles * ROWS
        if GROUP == NEAREST:
            scores, rows = _least_of_strands(products, factor, reference_terms, first, count)
            best = tl.min(as_keys(scores + terms[:, None], rows), 1)
            keep_least_keys(out, query, best, is_query)
        else:
            scores = _least_of_groups(products, factor, reference_terms, first, count, GROUP)
            group = first // GROUP + tl.arange(0, ROWS // GROUP)[None, :]
            places = out + query.to(tl.int64)[:, None] * out_stride + group
            tl.store(places, scores + terms[:, None], is_query[:, None])


@triton.jit
def _row_starts(
    features: tl.tensor, first: tl.tensor, count: tl.tensor, columns: tl.tensor, ROWS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    row = (first + tl.arange(0, ROWS))[:, None]
    return features + row.to(tl.int64) * columns, row < count


@triton.jit
def _least_of_strands(
    products: tl.tensor,
    factor: tl.tensor,
    reference_terms: tl.tensor,
    first: tl.tensor,
    count: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    """(score, row) of each strand's nearest, for one multiply-add and one minimum a pair."""
    QUERIES: tl.constexpr = products.shape[0]
    ROWS: tl.constexpr = products.shape[1]
    tl.static_assert(ROWS <= _STRANDS * _PLACES)
    row = first + tl.arange(0, ROWS)
    terms = tl.load(reference_terms + row, row < count, _NO_SCORE // _PLACES)
    terms = terms * _PLACES + tl.arange(0, ROWS) // _STRANDS
    packed = products * (factor * _PLACES) + terms[None, :]
    least = tl.min(tl.reshape(packed, (QUERIES, ROWS // _STRANDS, _STRANDS)), 1)
    rows = first + (least & (_PLACES - 1)) * _STRANDS + tl.arange(0, _STRANDS)[None, :]
    return least >> _PLACE_BITS, rows


@triton.jit
def _least_of_groups(
    products: tl.tensor,
    factor: tl.tensor,
    reference_terms: tl.tensor,
    first: tl.tensor,
    count: tl.tensor,
    GROUP: tl.constexpr,
) -> tl.tensor:
    QUERIES: tl.constexpr = products.shape[0]
    ROWS: tl.constexpr = products.shape[1]
    row = first + tl.arange(0, ROWS)
    scores = products * factor + tl.load(reference_terms + row, row < count, _NO_SCORE)[None, :]
    return tl.min(tl.reshape(scores, (QUERIES, ROWS // GROUP, GROUP)), 2)
