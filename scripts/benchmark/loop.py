"""The whole loop on a pile of one form: how many values need a person, before and after teaching.

Labelled numbers are pasted into a generated form, which is then given the look of a photo. The
simulated person corrects the doubtful values of the first pile, and looks at no others.
"""

import argparse
import csv
import json
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from forms import photographed
from PIL import Image, ImageDraw

import glyphmatch
from glyphmatch.cli.main import main as command
from glyphmatch.imaging.decode import read_pages
from glyphmatch.reading.model import ReaderModel

NAMES = [f"field_{number}" for number in range(1, 11)]
PLACES = [((280, 860)[number % 2], 300 + 170 * (number // 2)) for number in range(len(NAMES))]
WIDTH, HEIGHT = 280, 100


def main(argv):
    parser = argparse.ArgumentParser(prog="benchmark loop", description=__doc__)
    parser.add_argument("--fields", type=Path, required=True, help="numbers, with labels.csv")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--sheets", type=int, default=15, help="in each of the two piles")
    options = parser.parse_args(argv)
    with (options.fields / "labels.csv").open(encoding="utf-8") as file:
        cells = [(options.fields.resolve() / r["file"], r["text"]) for r in csv.DictReader(file)]
    model = glyphmatch.load(options.model) if options.model else ReaderModel.default()

    with TemporaryDirectory() as folder, chdir(folder):
        glyphmatch.save(model, "reader")
        truths = _make_piles(iter(cells), options.sheets)
        command(["form", "blank.png", "-o", "form.yaml"])
        form = Path("form.yaml")
        form.write_text(form.read_text().replace("]}", "], type: number}"))
        first, before = _read("first"), _read("second")
        _save_corrected(first, truths)
        command(["train", "corrected.csv", "--form", "form.yaml", "--add-to", "reader"])
        runs = {"first": first, "second, before teaching": before, "second, after": _read("second")}

    print("| Pile | Values | To check | Of those, to retype | Wrong and not doubtful |")
    print("|---|---|---|---|---|")
    for name, rows in runs.items():
        is_doubtful, is_wrong = np.array(
            [
                (field in row["check"].split(", "), not _same(row[field], text))
                for row in rows
                for field, text in truths[Path(row["file"])].items()
            ]
        ).T
        counts = [is_doubtful, is_doubtful & is_wrong, ~is_doubtful & is_wrong]
        print(f"| {name} | {len(is_wrong)} | {' | '.join(str(flags.sum()) for flags in counts)} |")
    return 0


def _make_piles(cells, sheets):
    blank = Image.new("L", (1240, 1400), 255)
    draw = ImageDraw.Draw(blank)
    draw.text((80, 70), "Clinic visit record\nWrite one number in each box.", font_size=44)
    draw.text((80, 1230), "Return this sheet at the end of the month.", font_size=32)
    for number, (x, y) in enumerate(PLACES, 1):
        draw.text((x - 170, y + 25), f"Item {number}:", font_size=36)
        draw.rectangle((x, y, x + WIDTH, y + HEIGHT), outline=0, width=2)
    blank.save("blank.png")
    truths = {}
    for number in range(2 * sheets):
        path = Path("first" if number < sheets else "second", f"{number}.png")
        path.parent.mkdir(exist_ok=True)
        page, truths[path] = np.array(blank, np.float32), {}
        for name, (x, y) in zip(NAMES, PLACES, strict=True):
            file, truths[path][name] = next(cells)
            cell = _on_white(next(read_pages(file)))
            page[y + 5 :, x + 5 :][: cell.shape[0], : cell.shape[1]] *= cell
        cv2.imwrite(str(path), photographed(np.uint8(page), np.random.default_rng(number), number))
    return truths


def _on_white(cell):
    """Fitted to a box, as the share of the paper's light that each pixel keeps."""
    scale = min((HEIGHT - 10) / cell.shape[0], (WIDTH - 10) / cell.shape[1])
    cell = cv2.resize(cell, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    paper = cv2.blur(cv2.morphologyEx(cell, cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8)), (15, 15))
    return np.minimum(1.04 * cell / np.maximum(paper, 1), 1)


def _read(pile):
    command(["read", pile, "--form", "form.yaml", "--model", "reader", "-o", "rows.csv"])
    with Path("rows.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _save_corrected(rows, truths):
    """As the review page saves it."""
    with Path("corrected.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "page", *NAMES, "check", "exact"])
        for row in rows:
            texts = {name: row[name] for name in NAMES}
            for name, text in truths[Path(row["file"])].items():
                if name in row["check"].split(", ") and not _same(row[name], text):
                    texts[name] = text
            writer.writerow([row["file"], row["page"], *texts.values(), "", json.dumps(texts)])


def _same(read, text):
    return read.replace(",", ".") == text.replace(",", ".")
