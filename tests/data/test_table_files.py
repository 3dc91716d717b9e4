import csv
import gzip

import numpy as np
import pytest
from strokes import symbols

from glyphmatch import GlyphmatchError
from glyphmatch.data import text_tables
from glyphmatch.data.files import read_labelled, read_test

IMAGES, LETTERS = symbols(each=4, side=12)
DIGITS = np.array([0, 7, 12] * 4)
PIXELS = IMAGES.reshape(len(IMAGES), -1).tolist()
NAMES = [f"pixel{n}" for n in range(144)]
GRID = [f"{row}x{column}" for row in range(1, 13) for column in range(1, 13)]
HEADER = ["label", *NAMES]
ROWS = [[label, *row] for label, row in zip(DIGITS.tolist(), PIXELS, strict=True)]
LAST = [[*row[1:], row[0]] for row in ROWS]
FRACTIONS = [[row[0], *(f"{value / 255:.6f}" for value in row[1:])] for row in ROWS]
EMPTY = [""] * 145


def numbered(rows):
    return [[number, *row] for number, row in enumerate(rows)]


def sorted_by_name(rows):
    return list(zip(*sorted(zip(*rows, strict=True)), strict=True))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_tables, "_BLOCK_CHARACTERS", 1500)
    monkeypatch.setattr(text_tables, "_BLOCK_CHARACTERS_PER_COLUMN", 1)


@pytest.fixture
def table(tmp_path):
    def write(rows, name="data.csv", encoding="utf-8", **dialect):
        with (tmp_path / name).open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
        return tmp_path / name

    return write


def assert_read(path, labels=DIGITS, images=IMAGES, **options):
    data = read_labelled(path, **options)
    assert data.labels.tolist() == labels.tolist()
    assert data.images.dtype == np.uint8
    np.testing.assert_array_equal(data.images, images)


LAYOUTS = {
    "no header": ROWS,
    "pixel0": [HEADER, *ROWS],
    "1x1": [["label", *GRID], *ROWS],
    "numbered columns": [range(145), *ROWS],
    "label and numbered columns": [["label", *range(144)], *ROWS],
    "V1": [[f"V{n}" for n in range(1, 146)], *ROWS],
    "unnamed label": [["", *NAMES], *ROWS],
    "label by another name": [[*NAMES, "Ziffer"], *LAST],
    "label last": [[*NAMES, " Class "], *LAST],
    "label last, no header": LAST,
    "label in the middle": [[*row[1:50], row[0], *row[50:]] for row in [HEADER, *ROWS]],
    "pandas index": [["", *HEADER], *numbered(ROWS)],
    "pandas index, numbered columns": [["", *range(145)], *numbered(ROWS)],
    "index, no header": numbered(ROWS),
    "R row names": [HEADER, *numbered(ROWS)],
    "id and notes": [["id", *HEADER, "note"], *([*row, "a,\nb"] for row in numbered(ROWS))],
    "sorted columns": sorted_by_name([HEADER, *ROWS]),
    "sorted 1x1 columns": sorted_by_name([["label", *GRID], *ROWS]),
    "titles": [["Digits, 2024"], ["Size", 12, 12, *EMPTY[3:]], EMPTY, HEADER, *ROWS],
    "title, no header": [["Digits"], *ROWS],
    "empty rows": [[], HEADER, EMPTY, *ROWS[:5], [], EMPTY, ["  "], *ROWS[5:], *[EMPTY] * 9],
    "empty columns": [["", *row, "", ""] for row in [HEADER, *ROWS]],
    "empty columns, no header": [["", *row, ""] for row in ROWS],
    "joined files": [HEADER, *ROWS[:6], HEADER, *ROWS[6:]],
    "joined files, numbered columns": [range(145), *ROWS[:6], range(145), *ROWS[6:]],
    "floats": [[float(cell) for cell in row] for row in ROWS],
    "fractions": FRACTIONS,
    "exponents": [[f"{cell:G}" if cell > 9 else f"{cell:.0E}" for cell in row] for row in ROWS],
    "decimal commas": [[str(cell).replace(".", ",") for cell in row] for row in FRACTIONS],
    "padded cells": [[f" {cell} " for cell in row] for row in [HEADER, *ROWS]],
    "dark on light": [[row[0], *(255 - value for value in row[1:])] for row in ROWS],
}


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(table, layout, delimiter):
    assert_read(table(LAYOUTS[layout], delimiter=delimiter))


@pytest.mark.parametrize("layout", ["empty rows", "joined files", "id and notes", "decimal commas"])
def test_tabs_in_several_blocks(table, small_blocks, layout):
    assert_read(table(LAYOUTS[layout], delimiter="\t"))


@pytest.mark.parametrize("extra", [1, 40])
@pytest.mark.parametrize("row", [5, 6])
def test_a_long_row_is_named_wherever_it_lies(table, small_blocks, monkeypatch, row, extra):
    monkeypatch.setattr("glyphmatch.data.text_tables._HEAD_LINES", 3)
    with pytest.raises(GlyphmatchError, match=f"[Ll]ine {row + 1}"):
        read_labelled(table([*ROWS[:row], ROWS[0] + [0] * extra, *ROWS]))


@pytest.mark.parametrize("rows", [ROWS, [HEADER, *ROWS]])
@pytest.mark.parametrize(
    "saved",
    [
        {"encoding": "utf-8-sig"},
        {"quoting": csv.QUOTE_ALL},
        {"lineterminator": "\r"},
        {"lineterminator": "\n", "name": "DATA.CSV"},
    ],
)
def test_ways_of_saving(table, rows, saved):
    assert_read(table(rows, **saved))


def test_spaces_count_only_inside_quotes(tmp_path):
    lines = ['  "a, ""b""",  ' + ",  ".join(f'"{value}"' for value in row) for row in PIXELS]
    (tmp_path / "padded.csv").write_text("\n".join(lines))
    assert_read(tmp_path / "padded.csv", np.array(['a, "b"'] * len(lines)))


def test_numpy_savetxt(tmp_path):
    np.savetxt(tmp_path / "spaces.txt", ROWS)
    np.savetxt(tmp_path / "zipped.csv.gz", ROWS, "%d", ",", header=",".join(HEADER))
    assert_read(tmp_path / "spaces.txt")
    assert_read(tmp_path / "zipped.csv.gz")


@pytest.mark.parametrize(
    "names", [list("LVZ"), [",", ";", '"'], ["é", "#", "=1"], ["1", "01", "x"], ["ka", "na", "NA"]]
)
@pytest.mark.parametrize("place", [0, 144])
def test_text_labels(table, names, place):
    rows = [[*row[:place], name, *row[place:]] for name, row in zip(names * 4, PIXELS, strict=True)]
    assert_read(table(rows, delimiter=";"), np.array(names * 4))


@pytest.mark.parametrize("rows", [ROWS[:1], [["", *ROWS[0]]], [HEADER, ROWS[0]]])
def test_one_row(table, rows):
    assert_read(table(rows), DIGITS[:1], IMAGES[:1])


def test_last_labels_beside_a_constant_corner_whose_neighbour_has_ink(table):
    images = IMAGES.copy()
    images[::4, 0, 1] = 200
    rows = np.column_stack([images.reshape(len(images), -1), DIGITS])
    assert_read(table(rows.tolist()), images=images)


def test_header_gives_a_shape_that_is_not_square(table):
    rows = [row[:121] for row in [["label", *GRID], *ROWS]]
    assert_read(table(rows), images=IMAGES[:, :10])


@pytest.mark.parametrize("column", ["Writer", 146, "146", "last"])
def test_chosen_label_column(table, column):
    rows = [[*row, letter] for row, letter in zip(ROWS, LETTERS, strict=True)]
    assert_read(table([[*HEADER, "writer"], *rows]), LETTERS, label_column=column)


def test_a_chosen_column_is_trusted(table):
    assert read_labelled(table(changed(3, 0, "1/2")), label_column=1).labels[3] == "1/2"


def test_transpose_option(table):
    assert_read(table(ROWS), images=IMAGES.swapaxes(1, 2), transpose=True)


@pytest.mark.parametrize("transpose", [None, True])
def test_kaggle_emnist_is_known_by_its_name(table, transpose):
    path = table(ROWS, name="emnist-balanced-train.csv")
    assert_read(path, np.array(list("07C") * 4), IMAGES.swapaxes(1, 2), transpose=transpose)
    assert_read(path, np.array(list("07C") * 4), transpose=False)


def test_pixel_max(table):
    path = table([[row[0], *(value * 257 for value in row[1:])] for row in ROWS])
    assert_read(path, pixel_max=65535)
    with pytest.raises(GlyphmatchError, match="0-255"):
        read_labelled(path)


def changed(row, column, cell):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = cell
    return rows


REFUSED = {
    "no labels": [NAMES, *PIXELS],
    "no labels, like Kaggle": PIXELS,
    "images but no labels": [["id", *NAMES], *numbered(PIXELS)],
    "row numbers": numbered(PIXELS * 10),
    "no rows": [HEADER],
    "no rows of pixel": [],
    "Line 9 has 'x' in column 4": [HEADER, *changed(7, 3, "x")],
    "Line 1 has '' in column 4": changed(0, 3, ""),
    "Line 2 has 'inf'": changed(1, 3, "inf"),
    "Line 7 has no label": changed(6, 0, ""),
    "Line 3 has no label": changed(2, 0, "NaN"),
    "Line 1 has 100 cells where the table has 145": [ROWS[0][:100], *ROWS],
    "Line 13 has 146 cells": [*ROWS, [*ROWS[0], 0]],
    "Line 13 has 2 cells": [*ROWS, [3, 0]],
    "Line 1 is neither": [[";".join(map(str, ROWS[0]))], *ROWS],
    "from 0 to 256": changed(3, 3, 256),
    "from -1 to": changed(3, 3, -1),
    "Image 4 has the label .0.5": changed(3, 0, 0.5),
    "Image 4 has the label 'about 2'": changed(3, 0, "about 2"),
    "Image 4 has the label 'NA'": changed(3, 0, "NA"),
    "Image 13 has the label 'Total'": [*ROWS, ["Total", *ROWS[0][1:]]],
    "fill a square": [row[:-3] for row in ROWS],
    "any of 'a', 'b'": [["a", "b", *NAMES], *numbered(ROWS)],
    "first column or the last": [[n % 2, *row[1:]] for n, row in enumerate(LAST)],
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(table, message):
    with pytest.raises(GlyphmatchError, match=f"data.csv: .*{message}"):
        read_labelled(table(REFUSED[message]))


@pytest.mark.parametrize("column", ["nothing", 146, 3])
def test_label_column_must_match_one_column(table, column):
    with pytest.raises(GlyphmatchError, match="label column"):
        read_labelled(table([range(145), *ROWS]), label_column=column)


def test_another_code_page_matters_only_in_labels(table):
    assert_read(table([["Größe à la carte"], HEADER, *ROWS], encoding="cp1252"))
    with pytest.raises(GlyphmatchError, match="CSV UTF-8"):
        read_labelled(table([HEADER, *ROWS, ["é", *ROWS[0][1:]]], encoding="cp1252"))


def test_unreadable_text(table, tmp_path):
    with pytest.raises(GlyphmatchError, match="CSV UTF-8"):
        read_labelled(table(ROWS, encoding="utf-16"))
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(table(ROWS).read_bytes())[:-20])
    with pytest.raises(GlyphmatchError, match="truncated"):
        read_labelled(tmp_path / "cut.csv.gz")


def test_an_open_quote_does_not_swallow_rows(table):
    path = table([[*HEADER, "note"], *([*row, "fine"] for row in ROWS)])
    path.write_text(path.read_text().replace("fine", '"open', 1))
    with pytest.raises(GlyphmatchError, match="Line 2 has an unmatched quote"):
        read_labelled(path)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_an_open_quote_in_a_title_is_named(table, quoting):
    path = table(ROWS, quoting=quoting)
    path.write_text('"Digits\n' + path.read_text())
    with pytest.raises(GlyphmatchError, match="Line 1 has an unmatched quote"):
        read_labelled(path)


def test_a_comma_before_a_space_is_the_separator(tmp_path):
    np.savetxt(tmp_path / "data.csv", ROWS, "%d", ", ", header="Digits of 2024")
    assert_read(tmp_path / "data.csv")


def test_two_stray_quotes_do_not_hide_the_rows_between(table):
    path = table([[*HEADER, "note"], *([*row, "fine"] for row in ROWS)])
    path.write_text(path.read_text().replace("fine", '"open', 2))
    with pytest.raises(GlyphmatchError, match="Line 2 has an unmatched quote"):
        read_labelled(path)


@pytest.mark.parametrize("name", ["optdigits.tra", "letters.data", "digits"])
def test_any_extension(table, name):
    assert_read(table(ROWS, name=name))


@pytest.mark.parametrize(
    ("rows", "first_name"),
    [
        (PIXELS, "1"),
        ([NAMES, *PIXELS], "1"),
        ([["ImageId", *NAMES], *([f"00{n}", *row] for n, row in enumerate(PIXELS))], "000"),
    ],
)
def test_a_test_file_may_lack_labels(table, rows, first_name):
    data = read_test(table(rows))
    np.testing.assert_array_equal(data.images, IMAGES)
    assert (data.names[0], len(set(data.names))) == (first_name, 12)
