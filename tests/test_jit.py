from glyphmatch._utils import jit


def test_a_kernel_that_cannot_be_cached_runs_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(jit, "_uncached", [])
    jit._announce_compiling.cache_clear()
    # Like one in a read-only install, a function without a file has nowhere to be cached.
    namespace = {"__name__": "glyphmatch.example"}
    exec("def double(x): return 2 * x", namespace)
    assert jit.kernel(namespace["double"])(21) == 42
    assert "NUMBA_CACHE_DIR" in caplog.text
