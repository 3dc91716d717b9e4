import errno
import runpy
from pathlib import Path

import pytest

from glyphmatch._utils import jit, kernel_cache

SOURCE = """
from glyphmatch._utils.jit import kernel

def multiplier(factor):
    return kernel(lambda x: factor * x)
"""


@pytest.fixture
def new_kernel(tmp_path):
    """Makes a kernel with nothing compiled in memory, as a new process has it."""
    (tmp_path / "example.py").write_text(SOURCE)
    return runpy.run_path(str(tmp_path / "example.py"))["multiplier"]


def cache_files(kernel):
    return sorted(Path(kernel.stats.cache_path).glob("*.nb?"))


def test_variants_share_no_file_and_no_symbol(new_kernel):
    double, triple = new_kernel(2), new_kernel(3)
    assert double(7) == 14
    before = {path: path.read_bytes() for path in cache_files(double)}
    assert triple(7) == 21
    assert len(cache_files(double)) == 2
    assert all(path.read_bytes() == content for path, content in before.items())
    assert double.py_func.__qualname__ != triple.py_func.__qualname__
    for factor in (2, 3):
        loaded = new_kernel(factor)
        assert loaded(7) == 7 * factor
        assert loaded.stats.cache_hits and not loaded.stats.cache_misses


@pytest.mark.parametrize("damage", ["empty", "cut short", "one bit", "another variant's code"])
def test_a_damaged_file_costs_one_recompile(damage, new_kernel):
    double = new_kernel(2)
    double(7)
    (path,) = cache_files(double)
    new_kernel(3)(7)
    (other,) = set(cache_files(double)) - {path}
    content = path.read_bytes()
    path.write_bytes(
        {
            "empty": b"",
            "cut short": content[:-100],
            "one bit": content[:500] + bytes([content[500] ^ 1]) + content[501:],
            "another variant's code": other.read_bytes(),
        }[damage]
    )
    for is_cached in (False, True):
        again = new_kernel(2)
        assert again(7) == 14
        assert bool(again.stats.cache_hits) == is_cached


def test_an_edit_to_a_neighbouring_file_recompiles(new_kernel, tmp_path):
    new_kernel(2)(7)
    (tmp_path / "helper.py").write_text("STEP = 2")
    kernel_cache._digest_of_sources.cache_clear()
    again = new_kernel(2)
    assert again(7) == 14
    assert not again.stats.cache_hits


def test_a_full_disk_ends_nothing(new_kernel, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    double = new_kernel(2)
    assert double(7) == 14
    assert not cache_files(double)


def test_a_kernel_that_cannot_be_cached_runs_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(jit, "_uncached", [])
    jit._announce_compiling.cache_clear()
    # Like one in a read-only install, a function without a file has nowhere to be cached.
    namespace = {"__name__": "glyphmatch.example"}
    exec("def double(x): return 2 * x", namespace)
    assert jit.kernel(namespace["double"])(21) == 42
    assert "NUMBA_CACHE_DIR" in caplog.text
