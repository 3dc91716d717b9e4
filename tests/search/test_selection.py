"""Which device and route a search takes, and how faulty ones give way."""

from functools import cache

import numpy as np
import pytest
import torch
from search_cases import METRICS, assert_exact

from glyphmatch import GlyphmatchError, Index, KNNClassifier
from glyphmatch._utils.devices import resolve_device
from glyphmatch.search import selection
from glyphmatch.search.cpu import block, lower_bounds, route
from glyphmatch.search.cuda import memory

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
LARGE = 1 << 29
ROWS = np.random.default_rng(0).integers(0, 4, (2100, 200), dtype=np.uint8)
UNSUPPORTED = RuntimeError("CUDA error: no kernel image is available for execution\nCompile with")
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB.")


@pytest.fixture(autouse=True)
def nothing_verified_yet(monkeypatch):
    for name in ("choose_route", "_fast_route_error"):
        getattr(selection, name).cache_clear()
    verify = staticmethod(cache(route.NumbaRoute._verify.__wrapped__))
    monkeypatch.setattr(route.NumbaRoute, "_verify", verify)
    yield
    monkeypatch.undo()
    for name in ("choose_route", "_fast_route_error"):
        getattr(selection, name).cache_clear()


@pytest.fixture
def card(monkeypatch):
    """Describe a card to the choice of device."""

    def describe(error=None, free=1 << 34, route_error=None):
        def ones(size, device):
            if error:
                raise error
            return torch.zeros(size)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(memory, "free_bytes", lambda device: free)
        monkeypatch.setattr(selection, "_fast_route_error", lambda *choice: route_error)

    return describe


def test_auto_takes_a_gpu_only_for_a_job_that_repays_it(card):
    card()
    assert selection.choose_device("auto", LARGE) == GPU
    assert selection.choose_device("auto", 60_000 * 784) == CPU
    assert selection.choose_device("auto", 60_000 * 784, "plain") == GPU
    assert selection.choose_device("cuda", 1) == GPU
    assert selection.choose_device("cpu", LARGE) == CPU


@pytest.mark.parametrize(
    "fault", [{"error": UNSUPPORTED}, {"error": FULL}, {"free": LARGE}, {"route_error": "Triton"}]
)
def test_auto_quietly_avoids_a_gpu_that_would_fail_or_crawl(fault, card, caplog):
    card(**fault)
    assert selection.choose_device("auto", LARGE) == CPU
    assert not caplog.records


@pytest.mark.parametrize(("error", "reason"), [(UNSUPPORTED, "not support"), (FULL, "of memory")])
def test_cuda_says_in_a_sentence_why_it_cannot_be_used(error, reason, card):
    card(error)
    with pytest.raises(GlyphmatchError, match=rf"^device=cuda cannot .*{reason}.*; use cpu\.$"):
        resolve_device("cuda")


@pytest.mark.cuda
def test_models_ask_for_a_device_by_their_size(monkeypatch):
    monkeypatch.setitem(selection._VALUES_WORTH_A_GPU, "auto", ROWS.size)
    for rows, expected in ((ROWS, GPU), (ROWS[1:], CPU)):
        assert Index(rows, device="auto").device == expected
        assert KNNClassifier(device="auto").fit(rows, rows[:, 0]).device_ == expected


def test_a_missing_compiler_gives_way_and_says_so(monkeypatch, caplog):
    def missing(device):
        raise ImportError("no compiler")

    monkeypatch.setattr(selection, "_fast_route", missing)
    index = Index(ROWS)
    assert_exact(index, ROWS, ROWS[:3], 2)
    assert index.route == "plain"
    assert "no compiler" in caplog.text


def test_a_wrong_kernel_for_another_bit_depth_is_caught(monkeypatch, caplog):
    scanner = block.scanner
    monkeypatch.setattr(block, "scanner", lambda planes: scanner(min(planes, 2)))
    index = Index(ROWS[:300], "match")
    assert_exact(index, ROWS[:300], ROWS[:20], 2)
    assert index.route == "numba"
    assert_exact(index, ROWS[:300], ROWS[:20] + 4, 2)
    assert index.route == "plain"
    assert "differ" in caplog.text


@pytest.mark.parametrize("metric", METRICS)
def test_a_lower_bound_that_prunes_too_much_is_caught(metric, monkeypatch, caplog):
    bound = lower_bounds.Sketcher.bound

    def too_tight(*arguments):
        right = bound(*arguments)
        return right._replace(gain=1e-9, margins=0 * right.margins)

    monkeypatch.setattr(lower_bounds.Sketcher, "bound", too_tight)
    monkeypatch.setattr(route, "_PAIRS_WORTH_SKETCHES", 0)
    index = Index(ROWS, metric)
    assert index.route == "numba"
    assert_exact(index, ROWS, ROWS[:130] ^ 1, 3)
    assert index.route == "plain"
    assert "differ" in caplog.text
