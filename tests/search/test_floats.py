import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from glyphmatch import Index
from glyphmatch.search.floats import bounds, cpu_rows
from glyphmatch.search.floats.distances import Distance
from glyphmatch.search.floats.search import FloatSearch

BOUNDED = ("l2", "l1", "cosine")
REFERENCES, QUERIES, WIDTH = 2100, 260, 37


def _sparse(rng, noise):
    return noise * (rng.random(noise.shape) < 0.05)


def _tight_clusters(rng, noise):
    return noise * 1e-7 + rng.normal(size=(3, WIDTH))[rng.integers(3, size=len(noise))]


KINDS = {
    "noise": lambda rng, noise: noise.astype(np.float32),
    "few dimensions": lambda rng, noise: noise[:, :4] @ rng.normal(size=(4, WIDTH)),
    "outliers": lambda rng, noise: noise / rng.normal(size=noise.shape) ** 3,
    "far from zero": lambda rng, noise: noise + 1e9,
    "tight clusters": _tight_clusters,
    "copies": lambda rng, noise: noise[rng.integers(9, size=len(noise))],
    "sparse, with rows of zeros": _sparse,
    "tenths, full of near-ties": lambda rng, noise: noise[:, :5].round(1),
    "constant": lambda rng, noise: np.full_like(noise, 0.3),
    "huge": lambda rng, noise: noise * 1e140,
    "at the end of float32": lambda rng, noise: 3.4e38 + noise * 1e36,
    "tiny in float32": lambda rng, noise: (noise * 1e-22).astype(np.float32),
    "tiny": lambda rng, noise: noise * 1e-160,
    "queries elsewhere": lambda rng, noise: noise + 7 * (np.arange(len(noise)) > 2200)[:, None],
}


def drawn(kind):
    rng = np.random.default_rng(0)
    rows = KINDS[kind](rng, rng.normal(size=(REFERENCES + QUERIES, WIDTH)))
    return rows[:REFERENCES], rows[REFERENCES:]


def assert_as_plain(index, references, queries, k, every=13, **options):
    plain = Index(references, index.metric, backend="plain", p=index.p)
    found = index.search(queries, k, **options)
    for ours, expected in zip(found, plain.search(queries[::every], k), strict=True):
        np.testing.assert_array_equal(ours[::every].cpu(), expected)


@pytest.mark.parametrize("backend", ["auto", "plain"])
@pytest.mark.parametrize(
    ("metric", "p", "theirs"),
    [
        ("l2", 2, lambda *rows: cdist(*rows, "sqeuclidean")),
        ("l1", 2, lambda *rows: cdist(*rows, "cityblock")),
        ("cosine", 2, lambda *rows: cdist(*rows, "cosine")),
        ("match", 2, lambda *rows: (cdist(*rows, "hamming") * WIDTH).round()),
        ("minkowski", 3, lambda *rows: cdist(*rows, "minkowski", p=3) ** 3),
        ("minkowski", np.inf, lambda *rows: cdist(*rows, "chebyshev")),
    ],
)
def test_neighbours_are_scipys(metric, p, theirs, backend, device):
    references, queries = (part.round() if metric == "match" else part for part in drawn("noise"))
    index = Index(references, metric, device, backend=backend, p=p)
    distances, rows = index.search(queries[:20], 7)
    expected = theirs(queries[:20], references)
    np.testing.assert_array_equal(rows.cpu(), expected.argsort(kind="stable")[:, :7])
    np.testing.assert_allclose(distances.cpu(), np.sort(expected)[:, :7], rtol=1e-12)


@pytest.mark.parametrize("metric", BOUNDED)
@pytest.mark.parametrize("kind", KINDS)
def test_answers_equal_the_plain_route_to_the_last_bit(kind, metric, device):
    references, queries = drawn(kind)
    index = Index(references, metric, device)
    # A few queries are scanned, and many go to the bytes first.
    assert_as_plain(index, references, queries[-21:], 6, every=2)
    assert_as_plain(index, references, queries, 6)


@pytest.mark.parametrize("metric", BOUNDED)
@pytest.mark.parametrize("width", [1, 64, 65, 200])
@pytest.mark.parametrize("spread", [1e-8, 1e-6, 1e-3])
def test_a_scan_in_float32_loses_no_neighbour(spread, width, metric):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4, width))[np.arange(340) // 3 % 4]
    rows += spread * rng.normal(size=rows.shape)
    assert_as_plain(Index(rows[:303], metric), rows[:303], rows[303:], 3, every=1)


@pytest.mark.parametrize("metric", BOUNDED)
@pytest.mark.parametrize("kind", KINDS)
def test_no_bound_exceeds_its_distance(kind, metric):
    distance = Distance(metric)
    parts = (torch.tensor(part[::9]) for part in drawn(kind))
    references, queries = map(distance.vectors, parts)
    true = distance.between(queries, references) + distance.slack(WIDTH)
    for quantise in bounds.quantise, cpu_rows.quantise:
        by_bytes = bounds.ByteBounds(distance, references, Index, quantise)
        by_bytes.catch_up(references)
        rows, lowest = by_bytes.candidates(queries, len(references.values))
        assert (lowest <= true.gather(1, rows)).all()


@pytest.mark.parametrize("metric", BOUNDED)
def test_the_bytes_alone_prove_ordinary_data(metric, monkeypatch):
    monkeypatch.delattr(FloatSearch, "_scan")
    references, queries = drawn("few dimensions")
    assert_as_plain(Index(references, metric), references, queries, 3)


@pytest.mark.parametrize("metric", BOUNDED)
@pytest.mark.parametrize("kind", ["outliers", "tight clusters", "tenths, full of near-ties"])
def test_the_route_for_gpus_gives_the_same(kind, metric, device):
    """With the references left on the host, as when they would crowd the card."""
    references, queries = drawn(kind)
    search = FloatSearch(
        Distance(metric), torch.tensor(references), "triton", partial(Index, device=device)
    )
    expected = Index(references, metric, backend="plain").search(queries[:20], 6)
    for count in 20, 130:
        found = search.nearest(torch.tensor(queries[:count], device=device), 6)
        np.testing.assert_array_equal([part[:20].cpu() for part in found], expected)


@pytest.mark.parametrize(("k", "batch_size"), [(1, 1), (40, 7), (REFERENCES, None)])
def test_any_k_and_batch_size(k, batch_size):
    references, queries = drawn("tenths, full of near-ties")
    assert_as_plain(Index(references), references, queries[:30], k, 1, batch_size=batch_size)


@pytest.mark.parametrize("metric", BOUNDED)
def test_rows_of_wider_types_and_ranges_can_be_added(metric, device):
    noise, queries = drawn("noise")
    whole = (noise * 30 + 128).clip(0, 255).astype(np.uint8)
    index, references = Index(whole, metric, device), whole
    for more in whole[:9] // 2, noise[:9], queries[::2] * 50, np.float64(noise) / 3, noise[:9]:
        assert_as_plain(index, references, queries[:130] * 50, 3, every=40)
        index.add(more)
        references = np.concatenate([references, more])
    np.testing.assert_array_equal(index.references.cpu(), references, strict=True)
    assert_as_plain(pickle.loads(pickle.dumps(index)), references, queries, 3)


def test_searches_go_on_while_rows_are_added():
    references, queries = drawn("noise")
    index = Index(references, "cosine")
    nearest = index.search(queries, 2)[1]
    with ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(index.search, queries, 2) for _ in range(6)]
        for _ in range(12):
            index.add(references[:200])
    assert all(torch.equal(search.result()[1][:, 0], nearest[:, 0]) for search in searches)


def test_only_whole_bytes_give_integer_distances():
    index = Index([[0.0, 3.0], [255.0, 1.0]])
    assert index.search([[1, 1]])[0].dtype == torch.int64
    assert index.search([[0.5, 1]])[0].tolist() == [[4.25]]
    assert index.search([[256, 1]])[0].tolist() == [[1]]
    assert index.search(np.zeros((0, 2)) + 0.5, 2)[0].shape == (0, 2)


def test_rows_too_wide_for_integers():
    rows = np.repeat(np.uint8([[0], [255]]), 40_000, axis=1)
    assert Index(rows).search(rows[:1], 2)[0].tolist() == [[0, 255**2 * 40_000]]


def test_a_row_of_zeros_is_at_cosine_distance_one():
    distances, rows = Index([[0, 0], [0, 2], [-1, 0]], "cosine").search([[3, 0], [0, 0]], 3)
    assert distances.tolist() == [[1, 1, 2], [1, 1, 1]]
    assert rows.tolist() == [[0, 1, 2], [0, 1, 2]]


def test_the_callers_torch_modes_change_no_answer(device):
    references, queries = drawn("outliers")
    with torch.autocast(device), torch.inference_mode():
        index = Index(torch.tensor(references[:-9]).bfloat16().double(), "cosine", device)
        assert_as_plain(index, index.references.cpu(), queries, 4)
    index.add(references[-9:])
    assert_as_plain(index, index.references.cpu(), queries, 4)
