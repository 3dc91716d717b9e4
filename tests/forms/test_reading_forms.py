import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest
from made_forms import ANSWERS, BOXES, OTHER_ANSWERS, blank_form, filled_form, photo_of, write_form
from PIL import Image, ImageDraw

from glyphmatch.reading.layout.forms.fields import Field
from glyphmatch.reading.layout.forms.form import Form
from glyphmatch.reading.line_recogniser import LineRecogniser
from glyphmatch.reading.model import ReaderModel
from glyphmatch.reading.results import Document

FILLED = ANSWERS | {"agreed": "yes", "declined": "no"}
EMPTY = dict.fromkeys(ANSWERS, "") | {"agreed": "no", "declined": "no"}


@pytest.fixture(scope="module")
def recogniser():
    return LineRecogniser(ReaderModel.default())


@pytest.fixture(scope="module")
def form(tmp_path_factory):
    return Form.load(write_form(tmp_path_factory.mktemp("form")))


def texts(page):
    return {name: value.text for name, value in page.fields.items()}


@pytest.mark.parametrize("turns", range(4))
def test_a_photo_is_read_at_any_quarter_turn(form, recogniser, turns):
    photo = photo_of(filled_form(), turns, seed=turns)
    page = form.read(photo, recogniser)
    assert texts(page) == FILLED
    upright = np.rot90(photo, page.quarter_turns)
    assert (page.quarter_turns, page.height, page.width) == (-turns % 4, *upright.shape)
    left, top, right, bottom = page.fields["number"].box
    middles = [np.reshape(c.box, (2, 2)).mean(axis=0) for c in page.fields["number"]]
    assert [int(6 * (x - left) / (right - left)) for x, _ in middles] == list(range(6))
    assert all(top < y < bottom for _, y in middles)


def test_the_print_of_a_blank_form_gives_nothing(form, recogniser):
    for grey in (blank_form(), photo_of(blank_form())):
        assert texts(form.read(grey, recogniser)) == EMPTY


def test_a_filled_template_reads_itself_other_copies_and_a_blank(tmp_path, recogniser):
    blank = blank_form()
    blank[435:480, 495:600] = blank[570:586, 412:428] = 255  # No print inside the fields.
    first, second = ({n: t for n, t in a.items() if n != "price"} for a in (ANSWERS, OTHER_ANSWERS))
    form = Form.load(write_form(tmp_path, filled_form(first, blank=blank)))
    for answers, tick, seed in ((first, "agreed", 0), (second, "declined", 1), ({}, None, 2)):
        page = form.read(photo_of(filled_form(answers, tick, seed, blank)), recogniser)
        assert texts(page) == EMPTY | answers | ({tick: "yes"} if tick else {})


def test_an_answer_key_of_solid_marks_is_not_taken_for_print(tmp_path, recogniser):
    def marked(*names):
        page = blank_form()
        for name in names:
            cv2.rectangle(page, BOXES[name][:2], BOXES[name][2:], 30, -1)
        return page

    form = Form.load(write_form(tmp_path, marked("agreed")))
    for names in (["agreed", "declined"], ["declined"], []):
        page = form.read(marked(*names), recogniser)
        assert texts(page) == EMPTY | dict.fromkeys(names, "yes")


def test_what_breaks_a_rule_is_kept_but_doubtful(form, recogniser):
    wrong = {"number": "4273", "score": "73", "grade": "KM"}
    page = form.read(filled_form(ANSWERS | wrong), recogniser)
    assert {name: page.fields[name].text for name in wrong} == wrong
    (row,) = csv.DictReader(Document([page]).to_csv().splitlines())
    assert set(wrong) <= set(row["check"].split(", ")) <= set(ANSWERS)


def test_a_faint_point_is_not_lost_with_the_print(tmp_path, recogniser):
    write_form(tmp_path)
    form = Form(tmp_path / "template.png", [Field("score", BOXES["score"], type="number")])
    page = Image.fromarray(blank_form())
    for x, text, shade in ((320, "27", 90), (378, ".", 215), (394, "4", 90)):
        ImageDraw.Draw(page).text((x, 428), text, shade, font_size=46)
    region = form.read(np.array(page), recogniser).fields["score"].region
    assert cv2.connectedComponents(255 - region.image)[0] - 1 == 4


def test_two_rows_in_one_box_are_read_in_order(tmp_path, recogniser):
    write_form(tmp_path)
    form = Form(tmp_path / "template.png", [Field("notes", (930, 200, 1200, 380))])
    page = blank_form()
    for text, y in (("4725", 270), ("386", 350)):
        cv2.putText(page, text, (950, y), cv2.FONT_HERSHEY_SIMPLEX, 1.6, 40, 2, cv2.LINE_AA)
    assert texts(form.read(page, recogniser)) == {"notes": "4725 386"}


@pytest.mark.parametrize("shade", [30, 255])
def test_a_field_under_a_sticker_is_not_surely_empty(form, recogniser, shade):
    page = filled_form({"grade": "B"})
    page[408:502, 888:982] = shade
    fields = form.read(page, recogniser).fields
    assert [name for name, value in fields.items() if value.is_doubtful] == ["grade"]


def test_a_sheet_beside_part_of_another_is_read(form, recogniser):
    other = filled_form(OTHER_ANSWERS)
    other[:500] = 255
    assert texts(form.read(np.hstack([filled_form(), other]), recogniser)) == FILLED


def _covered(page):
    page[:, 560:] = 255
    return page


@pytest.mark.parametrize(
    ("grey", "problem"),
    [
        (lambda: filled_form(blank=blank_form(seed=1)), "not this form"),
        (lambda: np.fliplr(filled_form()).copy(), "not this form"),
        (lambda: np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8), "not this form"),
        (lambda: np.zeros((1, 1), np.uint8), "blank page"),
        (lambda: filled_form()[260:], "cut off"),
        (lambda: filled_form()[:, :800], "cut off"),
        (lambda: _covered(filled_form()), "cut off"),
        (lambda: np.hstack([filled_form(), filled_form(OTHER_ANSWERS)]), "several copies"),
        (lambda: np.full((900, 700), 250, np.uint8), "blank page"),
    ],
)
def test_a_wrong_page_is_named_and_gives_no_values(form, recogniser, grey, problem):
    page = form.read(grey(), recogniser)
    assert (page.problem, page.fields) == (problem, {})


def test_look_alike_and_blank_pages_of_a_template_add_no_rows(tmp_path, recogniser):
    heading, empty = blank_form(), np.full_like(blank_form(), 255)
    heading[180:] = 255
    first, *rest = map(Image.fromarray, (heading, blank_form(), heading, empty))
    first.save(tmp_path / "t.tif", save_all=True, append_images=rest)
    form = Form(tmp_path / "t.tif", [Field("a", BOXES["number"], page=2)])
    copy = [form.read(g, recogniser) for g in (heading, filled_form(), heading, empty)]
    pages = [replace(page, number=number) for number, page in enumerate(copy * 2, 1)]
    rows = list(csv.DictReader(Document(pages).to_csv().splitlines()))
    assert [(row["page"], row["a"]) for row in rows] == [("1", "004273"), ("5", "004273")]


def test_the_pages_of_a_copy_make_one_row(tmp_path, recogniser):
    blanks = [blank_form(seed) for seed in range(3)]
    first, *rest = map(Image.fromarray, blanks)
    first.save(tmp_path / "t.pdf", save_all=True, append_images=rest, resolution=200)
    fields = [Field("a", BOXES["number"]), Field("b", BOXES["number"], page=2)]
    form = Form(tmp_path / "t.pdf", fields)
    one, two, three = (
        form.read(filled_form({"number": text}, None, blank=blank), recogniser)
        for text, blank in zip(("472", "385", "1"), blanks, strict=True)
    )
    bad = replace(three, problem="cut off", form_page=None)
    order = [one, two, three, two, three, one, bad, three, one, two]
    pages = [replace(page, number=number) for number, page in enumerate(order, 1)]
    rows = list(csv.DictReader(Document(pages).to_csv().splitlines()))
    assert [(row["page"], row["a"], row["b"]) for row in rows] == [
        ("1", "472", "385"),
        ("4", "", "385"),
        ("6", "472", ""),
        ("7", "", ""),
        ("9", "472", "385"),
    ]
    assert "page 1 is missing" in rows[1]["check"]
    assert rows[3]["check"] == "cut off"


def _teeth(draw, x):
    draw.line((x, 280, x + 60, 280), 0, 2)
    draw.line((x, 262, x, 280), 0, 2)


@pytest.mark.parametrize(
    "draw_box",
    [
        _teeth,
        lambda draw, x: draw.rounded_rectangle((x + 3, 220, x + 57, 280), 14, outline=0, width=2),
        lambda draw, x: draw.rectangle((x + 3, 220, x + 57, 280), 215),
        lambda draw, x: draw.text((x, 235), ". . . .", 0, font_size=36),
        lambda draw, x: draw.text((x + 15, 228), "D", 195, font_size=40),
    ],
    ids=["teeth", "rounded", "shaded", "dotted", "placeholders"],
)
def test_other_kinds_of_comb_stay_out_of_the_value(tmp_path, recogniser, draw_box):
    blank = Image.fromarray(blank_form())
    blank.paste(255, (295, 215, 665, 285))
    for x in range(300, 660, 60):
        draw_box(ImageDraw.Draw(blank), x)
    blank.save(tmp_path / "t.png")
    form = Form(tmp_path / "t.png", [Field("number", (296, 216, 664, 284))])
    scan = filled_form({"number": "4273"}, blank=np.array(blank))
    assert form.read(photo_of(scan), recogniser).fields["number"].text.replace(" ", "") == "4273"
