import gzip
import shutil
import struct

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from strokes import draw_symbol, symbols

from glyphmatch import GlyphmatchError, KNNClassifier, load_dataset
from glyphmatch.data.files import read_labelled, read_parts, read_test, stored

IMAGES, LETTERS = symbols()
NUMBERS = np.array([1, 2, 3] * 3, np.uint8)
COLUMN_MAJOR = IMAGES.swapaxes(1, 2).reshape(9, 784)


def assert_holds(data, labels, images=IMAGES):
    assert data.labels.tolist() == labels.tolist()
    np.testing.assert_array_equal(data.images, images)


def npz(folder, **arrays):
    np.savez_compressed(folder / "data.npz", **arrays)
    return folder / "data.npz"


def idx(path, array):
    content = struct.pack(f">2x2B{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def mat(folder, **dataset):
    savemat(folder / "data.mat", {"dataset": dataset}, do_compression=True)
    return folder / "data.mat"


@pytest.mark.parametrize(
    "images",
    [
        IMAGES,
        IMAGES.reshape(9, 784).astype(">i4"),
        np.asfortranarray(IMAGES / 255),
        IMAGES[:, None],
        IMAGES[..., None].repeat(3, axis=3),
        (IMAGES[:, None] / 255).repeat(3, axis=1),
        255 - IMAGES,
    ],
)
def test_npz_images(tmp_path, images):
    assert_holds(read_labelled(npz(tmp_path, images=images, labels=LETTERS)), LETTERS)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (LETTERS.astype("S"), LETTERS),
        (NUMBERS[:, None].astype(float), NUMBERS),
        (np.eye(4)[NUMBERS], NUMBERS),
    ],
)
def test_npz_labels(tmp_path, labels, expected):
    assert_holds(read_labelled(npz(tmp_path, X=IMAGES, y=labels)), expected)


def test_noise_keeps_its_polarity(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, IMAGES.shape)
    assert_holds(read_labelled(npz(tmp_path, images=noise, labels=LETTERS)), LETTERS, noise)


def test_npz_with_two_parts(tmp_path):
    path = npz(tmp_path, x_train=IMAGES, y_train=NUMBERS, x_test=IMAGES[:2], y_test=NUMBERS[:2])
    train, test = read_parts(path)
    assert_holds(train, NUMBERS)
    assert_holds(test, NUMBERS[:2], IMAGES[:2])


@pytest.mark.parametrize(
    ("message", "arrays"),
    [
        ("pickled", {"images": IMAGES, "labels": LETTERS.astype(object)}),
        ("holds a, b", {"a": IMAGES, "b": LETTERS}),
        ("9 images but 8 labels", {"images": IMAGES, "labels": LETTERS[1:]}),
        ("no images", {"images": IMAGES[:0], "labels": LETTERS[:0]}),
        ("NaN", {"images": IMAGES * np.nan, "labels": LETTERS}),
        ("whole numbers", {"images": IMAGES, "labels": NUMBERS / 2}),
        ("empty label", {"images": IMAGES[:2], "labels": ["A", ""]}),
        ("UTF-8", {"images": IMAGES[:1], "labels": [b"\xff"]}),
        ("square", {"images": IMAGES[:, 0], "labels": LETTERS}),
    ],
)
def test_npz_refusals(tmp_path, message, arrays):
    with pytest.raises(GlyphmatchError, match=message):
        read_labelled(npz(tmp_path, **arrays))


@pytest.mark.parametrize(("limit", "value"), [("MAX_IMAGES", 8), ("MAX_BYTES", 1000)])
def test_limits(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(stored, limit, value)
    with pytest.raises(GlyphmatchError, match="limit"):
        read_labelled(npz(tmp_path, images=IMAGES, labels=LETTERS))


@pytest.mark.parametrize("form", ["npz", "mat", "idx"])
def test_truncated_files(tmp_path, form):
    idx(tmp_path / "labels.idx", NUMBERS)
    path = {
        "npz": npz(tmp_path, images=IMAGES, labels=NUMBERS),
        "mat": mat(tmp_path, images=COLUMN_MAJOR, labels=NUMBERS),
        "idx": idx(tmp_path / "images.idx.gz", IMAGES),
    }[form]
    whole = path.read_bytes()
    for length in (0, 3, 130, len(whole) // 2, len(whole) - 10):
        path.write_bytes(whole[:length])
        with pytest.raises(GlyphmatchError, match=path.name):
            read_labelled(path)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"),
        ("train-images.idx3-ubyte", "train-labels.idx1-ubyte"),
        ("Train-Images-idx3-ubyte", "train-labels-idx1-ubyte.gz"),
        ("images.idx", "labels.idx"),
    ],
)
def test_idx_finds_its_partner(tmp_path, images, labels):
    idx(tmp_path / "t10k-labels-idx1-ubyte", NUMBERS[::-1])
    for path in [idx(tmp_path / images, IMAGES), idx(tmp_path / labels, NUMBERS)]:
        assert_holds(read_labelled(path), NUMBERS)


def test_idx_without_labels(tmp_path):
    with pytest.raises(GlyphmatchError, match="file of labels beside it"):
        read_labelled(idx(tmp_path / "a-images-idx3-ubyte", IMAGES))


def test_emnist_idx_takes_the_mapping_beside_it(tmp_path):
    path = idx(tmp_path / "emnist-letters-train-images-idx3-ubyte", IMAGES.swapaxes(1, 2))
    idx(tmp_path / "emnist-letters-train-labels-idx1-ubyte", NUMBERS)
    assert_holds(read_labelled(path), np.array(list("ABC") * 3))
    (tmp_path / "emnist-letters-mapping.txt").write_text("1 76 108\n2 86 118\n3 90 122\n")
    assert_holds(read_labelled(path), LETTERS)


@pytest.mark.parametrize("key", ["LVZ", np.array(list("LVZ")), np.array(list("LVZ"), object)])
def test_matlab_with_a_key(tmp_path, key):
    path = mat(tmp_path, images=COLUMN_MAJOR / 1.0, labels=NUMBERS[:, None] / 1.0, key=key)
    assert_holds(read_labelled(path), LETTERS)


@pytest.mark.parametrize("images", [COLUMN_MAJOR.T, np.moveaxis(IMAGES, 0, 2)])
def test_matlab_with_images_along_the_last_dimension(tmp_path, images):
    assert_holds(read_labelled(mat(tmp_path, images=images, labels=NUMBERS)), NUMBERS)


@pytest.mark.parametrize("axis", [0, 2])
def test_matlab_with_as_many_images_as_pixels_on_a_side(tmp_path, axis):
    sample = load_dataset("mnist_sample")[0]
    cube = sample.take(np.argsort(sample.labels[:280], kind="stable")[::10])
    data = read_labelled(
        mat(tmp_path, images=np.moveaxis(cube.images, 0, axis), labels=cube.labels)
    )
    assert_holds(data, cube.labels, cube.images)


@pytest.mark.parametrize(
    "images", [COLUMN_MAJOR, COLUMN_MAJOR.T, IMAGES, np.moveaxis(IMAGES, 0, 2)]
)
def test_matlab_without_labels(tmp_path, images):
    np.testing.assert_array_equal(read_test(mat(tmp_path, images=images)).images, IMAGES)


def test_matlab_in_emnist_layout(tmp_path):
    path = mat(
        tmp_path,
        train={"images": COLUMN_MAJOR, "labels": NUMBERS},
        test={"images": COLUMN_MAJOR[:1], "labels": NUMBERS[:1]},
        mapping=np.array([[1, 76, 108], [2, 86, 118], [3, 90, 122]], np.uint8),
    )
    train, test = read_parts(path)
    assert_holds(train, LETTERS)
    assert_holds(test, LETTERS[:1], IMAGES[:1])


def test_matlab_damage_that_crashes_scipy(tmp_path):
    path = tmp_path / "data.mat"
    savemat(path, {"dataset": {"images": COLUMN_MAJOR, "labels": NUMBERS}})
    assert_holds(read_labelled(path), NUMBERS)
    pixels_tag = struct.pack("=II", 2, COLUMN_MAJOR.size)
    unknown_type = struct.pack("=II", 0, COLUMN_MAJOR.size)
    path.write_bytes(path.read_bytes().replace(pixels_tag, unknown_type))
    with pytest.raises(GlyphmatchError, match="damaged"):
        read_labelled(path)


def test_matlab_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    path = mat(tmp_path, images=np.zeros((9, 784)), labels=NUMBERS)
    monkeypatch.setattr(stored, "MAX_BYTES", 10 * path.stat().st_size)
    with pytest.raises(GlyphmatchError, match="limit"):
        read_labelled(path)


def test_matlab_refusals(tmp_path):
    with pytest.raises(GlyphmatchError, match="label 0 has no class name"):
        read_labelled(mat(tmp_path, images=COLUMN_MAJOR, labels=NUMBERS - 1, key="LVZ"))
    with pytest.raises(GlyphmatchError, match="holds dataset"):
        read_labelled(mat(tmp_path, pictures=COLUMN_MAJOR))
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM")
    with pytest.raises(GlyphmatchError, match="-v7"):
        read_labelled(tmp_path / "new.mat")


@pytest.mark.parametrize(
    "name", ["emnist-balanced-small.mat", "emnist-letters-test-first14800-images-idx3-ubyte.gz"]
)
def test_real_emnist_is_upright_and_named(data_dir, letters, name):
    data = read_labelled(data_dir / "letters" / name)
    capitals = data.take(np.flatnonzero(np.char.isupper(data.labels))[::7][:150])
    model = KNNClassifier().fit(letters[0][:3000], letters[1][:3000])
    assert model.score(capitals.images, capitals.labels) > 0.55


def class_folders(root):
    rng = np.random.default_rng(1)
    for name in "LVZ":
        (root / name).mkdir(parents=True)
        Image.fromarray(draw_symbol(name, rng)).save(root / name / "small.png")
        paper = 230 - draw_symbol(name, rng, 150) // 4 * 3
        Image.fromarray(np.pad(paper, ((9, 9), (60, 5)), "edge")).save(root / name / "PHOTO.JPG")
        Image.fromarray(paper).save(root / name / "no extension", "PNG")
    return root


def test_folder_of_any_sizes_and_polarities_with_stray_files(tmp_path, caplog):
    class_folders(tmp_path)
    for folder in (".git", "__MACOSX", "L/.ipynb_checkpoints", "empty"):
        (tmp_path / folder).mkdir()
    for stray in (".DS_Store", "L/._small.png", "L/Thumbs.db", "V/notes.txt", "V/m.samples.png"):
        (tmp_path / stray).write_text("stray")
    data = read_labelled(tmp_path)
    assert data.labels.tolist() == list("LLLVVVZZZ")
    assert data.images.shape == (9, 28, 28)
    assert KNNClassifier(normalise=True).fit(IMAGES, LETTERS).score(data.images, data.labels) == 1
    assert "notes.txt" in caplog.text
    assert "empty" in caplog.text


@pytest.mark.parametrize(
    ("names", "classes"),
    [(["0", "1", "10"], [0, 1, 10]), (["01", "1", "e\u0301"], ["01", "1", "\u00e9"])],
)
def test_folder_names(tmp_path, names, classes):
    for old, new in zip(sorted(class_folders(tmp_path).iterdir()), names, strict=True):
        old.rename(tmp_path / new)
    assert np.unique(read_labelled(tmp_path).labels).tolist() == classes


@pytest.mark.parametrize("side", [28, 45])
def test_folder_of_tiles(tmp_path, side):
    for number, (image, label) in enumerate(zip(*symbols(side=side), strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        Image.fromarray(255 - image if number % 2 else image).save(
            tmp_path / label / f"{number}.bmp"
        )
    data = read_labelled(tmp_path)
    assert KNNClassifier(normalise=True).fit(IMAGES, LETTERS).score(data.images, data.labels) == 1
    if side == 28:
        assert_holds(data, np.sort(LETTERS), IMAGES[np.argsort(LETTERS, kind="stable")])


def test_train_and_test_folders_are_parts_not_classes(tmp_path):
    class_folders(tmp_path / "Train")
    class_folders(tmp_path / "test")
    assert [set(part.labels) for part in read_parts(tmp_path)] == [set("LVZ")] * 2


def test_folder_refusals(tmp_path):
    with pytest.raises(GlyphmatchError, match="a folder for each class"):
        read_labelled(tmp_path)
    root = class_folders(tmp_path / "symbols")
    class_folders(tmp_path / "more symbols")
    with pytest.raises(GlyphmatchError, match="label is unclear"):
        read_labelled(tmp_path)
    (root / "V" / "broken.png").write_bytes(b"\x89PNG")
    with pytest.raises(GlyphmatchError, match=r"broken\.png"):
        read_labelled(root)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "CSV"), ("a.tar.gz", "Unpack"), ("a.h5", "savez"), ("a", "npz")],
)
def test_other_files_get_advice(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"PK\0")
    with pytest.raises(GlyphmatchError, match=message):
        read_labelled(tmp_path / name)


@pytest.mark.parametrize(
    "variables",
    [
        {"X": COLUMN_MAJOR, "y": NUMBERS},
        {"fea": COLUMN_MAJOR, "gnd": NUMBERS},
        {"data": IMAGES.reshape(9, 784).T, "label": NUMBERS},
        {
            "test": {"images": COLUMN_MAJOR[:2], "labels": NUMBERS[:2]},
            "validation": {"images": COLUMN_MAJOR[:3], "labels": NUMBERS[:3]},
            "training": {"images": np.moveaxis(IMAGES, 0, 2) / 255, "labels": NUMBERS},
        },
        {
            "XTest": COLUMN_MAJOR[:2],
            "YTest": NUMBERS[:2],
            "trainX": COLUMN_MAJOR,
            "trainY": NUMBERS,
        },
    ],
)
def test_matlab_variables_by_their_usual_names(tmp_path, variables):
    savemat(tmp_path / "data.mat", variables)
    train, *test = read_parts(tmp_path / "data.mat")
    assert_holds(train, NUMBERS)
    assert [len(part) for part in test] == [2] * (len(variables) > 2)


def test_two_sets_in_one_file_are_not_guessed_between(tmp_path):
    part = {"images": COLUMN_MAJOR, "labels": NUMBERS}
    with pytest.raises(GlyphmatchError, match="one pair of arrays"):
        read_labelled(mat(tmp_path, first=part, second=part))


@pytest.mark.parametrize(
    ("images", "labels", "other"),
    [
        ("k49-train-imgs.npz", "k49-train-labels.npz", "k49-test-labels.npz"),
        ("X_train.npy", "y_train.npy", "y_test.npy"),
    ],
)
def test_images_and_labels_in_two_files(tmp_path, images, labels, other):
    save = np.savez if images.endswith("z") else np.save
    for name, array in ((images, IMAGES), (labels, LETTERS), (other, LETTERS[::-1])):
        save(tmp_path / name, array)
    for name in (images, labels, ""):
        assert_holds(read_labelled(tmp_path / name), LETTERS)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_folder_of_idx_files(tmp_path, zipped):
    raw = tmp_path / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for part, count in (("train", 9), ("t10k", 2)):
        for ending in ("", ".gz"):
            idx(raw / f"{part}-images-idx3-ubyte{ending}", IMAGES[:count])
            idx(raw / f"{part}-labels-idx1-ubyte{ending}", NUMBERS[:count])
    path = shutil.make_archive(tmp_path / "all", "zip", raw.parent) if zipped else raw.parent
    train, test = read_parts(path)
    assert_holds(train, NUMBERS)
    assert_holds(test, NUMBERS[:2], IMAGES[:2])


def test_a_zip_of_class_folders_is_named_in_its_errors(tmp_path):
    root = class_folders(tmp_path / "in" / "symbols")
    assert len(read_labelled(shutil.make_archive(tmp_path / "a", "zip", root.parent))) == 9
    (root / "V" / "broken.png").write_bytes(b"\x89PNG")
    with pytest.raises(GlyphmatchError, match=r"a\.zip.symbols.V.broken\.png"):
        read_labelled(shutil.make_archive(tmp_path / "a", "zip", root.parent))


def test_a_zip_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    class_folders(tmp_path / "symbols")
    monkeypatch.setattr(stored, "MAX_BYTES", 1000)
    with pytest.raises(GlyphmatchError, match="limit"):
        read_labelled(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "symbols"))


def test_a_kaggle_folder_has_a_test_part_to_predict(tmp_path):
    rows = np.column_stack([NUMBERS, IMAGES.reshape(9, -1)])
    np.savetxt(tmp_path / "train.csv", rows, "%d", ",")
    np.savetxt(tmp_path / "test.csv", rows[:2, 1:], "%d", ",")
    (tmp_path / "sample_submission.csv").write_text("ImageId,Label\n1,0\n2,0\n")
    (train,) = read_parts(tmp_path)
    assert_holds(train, NUMBERS)
    assert read_test(tmp_path).names == ["1", "2"]


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        ([0, 1, 25], "A-Z", "ABZ"),
        ([1, 2, 26], "A-Z", "ABZ"),
        ([1, 2, 3], "1=A-Z", "ABC"),
        ([0, 10, 36], "0-9A-Z-", "0A-"),
        ([1, 2, 10], "1-90", [1, 2, 0]),
        ([0, 1, 2], "cat, dog,T-shirt", ["cat", "dog", "T-shirt"]),
        ([0, 1, 1], [",", "x"], ",xx"),
    ],
)
def test_class_names(tmp_path, labels, classes, expected):
    path = npz(tmp_path, images=IMAGES[:3], labels=labels)
    assert read_labelled(path, classes=classes).labels.tolist() == list(expected)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1, 2, 3], "at 0 or at 1"), ([0, 1, 26], "26 has no class name"), (list("LVZ"), "already")],
)
def test_class_names_that_do_not_fit(tmp_path, labels, message):
    with pytest.raises(GlyphmatchError, match=message):
        read_labelled(npz(tmp_path, images=IMAGES[:3], labels=labels), classes="A-Z")


def test_colour_is_kept_when_asked_for_and_really_there(tmp_path):
    tinted = IMAGES[..., None] * np.eye(3, dtype=np.uint8)[NUMBERS - 1, None, None]
    for number, (image, label) in enumerate(zip(tinted, LETTERS, strict=True)):
        (tmp_path / "tiles" / label).mkdir(exist_ok=True, parents=True)
        Image.fromarray(image).save(tmp_path / "tiles" / label / f"{number}.png")
    order = np.argsort(LETTERS, kind="stable")
    assert_holds(read_labelled(tmp_path / "tiles", colour=True), LETTERS[order], tinted[order])
    path = npz(tmp_path, images=tinted.transpose(0, 3, 1, 2), labels=LETTERS)
    assert_holds(read_labelled(path, colour=True), LETTERS, tinted)
    assert read_labelled(path).images.shape == IMAGES.shape
    path = npz(tmp_path, images=IMAGES[..., None].repeat(3, axis=3), labels=LETTERS)
    assert_holds(read_labelled(path, colour=True), LETTERS)


@pytest.mark.parametrize("widths", [(64, 64), (64, 200)])
def test_writing_in_colour_is_cut_out_and_keeps_its_inks_apart(widths, tmp_path):
    for width, pen, left in zip(widths, ((200, 0, 0), (0, 200, 0)), (2, 30), strict=True):
        paper = Image.new("RGB", (width, 64), (240, 235, 220))
        paper.paste(pen, (left, left), Image.fromarray(IMAGES[0]))
        (tmp_path / str(left)).mkdir()
        paper.save(tmp_path / str(left) / "scan.png")
    images = read_labelled(tmp_path, colour=True).images
    np.testing.assert_array_equal(images.max(axis=3), read_labelled(tmp_path).images)
    assert images.sum(axis=(1, 2)).argmin(axis=1).tolist() == [0, 1]


def test_the_test_part_never_stands_in_for_a_training_part_in_another_form(tmp_path):
    path = npz(tmp_path, train_set=IMAGES, train_lab=NUMBERS, x_test=IMAGES, y_test=NUMBERS)
    with pytest.raises(GlyphmatchError, match="but holds train_set"):
        read_labelled(path)
    path.unlink()
    table = np.c_[NUMBERS, IMAGES.reshape(9, 784)]
    np.savetxt(tmp_path / "test.csv", table[:3], "%d")
    np.savetxt(tmp_path / "digits.train", table, "%d")
    assert_holds(read_labelled(tmp_path), NUMBERS)
    (tmp_path / "test.csv").unlink()
    assert_holds(read_labelled(tmp_path), NUMBERS)


@pytest.mark.parametrize("name", ["train{}", "{}train"])
def test_partner_files_need_no_separator_in_their_names(name, tmp_path):
    np.save(tmp_path / name.format("X"), IMAGES)
    np.save(tmp_path / name.format("y"), NUMBERS)
    assert_holds(read_labelled(tmp_path), NUMBERS)


def test_exported_images_that_reach_their_edge_keep_their_pixels(tmp_path):
    coats = np.zeros((2, 28, 28), np.uint8)
    coats[:, :, 4:24] = np.random.default_rng(0).integers(90, 250, (2, 28, 20))
    for part in ("clothes_train", "clothes_test"):
        for label, coat in enumerate(coats):
            (tmp_path / part / str(label)).mkdir(parents=True)
            Image.fromarray(coat).save(tmp_path / part / str(label) / "coat.png")
    train, _ = read_parts(tmp_path)
    assert_holds(train, np.arange(2), coats)
