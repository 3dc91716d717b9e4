from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from written_tables import Ruling, Sheet, random_rows, table_sheet

from glyphmatch import read
from glyphmatch.imaging.components import Components
from glyphmatch.imaging.dashes import dashed_rules
from glyphmatch.imaging.writing import Writing
from glyphmatch.reading.classifier_recogniser import ClassifierRecogniser
from glyphmatch.reading.columns import settled
from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.layout.tables import find_tables
from glyphmatch.reading.pages import read_lines, read_tables
from glyphmatch.reading.results import Character, Line, Word
from glyphmatch.reading.syntax import FREE

KINDS = {
    "scan": (Ruling(), {}),
    "phone photo": (Ruling(), {"tilt": 9, "perspective": True, "shadow": True, "desk": True}),
    "curved paper": (Ruling(bend=0.7), {"perspective": True, "tilt": 2}),
    "faint rules": (Ruling(darkness=0.15), {"noise": 4}),
    "hand-drawn rules": (Ruling(wobble=0.07, frame=False), {"tilt": 3}),
    "only rows ruled": (Ruling(down=False), {"tilt": 4}),
    "only columns ruled": (Ruling(across=False, frame=False), {"tilt": 4}),
    "no rules": (Ruling(across=False, down=False), {"tilt": 4}),
    "straying writing": (Ruling(stray=0.5, cell=(4.6, 2)), {}),
    "light on dark": (Ruling(), {"light_on_dark": True}),
}


@pytest.fixture
def tables(digit_model):
    """The texts of each table in a picture, by a classifier, which hides no fault of the layout."""

    def read(image):
        page = read_tables(np.asarray(image.convert("L")), ClassifierRecogniser(digit_model), FREE)
        return [[[cell.text for cell in row] for row in table.rows] for table in page.tables]

    return read


@pytest.mark.parametrize("kind", KINDS)
def test_values_and_empty_cells_keep_their_places(tables, clear_digits, kind):
    (ruling, conditions), rows = KINDS[kind], random_rows(5, 4)
    (found,) = tables(table_sheet(rows, ruling, digits=clear_digits).photo(**conditions))
    found, rows = np.char.replace(found, " ", ""), np.array(rows)
    assert (rows == "").any()
    assert np.array_equal(found == "", rows == "")
    assert (found != rows).sum() <= 2


def test_empty_rows_and_columns_are_kept(tables, clear_digits):
    rows = [["25", "", "70"], ["", "", ""], ["38", "", "4"], ["", "", ""]]
    assert tables(table_sheet(rows, digits=clear_digits).photo()) == [rows]


def test_two_tables_come_in_order_without_the_writing_between(tables, clear_digits):
    upper, lower = [["25", "70"], ["38", "4"]], [["6", "93"], ["52", "8"], ["40", "7"]]
    between = Sheet(396, 50, clear_digits)
    between.write("2468", 80, 10, 30)
    first, last = (table_sheet(rows, digits=clear_digits).ink for rows in (upper, lower))
    between.ink = np.vstack([first, between.ink, last])
    assert tables(between.photo()) == [upper, lower]


def test_tables_side_by_side_come_from_the_left(tables, clear_digits):
    left, right = [["25", "70"], ["38", "4"]], [["6", "93"], ["52", "8"]]
    sheet, other = (table_sheet(rows, digits=clear_digits) for rows in (left, right))
    sheet.ink = np.hstack([sheet.ink, np.roll(other.ink, -10, axis=0)])
    assert tables(sheet.photo()) == [left, right]


@pytest.mark.parametrize(("dash", "pitch"), [(10, 16), (3, 8)])
def test_dashed_and_dotted_rules_make_cells(tables, clear_digits, dash, pitch):
    rows = [["25", "70", "6"], ["", "", ""], ["38", "", "4"], ["9", "52", ""]]
    sheet = table_sheet(rows, Ruling(across=False, down=False), digits=clear_digits)
    for y in range(60, 277, 54):
        sheet.ink[y : y + 2, 60:475][:, np.arange(415) % pitch < dash] = 0.9
    for x in range(60, 475, 138):
        sheet.ink[60:277, x : x + 2][np.arange(217) % pitch < dash] = 0.9
    assert tables(sheet.photo(tilt=3)) == [rows]


def test_a_shade_of_dots_is_not_ruled():
    is_dot = np.arange(200) % 8 < 3
    ink = np.pad(is_dot[:, None] & is_dot, 20) * np.uint8(255)
    marks = Components.of(ink, np.zeros_like(ink), 3)
    assert dashed_rules(marks) == ([], [])
    assert list(map(len, dashed_rules(marks[marks.top == 20]))) == [1, 0]


def test_a_value_that_runs_over_a_rule_stays_whole(tables, clear_digits):
    sheet = table_sheet([["25", "70"], ["", ""], ["38", "4"]], digits=clear_digits)
    end = Sheet(400, 100, clear_digits, seed=1).write("4026", 0, 30, 30)
    value = Sheet(*sheet.ink.shape[::-1], clear_digits, seed=1)
    value.write("4026", 198 + 17 - end, 126, 30)
    sheet.ink = np.maximum(sheet.ink, value.ink)
    assert tables(sheet.photo())[0][1] == ["4026", ""]


def test_an_unruled_column_with_one_value_stays_apart(tables, clear_digits):
    rows = [["25", "70", "6"], *[["38", "", "4"]] * 5]
    assert tables(table_sheet(rows, Ruling(down=False), digits=clear_digits).photo()) == [rows]


def test_broken_rules_on_curved_paper_make_one_table(tables, clear_digits):
    rows = random_rows(4, 6, empty=0)
    sheet = table_sheet(rows, Ruling(down=False), digits=clear_digits)
    sheet.ink[:, 462:468] = 0
    sheet.bend(15)
    assert np.shape(tables(sheet.photo())) == (1, 4, 6)


def test_an_unruled_list_is_one_column(tables, clear_digits):
    rows = [["25"], ["470"], ["38"]]
    sheet = table_sheet(rows, Ruling(across=False, down=False), digits=clear_digits)
    assert tables(sheet.photo()) == [rows]


def _written(table):
    return [[bool(cell) for cell in row] for row in table]


@pytest.mark.parametrize("ruling", [Ruling(), Ruling(across=False, down=False)])
def test_a_steeply_tilted_table_is_levelled(tables, clear_digits, ruling):
    rows = random_rows(6, 4)
    photo = table_sheet(rows, ruling, digits=clear_digits).photo()
    (found,) = tables(
        photo.rotate(33, Image.BICUBIC, expand=True, fillcolor=photo.getpixel((0, 0)))
    )
    assert _written(found) == _written(rows)


@pytest.mark.parametrize("ruling", [Ruling(), Ruling(down=False)])
def test_a_header_that_is_light_on_dark_is_read(clear_digits, ruling):
    header = ["Day", "High", "Rain", "Total"]
    sheet = table_sheet(random_rows(4, 4), ruling, header, clear_digits)
    light_print = 1 - sheet.ink[63:112, 63:610]
    sheet.ink[59:116, 59:614] = 0.9
    sheet.ink[63:112, 63:610] *= light_print
    (table,) = read(sheet.photo(tilt=3), table=True).pages[0].tables
    assert [cell.text for cell in table.rows[0]] == header


@pytest.mark.parametrize("tint", [0.3, 0.55])
def test_a_shaded_row_keeps_its_writing(tables, clear_digits, tint):
    rows = random_rows(5, 4, empty=0)
    sheet = table_sheet(rows, digits=clear_digits)
    plain = tables(sheet.photo())
    sheet.ink[168:222, 60:612] += tint * (1 - sheet.ink[168:222, 60:612])
    assert tables(sheet.photo()) == plain


def test_a_bar_code_does_not_make_the_rules_squared_paper(tables, clear_digits):
    rows = random_rows(5, 5, empty=0)
    rows = [[text[0] for text in row] for row in rows]
    sheet = table_sheet(rows, Ruling(cell=(1.8, 1.8)), digits=clear_digits)
    sheet.ink = np.pad(sheet.ink, ((0, 200), (0, 0)))
    for x in range(40, 350, 9):
        sheet.rule((x, 420), (x, 560))
    sheet.write("4006381", 80, 540, 30)
    assert _written(tables(sheet.photo())[0]) == _written(rows)


def test_a_rule_that_runs_on_does_not_bring_in_the_page(tables, clear_digits):
    rows = random_rows(4, 3)
    sheet = table_sheet(rows, digits=clear_digits)
    sheet.ink = np.pad(sheet.ink, ((0, 150), (0, 300)))
    sheet.rule((60, 270), (60, 440))
    sheet.rule((20, 430), (800, 430))
    sheet.write("2027", 100, 350, 30)
    (found,) = tables(sheet.photo())
    assert _written(found) == _written(rows)


def test_the_box_for_a_total_makes_a_last_row(tables, clear_digits):
    sheet = table_sheet(random_rows(4, 5), digits=clear_digits)
    sheet.ink = np.pad(sheet.ink, ((0, 60), (0, 0)))
    for side in pairwise([(612, 276), (612, 330), (750, 330), (750, 276)]):
        sheet.rule(*side)
    sheet.write("45", 630, 288, 30)
    (found,) = tables(sheet.photo(tilt=2))
    assert _written(found)[4:] == [[False] * 4 + [True]]


def test_values_take_their_slope_from_the_rules(clear_digits):
    sheet = table_sheet([[""] * 3] * 4, Ruling(cell=(4.6, 2.4)), digits=clear_digits)
    for left, top in product(range(72, 474, 138), range(72, 348, 72)):
        sheet.write("4", sheet.write("8", left, top, 30), top + 12, 30)
    (cells,) = find_tables(Writing.of(np.asarray(sheet.photo().convert("L"))))
    assert max(abs(cell.segments[0].slope) for row in cells for cell in row) < 0.02


def test_a_crease_does_not_split_a_row(tables, clear_digits):
    rows = random_rows(4, 4, empty=0)
    sheet = table_sheet(rows, Ruling(cell=(4.6, 3.4)), digits=clear_digits)
    sheet.rule((60, 188), (380, 188), darkness=0.28)
    (found,) = tables(sheet.photo())
    assert _written(found) == _written(rows)


def test_a_faint_value_in_a_full_table_is_read_but_doubted(clear_digits):
    rows = random_rows(4, 4, empty=0)
    rows[2][1] = ""
    sheet = table_sheet(rows, digits=clear_digits)
    sheet.write("4", 230, 180, 30, darkness=0.17, pen=0.12)
    (table,) = read(sheet.photo(noise=4), table=True, type="integer").pages[0].tables
    assert (table.rows[2][1].text, table.rows[2][1].is_doubtful) == ("4", True)


def test_a_blank_page_has_no_table(tables):
    assert tables(Sheet(500, 400).photo(shadow=True)) == []


def test_boxes_of_cells_tile_the_table(digit_model, clear_digits):
    image = table_sheet([["25", ""], ["", "4"]], digits=clear_digits).photo().convert("L")
    (table,) = read_tables(np.asarray(image), ClassifierRecogniser(digit_model), FREE).tables
    expected = [[(x, y, x + 138, y + 54) for x in (60, 198)] for y in (60, 114)]
    assert np.allclose([[cell.box for cell in row] for row in table.rows], expected, atol=3)


@pytest.mark.parametrize(
    ("rows", "cell", "text"),
    [
        ([["6", "7", "8", "25"]], (2.7, 2), "6 7 8 25"),
        ([["4", "0", "", "7", "5"]], (1.6, 1.6), "40 75"),
        ([["4", "0", "7"], ["2", "5", "3"], ["8", "6", "9"]], (1.6, 1.6), "4 0 7\n2 5 3\n8 6 9"),
    ],
    ids=["one row of values", "a comb", "a grid"],
)
def test_as_lines_cells_stay_apart_but_a_comb_is_a_word(
    digit_model, clear_digits, rows, cell, text
):
    image = table_sheet(rows, Ruling(cell=cell), digits=clear_digits).photo().convert("L")
    assert read_lines(np.asarray(image), ClassifierRecogniser(digit_model), FREE).text == text


def test_the_pieces_of_a_broken_character_stay_together(clear_digits):
    sheet = table_sheet([["25", "70"], ["38", ""]], digits=clear_digits)
    for start, stop in [
        ((232, 126), (246, 124)),
        ((220, 134), (218, 143)),
        ((218, 143), (228, 156)),
    ]:
        sheet.rule(start, stop, weight=3)
    (cells,) = find_tables(Writing.of(np.asarray(sheet.photo().convert("L"))))
    (segment,) = cells[1][1].segments
    assert np.allclose(segment.marks.box, (217, 123, 248, 158), atol=3)


def test_a_one_that_reaches_both_rules_is_no_wall(tables, clear_digits):
    sheet = table_sheet(
        [["25", "70"], ["", "4"], ["38", "6"]], Ruling(cell=(4.6, 1.4)), digits=clear_digits
    )
    sheet.rule((125, 102), (125, 144), weight=3)
    assert tables(sheet.photo()) == [[["25", "70"], ["1", "4"], ["38", "6"]]]


@pytest.mark.parametrize(
    ("others", "seen", "second_thought", "text"),
    [
        (["7", "130"], "2S", ("25", 0.99), "25"),
        (["0.75", "12,50"], "106", ("1.06", 0.3), "1.06"),
        (["0.75", "12,50"], "106", ("1.06", 0.1), "106"),
        (["9:05", "17.40"], "16:0", ("16:01", 0.5), "16:01"),
        (["ANNA", "LE ROY"], "J0HN", ("JOHN", 0.9), "JOHN"),
        (["7", "130"], "", ("1", 0.5), "1"),
        (["7", ""], "", ("1", 0.5), ""),
        (["7", "130"], "-11", ("211", 0.5), "-11"),
        (["7", "2.5"], "4.5", ("45", 0.5), "4.5"),
    ],
)
def test_a_doubtful_cell_takes_the_format_of_its_column(others, seen, second_thought, text):
    """The recogniser here has its second thought only when a pattern allows it."""
    region = Region.whole(np.zeros((9, 9), np.uint8))

    def line(text, confidence):
        characters = [Character(symbol, symbol, confidence, region.box) for symbol in text]
        return Line([Word(characters, confidence)] * bool(text), confidence, region.box, region)

    def read(regions, syntax):
        return [line(*second_thought) for _ in regions if syntax.fits(second_thought[0])]

    rows = [[line(other, 1)] for other in others * 3]
    *same, (cell,) = settled([*rows, [line(seen, 0.6)]], SimpleNamespace(read=read), FREE)
    assert same == rows
    assert (cell.text, cell.is_doubtful) == (text, True)
