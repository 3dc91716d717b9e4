"""SVMClassifier beside scikit-learn's SVC and Intel's build of it: fit plus predict, at one C."""

import argparse
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import torch
from data_options import add_data_options, load_parts
from inputs import shifted
from timing import best_of, timed

from glyphmatch import SVMClassifier

PEERS = ("sklearn", "sklearnex")


def main(argv):
    options = _parser().parse_args(argv)
    train, test = load_parts(options)
    if options.scaling:
        _report_scaling(train, options.C)
        return 0
    print(
        f"{len(train):,} training and {len(test):,} test images, C={options.C:g}, "
        f"{torch.get_num_threads()} threads, glyphmatch on {options.device}\n"
    )
    print("| Library | Fit (s) | Predict (s) | Accuracy | Time over ours |")
    print("|---|---|---|---|---|")
    ours = partial(SVMClassifier, C=options.C, device=options.device)
    our_seconds = _report("glyphmatch", ours, np.asarray, train, test)
    for peer in options.peers:
        if find_spec(peer) is None:
            print(f"| {peer} | not installed | | | |")
            continue
        svc = partial(import_module(f"{peer}.svm").SVC, kernel="linear", C=options.C)
        _report(peer, svc, _unit_rows, train, test, our_seconds)
    return 0


def _parser():
    parser = argparse.ArgumentParser(prog="benchmark svm", description=__doc__)
    add_data_options(parser)
    parser.add_argument("--C", type=float, default=1.0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--scaling", action="store_true", help="only time our larger fits")
    return parser


def _report_scaling(train, cost):
    def seconds(images, labels):
        return best_of(partial(SVMClassifier(cost).fit, images, labels), 3)

    classes = np.unique(train.labels)[[3, 5]]
    pair = train.take(np.isin(train.labels, classes))
    once = seconds(pair.images, pair.labels)
    tenfold = seconds(shifted(pair.images, 10 * len(pair)), np.tile(pair.labels, 10))
    print(f"Classes {classes[0]} and {classes[1]}, {len(pair):,} images: {once:.3f} s")
    print(f"With nine shifted copies of each: {tenfold:.2f} s, {tenfold / once:.1f} times as long")
    for count in (30, 100, 300):
        taken = seconds(train.images[: 5 * count], np.arange(5 * count) // 5)
        print(f"{count} classes of five images: {taken:.3f} s")


def _unit_rows(images):
    # float32 is the faster type for Intel's build; libsvm converts it.
    return images.reshape(len(images), -1).astype(np.float32) / 255


def _report(name, build, prepare, train, test, our_seconds=None):
    """Print one row and return its seconds. Preparing the input and warming up are not timed."""
    images, queries = prepare(train.images), prepare(test.images)
    classes, targets = np.unique(train.labels, return_inverse=True)
    few = np.unique(targets, return_index=True)[1].repeat(3)
    build().fit(images[few], targets[few]).predict(queries[:1])

    fit_seconds, model = timed(lambda: build().fit(images, targets))
    predict_seconds, predicted = timed(lambda: model.predict(queries))

    seconds = fit_seconds + predict_seconds
    accuracy = np.mean(classes[predicted] == test.labels)
    print(
        f"| {name} | {fit_seconds:.2f} | {predict_seconds:.2f} | {accuracy:.2%} "
        f"| {seconds / (our_seconds or seconds):.1f}x |",
        flush=True,
    )
    return seconds
