"""One writer at a time for a file, across processes."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path


def sole_writer(path: Path) -> AbstractContextManager[object]:
    """Waits for other holders. The system lets go of a holder that is killed."""
    target = path.resolve()
    return _lock(target.with_name(f".{target.name}.lock"))


if sys.platform == "win32":
    from filelock import FileLock as _lock
else:
    import fcntl

    # Here filelock would leave its file in the user's folder for good.
    @contextmanager
    def _lock(path: Path) -> Iterator[None]:
        while True:
            with path.open("ab") as file:
                _wait_for(file.fileno(), path)
                if _still_names(path, file.fileno()):
                    try:
                        yield
                    finally:
                        path.unlink(missing_ok=True)
                    return

    def _wait_for(descriptor: int, path: Path) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logging.getLogger(__name__).warning("Waiting for another run, which holds %s.", path)
            fcntl.flock(descriptor, fcntl.LOCK_EX)

    def _still_names(path: Path, descriptor: int) -> bool:
        """The last holder removed its file, and a lock on that excludes nobody."""
        with suppress(FileNotFoundError):
            return os.path.samestat(path.stat(), os.fstat(descriptor))
        return False
