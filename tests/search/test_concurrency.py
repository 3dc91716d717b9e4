import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from search_cases import METRICS, assert_exact, brute_force

from glyphmatch import Index
from glyphmatch._utils.threads import run_all
from glyphmatch.search.cpu import block, route

ROWS = np.random.default_rng(0).integers(0, 4, (3100, 200), dtype=np.uint8)
REFERENCES, QUERIES = ROWS[100:], ROWS[:100]


@pytest.fixture
def set_threads(monkeypatch):
    monkeypatch.setattr(route, "_BYTES_COMPARED_WORTH_A_THREAD", 1)
    monkeypatch.setattr(route, "_PAIRS_WORTH_SKETCHES", 0)
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("threads", [1, 2, 15])
@pytest.mark.parametrize(("queries", "k"), [(1, 1), (20, 2900), (100, 40)])
def test_the_thread_count_changes_no_answer(metric, threads, queries, k, set_threads):
    set_threads(threads)
    assert_exact(Index(REFERENCES, metric), REFERENCES, QUERIES[:queries], k)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("threads", [1, 2])
def test_work_runs_on_as_many_threads_as_torch_may_use(threads, set_threads):
    set_threads(threads)
    seen, together = set(), threading.Barrier(threads, timeout=30)
    run_all(lambda _: (together.wait(), seen.add(threading.get_ident())), range(12))
    assert len(seen) == threads


@pytest.mark.parametrize("metric", METRICS)
def test_searches_from_several_threads_while_rows_are_added(metric, set_threads):
    set_threads(2)
    index = Index(REFERENCES, metric)
    with ThreadPoolExecutor(4) as pool:
        searches = [
            pool.submit(assert_exact, index, REFERENCES, QUERIES[:9], k) for k in range(1, 13)
        ]
        for _ in range(12):
            index.add(np.full((300, 200), 200, np.uint8))
    for search in searches:
        search.result()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_searches_from_worker_processes(start, set_threads):
    if start not in multiprocessing.get_all_start_methods():
        pytest.skip(f"no {start} here")
    set_threads(2)
    index = Index(REFERENCES)
    index.search(QUERIES, 3)
    with multiprocessing.get_context(start).Pool(1) as pool:
        _, rows = pool.apply_async(index.search, (QUERIES, 3)).get(timeout=120)
    np.testing.assert_array_equal(rows, brute_force(REFERENCES, QUERIES, "l2", 3)[1])


def test_an_interrupt_ends_the_search_and_leaves_the_index_usable(set_threads, monkeypatch):
    set_threads(1)
    index, steps = Index(REFERENCES), []

    def interrupted(*arguments):
        steps.append(len(arguments[-4]))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(block, "_BYTES_COMPARED_BETWEEN_INTERRUPTS", 1)
        patch.setattr(block, "scanner", lambda operation: interrupted)
        with pytest.raises(KeyboardInterrupt):
            index.search(QUERIES)
    assert steps == [1]
    assert_exact(index, REFERENCES, QUERIES, 1)
