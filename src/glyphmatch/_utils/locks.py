"""One writer at a time for a file, across processes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Waits for other holders. The system lets go of a holder that is killed."""
    from filelock import FileLock, Timeout

    target = path.resolve()
    lock_file = target.with_name(f".{target.name}.lock")
    lock = FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logging.getLogger(__name__).warning("Waiting for another run, which holds %s.", lock_file)
        lock.acquire()
    try:
        yield
    finally:
        # filelock would leave its file in the user's folder. Waiters notice the removal and retry.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
