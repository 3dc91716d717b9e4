"""What only a real GPU can show. Everything here goes through `Index` as users do."""

import numpy as np
import pytest
import torch
from search_cases import METRICS, assert_exact

from glyphmatch import Index
from glyphmatch.embeddings.registry import make_embedding
from glyphmatch.search.cuda import memory

pytestmark = [pytest.mark.cuda, pytest.mark.real_gpu]

GPU = torch.device("cuda", 0)


def drawn(count, width, metric):
    levels = 4 if metric == "match" else 256
    return np.random.default_rng(count).integers(0, levels, (count, width), dtype=np.uint8)


def assert_same(found, expected):
    for left, right in zip(found, expected, strict=True):
        assert torch.equal(left.cpu(), right.cpu())


@pytest.mark.parametrize("metric", METRICS)
def test_mnist_equals_the_cpu(metric, mnist, caplog):
    references, queries = (torch.tensor(mnist[part]) for part in (0, 2))
    if metric == "match":
        pairs = make_embedding("pairs")
        pairs.fit(references)
        references, queries = pairs(references), pairs(queries)
    expected = Index(references, metric).search(queries, 300)
    index = Index(references, metric, GPU)
    for k in 1, 28, 300:
        assert_same(index.search(queries, k), [part[:, :k] for part in expected])
    assert index.route == "triton"
    assert not caplog.records


@pytest.mark.parametrize("metric", METRICS)
def test_nearest_needs_no_distance_matrix(metric):
    index = Index(drawn(60_000, 128, metric), metric, GPU)
    queries = torch.from_numpy(drawn(10_000, 128, metric)).to(GPU)
    torch.cuda.reset_peak_memory_stats(GPU)
    before = torch.cuda.memory_allocated(GPU)
    index.search(queries, 1)
    assert torch.cuda.max_memory_allocated(GPU) - before < 20 << 20


@pytest.mark.parametrize("metric", METRICS)
def test_warm_search_never_waits_for_the_gpu(metric):
    index = Index(drawn(5000, 100, metric), metric, GPU)
    queries = torch.from_numpy(drawn(200, 100, metric)).to(GPU)
    expected = index.search(queries, 5)
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = index.search(queries, 5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_same(found, expected)


@pytest.mark.parametrize("metric", METRICS)
def test_rows_past_2_to_the_31_elements(metric):
    if memory.free_bytes(GPU) < 40 << 30:
        pytest.skip("needs 40 GB of free GPU memory")
    # Also past 2**31 four-byte words.
    count, width = (1 << 23) + 1001, 1024
    references = torch.zeros((count, width), dtype=torch.uint8, device=GPU)
    last = drawn(700, width, metric)
    references[-700:] = torch.from_numpy(last).to(GPU)
    index = Index(references, metric, GPU)
    del references
    assert index.references.is_cuda
    near = Index(np.concatenate([np.zeros((3, width), np.uint8), last]), metric)
    distances, rows = near.search(last[-40:], 3)
    rows = torch.where(rows < 3, rows, rows + count - 703)
    for k in 1, 3:
        assert_same(index.search(last[-40:], k), (distances[:, :k], rows[:, :k]))
    assert index.route == "triton"


@pytest.mark.parametrize("metric", METRICS)
def test_second_gpu_works_while_the_first_is_current(metric):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    references, queries = drawn(3000, 100, metric), drawn(150, 100, metric)
    with torch.cuda.device(0):
        index = Index(references[:2000], metric, "cuda:1")
        index.add(references[2000:])
        for k in 1, 5:
            assert_exact(index, references, queries, k)
        assert index.search(queries)[0].device == torch.device("cuda", 1)
        assert torch.cuda.current_device() == 0
    assert index.route == "triton"


@pytest.mark.parametrize("backend", ["auto", "plain"])
@pytest.mark.parametrize("metric", METRICS)
def test_tf32_and_autocast_change_no_answer(metric, backend):
    references, queries = drawn(900, 784, metric), drawn(40, 784, metric)
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cuda"):
            assert_exact(Index(references, metric, GPU, backend=backend), references, queries, 5)
    finally:
        torch.set_float32_matmul_precision(precision)


@pytest.mark.parametrize("metric", METRICS)
def test_references_larger_than_the_memory_limit_are_streamed(metric):
    references, queries = drawn(700_000, 784, metric), drawn(300, 784, metric)
    expected = Index(references, metric, GPU).search(queries, 5)
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved(GPU) + (400 << 20)
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info(GPU)[1], GPU)
    try:
        index = Index(references, metric, GPU)
        assert not index.references.is_cuda
        assert_same(index.search(queries, 5), expected)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, GPU)
    assert index.route == "triton"
