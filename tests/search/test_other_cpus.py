"""The CPU route's tests again, compiled for lesser instruction sets."""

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

from glyphmatch.search.cpu.vectors import has_arm_dot

FEATURES = {
    "avx2": ["avx2"],
    "avx512 without byte products": ["avx2", "avx512f", "avx512bw", "avx512vl"],
    "portable": [],
}


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 CPU")
@pytest.mark.parametrize("name", FEATURES)
def test_exact_on(name):
    if not all(get_host_cpu_features()[feature] for feature in FEATURES[name]):
        pytest.skip(f"this CPU lacks {name}")
    limits = {
        "NUMBA_CPU_NAME": "x86-64",
        "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in ["sse2", *FEATURES[name]]),
        "ONEDNN_MAX_CPU_ISA": "AVX2",
    }
    tests = [
        Path(__file__).with_name(f"test_{part}.py") for part in ("exactness", "pruning", "pairwise")
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not cuda", "-k", "not -plain", *tests]
    run = subprocess.run(command, env=os.environ | limits, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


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
