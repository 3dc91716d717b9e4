"""The CPU route on inputs large and regular enough for its sketches to take part."""

import numpy as np
import pytest
from search_cases import METRICS, assert_exact, brute_force

from glyphmatch import Index
from glyphmatch._utils.torch_threads import torch_threads
from glyphmatch.search.cpu import block, route
from glyphmatch.search.cpu.lower_bounds import Folding, Sketcher
from glyphmatch.search.cpu.ordering import similar_together
from glyphmatch.search.cpu.projection import Projection
from glyphmatch.search.cpu.tiles import COARSE_SIZE, DIFFERENCES, PANEL, SQUARES


@pytest.fixture(autouse=True)
def sketches_and_threads_at_once(monkeypatch):
    monkeypatch.setattr(route, "_PAIRS_WORTH_SKETCHES", 0)
    monkeypatch.setattr(route, "_QUERIES_WORTH_SKETCHES", 0)
    monkeypatch.setattr(route, "_BYTES_COMPARED_WORTH_A_THREAD", 1)


@pytest.fixture(autouse=True)
def no_kernel_gives_way(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if "plain route" in record.message]


def smooth_rows(rng, count, width, metric):
    """Near a space of few dimensions, as images are."""
    rows = rng.normal(size=(count, 5)) @ rng.normal(size=(5, width)) * 40 + 128
    rows = np.clip(rows + rng.normal(size=rows.shape) * 3, 0, 255).astype(np.uint8)
    return rows >> 6 if metric == "match" else rows


def sketched_index(references, metric):
    index = Index(references, metric)
    assert index.route == "numba"
    assert index._route._sketchers or (metric == "match" and index.width < 160)
    return index


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("width", "queries", "k"),
    [
        (161, 70, 1),
        (400, 33, 28),
        (200, 2, 3),
        (230, 9, 700),
        (1601, 8, 2),
        (784, 20, 3),
        (100, 150, 5),
        (35, 40, 2),
    ],
)
def test_pruned_search_equals_brute_force(metric, width, queries, k):
    rows = smooth_rows(np.random.default_rng(width), 2403 + queries, width, metric)
    references = rows[queries:]
    references[1500:1600] = references[100:200]
    rows[0] = references[150]
    assert_exact(sketched_index(references, metric), references, rows[:queries], k)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", ["noise", "equal", "blank", "extremes", "one column"])
def test_references_that_no_sketch_suits(metric, kind):
    rng = np.random.default_rng(1)
    rows = rng.integers(0, 256, (2140, 190), dtype=np.uint8)
    references = {
        "noise": rows[40:],
        "equal": np.repeat(rows[:1], 2100, axis=0),
        "blank": np.zeros_like(rows),
        "extremes": np.repeat(rows[:, :1] // 128 * 255, 190, axis=1),
        "one column": rows * (np.arange(190) == 5).astype(np.uint8),
    }[kind]
    index = sketched_index(references, metric)
    for count in (40, 1):
        assert_exact(index, references, rows[:count], 4)


@pytest.mark.parametrize("metric", METRICS)
def test_additions_unlike_the_rows_that_sketches_were_fitted_on(metric):
    rng = np.random.default_rng(2)
    parts = [smooth_rows(rng, 2100, 170, metric), smooth_rows(rng, 305, 170, "l2")]
    parts.append(smooth_rows(rng, 2000, 170, metric))
    queries = np.concatenate([part[:12] ^ 1 for part in parts])
    index = sketched_index(parts[0], metric)
    for count in (2, 3):
        index.add(parts[count - 1])
        assert_exact(index, np.concatenate(parts[:count]), queries, 6)


@pytest.mark.parametrize("metric", METRICS)
def test_a_failed_speculation_is_searched_again(metric, monkeypatch):
    rng = np.random.default_rng(3)
    references = rng.integers(0, 256, (4096, 24), dtype=np.uint8)
    # All near neighbours of the blank queries lie in the chunk that is scanned first.
    references[:200] = rng.integers(0, 2, (200, 24))
    queries = np.concatenate([np.zeros((3, 24), np.uint8), references[-20:]])
    again, search_block = [], block.search_block

    def spy(snapshot, queries, *arguments, speculate):
        again.append(len(queries))
        return search_block(snapshot, queries, *arguments, speculate=speculate)

    monkeypatch.setattr(block, "search_block", spy)
    with torch_threads(1):
        assert_exact(Index(references, metric), references, queries, 150)
    assert sum(again) >= 3


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seed", range(4))
def test_sketches_are_never_farther_apart_than_their_bound(metric, seed):
    rng = np.random.default_rng(seed)
    width = int(rng.integers(160, 900))
    rows = np.zeros((300, width + -width % 64), np.uint8)
    rows[:, :width] = smooth_rows(rng, 300, width, metric) >> 2 * seed
    operation = SQUARES if metric == "l2" else DIFFERENCES
    size = (16, 32, 96, 128)[seed]
    method = (
        Folding(3, rows, width) if metric == "match" else Projection(operation, rows, width, size)
    )
    # Pairs a step apart test the rounding, and the extremes test the clipping.
    rows[1::2, :width] = rows[::2, :width] ^ (rng.random((150, width)) < 0.02)
    rows[0], rows[2, :width] = 0, 255
    sketches = np.zeros((300, method.size), np.uint8)
    errors = method.write(rows, sketches)

    def distances(points):
        values, order = brute_force(points, points[:40], metric, len(points))
        values = np.take_along_axis(values, order.argsort(axis=1), axis=1)
        return np.sqrt(values) if metric == "l2" else values

    assert distances(sketches).max() > 0
    assert (distances(sketches) <= distances(rows) * method.gain + errors + errors[:40, None]).all()


@pytest.mark.parametrize("operation", [SQUARES, DIFFERENCES])
def test_margins_cover_the_rounding_of_references_added_later(operation):
    rows = smooth_rows(np.random.default_rng(5), 400, 192, "l2")
    sketcher = Sketcher(operation, Projection(operation, rows, 192, 32))
    errors = sketcher.of_queries(rows)[1]
    rows, errors = rows[errors.argsort()], np.sort(errors)
    assert errors[0] < errors[-1]
    for count in (1, len(rows)):
        bound = sketcher.bound(sketcher.of_references(rows[:count]), *sketcher.of_queries(rows))
        np.testing.assert_array_equal(bound.margins, errors + errors[count - 1])


@pytest.mark.parametrize("width", [1, 5, 61, 64, 130])
@pytest.mark.parametrize("low", [0, 120, 250])
def test_differences_as_small_as_the_rounding_of_queries_lose_no_neighbour(width, low):
    rows = np.random.default_rng(width).integers(low, low + 6, (1240, width), dtype=np.uint8)
    rows[::3] = 255 - rows[::3]
    # Far rows, so that few enough pairs pass for the bound to stay in use.
    rows[40:][np.arange(1200) % 16 > 0] //= 2
    assert_exact(Index(rows[40:]), rows[40:], rows[:40], 3)


def test_similar_queries_share_a_panel():
    rng = np.random.default_rng(6)
    kinds = rng.permutation(np.arange(4 * PANEL) // PANEL)
    sketches = (60 * kinds[:, None] + rng.integers(9, size=(len(kinds), COARSE_SIZE))).astype("u1")
    order = np.arange(len(kinds))
    similar_together(sketches, order)
    assert sorted(order) == list(range(len(kinds)))
    assert not np.ptp(kinds[order].reshape(-1, PANEL), axis=1).any()


def test_far_rows_whose_narrow_sums_wrap_lose_no_neighbour():
    rng = np.random.default_rng(4)
    rows = smooth_rows(rng, 2440, 1600, "l2") // 8 + 112
    rows[::61] = rng.integers(0, 2, (40, 1)) * 255 ^ rng.integers(0, 4, (40, 1600))
    assert_exact(sketched_index(rows[130:], "l2"), rows[130:], rows[[0, 61, 122, *range(1, 9)]], 25)


def test_a_small_job_makes_no_sketches_but_many_small_ones_do(monkeypatch):
    monkeypatch.undo()
    rows = np.zeros((60_000, 160), np.uint8)
    index = Index(rows)
    index.search(rows[:32])
    assert not index._route._sketchers
    for _ in range(15):
        index.search(rows[:1])
    assert index._route._sketchers


@pytest.mark.parametrize("seed", range(60))
def test_seeded_mixtures_equal_the_plain_route(seed):
    """Clumped and sorted rows, with a short last chunk, cut among several threads."""
    rng = np.random.default_rng(seed)
    count, width = 256 * rng.integers(1, 14) + rng.integers(24), rng.choice([9, 170])
    centres = rng.integers(0, 240, (rng.integers(1, 30), width))
    rows = centres[np.sort(rng.integers(len(centres), size=count))]
    references = (rows + rng.integers(rng.choice([1, 2, 9]), size=rows.shape)).astype(np.uint8)
    queries = references[rng.integers(count, size=rng.choice([2, 20, 70]))] ^ 1
    metric, k = METRICS[seed % 3], rng.choice([1, 2, 17, 200])
    expected = Index(references, metric, backend="plain").search(queries, k)
    with torch_threads(int(rng.integers(1, 8))):
        found = Index(references, metric).search(queries, k)
    np.testing.assert_array_equal(found, expected)
