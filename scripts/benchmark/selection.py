"""Leave-one-out for 100 settings on MNIST, against one fold of one setting in scikit-learn."""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.neighbors import KNeighborsClassifier
from timing import best_of, timed

from glyphmatch import KNNClassifier
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import default_data_dir, load_dataset
from glyphmatch.data.splits import stratified_folds
from glyphmatch.evaluation.selection import leave_one_out


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python scripts/benchmark selection", description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=default_data_dir(), help="holds MNIST")
    data = load_dataset("mnist", parser.parse_args(argv).data_dir)[0]

    def select() -> object:
        return leave_one_out(KNNClassifier().fit(data.images, data.labels)).best()

    chosen = select()
    ours = best_of(select, 2)
    # float32 is scikit-learn's fastest input, and the conversion is not timed.
    rows, labels = data.images.reshape(len(data), -1).astype(np.float32), data.labels
    train, test = stratified_folds(labels, 5, seed=0)[0]
    fitting, scoring = (rows[train], labels[train]), (rows[test], labels[test])
    peer = KNeighborsClassifier(4, algorithm="brute")
    theirs, _ = timed(lambda: peer.fit(*fitting).score(*scoring))
    print(f"{len(data):,} training images, {torch.get_num_threads()} threads")
    print(f"glyphmatch, leave-one-out for 100 settings: {ours:.2f} s, choosing {chosen}")
    print(f"scikit-learn, one fold of five for one setting: {theirs:.2f} s")
    print(f"ratio: {ours / theirs:.2f}")
    _report_suspects(data)


def _report_suspects(data: LabelledImages) -> None:
    generator, labels = np.random.default_rng(0), data.labels.copy()
    changed = generator.choice(len(data), len(data) // 100, replace=False)
    labels[changed] = (labels[changed] + generator.integers(1, 10, len(changed))) % 10
    suspects = leave_one_out(KNNClassifier().fit(data.images, labels)).suspects.rows
    found = np.isin(suspects[: len(changed)], changed).sum()
    print(f"of {len(changed)} labels changed at random, {found} are in the first {len(changed)}")
