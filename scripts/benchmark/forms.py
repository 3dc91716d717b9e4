"""Errors of `read --form` on filled forms, as scanned and as if photographed, and its speed."""

import argparse
import csv
import time
from pathlib import Path

import cv2
import numpy as np
from written_pages import character_errors

import glyphmatch
from glyphmatch.imaging.decode import read_pages
from glyphmatch.reading.layout.forms.fields import read_definition
from glyphmatch.reading.layout.forms.form import Form
from glyphmatch.reading.line_recogniser import LineRecogniser
from glyphmatch.reading.model import ReaderModel

FORM_FILES = Path(__file__).parent / "form_files"
SHEETS = {
    "answers.yaml": ["answers_01.png", "answers_02.png", "answers_03.png", "answers_05.png"],
    "exam.yaml": ["exam_filled.pdf"],
    "order.yaml": ["order_filled.png"],
    "bank.yaml": ["bank_comb.png"],
}


def main(argv):
    parser = argparse.ArgumentParser(prog="benchmark forms", description=__doc__)
    parser.add_argument("--sheets", type=Path, required=True, help="the folder with truth.tsv")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--photos", type=int, default=4, help="simulated photos of each sheet")
    parser.add_argument("--mistakes", action="store_true", help="list the wrong values")
    options = parser.parse_args(argv)
    model = glyphmatch.load(options.model) if options.model else ReaderModel.default()
    recogniser = LineRecogniser(model)
    with (options.sheets / "truth.tsv").open(encoding="utf-8") as file:
        truths = {row["file"]: row["text"] for row in csv.DictReader(file, delimiter="\t")}

    print("| Form | Input | Fields right | Wrong and not doubtful | Characters wrong | s/page |")
    print("|---|---|---|---|---|---|")
    for name, files in SHEETS.items():
        definition = FORM_FILES / name if (FORM_FILES / name).exists() else options.sheets / name
        template, fields = read_definition(definition)
        form = Form(options.sheets / template.name, fields)
        scans = [(next(read_pages(options.sheets / file)), truths[file]) for file in files]
        photos = [
            (photographed(grey, np.random.default_rng(seed), turns=seed), truth)
            for grey, truth in scans
            for seed in range(options.photos)
        ]
        for kind, pages in (("scan", scans), ("photo", photos)):
            if pages:
                figures = _measure(form, recogniser, pages, options.mistakes)
                print(f"| {Path(name).stem} | {kind} | {' | '.join(figures)} |", flush=True)
    return 0


def _measure(form, recogniser, pages, lists_mistakes):
    right = fields = unflagged = errors = characters = 0
    start = time.perf_counter()
    for grey, truth in pages:
        page = form.read(grey, recogniser)
        for name, text in (entry.split("=", 1) for entry in truth.split("\\n")):
            value = page.fields.get(name)
            read = "" if value is None else value.text
            fields, right = fields + 1, right + (read == text)
            unflagged += read != text and value is not None and not value.is_doubtful
            errors += character_errors(read, text)
            characters += len(text.replace(" ", ""))
            if lists_mistakes and read != text:
                print(f"  {name}: {text!r} as {read!r}", page.problem or f"{value.confidence:.2f}")
    seconds = (time.perf_counter() - start) / len(pages)
    rate = f"{errors} of {characters} ({errors / characters:.1%})"
    return f"{right} of {fields}", str(unflagged), rate, f"{seconds:.2f}"


def photographed(grey, random, turns):
    """On curved paper and a desk, in perspective, unevenly lit, blurred and saved as JPEG."""
    scale = random.uniform(1800, 2600) / max(grey.shape)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = grey.shape
    ys, xs = np.mgrid[:height, :width].astype(np.float32)
    curl = 0.008 * max(grey.shape) * np.sin(5 * xs / width + float(random.uniform(0, 6)))
    grey = cv2.remap(grey, xs, ys + curl, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    moved = corners + 0.15 + random.uniform(-0.08, 0.08, (4, 2))
    view = cv2.getPerspectiveTransform(*(np.float32(c * (width, height)) for c in (corners, moved)))
    size = round(1.3 * width), round(1.3 * height)
    desk = cv2.resize(random.integers(50, 120, (size[1] // 6, size[0] // 40), np.uint8), size)
    photo = cv2.warpPerspective(grey, view, size, desk, borderMode=cv2.BORDER_TRANSPARENT)
    light = cv2.resize(np.float32(random.uniform(0.5, 0.95, (3, 3))), size)
    photo = cv2.GaussianBlur((0.8 * np.float32(photo) + 35) * light, (0, 0), 1)
    photo += 3 * random.standard_normal(photo.shape, np.float32)
    saved = cv2.imencode(".jpg", np.uint8(photo.clip(0, 255)), [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
    return np.ascontiguousarray(np.rot90(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE), turns))
