"""Running `glyphmatch evaluate` in this process, and reading what it wrote."""

import csv
import json
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from dataset_files import forbid_downloads, save_npz

from glyphmatch.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    folder: Path

    def json(self, name="results.json"):
        assert self.status == 0, self.err
        return json.loads((self.folder / name).read_text())

    def csv(self, name="predictions.csv"):
        with (self.folder / name).open(encoding="utf-8", newline="") as stream:
            return list(csv.DictReader(stream))

    @property
    def pictures(self):
        return {path.name for path in self.folder.glob("*.png")}


class Evaluate:
    """Call it with a line of overrides, and any more that may contain spaces."""

    def __init__(self, tmp_path, monkeypatch, capsys):
        forbid_downloads(monkeypatch)
        monkeypatch.chdir(tmp_path)
        self.root, self.capsys, self.numbers = tmp_path, capsys, count()

    def __call__(self, line, *more, folder=None):
        folder = folder or self.root / f"run{next(self.numbers)}"
        kind = "sweep" if "-m" in line.split() else "run"
        status = main(["evaluate", f"hydra.{kind}.dir={folder}", *line.split(), *more])
        return Outcome(status, *self.capsys.readouterr(), folder)

    def files(self, train, test):
        """The overrides that evaluate on this data."""
        save_npz(self.root / "train.npz", train)
        save_npz(self.root / "test.npz", test)
        return "dataset=file dataset.path=train.npz dataset.test_path=test.npz"
