"""Reading many files in order, on every core and in flat memory, going on past a bad page."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import torch

from glyphmatch._utils.grouping import batches
from glyphmatch._utils.torch_threads import one_thread
from glyphmatch.errors import GlyphmatchError, one_sentence
from glyphmatch.imaging.decode import Grey, is_image, open_pages
from glyphmatch.reading.results import Page

_BATCH_PAGES, _BATCH_PIXELS = 32, 1_000_000
# Python's own share of the work runs on one core, so more would only hold more pages in memory.
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Scan:
    """A page of a file: its pixels, then what was read on it, or else why it was not read."""

    file: Path
    number: int = 1
    page_count: int = 1
    grey: Grey | None = None
    page: Page | None = None
    error: str = ""

    @property
    def name(self) -> str:
        return str(self.file) if self.page_count == 1 else f"{self.file}, page {self.number}"


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images and PDFs, and all else. The order is a file manager's: page2 before page10."""

    def natural(path: Path) -> tuple[str, str]:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name.casefold()), path.name

    images: list[Path] = []
    others: list[Path] = []
    for path in sorted(folder.iterdir(), key=natural):
        is_read = not path.name.startswith(".") and path.is_file() and is_image(path)
        (images if is_read else others).append(path)
    return images, others


def read_files(files: list[Path], read_pages: Callable[[list[Grey]], list[Page]]) -> Iterator[Scan]:
    threads = torch.get_num_threads()
    groups = batches(chain.from_iterable(map(_decoded, files)), _pixels, _BATCH_PIXELS)
    first = list(islice(groups, 2))
    if len(first) < 2 or threads == 1:
        for batch in chain(first, groups):
            yield from _read(batch, read_pages)
        return

    def read_alone(batch: list[Scan]) -> list[Scan]:
        with one_thread():
            return _read(batch, read_pages)

    workers = min(threads, _MOST_WORKERS)
    pool, pending = ThreadPoolExecutor(workers), deque[Future[list[Scan]]]()
    try:
        for batch in chain(first, groups):
            pending.append(pool.submit(read_alone, batch))
            if len(pending) > workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # New threads take the count that was set last.


def _decoded(file: Path) -> Iterator[Scan]:
    try:
        with open_pages(file) as pages:
            for index in range(len(pages)):
                scan = Scan(file, index + 1, len(pages))
                try:
                    scan = replace(scan, grey=pages[index])
                except GlyphmatchError as error:
                    scan = replace(scan, error=str(error))
                yield scan
    except (GlyphmatchError, OSError) as error:
        yield Scan(file, error=one_sentence(error))


def _pixels(scan: Scan) -> float:
    """Small images go to the recogniser together, but only so many."""
    return max(0 if scan.grey is None else scan.grey.size, _BATCH_PIXELS / _BATCH_PAGES)


def _read(batch: list[Scan], read_pages: Callable[[list[Grey]], list[Page]]) -> list[Scan]:
    greys = [scan.grey for scan in batch if scan.grey is not None]
    try:
        pages = iter(read_pages(greys) if greys else [])
    except Exception as error:  # Whatever one page does, it must not cost the other thousand.
        if len(batch) > 1:
            return [_read([scan], read_pages)[0] for scan in batch]
        reason = error if isinstance(error, GlyphmatchError) else f"reading failed with {error!r}."
        return [replace(batch[0], error=f"{batch[0].name}: {reason}")]
    return [
        scan
        if scan.error
        else replace(scan, page=replace(next(pages), file=str(scan.file), number=scan.number))
        for scan in batch
    ]
