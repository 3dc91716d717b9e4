"""Fetching published files through torchvision, so that only whole ones ever appear."""

import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from http.client import HTTPException
from io import StringIO
from pathlib import Path

TIMEOUT_SECONDS = 30.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    name: str
    urls: tuple[str, ...]
    md5: str


def fetch(download: Download, folder: Path) -> None:
    """Put the file in `folder`, replacing any earlier one. The caller holds the folder's lock."""
    from torchvision.datasets.utils import download_url

    partial = folder / f"{download.name}.part"
    reasons = []
    for url in download.urls:
        _log.warning("Downloading %s", url)
        try:
            with _patient_and_quiet():
                download_url(url, folder, partial.name, download.md5)
            partial.replace(folder / download.name)
            return
        except (RuntimeError, HTTPException):
            reasons.append("what arrived was incomplete or corrupt")
        except OSError as error:
            reasons.append(str(getattr(error, "reason", error)))
        finally:
            partial.unlink(missing_ok=True)
    raise OSError(reasons[0])


@contextmanager
def _patient_and_quiet() -> Iterator[None]:
    """torchvision sets no time-out, and draws its progress bar even into a log file."""
    earlier = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)
    try:
        with redirect_stderr(sys.stderr if sys.stderr.isatty() else StringIO()):
            yield
    finally:
        socket.setdefaulttimeout(earlier)
