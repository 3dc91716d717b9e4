"""From the corrected CSV back to pairs of writing and text."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from made_forms import ANSWERS, filled_form, write_form
from made_results import value
from PIL import Image, ImageDraw

import glyphmatch
from glyphmatch.cli.main import main
from glyphmatch.reading.model import ReaderModel
from glyphmatch.training.corrections import CorrectedFile
from glyphmatch.training.spreadsheet_changes import could_become, may_be_changed

REWRITTEN = [
    ("007", "7"),
    ("00", "0"),
    ("12.50", "12.5"),
    ("12.50", "12,5"),
    ("12.00", "12"),
    (".5", "0.5"),
    ("+5", "5"),
    ("7,500", "7500"),
    ("2/8/20", "02/08/2020"),
    ("2-8-2020", "2/8/2020"),
    ("2020-08-02", "02/08/2020"),
    ("1-2", "2-Jan"),
    ("1.5", "01. Mai"),
    ("12.50", "Dez 50"),
    ("09:05", "9:05"),
    ("15:00", "15:00:00"),
    ("8900123456789001", "8.90012E+15"),
]


@pytest.mark.parametrize(("written", "saved"), REWRITTEN)
def test_what_a_spreadsheet_rewrites_is_noticed(written, saved):
    assert could_become(written, saved)
    assert may_be_changed(saved, value(written))


@pytest.mark.parametrize(
    ("read", "corrected"),
    [
        ("17", "7"),
        ("110", "10"),
        ("125", "12.5"),
        ("21812020", "2/8/2020"),
        ("1", "7"),
        ("B0B", "BOB"),
        ("7", "07"),
        ("7,50", "7,500"),
    ],
)
def test_a_true_correction_is_not_taken_for_a_rewrite(read, corrected):
    assert not could_become(read, corrected)
    assert not may_be_changed(corrected, value(read))


@pytest.mark.parametrize(
    ("exact", "edited"), [("1500", "15:00"), ("2/8", "2/8/20"), ("8911123456789001", "8.90012E+15")]
)
def test_a_later_edit_is_not_undone(exact, edited):
    assert not could_become(exact, edited)


def test_lost_zeros_are_noticed_beside_a_misread_digit():
    assert may_be_changed("7", value("001"))
    assert may_be_changed("7", value("67", runners_up=[("0", 0.1)]))


@pytest.fixture(scope="module")
def model():
    return ReaderModel.default()


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_rows(*rows, separator=","):
    with Path("corrected.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return Path("corrected.csv")


def write_fields(*texts):
    for number, text in enumerate(texts):
        picture = Image.new("L", (240, 70), 255)
        ImageDraw.Draw(picture).text((20, 12), text, font_size=40)
        picture.save(f"{number}.png")
    return [f"{number}.png" for number in range(len(texts))]


def test_the_exact_column_undoes_excel_but_keeps_later_edits(model):
    files = write_fields("007", "2/8/20", "35", "48", "64")
    saved = ["7", "02.08.2020", "36", "48", "65"]
    exact = [{"text": "007"}, {"text": "2/8/20"}, {"text": "35"}, {"text?": "48"}, {"text?": "64"}]
    rows = zip(files, saved, map(json.dumps, exact), strict=True)
    found = CorrectedFile(write_rows(["file", "text", "exact"], *rows, separator=";"), model)
    assert [c.text for c in found.corrections] == ["007", "2/8/20", "36", "65"]
    assert found.left_out == ["3.png: '48' is doubtful, and was not checked in the review."]


def test_without_it_a_rewritten_value_is_left_out(model):
    files = write_fields("007", "2/8/20", "42.75", "35")
    rows = zip(files, ["7", "02.08.2020", "42,75", "36"], strict=True)
    found = CorrectedFile(write_rows(["file", "text"], *rows, separator=";"), model)
    assert [(c.name, c.text) for c in found.corrections] == [("2.png", "42.75"), ("3.png", "36")]
    assert [message[:5] for message in found.left_out] == ["0.png", "1.png"]


def test_a_corrected_form_reads_right_from_then_on(tmp_path, capsys):
    write_form(tmp_path)
    Image.fromarray(filled_form()).save("scan.png")
    corrected = ANSWERS | {"score": "32", "name": "AMY HARE"}
    cells = corrected | {"number": "4273", "agreed": "no"}
    write_rows(["file", "page", *cells, "check"], ["scan.png", 1, *cells.values(), ""])
    assert main(["train", "corrected.csv", "-o", "mine"]) == 1
    assert "--form" in capsys.readouterr().err
    assert main(["train", "corrected.csv", "--form", "form.yaml", "-o", "mine"]) == 0
    assert "Learnt 5 values" in capsys.readouterr().out
    (page,) = glyphmatch.read("scan.png", "mine", form="form.yaml").pages
    assert {name: page.fields[name].text for name in corrected} == corrected


def test_cells_are_found_again_unless_the_table_has_other_rows(model):
    cells = [["42", "7", "35"], ["8", "", "64"], ["53", "26", "9"]]
    picture = Image.new("L", (700, 400), 255)
    draw = ImageDraw.Draw(picture)
    for row, column in np.ndindex(3, 3):
        left, top = 50 + 200 * column, 50 + 100 * row
        draw.rectangle((left, top, left + 200, top + 100), outline=0, width=2)
        draw.text((left + 70, top + 25), cells[row][column], font_size=44)
    picture.save("log.png")
    header = ["file", "page", "table", "row", "column_1", "column_2", "column_3"]
    rows = [["log.png", 1, 1, number, *row] for number, row in enumerate(cells, 1)]
    found = CorrectedFile(write_rows(header, *reversed(rows)), model)
    assert (len(found.corrections), found.left_out) == (8, [])
    for correction in found.corrections:
        assert glyphmatch.read(correction.image.image, model, field=True).text == correction.text
    found = CorrectedFile(write_rows(header, *rows[:2]), model)
    assert (found.corrections, len(found.left_out)) == ([], 2)


def test_sorted_rows_are_not_paired_with_the_wrong_pages(model):
    first, *rest = map(Image.open, write_fields("42", "35", "64"))
    first.save("all.tif", save_all=True, append_images=rest)

    def found(*texts):
        rows = (["all.tif", text] for text in texts)
        return CorrectedFile(write_rows(["file", "text"], *rows), model)

    assert [c.text for c in found("42", "64", "64").corrections] == ["42", "64", "64"]
    in_order_of_size = found("35", "42", "64")
    assert not in_order_of_size.corrections
    assert "order of its pages" in in_order_of_size.left_out[0]


@pytest.mark.parametrize(
    ("corrected", "parts"),
    [
        ("47 358", ["47", "358"]),
        ("4235", ["42", "35"]),
        ("35", ["", "35"]),
        ("42 7 35", ["42", "7 35"]),
        ("4-5", []),
    ],
)
def test_a_line_that_was_read_in_pieces_is_learnt_in_pieces(model, corrected, parts):
    picture = Image.new("L", (900, 200), 255)
    for left, text in ((40, "42"), (760, "35")):
        ImageDraw.Draw(picture).text((left, 70), text, font_size=40)
    picture.save("page.png")
    rows = ["file", "page", "line", "text"], ["page.png", 1, 1, corrected]
    found = CorrectedFile(write_rows(*rows), model)
    assert [c.text for c in found.corrections] == parts
    assert [c.image.box[0] > 450 for c in found.corrections] == [False, True][: len(parts)]
    assert len(found.left_out) == (not parts)
