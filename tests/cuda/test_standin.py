import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(torch.cuda.is_available(), reason="they run on the GPU itself")
@pytest.mark.skipif(not torch.version.cuda, reason="the stand-in needs torch's CUDA build")
def test_cuda_tests_pass_on_the_standin_gpu():
    # The stand-in changes torch for good, hence a new process.
    options = ["-q", "-p", "no:cacheprovider", "-p", "standin_gpu", "-m", "cuda and not real_gpu"]
    # Every route is the plain one there, so comparing routes shows nothing.
    options += ["-k", "not to_the_last_bit and not (test_exactness and auto)"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=Path(__file__).parents[2],
        # On real data, the plain route would take minutes.
        env=os.environ | {"GLYPHMATCH_TEST_DATA": ""},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert " passed" in run.stdout
