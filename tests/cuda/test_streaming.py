import pickle

import numpy as np
import pytest
import torch
from search_cases import CASES, METRICS, assert_exact, brute_force

from glyphmatch import Index
from glyphmatch.search import keys
from glyphmatch.search.cuda import memory
from glyphmatch.search.cuda.streaming import StreamingRoute
from glyphmatch.search.plain import PlainRoute

GPU = torch.device("cuda", 0)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("case", ["many ties", "k is all", "one row"])
def test_parts_merge_like_one_search(case, metric, monkeypatch):
    references, queries, k = CASES[case]()
    width = references.shape[1]
    monkeypatch.setattr(memory, "scratch_bytes", lambda device: 13 * width)
    monkeypatch.setattr(PlainRoute, "batch_size", lambda route, k: 10)
    rows = torch.from_numpy(references)
    streamed = StreamingRoute(metric, rows[:1], width, PlainRoute, torch.device("cpu"))
    streamed.extend(rows)
    found = keys.unpack(streamed.nearest(torch.from_numpy(queries), k))
    np.testing.assert_array_equal(found, brute_force(references, queries, metric, k))


def test_rows_leave_a_gpu_that_they_would_crowd(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 3000)
    assert memory.storage_device(1000, GPU) == GPU
    assert memory.storage_device(1001, GPU).type == "cpu"
    assert memory.storage_device(1200, GPU, held=1000) == GPU


@pytest.mark.parametrize(("fraction", "free"), [(1.0, 550), (0.25, 150), (0.05, 0)])
def test_free_memory_counts_the_cache_and_the_limit(fraction, free, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (500, 1000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 150)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 100)
    monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda device: fraction)
    assert memory.free_bytes(GPU) == free


@pytest.mark.cuda
@pytest.mark.parametrize("backend", ["auto", "plain"])
@pytest.mark.parametrize("metric", METRICS)
def test_index_streams_once_it_outgrows_the_gpu(metric, backend, monkeypatch):
    rows = np.random.default_rng(0).integers(0, 4, (9000, 60), dtype=np.uint8)
    index = Index(rows[:1000], metric, GPU, backend=backend)
    route = index.route
    monkeypatch.setattr(memory, "free_bytes", lambda device: 600_000)
    index.add(rows[1000:2000])
    assert index.references.is_cuda
    index.add(rows[2000:])
    for streamed in index, pickle.loads(pickle.dumps(index)):
        assert not streamed.references.is_cuda
        assert streamed.route == route
        for k in 1, 7:
            assert_exact(streamed, rows, rows[::200], k)
