"""The Triton route against brute force: on a GPU, or on the CPU under TRITON_INTERPRET=1."""

import os
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from search_cases import CASES, METRICS, assert_exact

from glyphmatch import Index
from glyphmatch.search import index as index_module
from glyphmatch.search.cuda import memory
from glyphmatch.search.cuda.tiles import ByteTile, ProductTile, Tiles, tiles_for, tiles_for_card

route = pytest.importorskip("glyphmatch.search.cuda.route")
product_scan = pytest.importorskip("glyphmatch.search.cuda.product_scan")

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = torch.device("cpu") if INTERPRETED else torch.device("cuda", 0)
pytestmark = [] if INTERPRETED else [pytest.mark.cuda, pytest.mark.real_gpu]

TINY = Tiles(
    processors=1,
    product=ProductTile(queries=32, rows=64, columns=64),
    many_bytes=ByteTile(queries=64, warps=1, rows=128),
    few_bytes=ByteTile(queries=8, warps=1, rows=128),
    feature_rows=128,
    selected_queries=32,
    lanes=8,
    rescored_rows=2048,
)
HOPPER, AMPERE = tiles_for_card(9, 1), tiles_for_card(8, 1)
VERIFY = route.TritonRoute._verify.__wrapped__


@pytest.fixture(autouse=True)
def use_tiles(monkeypatch):
    """Make `Index` take the Triton route with no way back, and let a test change its tiles."""

    def use(**changes):
        tiles = replace(TINY if INTERPRETED else tiles_for(DEVICE), **changes)
        monkeypatch.setattr(route, "tiles_for", lambda device: tiles)

    def refuse(metric, device, error):
        raise error

    monkeypatch.setattr(index_module, "choose_route", lambda *choice: route.TritonRoute)
    monkeypatch.setattr(index_module, "fall_back", refuse)
    monkeypatch.setattr(route.TritonRoute, "_verify", lambda *variant: None)
    if INTERPRETED:
        monkeypatch.setattr(memory, "free_bytes", lambda device: 1 << 32)
        # It would spend a third of its time on overflow checks that it then ignores.
        builder = pytest.importorskip("triton.runtime.interpreter").interpreter_builder
        monkeypatch.setattr(builder, "options", replace(builder.options, sanitize_overflow=False))
    use()
    return use


def drawn(count, width, levels=256, seed=0):
    return np.random.default_rng([seed, count]).integers(0, levels, (count, width), dtype=np.uint8)


def check(references, queries, metric, *ks):
    index = Index(references, metric, DEVICE)
    for k in ks:
        assert_exact(index, references, queries, k)
    return index


def takes_product(index):
    return isinstance(index._route._scan, product_scan.ProductScan)


def has_products():
    return route.tiles_for(DEVICE).product is not None


def need_card_for(tile):
    if not INTERPRETED and tiles_for(DEVICE).product != tile:
        pytest.skip("this tile is for other cards")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("case", CASES)
def test_shared_cases(case, metric):
    references, queries, k = CASES[case]()
    check(references, queries, metric, k)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("levels", [2, 256])
def test_nearest_across_tiles_with_ties(levels, metric):
    check(drawn(201, 6, levels), drawn(37, 6, levels), metric, 1)


@pytest.mark.parametrize("tile", [AMPERE.product, HOPPER.product])
@pytest.mark.parametrize("metric", ["l2", "match"])
def test_full_size_tiles(metric, tile, use_tiles):
    need_card_for(tile)
    use_tiles(product=tile, processors=1)
    references = drawn(601, 150, 4)
    references[-1] = references[255] = references[249] = 3
    check(references, references[-131:], metric, 1, 3)


@pytest.mark.parametrize("extra", [0, 1])
def test_extreme_distances_at_the_widest_packed_rows(extra):
    width = product_scan.WIDEST_FOR_NEAREST_L2 + extra
    black, white = np.zeros((3, width), np.uint8), np.full((3, width), 255, np.uint8)
    for references in black, white:
        index = check(references, np.concatenate([black, white]), "l2", 1)
    assert index._route._scan.finds_nearest == (extra == 0 and has_products())


@pytest.mark.parametrize("tuple_size", range(1, 9))
def test_match_for_every_tuple_size(tuple_size):
    references = drawn(50, 19, 1 << tuple_size)
    queries = np.concatenate([drawn(9, 19, 1 << tuple_size), drawn(3, 19), references[:2]])
    index = check(references, queries, "match", 1, 2)
    assert takes_product(index) == (tuple_size <= 4 and has_products())


@pytest.mark.parametrize("metric", METRICS)
def test_added_rows_may_bring_higher_values(metric):
    parts = [drawn(21, 9, levels, seed) for seed, levels in enumerate([1, 4, 3, 9, 256, 2])]
    queries = np.concatenate([part[:2] for part in parts])
    index = Index(parts[0], metric, DEVICE)
    for count, part in enumerate(parts[1:], 2):
        index.add(part[:0])
        index.add(part)
        assert_exact(index, np.concatenate(parts[:count]), queries, 1 + count % 2)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 20, route.LARGEST_SHORTLIST_K + 1])
def test_blocks_are_merged(k, metric, monkeypatch):
    monkeypatch.setattr(route, "_MOST_PAIRS", 1)
    check(drawn(515, 5, 3), drawn(3, 5, 3), metric, k)


def test_lanes_longer_than_one_load(use_tiles):
    use_tiles(lanes=2 if INTERPRETED else 128)
    check(drawn(1100 if INTERPRETED else 70_000, 8), drawn(3, 8), "l2", 9)


@pytest.mark.parametrize("metric", ["l2", "match"])
@pytest.mark.parametrize("reason", ["no room for features", "a T4"])
def test_bytes_are_compared_where_products_cannot_be(reason, metric, monkeypatch, use_tiles):
    if reason == "a T4":
        use_tiles(product=tiles_for_card(7, 1).product)
    else:
        monkeypatch.setattr(memory, "has_room", lambda size, device: False)
    levels = 256 if metric == "l2" else 4
    assert not takes_product(check(drawn(70, 21, levels), drawn(9, 21, levels), metric, 1, 4))


def test_search_shrinks_its_blocks_when_memory_has_gone(monkeypatch):
    references, queries = drawn(600, 5), drawn(9, 5)
    index = Index(references, "l2", DEVICE)
    run = product_scan.ProductScan.run

    def run_in_little_memory(scan, queries, block, *where):
        if len(queries) * len(block) > 5000:
            raise torch.OutOfMemoryError
        return run(scan, queries, block, *where)

    monkeypatch.setattr(product_scan.ProductScan, "run", run_in_little_memory)
    monkeypatch.setattr(memory, "free_bytes", lambda device: 4000)
    assert_exact(index, references, queries, 2)


@pytest.mark.parametrize(
    ("metric", "levels", "k"),
    [("l2", 256, route.LARGEST_SHORTLIST_K + 1), ("match", 256, 1), ("match", 4, 1)],
)
def test_each_variant_is_verified_at_its_first_use(metric, levels, k, monkeypatch):
    variants = []

    def verify(*variant):
        variants.append(variant)
        VERIFY(*variant)

    monkeypatch.setattr(route.TritonRoute, "_verify", staticmethod(cache(verify)))
    index = check(drawn(260, 5, levels), drawn(2, 5, levels), metric, k, k)
    assert [variant[2] for variant in variants] == [takes_product(index)]

    kind = type(index._route._scan)
    run = kind.run
    monkeypatch.setattr(kind, "run", lambda *arguments: run(*arguments) + 1)
    with pytest.raises(route.KernelError, match="differ"):
        VERIFY(*variants[0])


def test_kernel_that_fails_to_compile_raises_kernel_error(use_tiles):
    use_tiles(lanes=3)
    index = check(drawn(40, 5), drawn(2, 5), "l2", 1)
    with pytest.raises(route.KernelError, match="power of 2"):
        index.search(drawn(2, 5), 2)
