"""`Index` beside the fastest peer, changing one thing at a time from MNIST at k=1."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from inputs import Bytes, embedded, rows_for, shifted
from peers import Peer, installed_peers
from timing import settled, timed

from glyphmatch import Index
from glyphmatch.data.files import read_labelled
from glyphmatch.data.named import load_dataset
from glyphmatch.search.route import METRICS

_QUERIES = 2000
_CHECKED_QUERIES = 8


@dataclass(frozen=True)
class Case:
    name: str
    references: Bytes
    queries: Bytes
    k: int = 1
    metrics: tuple[str, ...] = METRICS
    is_embedded: bool = False


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python scripts/benchmark survey", description=__doc__)
    parser.add_argument("--data-dir", help="where the datasets are, or are downloaded to")
    parser.add_argument("--files", nargs=2, metavar=("TRAIN", "TEST"), help="more data to search")
    parser.add_argument("--only", nargs="+", default=[""], help="words in the cases' names")
    parser.add_argument("--metric", nargs="+", choices=METRICS, default=METRICS)
    options = parser.parse_args(argv)
    print("Our search time; the fastest peer's over ours, for search / for build plus search.\n")
    print(
        "| Case | " + " | ".join(options.metric) + " |\n|---" + "|---" * len(options.metric) + "|"
    )
    for case in _cases(options):
        if any(word in case.name for word in options.only):
            cells = [
                _cell(case, metric) if metric in case.metrics else "" for metric in options.metric
            ]
            print(f"| {case.name} | " + " | ".join(cells) + " |", flush=True)


def _cases(options: argparse.Namespace) -> Iterator[Case]:
    train, test = load_dataset("mnist", options.data_dir)
    references, queries = train.images, test.images[:_QUERIES]
    yield Case(f"MNIST, 60,000 x {_QUERIES:,}", references, queries)
    yield Case("MNIST, 5,000 x 5,000", references[:5000], test.images[:5000])
    if any(word in "Fashion-MNIST" for word in options.only):
        fashion = [part.images for part in load_dataset("fashion_mnist", options.data_dir)]
        yield Case("Fashion-MNIST, 60,000 x 5,000", fashion[0], fashion[1][:5000])
    if options.files:
        own = [read_labelled(path).images for path in options.files]
        yield Case(f"files, {len(own[0]):,} x {len(own[1]):,}", *own)
    gradients = embedded("gradients", references, queries)
    yield Case("gradient features", *gradients, metrics=("l1", "l2"), is_embedded=True)
    noise = np.random.default_rng(0).integers(0, 256, (60_000 + _QUERIES, 784), dtype=np.uint8)
    yield Case("uniform noise", noise[_QUERIES:], noise[:_QUERIES])
    yield Case("all rows equal", references[[0] * 60_000], references[[0] * _QUERIES])
    yield Case("sorted by class", references[np.argsort(train.labels, kind="stable")], queries)
    for shape in ((8, 8), (16, 16), (48, 64)):
        resized = _resized(references, shape), _resized(queries, shape)
        yield Case(f"width {shape[0] * shape[1]:,}", *resized)
    for count in (1, 32, 10_000):
        yield Case(f"queries: {count:,}", references, test.images[:count])
    for count in (200, 6000, 600_000):
        yield Case(f"references: {count:,}", shifted(references, count), queries)
    for k in (28, 1000):
        yield Case(f"k={k:,}", references, queries, k)
    for size in (1, 3, 4, 5, 6, 7, 8):
        codes = embedded("pairs", references, queries, size)
        yield Case(f"tuples of {size}", *codes, metrics=("match",), is_embedded=True)


def _resized(images: Bytes, shape: tuple[int, int]) -> Bytes:
    planes = torch.tensor(images)[:, None]
    return torch.nn.functional.interpolate(planes, shape, mode="bilinear", antialias=True).numpy()


def _cell(case: Case, metric: str) -> str:
    references, queries = case.references, case.queries
    if not case.is_embedded:
        references, queries = rows_for(metric, references, queries)
    index = Index(references, metric)
    seconds, (_, rows) = settled(partial(index.search, queries, case.k), 0.5)
    whole, _ = settled(lambda: Index(references, metric).search(queries, case.k), 0.5)
    plain = Index(references, metric, backend="plain").search(queries[-_CHECKED_QUERIES:], case.k)
    if not torch.equal(rows[-_CHECKED_QUERIES:], plain[1]):
        raise AssertionError(f"{case.name}: {metric} differs from the plain route")

    times = _time_peers(installed_peers(metric), references, queries, metric, case.k)
    name = min(times, key=lambda name: times[name][1])
    peer_whole = min(sum(build_and_search) for build_and_search in times.values())
    ratios = f"{times[name][1] / seconds:.1f}x / {peer_whole / whole:.1f}x"
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 0}f} ms; {ratios} {name}"


def _time_peers(
    peers: dict[str, Peer], references: Bytes, queries: Bytes, metric: str, k: int
) -> dict[str, tuple[float, float]]:
    """(build, search) seconds of the peers that a trial on fewer rows leaves in the running."""
    trials = {}
    for name, peer in peers.items():
        search = peer(references[:6000], metric)
        trials[name] = min(timed(partial(search, queries[:512], k))[0] for _ in range(2))
    times = {}
    for name, peer in peers.items():
        if trials[name] < 1.5 * min(trials.values()) + 0.005:
            build, search = settled(partial(peer, references, metric), 0.2)
            times[name] = build, settled(partial(search, queries, k), 0.5)[0]
    return times
