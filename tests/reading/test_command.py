import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import glyphmatch
from glyphmatch.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["read", *arguments]), *capsys.readouterr())


@pytest.fixture
def text(run, page):
    """What is written in page.png."""
    image, written = page()
    image.save("page.png")
    return written


def test_only_the_text_is_printed(run, text):
    assert run("page.png") == (0, text + "\n", "")
    Image.new("L", (200, 100), 255).save("blank.png")
    assert run("blank.png") == (0, "", "")


def test_a_folder_is_read_in_natural_order_whatever_the_extensions(run, page):
    Path("scans").mkdir()
    pages = [page(seed=seed, lines=1) for seed in range(3)]
    for (image, _), name in zip(pages, ["p2.PNG", "p10", "Q.jpg"], strict=True):
        image.save(f"scans/{name}", "PNG")
    Path("scans/notes.txt").write_text("notes")
    Path("scans/._p2.PNG").write_text("a Mac's file of attributes")
    assert run("scans") == (0, "\n\n".join(text for _, text in pages) + "\n", "")


def test_bad_files_are_named_and_the_rest_are_read(run, text):
    Path("cut.png").write_bytes(Path("page.png").read_bytes()[:2000])
    Path("words.jpg").write_text("words")
    Path("empty").mkdir()
    bad = ["cut.png", "words.jpg", "missing.png", "empty"]
    status, out, err = run(*bad, "--format", "json", "page.png")
    assert status == 1
    assert [page["text"] for page in json.loads(out)] == [text]
    assert all(name in line for name, line in zip(bad, err.splitlines(), strict=True))


def test_json_and_csv_agree_with_python(run, text):
    characters = glyphmatch.read("page.png").characters
    (page,) = json.loads(run("page.png", "--format", "json")[1])
    listed = [character for line in page["lines"] for character in line["characters"]]
    rows = list(csv.DictReader(run("page.png", "--format", "csv")[1].splitlines()))
    assert [line["text"] for line in page["lines"]] == text.splitlines()
    assert len({(row["line"], row["word"]) for row in rows}) == len(text.split())
    for character, entry, row in zip(characters, listed, rows, strict=True):
        assert character.text == entry["text"] == row["text"]
        assert round(character.confidence, 4) == entry["confidence"] == float(row["confidence"])
        assert list(character.box) == [int(row[edge]) for edge in entry["box"]]
        assert list(character.box) == list(entry["box"].values())
        assert character.runners_up[0][0] == entry["runners_up"][0]["label"] == row["runner_up_1"]


def test_doubtful_characters_become_question_marks(run, text):
    confidences = np.array([c.confidence for c in glyphmatch.read("page.png").characters])
    least = float(np.median(confidences))
    expected = np.where(confidences < least, "?", list("".join(text.split())))
    assert "?" in expected
    assert list("".join(run("page.png", "--min-confidence", str(least))[1].split())) == [*expected]


def test_the_report_is_whole_ordered_and_keeps_text_as_text(run, text, sample):
    images, labels = sample[0].images[::20], sample[0].labels[::20]
    model = glyphmatch.AccurateClassifier(normalise=True).fit(images, [f"<u>{n}" for n in labels])
    glyphmatch.save(model, "model")
    Path("page.png").rename("a&b.png")
    assert run("a&b.png", "<s>.png", "--model", "model", "--report", "r.html")[0] == 1
    report = Path("r.html").read_text()
    assert not re.search("<u>|<s>|a&b", report)
    assert all(
        link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', report)
    )
    confidences = [float(share) for share in re.findall(r"confidence>([\d.]+)%", report)]
    assert confidences == sorted(confidences)
    assert report.count("<rect") == len(confidences) == report.count("<figure>") / 5 == 12


def test_the_report_never_replaces_a_picture(run, text):
    before = Path("page.png").read_bytes()
    status, _, err = run("--report", "page.png", "page.png")
    assert (status, Path("page.png").read_bytes()) == (1, before)
    assert "must end in .html" in err


def test_help_does_not_import_torch():
    code = "import sys; sys.modules['torch'] = None\n"
    code += "from glyphmatch.cli.main import main; main(['read', '--help'])"
    assert b"--charset" in subprocess.check_output([sys.executable, "-c", code])
