"""The same as `glyphmatch evaluate`."""

import sys

from glyphmatch.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "evaluate")
    sys.exit(main())
