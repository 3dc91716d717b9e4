"""SciPy's MATLAB parser, run as a script because a damaged file can crash it or exhaust memory.

It takes a path and a number of bytes that it may use, and writes the file's variables to standard
output. It imports nothing from glyphmatch, so as to start quickly.
"""

import pickle
import sys
from contextlib import suppress

from scipy.io import loadmat


def _limit_memory(size: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # A lower limit already holds.
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))


if __name__ == "__main__":
    _limit_memory(int(sys.argv[2]))
    variables = loadmat(sys.argv[1], appendmat=False, simplify_cells=True)
    pickle.dump(variables, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
