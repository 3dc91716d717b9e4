"""Benchmarks: python scripts/benchmark [NAME] [--avx2] [options]."""

import sys
from importlib import import_module
from pathlib import Path

import avx2

BENCHMARKS = (
    "fields",
    "forms",
    "loop",
    "sheets",
    "search",
    "floats",
    "survey",
    "commands",
    "selection",
    "cuda",
    "svm",
    "accurate",
)

if __name__ == "__main__":
    from glyphmatch import GlyphmatchError

    # The tests' generators of pages serve the benchmarks too.
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    arguments = sys.argv[1:]
    if "--avx2" in arguments:
        arguments.remove("--avx2")
        avx2.restrict()
    name = arguments.pop(0) if arguments and arguments[0] in BENCHMARKS else "search"
    try:
        # A module named cuda would hide NVIDIA's, which torch imports.
        sys.exit(import_module("cuda_search" if name == "cuda" else name).main(arguments))
    except GlyphmatchError as error:
        sys.exit(str(error))
