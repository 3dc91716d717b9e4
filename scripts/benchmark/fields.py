"""Whole values right on labelled fields, and the time of a folder of them, beside RapidOCR."""

import argparse
import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from timing import best_of, timed

from glyphmatch import Reader, ReaderModel, load
from glyphmatch.imaging.decode import read_pages
from glyphmatch.reading.batch import read_files
from glyphmatch.reading.results import DOUBTFUL_BELOW

_HALVES = {"tuning": slice(0, None, 2), "held out": slice(1, None, 2)}
_TIMED_FIELDS = 200


@dataclass(frozen=True)
class FieldSet:
    options: dict[str, str]
    comparable: Callable[[str], str]
    """Drops what the set's labels do not record."""
    has_captions: bool = False

    def is_right(self, text: str, truth: str) -> bool:
        lines, truth = map(self.comparable, text.split("\n")), self.comparable(truth)
        return any(line.endswith(truth) if self.has_captions else line == truth for line in lines)


def _as_number(text: str) -> str:
    return text.replace(",", ".").replace(" ", "")


SETS = {
    "clinic": FieldSet({"type": "number"}, _as_number),
    "cheques": FieldSet({"pattern": "[0-9.,=-]+"}, lambda text: re.sub(r"\D", "", text)),
    "names": FieldSet({"type": "capitals"}, lambda text: re.sub("[^A-Z]", "", text.upper()), True),
    "sums": FieldSet({}, lambda text: _as_number(text).replace("x", "×")),
    "swiss": FieldSet({"type": "integer"}, str.strip),
}


def main(arguments):
    parser = argparse.ArgumentParser(prog="benchmark fields", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds fields/ and characters/")
    parts = "accuracy", "peer", "learning", "speed"
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--model", type=Path, help="a reader other than the default")
    options = parser.parse_args(arguments)

    def model():
        return load(options.model) if options.model else ReaderModel.default()

    print("| Set | Half | Reader | Values | Right | Sure | Wrong when sure |\n" + "|---" * 7 + "|")
    for name, kind in SETS.items():
        greys, texts = _labelled(options.folder, name)
        for half, rows in _HALVES.items():
            if "accuracy" in options.parts:
                _score(f"{name} | {half} | glyphmatch", model(), kind, greys[rows], texts[rows])
            if "peer" in options.parts:
                right = _peer_accuracy(kind, greys[rows], texts[rows])
                print(f"| {name} | {half} | RapidOCR | {len(texts[rows])} | {right:.1%} | | |")
    if "learning" in options.parts:
        _learn(model, *_labelled(options.folder, "clinic"))
    if "speed" in options.parts:
        _time(model(), options.folder)
    return 0


def _labelled(folder, name):
    if name == "swiss":
        digits = dict(np.load(folder / "characters" / "swiss_numbers.npz"))
        # The writers whom scripts/train_reader leaves out.
        unseen = np.isin(digits["writers"], np.unique(digits["writers"])[2::5])
        return list(255 - digits["images"][unseen]), digits["labels"][unseen].tolist()
    with (folder / "fields" / name / "labels.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    greys = [next(read_pages(folder / "fields" / name / row["file"])) for row in rows]
    return greys, [row["text"] for row in rows]


def _score(title, model, kind, greys, texts):
    lines = [page.lines[0] for page in Reader(model, field=True, **kind.options).read_pages(greys)]
    right = np.array([kind.is_right(a.text, b) for a, b in zip(lines, texts, strict=True)])
    sure = np.array([line.confidence >= DOUBTFUL_BELOW for line in lines])
    figures = right.mean(), sure.mean(), (sure & ~right).sum() / max(sure.sum(), 1)
    print(f"| {title} | {len(texts)} |", *(f"{figure:.1%} |" for figure in figures), flush=True)


def _learn(model, greys, texts):
    """Corrections come from one half, and the other is read."""
    for half, other in zip(_HALVES, reversed(_HALVES.values()), strict=True):
        for count in (100, 1000):
            taught = model()
            learn = partial(taught.learn, greys[other][:count], texts[other][:count])
            seconds, left_out = timed(learn)
            title = f"clinic | {half} | after {count} ({seconds:.0f} s, {len(left_out)} left out)"
            _score(title, taught, SETS["clinic"], greys[_HALVES[half]], texts[_HALVES[half]])


def _peer():
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})


def _peer_accuracy(kind, greys, texts):
    """Its recogniser alone; among captions, a second try with its line finder counts too."""
    peer, right = _peer(), 0
    for grey, truth in zip(greys, texts, strict=True):
        image = _for_peer(grey)
        found = peer(image, use_det=False, use_cls=False).txts or ()
        if kind.has_captions and not kind.is_right("\n".join(found), truth):
            found = peer(image, use_det=True, use_cls=False).txts or ()
        right += kind.is_right("\n".join(found), truth)
    return right / len(texts)


def _for_peer(grey):
    return cv2.cvtColor(_without_margins(grey), cv2.COLOR_GRAY2BGR)


def _without_margins(grey):
    """The peer has no locator, and cannot read writing that is lost in a white square."""
    left, top, width, height = cv2.boundingRect((grey < 200).view(np.uint8))
    if not width or np.median(grey) < 250:
        return grey
    margin = height // 5 + 1
    return np.pad(grey[top : top + height, left : left + width], margin, constant_values=255)


def _time(model, folder):
    from rapidocr.ch_ppocr_rec import TextRecInput

    peer = _peer()
    peer(np.full((48, 96, 3), 255, np.uint8), use_det=False, use_cls=False)  # Loads its model.

    def read_folder(files, reader):
        return list(read_files(files, reader.read_pages))

    def read_with_peer(files):
        """Its quickest way: the recogniser alone, in batches."""
        greys = (cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in files)
        return peer.text_rec(TextRecInput(list(map(_for_peer, greys))))

    print(f"\n| {_TIMED_FIELDS} files | glyphmatch | RapidOCR | Ratio |\n|---|---|---|---|")
    for name in ("clinic", "cheques", "names", "sums"):
        files = sorted((folder / "fields" / name).glob("*.[jp]*g"))[:_TIMED_FIELDS]
        reader = Reader(model, field=True, **SETS[name].options)
        ours = best_of(partial(read_folder, files, reader), 3)
        theirs = best_of(partial(read_with_peer, files), 2)
        each = (f"{1000 * seconds / len(files):.1f} ms |" for seconds in (ours, theirs))
        print(f"| {name} |", *each, f"{theirs / ours:.1f}x |", flush=True)
