"""The CPU route's tests again, compiled for other instruction sets."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import (
    get_host_cpu_features,
    initialize_all_asmprinters,
    initialize_all_targets,
)

from glyphmatch.search.cpu import vectors
from glyphmatch.search.cpu.vectors import has_arm_dot

HERE = Path(__file__).parent
FEATURES = {
    "avx2": ["avx2"],
    "avx512 without byte products": ["avx2", "avx512f", "avx512bw", "avx512vl"],
    "portable": [],
}
# Each CPU to emulate, and whether this one runs the same kernels without emulation.
EMULATED = {
    "skylake-avx512": vectors.VECTOR_BYTES == 64,
    "icelake-server": vectors.VECTOR_BYTES == 64 and vectors.HAS_POPCOUNT,
    "neoverse-n1": vectors.HAS_ARM_DOT,
}


def assert_tests_pass(runner, settings):
    tests = [HERE / f"test_{part}.py" for part in ("exactness", "pruning", "pairwise")]
    command = [sys.executable, *runner, "-q", "-m", "not cuda", "-k", "not -plain", *tests]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 CPU")
@pytest.mark.parametrize("name", FEATURES)
def test_exact_on(name):
    if not all(get_host_cpu_features()[feature] for feature in FEATURES[name]):
        pytest.skip(f"this CPU lacks {name}")
    if name == "avx2" and vectors.VECTOR_BYTES == 32 and vectors.HAS_NARROW_PRODUCTS:
        pytest.skip("the other tests run these kernels")
    limits = {
        "NUMBA_CPU_NAME": "x86-64",
        "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in ["sse2", *FEATURES[name]]),
        "ONEDNN_MAX_CPU_ISA": "AVX2",
    }
    assert_tests_pass(["-m", "pytest"], limits)


@pytest.mark.parametrize("name", EMULATED)
def test_exact_on_an_emulated(name, tmp_path):
    if EMULATED[name]:
        pytest.skip("the other tests run these kernels")
    assert_tests_pass([HERE / "emulated_cpu.py", name], {"NUMBA_CACHE_DIR": str(tmp_path)})


@pytest.mark.parametrize(
    ("triple", "cpu", "expected"),
    [
        ("arm64-apple-darwin23", "apple-m1", True),
        ("aarch64-unknown-linux-gnu", "neoverse-n1", True),
        ("aarch64-unknown-linux-gnu", "cortex-a72", False),
        ("aarch64-unknown-linux-gnu", "generic", False),
    ],
)
def test_arm_dot_products_are_known_from_the_name_of_the_cpu(triple, cpu, expected):
    initialize_all_targets()
    initialize_all_asmprinters()
    assert has_arm_dot(triple, cpu, "") == expected
