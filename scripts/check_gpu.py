"""Run the tests that need a GPU, then the GPU benchmark. Nothing is downloaded."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parent.parent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="the folder that holds MNIST/raw/*.gz")
    data_dir = parser.parse_args().data_dir.resolve()
    if len(list(data_dir.glob("MNIST/raw/*-ubyte.gz"))) < 4:
        sys.exit(f"Put MNIST's four .gz files in {data_dir / 'MNIST' / 'raw'}.")
    if not torch.cuda.is_available():
        sys.exit("This check needs a CUDA GPU, and torch finds none.")
    # With src on the path, the check also runs where the package cannot be installed.
    path = os.pathsep.join(filter(None, [str(ROOT / "src"), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "GLYPHMATCH_TEST_DATA": str(data_dir), "PYTHONPATH": path}
    steps = {
        "tests": ["-m", "pytest", "-m", "cuda", "-q", "-rfEs", "--continue-on-collection-errors"],
        "benchmark": ["scripts/benchmark", "cuda", "--data-dir", str(data_dir)],
    }
    failed = [
        name
        for name, arguments in steps.items()
        if subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment).returncode
    ]
    print(f"Failed: {' and '.join(failed)}." if failed else "The GPU check passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
