"""Whole commands, from start to exit, on first use and after it."""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from timing import best_of, timed

from glyphmatch.data.named import SAMPLE, default_data_dir, load_dataset

_GLYPHMATCH = str(Path(sys.executable).with_name("glyphmatch"))


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python scripts/benchmark commands", description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=default_data_dir(), help="holds MNIST")
    data_dir = parser.parse_args(argv).data_dir.resolve()
    load_dataset("mnist", data_dir)
    commands = [
        "--help",
        "evaluate dataset=mnist",
        "evaluate dataset=mnist model=accurate",
        "evaluate dataset=mnist model=svm",
        "read digits.png",
    ]
    with TemporaryDirectory() as name:
        folder = Path(name)
        _draw_digits(folder / "digits.png")
        torch_seconds = best_of(partial(_run, [sys.executable, "-c", "import torch"], folder), 3)
        print(f'python -c "import torch" takes {torch_seconds:.2f} s.\n')
        print("| `glyphmatch` | First use | Later |\n|---|---|---|")
        for number, command in enumerate(commands):
            data = [f"data_dir={data_dir}"] if "dataset=" in command else []
            run = partial(_run, [_GLYPHMATCH, *command.split(), *data], folder, f"cache-{number}")
            print(f"| `{command}` | {timed(run)[0]:.2f} s | {best_of(run, 3):.2f} s |", flush=True)


def _run(command: list[str], folder: Path, cache: str = "cache") -> None:
    caches = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), str(folder / cache))
    subprocess.run(command, cwd=folder, env=os.environ | caches, check=True, capture_output=True)


def _draw_digits(path: Path) -> None:
    digits = load_dataset(SAMPLE)[1].images[:100].reshape(10, 10, 28, 28)
    page = Image.fromarray(255 - np.pad(np.hstack(np.hstack(digits)), 28))
    page.resize((3464, 3464), Image.Resampling.BICUBIC).save(path)
