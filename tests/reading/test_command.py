import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from made_results import field_page, value
from openpyxl import load_workbook
from PIL import Image, ImageDraw

import glyphmatch
from glyphmatch._utils.torch_threads import torch_threads
from glyphmatch.cli.main import main
from glyphmatch.reading.reader import Reader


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


def test_only_the_text_is_printed_and_the_doubtful_values_are_counted(run, text):
    doubtful = sum(line.is_doubtful for line in glyphmatch.read("page.png").pages[0].lines)
    status, out, err = run("page.png")
    assert (status, out) == (0, text + "\n")
    assert re.fullmatch(f"glyphmatch: {doubtful} of 2 values on 1 page (is|are) doubtful .*\n", err)
    Image.new("L", (200, 100), 255).save("blank.png")
    assert run("blank.png")[:2] == (0, "")


def test_a_folder_is_read_in_natural_order_whatever_the_extensions(run, page):
    Path("scans").mkdir()
    pages = [page(seed=seed, lines=1) for seed in range(3)]
    for (image, _), name in zip(pages, ["p2.PNG", "p10", "Q.jpg"], strict=True):
        image.save(f"scans/{name}", "PNG")
    Path("scans/notes.txt").write_text("notes")
    Path("scans/._p2.PNG").write_text("a Mac's file of attributes")
    Path("scans/more").mkdir()
    status, out, err = run("scans")
    assert (status, out) == (0, "\n\n".join(text for _, text in pages) + "\n")
    assert all(name in err for name in ("notes.txt", "._p2.PNG", "more"))


def test_bad_files_are_named_and_the_rest_are_read(run, text):
    Path("cut.png").write_bytes(Path("page.png").read_bytes()[:2000])
    Path("words.jpg").write_text("words")
    Path("empty").mkdir()
    bad = ["cut.png", "words.jpg", "missing.png"]
    status, out, err = run("empty", *bad, "--format", "json", "page.png")
    assert status == 1
    assert [page["text"] for page in json.loads(out)] == [text]
    assert all(
        name in line
        for name, line in zip(["empty", *bad, "doubtful"], err.splitlines(), strict=True)
    )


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


@pytest.fixture
def numbers(run):
    """What is printed on the pages of numbers.tif, and on the images in the folder cells."""
    texts = [str(number) for number in range(2345, 2945, 4)]
    Path("cells").mkdir()
    images = [Image.new("L", (140, 50), 255) for _ in texts]
    for image, text in zip(images, texts, strict=True):
        ImageDraw.Draw(image).text((20, 6), text, font_size=32)
        image.copy().save(f"cells/{text}.png")
    images[0].save("numbers.tif", save_all=True, append_images=images[1:])
    return texts


@pytest.fixture
def stub_reader(monkeypatch):
    """Reads nothing, quickly. Gives the sizes of the batches that it is handed."""
    sizes = []

    def read_pages(self, greys):
        sizes.append(len(greys))
        return [field_page(value(str(grey.sum()))) for grey in greys]

    monkeypatch.setattr(Reader, "read_pages", read_pages)
    return sizes


def test_fields_are_batched_and_keep_their_order_on_several_threads(run, numbers, stub_reader):
    with torch_threads(3):
        status, out, _ = run("cells", "--field", "--format", "csv")
    rows = list(csv.DictReader(out.splitlines()))
    assert (status, sorted(stub_reader)) == (0, [22, 32, 32, 32, 32])
    assert [Path(row["file"]).stem for row in rows] == numbers
    assert all(int(row["text"]) == np.asarray(Image.open(row["file"])).sum() for row in rows)


def test_a_page_that_fails_costs_no_other(run, numbers, stub_reader, monkeypatch):
    bad, read_pages = np.asarray(Image.open(f"cells/{numbers[70]}.png")), Reader.read_pages

    def failing(self, greys):
        if any(np.array_equal(grey, bad) for grey in greys):
            raise MemoryError
        return read_pages(self, greys)

    monkeypatch.setattr(Reader, "read_pages", failing)
    status, out, err = run("numbers.tif", "--field")
    assert (status, len(out.splitlines())) == (1, len(numbers) - 1)
    assert "numbers.tif, page 71" in err


def test_ctrl_c_leaves_whole_files(run, numbers, stub_reader, monkeypatch, request):
    # A shell starts background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    read_pages = Reader.read_pages

    def interrupted(self, greys):
        if len(stub_reader) == 1:
            signal.raise_signal(signal.SIGINT)
        return read_pages(self, greys)

    monkeypatch.setattr(Reader, "read_pages", interrupted)
    with torch_threads(1):
        status, _, err = run("numbers.tif", "--field", "-o", "o.json", "--report", "r.html")
    assert (status, len(json.loads(Path("o.json").read_text()))) == (130, 33)
    assert "first 33 pages" in err
    assert Path("r.html").read_text().count('"crop"') == 33


def test_a_typed_field_goes_to_a_workbook(run, numbers):
    assert run("cells/2345.png", "--field", "--type", "integer", "-o", "o.xlsx")[:2] == (0, "")
    assert load_workbook("o.xlsx").active["B2"].value == 2345


def test_a_classifier_shows_its_examples_in_the_report(run, text, digit_model):
    glyphmatch.save(digit_model, "model")
    assert run("page.png", "--model", "model", "--report", "r.html")[0] == 0
    data = json.loads(re.search('json">(.*?)</script>', Path("r.html").read_text())[1])
    characters = [character for value in data["values"] for character in value["characters"]]
    labels = [data["examples"][str(character["examples"][0])][1] for character in characters]
    assert labels == list("".join(text.split()))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "page.png"], "must end in .csv"),
        (["scan.csv", "-o", "./scan.csv"], "one of the files to be read"),
        (["-o", "nowhere/out.csv"], "no folder nowhere"),
        (["-o", "out.csv", "--format", "json"], "cannot hold"),
        (["--type", "word"], "must be one of"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(run, text, arguments, words):
    Path("scan.csv").write_bytes(picture := Path("page.png").read_bytes())
    status, out, err = run("page.png", *arguments)
    assert (status, out, words in err) == (1, "", True)
    assert [path.read_bytes() for path in Path().iterdir()] == [picture] * 2


def test_the_report_never_replaces_a_picture(run, text):
    before = Path("page.png").read_bytes()
    status, _, err = run("--report", "page.png", "page.png")
    assert (status, Path("page.png").read_bytes()) == (1, before)
    assert "must end in .html" in err


def test_help_does_not_import_torch():
    code = "import sys; sys.modules['torch'] = None\n"
    code += "from glyphmatch.cli.main import main; main(['read', '--help'])"
    assert b"--charset" in subprocess.check_output([sys.executable, "-c", code])
