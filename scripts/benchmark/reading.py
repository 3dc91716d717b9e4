"""Character error rates of `read` on generated pages and on photos, and its time for a page."""

import argparse
import csv
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from written_pages import CONDITIONS, Style, character_errors, mixed_style, write_page

import glyphmatch
from glyphmatch.data.named import SAMPLE, load_dataset
from glyphmatch.reading.default import default_model

LARGE_PAGE = Style(height=130, lines=10, per_line=10, size=(4000, 3000), shadow=True, blur=0.008)


def main(argv):
    options = _parser().parse_args(argv)
    _, digits = load_dataset(SAMPLE)
    sources = {"digits": (default_model(torch.device("cpu")), digits.images, digits.labels)}
    if options.letters:
        train, test = (np.load(options.letters / f"{part}.npz") for part in ("train", "test"))
        model = glyphmatch.AccurateClassifier(normalise=True).fit(train["images"], train["labels"])
        sources["letters"] = (model, test["images"], test["labels"])

    print(f"| Character errors | {' | '.join(sources)} |\n|---|{'---|' * len(sources)}")
    alone = (_share_wrong(model, images, labels) for model, images, labels in sources.values())
    print(f"| the model alone, on the source images | {' | '.join(alone)} |")
    for number, name in enumerate([*CONDITIONS, "mixed"] if options.characters else []):
        seed = [options.seed, number]
        rates = (
            _error_rate(model, _generated(images, labels, name, options.characters, seed))
            for model, images, labels in sources.values()
        )
        print(f"| {name} | {' | '.join(rates)} |", flush=True)
    if options.photos:
        rates = (_error_rate(s[0], _photos(options.photos, kind)) for kind, s in sources.items())
        print(f"| photos | {' | '.join(rates)} |")
    _time_large_page(digits, options.seed)
    return 0


def _parser():
    parser = argparse.ArgumentParser(prog="benchmark reading", description=__doc__)
    add = parser.add_argument
    add("--photos", type=Path, help="a folder with truth.tsv: file, text, kind (digits, letters)")
    add("--letters", type=Path, help="a folder with train.npz and test.npz: images, labels")
    add("--characters", type=int, default=500, help="at least this many for each condition")
    add("--seed", type=int, default=0)
    return parser


def _generated(images, labels, condition, characters, seed):
    rng = np.random.default_rng(seed)
    while characters > 0:
        style = CONDITIONS.get(condition) or mixed_style(rng)
        characters -= style.lines * style.per_line
        yield write_page(images, labels, style, rng)


def _photos(folder, kind):
    with (folder / "truth.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["kind"] == kind:
                yield folder / row["file"], row["text"].replace("\\n", "\n")


def _share_wrong(model, images, labels):
    return f"{1 - model.score(images, labels):.1%}"


def _error_rate(model, pages):
    errors = characters = 0
    for picture, truth in pages:
        errors += character_errors(glyphmatch.read(picture, model).text, truth)
        characters += len("".join(truth.split()))
    return f"{errors / characters:.1%} ({errors} of {characters})" if characters else "-"


def _time_large_page(digits, seed):
    picture, truth = write_page(
        digits.images, digits.labels, LARGE_PAGE, np.random.default_rng(seed)
    )
    with TemporaryDirectory() as folder:
        path = Path(folder) / "page.jpg"
        picture.save(path, quality=90)
        errors = character_errors(glyphmatch.read(path).text, truth)
        times = []
        for _ in range(7):
            start = np.array([time.perf_counter(), time.process_time()])
            glyphmatch.read(path)
            times.append([time.perf_counter(), time.process_time()] - start)
    wall, cpu = np.median(times, axis=0)
    print(
        f"\nA 12-megapixel JPEG of 100 digits, from file to text, median of {len(times)}: "
        f"{wall:.3f} s ({cpu:.3f} s of CPU), {errors} errors."
    )
