"""The same as `glyphmatch evaluate`."""

import sys

from glyphmatch.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
