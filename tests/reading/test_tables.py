from types import SimpleNamespace

import numpy as np
import pytest
from written_tables import Ruling, Sheet, random_rows, table_sheet

from glyphmatch.reading.classifier_recogniser import ClassifierRecogniser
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


def test_a_value_that_runs_over_a_rule_stays_whole(tables, clear_digits):
    sheet = table_sheet([["25", "70"], ["", ""], ["38", "4"]], digits=clear_digits)
    end = Sheet(400, 100, clear_digits, seed=1).write("4026", 0, 30, 30)
    value = Sheet(*sheet.ink.shape[::-1], clear_digits, seed=1)
    value.write("4026", 198 + 17 - end, 126, 30)
    sheet.ink = np.maximum(sheet.ink, value.ink)
    assert tables(sheet.photo())[0][1] == ["4026", ""]


def test_an_unruled_list_is_one_column(tables, clear_digits):
    rows = [["25"], ["470"], ["38"]]
    sheet = table_sheet(rows, Ruling(across=False, down=False), digits=clear_digits)
    assert tables(sheet.photo()) == [rows]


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


def test_an_odd_cell_is_read_as_the_type_of_its_column(clear_digits):
    """The recogniser here doubts one cell, and finds a number in it only when asked for one."""

    def line(text, confidence, region):
        characters = [Character(symbol, symbol, confidence, region.box) for symbol in text]
        return Line([Word(characters, confidence)], confidence, region.box, region)

    def read_regions(regions, syntax):
        odd = ("25", 0.99) if syntax.type == "integer" else ("2S", 0.6)
        return [line(*(odd if 114 < r.box[1] + 20 < 168 else ("7", 1)), r) for r in regions]

    photo = table_sheet([["38", "4"]] * 6, digits=clear_digits).photo().convert("L")
    (table,) = read_tables(np.asarray(photo), SimpleNamespace(read=read_regions), FREE).tables
    cells = [(row[0].text, row[0].is_doubtful) for row in table.rows]
    assert cells == [("7", False), ("25", True), *[("7", False)] * 4]
