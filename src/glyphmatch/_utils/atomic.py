"""Replacing a file so that a kill or a full disk leaves the old one whole."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from glyphmatch.errors import GlyphmatchError


def check_writable(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """For use before a long job, whose result a misspelt folder would otherwise lose."""
    if not path.parent.is_dir():
        raise GlyphmatchError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir():
        raise GlyphmatchError(f"Cannot write {path}: it is a folder.")
    if not all(os.access(p, os.W_OK) for p in (path, path.resolve().parent) if p.exists()):
        raise GlyphmatchError(f"Cannot write {path}: it or its folder is read-only.")
    if path.exists() and any(i and i.exists() and path.samefile(i) for i in inputs):
        raise GlyphmatchError(f"Cannot write {path}: it is one of the files to be read.")


def write_atomically(path: Path, content: bytes) -> None:
    """Links are followed, and a file that is replaced keeps its permissions."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise GlyphmatchError(f"Cannot write {path}: it is not an ordinary file.")
    draft = target.with_name(f".glyphmatch-{token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # There is no old file, or this disk keeps no permissions.
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network disks cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
