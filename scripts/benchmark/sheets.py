"""Accuracy on photos, sheets and tables with known text, and the time of a page beside RapidOCR."""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from timing import best_of
from written_pages import character_errors

from glyphmatch import AccurateClassifier, GlyphmatchError, read
from glyphmatch.imaging.decode import read_pages
from glyphmatch.reading.pages import read_lines, read_tables
from glyphmatch.reading.reader import Reader
from glyphmatch.reading.sheets import cut_sheet
from glyphmatch.reading.syntax import Syntax

PARTS = ("photos", "cases", "lines", "grids", "tables", "symbols", "time")


def main(argv):
    options = _parser().parse_args(argv)
    recogniser = Reader(options.model).recogniser
    for part in options.parts or PARTS:
        print(f"\n{part.capitalize()}")
        if part == "time":
            _time_pages(recogniser, options.data)
        else:
            _MEASURES[part](recogniser, options)
    return 0


def _parser():
    parser = argparse.ArgumentParser(prog="benchmark sheets", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder that holds photos/, sheets/, cases/ and characters/")
    add("--parts", nargs="+", choices=PARTS, help="all, by default")
    add("--half", choices=["even", "odd"], help="only these grids; the even ones chose the weights")
    add("--model", type=Path, help="the default reader, by default")
    add("--mistakes", action="store_true", help="list each mistake")
    return parser


def _truths(path, column="text"):
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            yield path.parent / row["file"], row.get("kind"), row[column].replace("\\n", "\n")


def _first_page(path):
    return next(iter(read_pages(path)))


def _count_characters(recogniser, rows, options):
    """Edit distance without spaces or case; the group of a row is its first item."""
    totals = {}
    for group, path, truth in rows:
        text = read_lines(_first_page(path), recogniser, Syntax()).text
        errors = character_errors(text.replace("×", "x"), truth)
        totals[group] = totals.get(group, 0) + np.array([errors, len("".join(truth.split()))])
        if errors and options.mistakes:
            print(f"  {path.name}: {text!r} for {truth!r}")
    for group, (errors, characters) in totals.items():
        print(f"{group}: {errors} errors in {characters} characters")


def _photos(recogniser, options):
    rows = _truths(options.data / "photos/truth.tsv")
    groups = (
        (
            kind if kind == "digits" else "capitals" if text.isupper() else "small letters",
            path,
            text,
        )
        for path, kind, text in rows
    )
    _count_characters(recogniser, groups, options)


def _lines(recogniser, options):
    rows = _truths(options.data / "sheets/truth.tsv")
    kept = ((kind, path, text) for path, kind, text in rows if kind in ("numbers", "capitals"))
    _count_characters(recogniser, kept, options)


def _cases(recogniser, options):
    results = []
    for path, _, truth in _truths(options.data / "cases/pages/cases.tsv", "right value"):
        text, is_right = _case(recogniser, path, truth)
        results.append(is_right)
        if not is_right:
            print(f"  {path.name}: {text!r} for {truth!r}")
    print(f"{sum(results)} of {len(results)} pages exactly right")


def _case(recogniser, path, truth):
    """Three of the truths describe an outcome in words."""
    try:
        grey, *_ = read_pages(path)
    except GlyphmatchError as error:
        return str(error), truth.startswith("an error") and "damaged" in str(error)
    if "|" in truth:
        tables = read_tables(grey, recogniser, Syntax()).tables
        text = "\n".join(" | ".join(c.text for c in row) for table in tables for row in table.rows)
        return text, text == truth
    page = read_lines(grey, recogniser, Syntax())
    sure = " ".join(w.text for line in page.lines for w in line.words if w.confidence >= 0.9)
    if truth.startswith("nothing"):
        return page.text, not sure
    if "doubtful" in truth:
        wanted = truth.partition(",")[0]
        return page.text, wanted in page.text.split() and sure in ("", wanted)
    return page.text, page.text == truth


def _grids(recogniser, options):
    rows = [
        row for row in _truths(options.data / "sheets/truth.tsv") if row[0].parent.name == "grids"
    ]
    for half in [options.half] if options.half else ["even", "odd"]:
        chosen = [row for row in rows if int(row[0].stem) % 2 == (half == "odd")]
        scores = np.array(
            [_score_table(recogniser, path, text, options) for path, _, text in chosen]
        )
        right, cells = scores[:, :2].sum(axis=0)
        whole = np.sum(scores[:, 0] == scores[:, 1])
        print(
            f"{half}: {right / cells:.2%} of {cells} cells; {whole} of {len(scores)} grids wholly "
            f"right; {_doubts(scores)}"
        )


def _tables(recogniser, options):
    scores = []
    for path, kind, text in _truths(options.data / "sheets/truth.tsv"):
        if kind == "table" and path.parent.name != "grids":
            scores.append(_score_table(recogniser, path, text, options))
            print(f"{path.name}: {scores[-1][0]} of {scores[-1][1]}")
    right, cells = np.sum(scores, axis=0)[:2]
    print(f"all: {right / cells:.1%} of {cells} written cells; {_doubts(np.array(scores))}")


def _doubts(scores):
    _, cells, sure, sure_and_wrong = scores.sum(axis=0)
    return f"{sure / cells:.0%} at 0.9 or more, of which {sure_and_wrong} wrong"


def _score_table(recogniser, path, truth, options):
    """(right, all, confident, confident and wrong), of the written cells.

    The truth is a block of a table, without the rows that are empty or doubtful throughout, so it
    is scored where it fits best. A table of digits alone is read with the type "integer" or
    "number", as its owner would.
    """
    wanted = np.array([[cell.strip() for cell in row.split("|")] for row in truth.split("\n")])
    symbols = set("".join(wanted.flat))
    kind = "integer" if symbols <= set("-0123456789") else None
    kind = kind or ("number" if symbols <= set("-.0123456789") else None)
    syntax = Syntax(None if "-" in wanted else kind)
    is_written, best = wanted != "", (0, 0, 0, [])
    for table in read_tables(_first_page(path), recogniser, syntax).tables:
        for left in range(-1, len(table.rows[0])):
            rows = _aligned([row[max(left, 0) :] for row in table.rows], wanted, skip=left < 0)
            pairs = [
                (cell, text)
                for row, texts in rows
                for cell, text in zip(row, texts, strict=False)
                if text
            ]
            wrong = [(cell, text) for cell, text in pairs if not _is_same(cell.text, text)]
            sure = sum(not cell.is_doubtful for cell, _ in pairs)
            score = len(pairs) - len(wrong), sure, sum(not c.is_doubtful for c, _ in wrong), wrong
            best = max(best, score, key=lambda score: score[0])
    if options.mistakes and best[0] < is_written.sum():
        print(f"  {path.name}: {', '.join(f'{cell.text!r} for {t}' for cell, t in best[3][:40])}")
    return best[0], int(is_written.sum()), *best[1:3]


def _aligned(rows, wanted, skip):
    """Rows of the table paired with those of the truth, in order, so that most cells agree."""
    wanted = wanted[:, int(skip) :]
    best = [(0, [])] * (len(wanted) + 1)
    for row in rows:
        for at in range(len(wanted), 0, -1):
            same = sum(_is_same(c.text, t) for c, t in zip(row, wanted[at - 1], strict=False) if t)
            score, pairs = best[at - 1]
            paired = score + same + 0.01, [*pairs, (row, wanted[at - 1])]
            best[at] = max(best[at], paired, key=lambda option: option[0])
        for at in range(1, len(best)):
            best[at] = max(best[at], best[at - 1], key=lambda option: option[0])
    return best[-1][1]


def _is_same(text, truth):
    """A comma equals a point. The shape of a lone letter does not show its case."""
    return text.replace(",", ".").replace("×", "x").upper() == truth.upper()


def _symbols(_, options):
    """Each of Omniglot's one-shot runs as two sheets of 20 symbols: one to learn, one to read."""
    data, errors = dict(np.load(options.data / "characters/omniglot_runs.npz")), {}
    for run in np.unique(data["run"]).tolist():
        taught, asked = ((data["run"] == run) & (data["split"] == s) for s in ("train", "test"))
        symbols = {label: chr(0x2600 + n) for n, label in enumerate(data["labels"][taught])}
        with TemporaryDirectory() as folder:
            _symbol_sheet(data["images"][taught]).save(path := Path(folder) / "sheet.png")
            try:
                examples = cut_sheet(path, "".join(symbols.values()))
            except GlyphmatchError:
                continue
        model = AccurateClassifier(normalise=True).fit(*examples)
        text = read(_symbol_sheet(data["images"][asked]), model).text
        errors[run] = character_errors(text, "".join(map(symbols.get, data["labels"][asked])))
    print(
        f"{len(errors)} of {len(set(data['run']))} sheets could be learnt; then "
        f"{sum(errors.values())} errors in {20 * len(errors)} symbols"
    )
    if options.mistakes:
        print(f"  by run: {errors}")


def _symbol_sheet(images):
    tiles = np.pad(images, ((0, 0), (15, 15), (12, 13))).reshape(4, 5, 135, 130)
    ink = np.pad(tiles.swapaxes(1, 2).reshape(4 * 135, 5 * 130), 20)
    return Image.fromarray((235 - 0.8 * ink).astype(np.uint8))


def _time_pages(recogniser, data):
    from rapidocr import RapidOCR
    from written_tables import logbook_photo

    peer = RapidOCR(params={"Global.log_level": "error"})
    print("| From file to text, best of 3 | glyphmatch | RapidOCR | Ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        logbook = Path(folder) / "logbook.jpg"
        logbook_photo().save(logbook, quality=90)
        pages = {
            "a photo of 5 lines": (data / "photos/page_digits_001.jpg", read_lines),
            "a 7-megapixel photo of a sum": (data / "sheets/sum_151.jpg", read_lines),
            "a scanned form, as lines": (data / "sheets/bank_comb.png", read_lines),
            "a photo of 81 cells": (data / "sheets/sudoku_1.jpg", read_tables),
            "a generated 12-megapixel photo of 300 cells": (logbook, read_tables),
        }
        for name, (path, reading) in pages.items():
            ours = best_of(lambda: reading(_first_page(path), recogniser, Syntax()), 3)  # noqa: B023
            theirs = best_of(lambda: peer(str(path)), 3)  # noqa: B023
            print(f"| {name} | {ours:.3f} s | {theirs:.3f} s | {theirs / ours:.1f}x |", flush=True)


_MEASURES = {
    "photos": _photos,
    "cases": _cases,
    "lines": _lines,
    "grids": _grids,
    "tables": _tables,
    "symbols": _symbols,
}
