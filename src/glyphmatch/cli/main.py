"""The `glyphmatch` command."""

import atexit
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper

from glyphmatch.errors import GlyphmatchError, check_choice, one_sentence

COMMANDS = {
    "evaluate": "score a model on a dataset, or run a study or a sweep",
    "form": "draft the file that describes a form, for `read --form`",
    "read": "read handwritten text, tables and forms in images and PDFs",
    "train": "make a model file from labelled images",
}


def main(argv: list[str] | None = None) -> int:
    """Run a command, importing only what it needs, and return the exit status."""
    if argv is None:
        argv = sys.argv[1:]
        _collect_garbage_rarely()
    if isinstance(sys.stdout, TextIOWrapper):  # Windows' code pages lack most symbols.
        sys.stdout.reconfigure(errors="backslashreplace")
    command, *arguments = argv or ["--help"]
    try:
        status = _dispatch(command, arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has left; Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (GlyphmatchError, OSError) as error:
        print(f"glyphmatch: {one_sentence(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _collect_garbage_rarely() -> None:
    """Scanning torch's objects, on import and again on exit, takes a third of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _dispatch(command: str, arguments: list[str]) -> int:
    if command in ("-h", "--help"):
        print(_usage())
        return 0
    if command == "--version":
        from importlib.metadata import version

        print(f"glyphmatch {version('glyphmatch')}")
        return 0
    check_choice("The command", command, COMMANDS)
    module = import_module(
        f"glyphmatch.cli.{'evaluate.command' if command == 'evaluate' else command}"
    )
    return int(module.main(arguments))


def _usage() -> str:
    commands = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: glyphmatch COMMAND ...\n\n"
        "Exact k-NN baselines, and OCR from hand-filled sheets to spreadsheets.\n\n"
        f"commands:\n{commands}\n\n"
        "`glyphmatch COMMAND --help` gives a command's options."
    )
