"""Benchmarks: python scripts/benchmark [search|survey|cuda|svm|accurate|reading] [options]."""

import sys
from importlib import import_module

BENCHMARKS = ("search", "survey", "cuda", "svm", "accurate", "reading")

if __name__ == "__main__":
    from glyphmatch import GlyphmatchError

    arguments = sys.argv[1:]
    name = arguments.pop(0) if arguments and arguments[0] in BENCHMARKS else "search"
    try:
        # A module named cuda would hide NVIDIA's, which torch imports.
        sys.exit(import_module("cuda_search" if name == "cuda" else name).main(arguments))
    except GlyphmatchError as error:
        sys.exit(str(error))
