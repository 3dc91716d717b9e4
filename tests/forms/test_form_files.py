import re

import numpy as np
import pytest
from made_forms import BOXES, blank_form, write_form
from PIL import Image

from glyphmatch import GlyphmatchError
from glyphmatch.cli.main import main
from glyphmatch.reading.layout.forms.fields import Field, read_definition
from glyphmatch.reading.layout.forms.form import Form

BOX = "box: [10, 10, 90, 40]"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("", "needs settings"),
        ("{type: integer}", "four numbers"),
        ("{box: [1, 2, 3]}", "four numbers"),
        ("{box: [10, 10, wide, 40]}", "must be a number"),
        ("{box: [400, 300, 90, 40]}", "not a width and height"),
        ("{box: [10, 10, 9000, 40]}", "outside the template"),
        (f"{{{BOX}, page: 2}}", "template has 1"),
        (f"{{{BOX}, lenght: 3}}", "did you mean length"),
        (f"{{{BOX}, length: 2.5}}", "whole number"),
        (f"{{{BOX}, type: word}}", "type must be one of"),
        (f"{{{BOX}, type: tick, max: 3}}", "tick cannot have max"),
        (f"{{{BOX}, pattern: '(a'}}", "not a regular expression"),
        (f"{{{BOX}, pattern: [A-D]{{3}}}}", "single quotes"),
        (f'{{{BOX}, pattern: "\\d+"}}', "single quotes"),
        (f"{{{BOX}, choices: ABC}}", "must be a list"),
        (f"{{{BOX}, choices: [A, BB], length: 1}}", "'BB' does not fit"),
        (f"{{{BOX}, choices: [A], type: integer}}", "'A' does not fit"),
        (f"{{{BOX}, min: 5, max: 1}}", "above max"),
        (f"{{{BOX}, type: date, min: 1}}", "for numbers"),
        (f"{{{BOX}\n  next: {{{BOX}}}", "expected"),
        (f"{{{BOX}}}\n  extra: {{{BOX}}}", "twice"),
    ],
)
def test_a_mistake_gets_a_sentence_that_names_the_field(tmp_path, settings, words):
    path = write_form(tmp_path, np.zeros((700, 1000), np.uint8), f"  extra: {settings}\n")
    with pytest.raises(GlyphmatchError, match=f"field 'extra'.*{re.escape(words)}") as caught:
        Form.load(path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "template and fields"),
        (f"fields: {{a: {{{BOX}}}}}", "must name an image"),
        ("template: t.png", "under `fields:`"),
        (f"template: t.png\nfields:\na: {{{BOX}}}", "indent it"),
        (f"template: t.png\nfields: {{a: {{{BOX}}}}}", "t.png, which is not a file"),
        (f"template: t.png\nfields: {{Page: {{{BOX}}}}}", "another column"),
        ("\x00\x01", "not YAML"),
    ],
)
def test_a_file_that_is_no_form(tmp_path, content, words):
    (tmp_path / "form.yaml").write_text(content)
    with pytest.raises(GlyphmatchError, match=words):
        Form.load(tmp_path / "form.yaml")


def test_names_and_choices_stay_as_typed(tmp_path):
    path = write_form(tmp_path, more=f"  no: {{{BOX}, choices: [yes, no, 01, 1.50]}}\n")
    field = read_definition(path)[1][-1]
    assert (field.name, field.choices) == ("no", ("yes", "no", "01", "1.50"))
    assert (field.choice_for("YES"), field.choice_for("1")) == ("yes", None)


def test_a_draft_has_the_boxes_combs_ticks_and_lines(tmp_path, monkeypatch, capsys):
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path)
    page = np.pad(blank_form(), ((0, 1200), (0, 400)), constant_values=255)
    Image.fromarray(page).save("a: b.pdf", resolution=200)
    assert main(["form", "a: b.pdf", "-o", "out/form.yaml"]) == 0
    assert "form.fields.png" in capsys.readouterr().out
    assert Image.open("out/form.fields.png").size == page.shape[::-1]
    found = Form.load("out/form.yaml").fields
    assert len(found) == len(BOXES)
    for field, (name, box) in zip(found, BOXES.items(), strict=True):
        assert np.abs(np.subtract(field.box, box)).max() < 12
        assert field.is_tick == (name in ("agreed", "declined"))

    edited = (tmp_path / "out/form.yaml").read_text() + "# mine\n"
    (tmp_path / "out/form.yaml").write_text(edited)
    assert main(["form", "a: b.pdf", "-o", "out/form.yaml"]) == 1
    assert (tmp_path / "out/form.yaml").read_text() == edited


def test_a_range_understands_thousands_separators():
    field = Field("sum", (0, 0, 9, 9), type="number", min=1000, max=5000)
    assert all(map(field.accepts, ["1,234.50", "1.234,50", "1,500", "1500", "4999,5"]))
    assert not any(map(field.accepts, ["15,00", "5,000.01", "-1,500", "1,2,3", "1e3", "."]))
