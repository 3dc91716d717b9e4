import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton")

# Interpreting 32,768 columns word by word is slow, and only L2 comes near overflow there.
QUICK = ["-k", "not widest or l2 or packed"]


def test_kernels_pass_under_the_interpreter():
    # Triton chooses between interpreter and compiler when it is imported, hence a new process.
    tests = Path(__file__).with_name("test_kernels.py")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *QUICK, tests],
        env={**os.environ, "TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "skipped" not in run.stdout
