"""The default reader on each kind of page that simpler readers get wrong."""

import re

import cv2
import numpy as np
import pytest
from written_pages import character_errors
from written_tables import Sheet, random_rows, table_sheet

from glyphmatch import read

NUMBERS = ["40725", "93268", "57290", "68437"]


@pytest.fixture
def sheet(clear_digits):
    return Sheet(640, 400, clear_digits)


def with_lines(sheet, lines):
    for number, line in enumerate(lines):
        sheet.write(line, 50, 40 + 85 * number, 46)
    return sheet


def assert_reads(text, truth):
    """Every line, space and sign must be in place, but one digit or letter may be mistaken."""
    assert re.sub(r"\w", "_", text) == re.sub(r"\w", "_", truth)
    assert character_errors(text, truth) <= 1


def sure_words(image):
    lines = read(image).pages[0].lines
    return [word.text for line in lines for word in line.words if word.confidence >= 0.9]


@pytest.mark.parametrize(
    "lines",
    [["482.7", "3.25"], ["602,03", "5,8"], ["-26", "-305"], ["08:45", "9:30"], ["24/03/2025"]],
    ids=["points", "commas", "signs", "colons", "slashes"],
)
def test_small_signs_are_read(sheet, lines):
    assert_reads(read(with_lines(sheet, lines).photo(46)).text, "\n".join(lines))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_table_is_put_upright(clear_digits, turns):
    upright = np.asarray(table_sheet(random_rows(4, 3), digits=clear_digits).photo().convert("L"))
    (page,) = read(np.rot90(upright, -turns).copy(), table=True).pages
    assert (page.quarter_turns, page.height, page.width) == (turns, *upright.shape)


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_turned_page_is_put_upright(sheet, turns):
    upright = np.asarray(with_lines(sheet, NUMBERS).photo(46).convert("L"))
    (page,) = read(np.rot90(upright, -turns).copy()).pages
    assert page.quarter_turns == turns
    assert_reads(page.text, "\n".join(NUMBERS))
    assert (page.height, page.width) == upright.shape


@pytest.mark.parametrize("text", ["6", "9", "69", "6896"])
def test_a_page_that_reads_either_way_is_not_turned(sheet, text):
    (page,) = read(with_lines(sheet, [text]).photo(46)).pages
    assert page.quarter_turns == 0
    assert len(page.text) == len(text)


def test_a_table_on_its_side(clear_digits):
    rows = [["25", "", "70"], ["", "347", "52"], ["38", "46", "92"]]
    photo = table_sheet(rows, header=["Day", "Reading", "Used"], digits=clear_digits).photo(tilt=4)
    (table,) = read(photo.rotate(90, expand=True), table=True).pages[0].tables
    found = np.array([[cell.text for cell in row] for row in table.rows])
    truth = np.array([["Day", "Reading", "Used"], *rows])
    assert np.array_equal(found == "", truth == "")
    assert (found != truth).sum() <= 1


def test_small_print_and_large_writing(sheet):
    sheet.print("Write your customer number below", 40, 30, 20)
    sheet.write("253", 40, 90, 150)
    sheet.write("4078", 40, 310, 30)
    assert_reads(read(sheet.photo(40)).text, "Write your customer number below\n253\n4078")


def test_pen_and_pencil(sheet):
    sheet.write("76549", 50, 60, 50)
    sheet.write("80964", 50, 180, 50, darkness=0.33, pen=0.05)
    assert_reads(read(sheet.photo(50)).text, "76549\n80964")


def test_a_comb_beside_its_printed_label(sheet):
    sheet.print("Customer No.", 20, 120, 28)
    for y in (100, 166):
        sheet.rule((230, y), (590, y))
    for box, digit in enumerate("40 752 "):
        sheet.rule((230 + 60 * box, 100), (230 + 60 * box, 166))
        sheet.write(digit, 243 + 60 * box, 114, 38)
    assert_reads(read(sheet.photo(38)).text, "Customer No. 40 752")


def test_circled_values(sheet):
    for left, value in ((60, "7"), (250, "25"), (460, "4")):
        right = sheet.write(value, left, 170, 46)
        cv2.ellipse(sheet.ink, (((left + right) / 2, 193), (right - left + 60, 105), 0), 0.9, 4)
    assert_reads(read(sheet.photo(46)).text, "7 25 4")


def test_a_zero_with_a_speck_in_it_is_no_circle():
    page = np.full((200, 500), 240, np.uint8)
    for text, left in (("47", 40), ("52", 230)):
        cv2.putText(page, text, (left, 130), cv2.FONT_HERSHEY_SIMPLEX, 2.6, 0, 2)
    cv2.ellipse(page, ((190, 101), (44, 58), 0), 0, 2)
    cv2.line(page, (190, 96), (194, 106), 0, 2)
    assert read(page).text.replace(" ", "") == "47052"


def test_a_struck_out_value_is_never_confident(sheet):
    right = sheet.write("385", 50, 170, 46)
    sheet.rule((35, 197), (right + 15, 189), weight=4)
    sheet.write("402", right + 80, 170, 46)
    photo = sheet.photo(46)
    assert_reads(read(photo).text.split()[-1], "402")
    assert sure_words(photo) in ([], ["402"])


def test_the_blank_back_of_a_sheet_has_nothing_confident(sheet):
    sheet.ink = 0.18 * cv2.GaussianBlur(with_lines(sheet, NUMBERS).ink[:, ::-1], (0, 0), 2)
    assert sure_words(sheet.photo(46)) == []


def test_a_staple_is_not_a_stroke(sheet):
    sheet.rule((18, 42), (40, 14), weight=4)
    sheet.write("5230", 150, 170, 46)
    assert_reads(read(sheet.photo(46)).text, "5230")
