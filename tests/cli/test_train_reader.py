from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from glyphmatch import load, read
from glyphmatch.cli.main import main
from glyphmatch.data.named import SAMPLE, load_dataset

DIGITS = load_dataset(SAMPLE)[1]


def field(text):
    glyphs = [DIGITS.images[DIGITS.labels == int(digit)][0] for digit in text]
    return Image.fromarray(255 - np.pad(np.hstack(glyphs), 8))


def train(command):
    return main(["train", *command.split()])


def reads(*texts):
    model = load("model")
    return [read(field(text), model, field=True).text for text in texts]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("work/cells").mkdir(parents=True)
    for text in ("042", "735"):
        field(text).save(f"work/cells/{text}.png")


def test_corrections_read_right_and_can_be_corrected_again():
    rows = "Checked\nFile;Text;confidence\ncells/042.png;648;0,5\n;;\nwork/cells/735.png;7É5;0,9"
    Path("work/labels.csv").write_text(rows, encoding="utf-8")
    assert train("work/labels.csv --model reader -o model") == 0
    assert reads("042", "735") == ["648", "7É5"]
    assert train("work/cells/042.png --text 042 --add-to model") == 0
    assert reads("042", "735") == ["042", "7É5"]


def test_unusable_rows_are_named_and_the_others_learnt(capsys):
    field("18").save("two.tif", save_all=True, append_images=[field("96")])
    Path("cut.png").write_bytes(Path("work/cells/042.png").read_bytes()[:200])
    rows = ["two.tif,78", "gone.png,1", "two.tif,40", "cut.png,042", "work/cells/735.png,7?5"]
    rows.append(f"work/cells/042.png,{'1234567890' * 4}")
    Path("labels.csv").write_text("\n".join(["file,text,confidence", *rows]))
    assert train("labels.csv -o model") == 0
    printed = capsys.readouterr()
    assert "Learnt 2 values; left out 4." in printed.out
    assert all(name in printed.err for name in ("gone.png", "cut.png", "735.png", "042.png"))
    assert reads("18", "96") == ["78", "40"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("file,text\ngone.png,1", "", "Nothing could be learnt"),
        ("file,text\n", "", "no rows"),
        ("file,text\nwork/cells/042.png,", "", "nothing in its text column"),
        ("image,label\nwork/cells/042.png,042", "", "no column named file"),
        ("file,text\nwork/cells/042.png,042", "--classes A-Z", "--classes"),
    ],
)
def test_refusals_write_nothing(table, options, message, capsys):
    Path("labels.csv").write_text(table)
    assert train(f"labels.csv --model reader -o model {options}") == 1
    assert message in capsys.readouterr().err
    assert not Path("model").exists()


def test_a_model_keeps_its_kind(capsys):
    np.savez("data.npz", images=DIGITS.images[:20], labels=DIGITS.labels[:20])
    assert train("data.npz -o classifier --model l2") == 0
    assert train("work/cells/042.png --text 042 --model reader -o model") == 0
    assert train("data.npz --add-to classifier --model reader") == 1
    assert train("data.npz --add-to model --model l2") == 1
    assert capsys.readouterr().err.count("cannot change its kind") == 2


def test_a_classifier_refuses_the_corrected_lines_of_a_page(capsys):
    assert train("work/cells/042.png --text 042 --model l2 -o model") == 0
    before = Path("model").read_bytes()
    Path("work/lines.csv").write_text("file,page,line,text\ncells/735.png,1,1,735\n")
    assert train("work/lines.csv --add-to model") == 1
    assert "Only a reader" in capsys.readouterr().err
    assert Path("model").read_bytes() == before
