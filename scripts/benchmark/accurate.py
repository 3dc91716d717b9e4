"""AccurateClassifier: accuracy, confidence, few examples, and its time beside faiss."""

import argparse
from importlib.util import find_spec

import numpy as np
import torch
from data_options import add_data_options, load_parts
from scribbles import DOODLES, blots, doodles, noise, scribbles
from timing import timed

from glyphmatch import AccurateClassifier
from glyphmatch.evaluation.calibration import calibration

DRAWS = 5
MARKS = 500


def main(argv):
    options = _parser().parse_args(argv)
    train, test = load_parts(options)
    if options.folds:
        _report_folds(train, options.folds, options.device)
        return 0
    print(
        f"{len(train):,} training and {len(test):,} test images, "
        f"{torch.get_num_threads()} threads, glyphmatch on {options.device}\n"
    )
    model, confidence, right = _report_speed(train, test, options.device)
    _report_confidence(confidence, right)
    _report_marks(model)
    for each in (10, 1):
        _report_few_examples(train, test, each, options.device)
    return 0


def _parser():
    parser = argparse.ArgumentParser(prog="benchmark accurate", description=__doc__)
    add_data_options(parser)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--folds", type=int, help="only cross-validate, on the training part")
    return parser


def _fitted(data, device):
    return AccurateClassifier(device=device).fit(data.images, data.labels)


def _outcomes(model, data):
    """(confidence, whether right) for each image."""
    decision = model.decide(data.images)
    predicted = model.classes_[decision.winners.cpu().numpy()]
    return decision.confidence.cpu().numpy(), predicted == data.labels


def _report_speed(train, test, device):
    # Compiling and loading kernels is not timed.
    _fitted(train.take(slice(5000)), device)
    fit_seconds, model = timed(lambda: _fitted(train, device))
    predict_seconds, (confidence, right) = timed(lambda: _outcomes(model, test))
    seconds = fit_seconds + predict_seconds
    print("| Model | Accuracy | Errors | Fit (s) | Predict (s) | Time over ours |")
    print("|---|---|---|---|---|---|")
    print(_row("accurate", right, fit_seconds, predict_seconds, seconds))
    if find_spec("faiss"):
        print(_row("faiss IndexFlatL2, pixels, k=1", *_run_faiss(train, test), seconds))
    else:
        print("| faiss | not installed | | | | |")
    return model, confidence, right


def _run_faiss(train, test):
    from peers import faiss_flat

    references, queries = (part.images.reshape(len(part), -1) for part in (train, test))
    faiss_flat(references[:100], "l2")(queries[:100], 1)
    fit_seconds, search = timed(lambda: faiss_flat(references, "l2"))
    predict_seconds, rows = timed(lambda: search(queries, 1))
    return train.labels[rows[:, 0]] == test.labels, fit_seconds, predict_seconds


def _row(name, right, fit_seconds, predict_seconds, our_seconds):
    return (
        f"| {name} | {right.mean():.2%} | {np.sum(~right):,} | {fit_seconds:.2f} "
        f"| {predict_seconds:.2f} | {(fit_seconds + predict_seconds) / our_seconds:.1f}x |"
    )


def _report_confidence(confidence, right):
    scores = calibration(confidence, right)
    print(f"\nExpected calibration error: {scores['expected_calibration_error']:.2%}")
    if constant := scores["brier_of_best_constant"]:
        print(f"Brier score below the best constant's by: {1 - scores['brier'] / constant:.1%}")
    left = (f"{step['errors']:,} at {step['share']:.0%}" for step in scores["set_aside"])
    print("Errors left with the least confident set aside:", ", ".join(left))


def _report_marks(model):
    marks = {
        "blank": np.zeros((1, 28, 28), np.uint8),
        "noise": noise(MARKS),
        **{f"scribbles of {count} strokes": scribbles(MARKS, count) for count in (5, 10, 20)},
        "blots": blots(MARKS),
        **{kind: doodles(MARKS, kind) for kind in DOODLES},
    }
    for name, images in marks.items():
        doubted = model.decide(images).confidence < 0.5
        print(f"Confidence under 0.5, {name}: {doubted.double().mean():.1%}")


def _report_few_examples(train, test, each, device):
    members = [np.flatnonzero(train.labels == label) for label in np.unique(train.labels)]
    accuracies = []
    for seed in range(DRAWS):
        generator = np.random.default_rng(seed)
        rows = np.concatenate([generator.permutation(rows)[:each] for rows in members])
        accuracies.append(_fitted(train.take(rows), device).score(test.images, test.labels))
    print(
        f"Accuracy from {each} a class, mean of {DRAWS} draws: {np.mean(accuracies):.2%} "
        f"({min(accuracies):.2%} to {max(accuracies):.2%})"
    )


def _report_folds(train, count, device):
    folds = np.random.default_rng(0).permutation(len(train)) % count
    outcomes = [
        _outcomes(_fitted(train.take(folds != fold), device), train.take(folds == fold))
        for fold in range(count)
    ]
    confidence, right = map(np.concatenate, zip(*outcomes, strict=True))
    print(f"Accuracy over {count} folds of {len(train):,} training images: {right.mean():.2%}")
    _report_confidence(confidence, right)
