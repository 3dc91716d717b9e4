"""`Index` beside its peers on MNIST: 10,000 queries against 60,000 references."""

import argparse
import sys
from functools import partial

import torch
from ceiling import pairs_per_second
from inputs import Bytes, mnist, rows_for
from peers import Peer, Search, installed_peers, share_right
from timing import settled, timed

from glyphmatch import Index
from glyphmatch.search.route import METRICS

SMALL_JOBS = (16, 32)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python scripts/benchmark", description=__doc__)
    parser.epilog = "docs/performance.md lists the other benchmarks."
    parser.add_argument("--data-dir", help="where MNIST is, or is downloaded to")
    parser.add_argument("--metric", nargs="+", choices=METRICS, default=METRICS)
    parser.add_argument("--k", nargs="+", type=int, default=[1, 28])
    parser.add_argument("--peers", nargs="+", help="by default, all that are installed")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args(argv)
    torch.set_num_threads(options.threads)
    images = mnist(options.data_dir)
    print(f"{len(images[1]):,} queries, {len(images[0]):,} references, {options.threads} threads")
    for metric in options.metric:
        compare(*rows_for(metric, *images), metric, options.k, options.peers)
    if sys.platform == "linux":
        import resource

        kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"\nPeak memory: {kibibytes * 1024 / 1e9:.2f} GB")


def _ours(references: Bytes, metric: str) -> Search:
    return Index(references, metric).search


def _build_and_search(build: Peer, references: Bytes, metric: str, queries: Bytes, k: int) -> None:
    build(references, metric)(queries, k)


def compare(
    references: Bytes, queries: Bytes, metric: str, ks: list[int], peers: list[str] | None
) -> None:
    first, _ = timed(lambda: Index(references, metric).search(queries[:64]))
    build, index = settled(lambda: Index(references, metric), 0.3)
    print(f"\n{metric}: route {index.route}; first call, compiling or loading, {first:.2f} s")
    print(f"  {'':12}{'build':>9}" + "".join(f"{f'k={k}':>11}{'ratio':>8}{'right':>7}" for k in ks))
    ours = {k: settled(partial(index.search, queries, k)) for k in ks}
    del index
    print(f"  {'glyphmatch':12}{build:7.3f} s" + "".join(f"{ours[k][0]:9.3f} s{'':15}" for k in ks))
    our_seconds = {f"k={k}": seconds for k, (seconds, _) in ours.items()}
    for count in (*SMALL_JOBS, len(queries)):
        job = partial(_build_and_search, _ours, references, metric, queries[:count], ks[0])
        our_seconds[f"build and {count:,} queries"] = settled(job, 0.3)[0]
    rivals = {case: [] for case in our_seconds}
    for name, peer in installed_peers(metric).items():
        if peers and name not in peers:
            continue
        peer(references[:256], metric)(queries[:64], 1)
        build, search = timed(partial(peer, references, metric))
        line = f"  {name:12}{build:7.3f} s"
        for k, (ours_took, (exact, _)) in ours.items():
            seconds, rows = settled(partial(search, queries, k), 2)
            right = share_right(references, queries, metric, rows, exact.numpy())
            line += f"{seconds:9.3f} s{seconds / ours_took:7.1f}x{right:7.0%}"
            rivals[f"k={k}"].append((seconds, name))
        del search
        whole = build + rivals[f"k={ks[0]}"][-1][0]
        rivals[f"build and {len(queries):,} queries"].append((whole, name))
        for count in SMALL_JOBS:
            job = partial(_build_and_search, peer, references, metric, queries[:count], ks[0])
            rivals[f"build and {count:,} queries"].append((settled(job, 0.2)[0], name))
        print(line, flush=True)
    for case in filter(rivals.get, our_seconds):
        (seconds, name), ours_took = min(rivals[case]), our_seconds[case]
        print(f"  {case}: {ours_took * 1000:.0f} ms, {seconds / ours_took:.1f}x ({name})")
    full_scan = len(queries) * len(references) / pairs_per_second(metric, references.shape[1])
    print(f"  every distance in full, at this CPU's peak rate: {full_scan:.3f} s")
