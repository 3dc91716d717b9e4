import json

import pytest
from made_results import field_page, form_page, table_page, value
from openpyxl import load_workbook

from glyphmatch import GlyphmatchError
from glyphmatch.reading.export import save_pages
from glyphmatch.reading.results import Document, Page


def test_tables_keep_empty_cells_and_are_parted_by_an_empty_line():
    document = Document([table_page([["-6", "", "1,5"]], [["=2+2"], [""]]), table_page([["007"]])])
    assert document.to_csv() == '-6,,"1,5"\r\n\r\n\'=2+2\r\n""\r\n\r\n007\r\n'
    assert document.text.startswith("-6\t\t1,5\n\n=2+2")
    cell = json.loads(document.to_json())[0]["tables"][0]["rows"][0][2]
    assert (cell["text"], cell["confidence"], cell["box"]["right"]) == ("1,5", 0.99, 90)


def test_every_field_has_its_line_and_its_row_even_if_empty():
    document = Document([field_page(value("")), field_page(value("12", 0.89999), "b.png")])
    assert document.text == "\n12"
    assert document.to_csv().split() == ["file,text,confidence", "a.png,,0.99", "b.png,12,0.8999"]


def test_a_form_names_its_doubtful_fields():
    page = form_page(a=value("1", 0.5), b=value("X Y"), c=value("", 0.5))
    assert Document([page]).to_csv() == 'file,page,a,b,c,check\r\nscan.png,1,1,X Y,,"a, c"\r\n'
    assert json.loads(Document([page]).to_json())[0]["fields"]["b"]["text"] == "X Y"


def test_a_line_is_a_sequence_of_its_characters():
    (line,) = Page(100, 50, [value("AB C", 0.4)]).masked(0.5).lines
    assert [(c.text, c.label, c.space_before) for c in line[1:]] == [("?", "B", 0), ("?", "C", 1)]
    assert (line.text, len(line)) == ("?? ?", 3)
    assert value("A", 0.95).masked(0.99).is_doubtful


def test_a_workbook_has_numbers_text_and_colour(tmp_path):
    typed = {"-6": -6, "12.50": 12.5, "1,5": 1.5, "0": 0, "123456789012": 123456789012}
    texts = ["007", "=2+2", "#N/A", "2/8/20", "7,500", "+44", "8900123456789001", "1E5"]
    page = table_page([[*typed, *texts, value("3", 0.5), value("", 0.5)]])
    Document([page]).save(tmp_path / "out.XLSX")
    (row,) = load_workbook(tmp_path / "out.XLSX").active.rows
    assert [cell.value for cell in row] == [*typed.values(), *texts, 3, None]
    assert {cell.data_type for cell in row[len(typed) : -2]} == {"s"}
    assert [cell.number_format for cell in row[:5]] == [
        "General",
        "0.00",
        "General",
        "General",
        "0",
    ]
    assert [bool(cell.fill.fill_type) for cell in row] == [False] * (len(row) - 2) + [True] * 2


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_rows_survive_an_interruption_and_no_rows_replace_nothing(tmp_path, name):
    def pages():
        yield field_page(value("12"), "\x07.png")
        raise KeyboardInterrupt

    path = tmp_path / name
    with pytest.raises(KeyboardInterrupt):
        save_pages(pages(), path)
    save_pages([], path)
    if name.endswith("csv"):
        assert ",12," in path.read_text()
    else:
        assert load_workbook(path).active["B2"].value == 12


def test_an_unknown_kind_of_file_is_refused(tmp_path):
    with pytest.raises(GlyphmatchError, match="must end in"):
        Document([]).save(tmp_path / "photo.jpg")
