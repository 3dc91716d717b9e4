"""Searches compile their kernels for cards that are not there, and launch nothing.

Going through the route's own calls gives the specialisations that a real search would use.
"""

import re
from types import SimpleNamespace

import pytest
import torch

from glyphmatch.search.cuda import memory
from glyphmatch.search.cuda.tiles import tiles_for_card

triton = pytest.importorskip("triton")
route = pytest.importorskip("glyphmatch.search.cuda.route")

# sm_86 and sm_89 run sm_80's tiles, with the least shared memory.
SHARED_BYTES = {75: 64 << 10, 80: 99 << 10, 90: 227 << 10}
LARGE_K = route.LARGEST_SHORTLIST_K + 1


@pytest.fixture
def compiled(monkeypatch):
    """A function that searches, and gives the kernels that it would have launched, by name."""
    kernels = {}
    run = triton.JITFunction.run

    def compile_only(function, *arguments, warmup, **options):
        kernels[function.__name__] = run(function, *arguments, warmup=True, **options)

    def search(card, metric, k, *, highest=255, rows=300, queries=200, width=784):
        target = triton.backends.compiler.GPUTarget("cuda", card, 32)
        driver = SimpleNamespace(
            get_current_device=lambda: target,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: target,
        )
        monkeypatch.setattr(triton.runtime.driver, "_active", driver)
        tiles = tiles_for_card(card // 10, 132)
        monkeypatch.setattr(route, "tiles_for", lambda device: tiles)
        kernels.clear()
        references = torch.full((rows, width + -width % 64), highest, dtype=torch.uint8)
        route.TritonRoute(metric, references, width).nearest(references[:queries], k)
        assert all(kernel.metadata.shared <= SHARED_BYTES[card] for kernel in kernels.values())
        return dict(kernels)

    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    monkeypatch.setattr(memory, "free_bytes", lambda device: 1 << 32)
    monkeypatch.setattr(route.TritonRoute, "_verify", lambda *variant: None)
    return search


def has(kernel, instruction):
    return re.search(rf"\b{instruction}", kernel.asm["sass"]) is not None


def spills(kernel):
    """More than the value or two that some compilers park outside the loop."""
    return kernel.asm["sass"].count("STL") > 2


@pytest.mark.parametrize(("card", "product"), [(80, r"IMMA\S*S8"), (90, r"IGMMA\S*S8")])
@pytest.mark.parametrize(("metric", "k"), [("l2", 1), ("match", 28), ("l2", LARGE_K)])
def test_products_are_pipelined_on_integer_tensor_cores(card, product, metric, k, compiled):
    kernel = compiled(card, metric, k, highest=3)["_scan_products"]
    assert has(kernel, product)
    assert has(kernel, r"LDGSTS\S*128")
    assert k == LARGE_K or not spills(kernel)


@pytest.mark.parametrize("card", [80, 90])
@pytest.mark.parametrize(
    ("metric", "k", "queries"), [("l1", 1, 200), ("l1", 28, 200), ("match", 1, 1)]
)
def test_bytes_are_compared_four_at_a_time(card, metric, k, queries, compiled):
    kernel = compiled(card, metric, k, queries=queries)["_scan_bytes"]
    assert has(kernel, r"VABSDIFF4\S*ACC")
    assert not spills(kernel)


@pytest.mark.parametrize("metric", ["l1", "l2", "match"])
def test_other_sizes_need_no_more_compiling(metric, compiled):
    first = compiled(90, metric, 28, highest=3)
    for k, rows, queries, width in [(2, 129, 129, 1), (16, 4096, 256, 64), (5, 999, 131, 1001)]:
        sizes = {"rows": rows, "queries": queries, "width": width}
        assert compiled(90, metric, k, highest=k % 15, **sizes) == first


@pytest.mark.parametrize(("metric", "k"), [("l2", 1), ("match", 1), ("l1", LARGE_K)])
def test_a_t4_compares_bytes_and_the_compiler_says_nothing(metric, k, compiled, capfd):
    kernels = compiled(75, metric, k, highest=3)
    assert capfd.readouterr() == ("", "")
    assert "_scan_products" not in kernels
    assert has(kernels["_scan_bytes"], "VABSDIFF4")
