from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from strokes import symbols

from glyphmatch import GlyphmatchError
from glyphmatch.data.files import read_labelled, read_parts, read_test
from glyphmatch.data.text_tables import find_text_table

IMAGES, LETTERS = symbols(each=2)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_images(folder, images=IMAGES):
    Path(folder).mkdir(parents=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(f"{folder}/{number}.png")


def write_list(path, head, row):
    rows = (row.format(n=number, label=label) for number, label in enumerate(LETTERS))
    Path(path).write_text("\n".join([*head, *rows]))


def assert_holds(data, images=IMAGES):
    assert data.labels.tolist() == LETTERS.tolist()
    np.testing.assert_array_equal(data.images, images)


@pytest.mark.parametrize(
    ("head", "row"),
    [
        (["image,label"], "Img/{n}.png,{label}"),
        (["Label;File name"], "{label};Img\\{n}.png"),
        (["My letters, 2024", "", "file\ttext\tconfidence"], "set/Img/{n}.png\t{label}\t0.5\n"),
        (["id,label"], "{n},{label}"),
        ([",Width,Height,Roi.X1,Roi.Y1,ClassId,Path"], "{n},28,28,0,0,{label},{n}.png"),
        ([], "Img/{n}.png {label}"),
        (["Letters"], "{n}.png,{label}"),
    ],
)
def test_a_table_labels_the_images_beside_it(head, row):
    save_images("set/Img")
    write_list("set/labels.csv", head, row)
    assert_holds(read_labelled("set"))
    assert_holds(read_labelled("set/labels.csv"))


def test_each_part_takes_its_own_folder_of_images():
    save_images("set/train")
    save_images("set/test", IMAGES[::-1])
    write_list("set/train.csv", ["filename,label"], "{n}.png,{label}")
    write_list("set/sample_submission.csv", ["filename,label"], "test/{n}.png,0")
    (train,) = read_parts("set")
    assert_holds(train)
    assert read_test("set/test").names == read_test("set").names == [f"{n}.png" for n in range(6)]
    write_list("set/test.csv", ["filename"], "{n}.png")
    np.testing.assert_array_equal(read_test("set").images, IMAGES[::-1])
    write_list("set/test.csv", ["filename,label"], "{n}.png,{label}")
    assert_holds(read_parts("set")[1], IMAGES[::-1])


@pytest.mark.parametrize("head", ["label,id", ",image,label"])
def test_numbered_labels_and_rows_are_not_taken_for_the_ids_of_images(head):
    save_images("set/Img")
    rows = [{"": 5 - n, "id": n, "image": n, "label": n // 2} for n in range(6)]
    lines = (",".join(str(row[name]) for name in head.split(",")) for row in rows)
    Path("set/labels.csv").write_text("\n".join([head, *lines]))
    data = read_labelled("set")
    assert data.labels.tolist() == [0, 0, 1, 1, 2, 2]
    np.testing.assert_array_equal(data.images, IMAGES)
    Path("set/labels.csv").write_text("label\n0\n0\n1\n1\n2\n2")
    with pytest.raises(GlyphmatchError, match="no column that names image files"):
        read_labelled("set")


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("file,label", "test/{n}.png,{label}\ntrain\\{n}.png,{label}"),
        ("file,label,split", "test/{n}.png,{label},Train\ntrain/{n}.png,{label},Test"),
    ],
)
def test_one_table_may_list_both_parts(head, row):
    save_images("set/train")
    save_images("set/test", IMAGES[::-1])
    write_list("set/labels.csv", [head], row)
    train, test = read_parts("set")[:: -1 if "split" in head else 1]
    assert_holds(train)
    assert_holds(test, IMAGES[::-1])


@pytest.mark.parametrize("folders", [("train_images", "test_images"), ("Images", "extra"), ["set"]])
def test_folders_that_only_hold_the_images_are_not_classes(folders):
    for folder in folders:
        save_images(f"set/{folder}")
    with pytest.raises(GlyphmatchError, match="no labels"):
        read_labelled("set")


def test_train_and_test_folders_without_labels_are_not_classes():
    save_images("set/train")
    save_images("set/test")
    with pytest.raises(GlyphmatchError, match="no labels"):
        read_labelled("set")
    save_images("set/truck")
    assert set(read_labelled("set").labels) == {"test", "train", "truck"}


def test_other_files_do_not_hide_the_data():
    save_images("set/figures")
    np.savez("set/letters.npz", images=IMAGES, labels=LETTERS)
    assert_holds(read_labelled("set"))
    save_images("classes/a")
    save_images("classes/b")
    write_list("classes/train.txt", [], "a/{n}.png")
    assert len(read_labelled("classes")) == 12
    save_images("classes/test/a")
    with pytest.raises(GlyphmatchError, match="label is unclear"):
        read_labelled("classes")


def test_a_table_with_no_known_label_column_is_not_guessed_at_in_a_folder():
    save_images("set/Img")
    write_list("set/notes.csv", ["file,Buchstabe"], "{n}.png,{label}")
    with pytest.raises(GlyphmatchError, match="no column is named label"):
        read_labelled("set")
    assert_holds(read_labelled("set", label_column="buchstabe"))
    assert_holds(read_labelled("set/notes.csv"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a/0.png,L\na/9.png,V", "no image 'a/9.png'"),
        ("0.png,L\n1.png,V", "could be"),
        ("a/0.png,L\n\na/1.png,", "Line 4 has no label"),
        ("a/0.png,L\na/1.png,#N/A", "Line 3 has no label"),
        ("a/0.png,1\na/1.png,0.5", "looks like a mistake"),
    ],
)
def test_refusals(rows, message):
    save_images("set/a")
    save_images("set/b")
    Path("set/labels.csv").write_text(f"file,label\n{rows}")
    with pytest.raises(GlyphmatchError, match=message):
        read_labelled("set")


@pytest.mark.parametrize(
    "content",
    [
        'file,text\na.png,007\nb.png,"\'-1,5"\nc.png,\n',
        '\ufeffsep=;\r\nMy "log;;\r\n;;\r\n File ;TEXT;\r\na.png;007;\r\n;;\r\nb.png;-1,5\r\nc.png',
        "text\tfile\n007\ta.png\ntext\tfile\n-1,5\tb.png\n\tc.png",
    ],
)
def test_a_text_table_however_it_was_saved(content):
    Path("t.csv").write_bytes(content.encode())
    rows = find_text_table(Path("t.csv"), ("file", "text")).records()
    assert [(row["file"], row["text"]) for row in rows] == [
        ("a.png", "007"),
        ("b.png", "-1,5"),
        ("c.png", ""),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,text,Text\na.png,1,2", "two columns named text"),
        (b"file,text\na.png,1,5", "Line 2 has 3 cells"),
        (b'file,text\n\na.png,"1\nb.png,2', "Line 3 has an unmatched quote"),
        ("file,text\na.png,£1".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_text_table_refusals(content, message):
    Path("t.csv").write_bytes(content)
    with pytest.raises(GlyphmatchError, match=f"t.csv: .*{message}"):
        find_text_table(Path("t.csv"), ("file", "text")).records()


def test_a_text_table_needs_all_its_columns():
    Path("t.csv").write_text("file,value\na.png,1")
    assert find_text_table(Path("t.csv"), ("file", "text")) is None
