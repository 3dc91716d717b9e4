"""Times `Index` on a GPU beside plain PyTorch, and compares its answers with the CPU's.

Not named cuda.py, which would hide the package of that name from torch.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from cuda_baselines import BASELINES, PAIRS_PER_BLOCK, Baseline, matmul_precision
from inputs import mnist, rows_for, shifted
from timing import best_of, timed
from torch import Tensor

from glyphmatch import Index
from glyphmatch._utils.devices import resolve_device, synchronize

KS = (1, 28)
# How many times faster than the fastest exact baseline, by metric and k.
TARGETS = {"l2": {1: 3, 28: 2}, "match": {1: 3, 28: 2}, "l1": {1: 20, 28: 10}}
_MOST_REPEATS = 50


def main(argv: list[str]) -> int:
    options = _parse(argv)
    device = resolve_device(options.device)
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU (a rehearsal)"
    print(f"{card}, torch {torch.__version__}; best times, with the data on the device")
    train, test = mnist(options.data_dir)
    failures = []
    for count in options.references:
        images = shifted(train, count), test[: options.queries]
        for metric in TARGETS:
            references, queries = map(torch.tensor, rows_for(metric, *images))
            failures += compare(metric, references, queries, device, options.seconds)
    print("\n" + "\n".join(failures or ["Every answer equals the CPU's and every target is met."]))
    return 1 if failures else 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmark cuda", description=__doc__.splitlines()[0])
    parser.add_argument("--data-dir", help="the folder that holds MNIST/raw")
    parser.add_argument("--device", default="cuda")
    parser.add_argument(
        "--references",
        type=int,
        nargs="+",
        default=[60_000, 1_000_000],
        help="multiples of 8; those past 60,000 are shifted copies",
    )
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=0.5, help="to spend on each timing")
    return parser.parse_args(argv)


def compare(
    metric: str, references: Tensor, queries: Tensor, device: torch.device, seconds: float
) -> list[str]:
    """Print one table for each k, and return what failed."""
    distances, rows = Index(references, metric).search(queries, max(KS))
    references, queries = references.to(device), queries.to(device)
    building, index = timed(partial(_finished, partial(Index, references, metric, device), device))
    print(f"\n{metric}, {len(queries):,} x {len(references):,}: built in {building:.2f} s")
    failures = []
    for k in KS:
        search = partial(_finished, partial(index.search, queries, k), device)
        first = timed(search)[0]
        ours = _warm_seconds(search, seconds)
        same = all(map(_equal, search(), (distances[:, :k], rows[:, :k])))
        print(f"  k={k}: first search {first:.2f} s")
        _print_row(f"glyphmatch ({index.route})", ours, ours, same)
        theirs = [
            _time_baseline(baseline, references, queries, distances[:, :k], seconds)
            for baseline in BASELINES[metric]
        ]
        for baseline, (time, exact) in zip(BASELINES[metric], theirs, strict=True):
            _print_row(baseline.name, time, ours, exact)
        faults = shortfalls(ours, theirs, TARGETS[metric][k])
        if not same:
            faults.append("the answers DIFFER from the CPU's")
        if device.type == "cuda" and index.route != "triton":
            faults.append("the kernels did not run")
        failures += [f"{metric}, {len(references):,} references, k={k}: {f}." for f in faults]
    return failures


def shortfalls(ours: float, theirs: list[tuple[float, bool]], target: int) -> list[str]:
    """`theirs` holds each baseline's time and whether its distances were exact."""
    lead = min((time for time, exact in theirs if exact), default=float("inf")) / ours
    faults = [f"{lead:.1f}x the fastest exact baseline, not {target}x"] if lead < target else []
    if any(time <= ours for time, exact in theirs if not exact):
        faults.append("an inexact baseline is faster")
    return faults


def _time_baseline(
    baseline: Baseline, references: Tensor, queries: Tensor, expected: Tensor, seconds: float
) -> tuple[float, bool]:
    search, k = baseline.build(references), expected.shape[1]
    blocks = queries.tensor_split(-(-len(queries) * len(references) // PAIRS_PER_BLOCK))
    blocks = blocks[:1] if baseline.sampled else blocks
    run = partial(_finished, lambda: [search(block, k) for block in blocks], queries.device)
    with matmul_precision(baseline.precision):
        found = torch.cat(run())
        time = _warm_seconds(run, seconds) * len(queries) / len(found)
    return time, _equal(found.round().long(), expected[: len(found)])


def _finished(function: Callable, device: torch.device):
    result = function()
    synchronize(device)
    return result


def _warm_seconds(function: Callable[[], object], seconds: float) -> float:
    once = timed(function)[0]
    repeats = min(_MOST_REPEATS, int(seconds / once))
    return min(once, best_of(function, repeats)) if repeats else once


def _equal(found: Tensor, expected: Tensor) -> bool:
    return torch.equal(found.cpu(), expected)


def _print_row(name: str, time: float, ours: float, exact: bool) -> None:
    verdict = "exact" if exact else "inexact"
    print(f"    {name:<22}{time * 1000:>11.2f} ms{time / ours:>9.1f}x  {verdict}", flush=True)
