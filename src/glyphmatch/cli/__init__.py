"""The command line, with one module or package for each command."""
