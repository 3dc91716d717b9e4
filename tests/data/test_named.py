import bz2
import gzip
import hashlib
import io
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from dataset_files import idx_files, noisy_classes, write_files
from torchvision import datasets

from glyphmatch import GlyphmatchError
from glyphmatch.data import download
from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.named import load_dataset

TRAIN, TEST = noisy_classes(range(10), 3, seed=1), noisy_classes(range(10), 2, seed=2)
LETTERS = noisy_classes(range(1, 27), 1, seed=3)
MNIST = idx_files({"train": TRAIN, "t10k": TEST})
IMAGES = "train-images-idx3-ubyte.gz"


def emnist_archive():
    archive = io.BytesIO()
    parts = {"emnist-letters-train": LETTERS, "emnist-letters-test": LETTERS}
    parts |= {"emnist-digits-train": TRAIN, "emnist-digits-test": TEST}
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
        for name, content in idx_files(parts).items():
            files.writestr(f"gzip/{name}", content)
    return archive.getvalue()


def usps_file(seed):
    values = np.random.default_rng(seed).uniform(-1, 1, (10, 256))
    lines = (
        f"{label} " + "".join(f"{place}:{value:.6f} " for place, value in enumerate(row, 1))
        for label, row in enumerate(values, 1)
    )
    return bz2.compress("\n".join(lines).encode())


PUBLISHED = MNIST | {
    "gzip.zip": emnist_archive(),
    "usps.bz2": usps_file(0),
    "usps.t.bz2": usps_file(1),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, name = self.path.split("/")[-2:]
        self.server.requests.append(name)
        content, fault = PUBLISHED[name], self.server.faults.get(mirror)
        if fault == "missing":
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if fault == "stalled":
            return self.server.closing.wait()
        sent = {"interrupted": content[:20], "corrupt": content[::-1]}.get(fault, content)
        return self.wfile.write(sent)

    def log_message(self, *arguments):
        pass


def point_mirrors_at(monkeypatch, port):
    def md5(name):
        return hashlib.md5(PUBLISHED[name]).hexdigest()

    first, second = (f"http://127.0.0.1:{port}/{mirror}/" for mirror in ("first", "second"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for dataset in (datasets.MNIST, datasets.FashionMNIST):
        monkeypatch.setattr(dataset, "mirrors", [first, second])
        monkeypatch.setattr(dataset, "resources", [(name, md5(name)) for name in MNIST])
    monkeypatch.setattr(datasets.EMNIST, "url", f"{first}gzip.zip")
    monkeypatch.setattr(datasets.EMNIST, "md5", md5("gzip.zip"))
    usps = {"train": "usps.bz2", "test": "usps.t.bz2"}
    usps = {part: [first + name, name, md5(name)] for part, name in usps.items()}
    monkeypatch.setattr(datasets.USPS, "split_list", usps)


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults, server.closing = [], {}, threading.Event()
        # torchvision drops its first connection to each file unread.
        server.handle_error = lambda *arguments: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        point_mirrors_at(monkeypatch, server.server_port)
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def offline(server, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        point_mirrors_at(monkeypatch, not_listening.getsockname()[1])
        yield


def assert_is_mnist(parts):
    for found, expected in zip(parts, (TRAIN, TEST), strict=True):
        assert np.array_equal(found.images, expected.images)
        assert np.array_equal(found.labels, expected.labels)


def test_the_first_use_downloads_and_the_second_does_not(tmp_path, server):
    assert_is_mnist(load_dataset("mnist", tmp_path))
    assert set(server.requests) == set(MNIST)
    server.requests.clear()
    assert_is_mnist(load_dataset("mnist", tmp_path))
    assert server.requests == []


def test_the_default_folder_is_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    train, _ = load_dataset("fashion_mnist")
    assert (tmp_path / "glyphmatch" / "FashionMNIST" / "raw" / IMAGES).is_file()
    assert np.array_equal(np.unique(train.labels, return_inverse=True)[1], TRAIN.labels)
    assert "9 Ankle boot" in train.labels


@pytest.mark.parametrize("zipped", [True, False])
def test_files_are_read_in_place_and_nothing_is_written(tmp_path, server, zipped):
    files = MNIST if zipped else {name[:-3]: gzip.decompress(data) for name, data in MNIST.items()}
    write_files(tmp_path / "MNIST" / "raw", files)
    before = set(tmp_path.rglob("*"))
    assert_is_mnist(load_dataset("mnist", tmp_path))
    assert set(tmp_path.rglob("*")) == before
    assert server.requests == []


@pytest.mark.parametrize("fault", ["interrupted", "corrupt", "missing", "stalled"])
def test_a_failed_download_leaves_no_file_and_the_next_try_works(
    tmp_path, server, monkeypatch, fault
):
    server.faults = {"first": fault, "second": fault}
    with monkeypatch.context() as patch:
        patch.setattr(download, "TIMEOUT_SECONDS", 0.1)
        with pytest.raises(GlyphmatchError, match=f"could not be downloaded.*{IMAGES}"):
            load_dataset("mnist", tmp_path)
    assert not list(tmp_path.rglob("*ubyte*"))
    server.faults = {"first": "corrupt"}
    assert_is_mnist(load_dataset("mnist", tmp_path))


@pytest.mark.parametrize("name", [IMAGES, IMAGES[:-3]])
def test_only_the_damaged_file_is_fetched_again(tmp_path, server, name):
    whole = MNIST[IMAGES] if name == IMAGES else gzip.decompress(MNIST[IMAGES])
    others = {file: content for file, content in MNIST.items() if file != IMAGES}
    write_files(tmp_path / "MNIST" / "raw", others | {name: whole[:-100]})
    assert_is_mnist(load_dataset("mnist", tmp_path))
    assert set(server.requests) == {IMAGES}


def test_offline_the_error_says_which_files_go_where(tmp_path, offline):
    with pytest.raises(GlyphmatchError) as caught:
        load_dataset("mnist", tmp_path)
    message = str(caught.value)
    assert all(name in message for name in MNIST)
    assert str(tmp_path / "MNIST" / "raw") in message
    assert "\n" not in message


def test_offline_a_damaged_file_is_named_and_kept(tmp_path, offline):
    write_files(tmp_path / "MNIST" / "raw", MNIST | {IMAGES: MNIST[IMAGES][:50]})
    with pytest.raises(GlyphmatchError, match=f"{IMAGES} is cut short or damaged, and mnist"):
        load_dataset("mnist", tmp_path)
    assert (tmp_path / "MNIST" / "raw" / IMAGES).read_bytes() == MNIST[IMAGES][:50]


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GlyphmatchError, match="name another data_dir"):
        load_dataset("mnist", tmp_path / "file")


def test_simultaneous_first_uses_download_once(tmp_path, server):
    load_dataset("mnist", tmp_path / "alone")
    alone = sorted(server.requests)
    server.requests.clear()
    with ThreadPoolExecutor(4) as pool:
        for parts in pool.map(load_dataset, ["mnist"] * 4, [tmp_path] * 4):
            assert_is_mnist(parts)
    assert sorted(server.requests) == alone


def test_files_of_different_lengths_are_refused(tmp_path):
    mixed = LabelledImages(TRAIN.images, TEST.labels)
    write_files(tmp_path / "MNIST" / "raw", idx_files({"train": mixed, "t10k": TEST}))
    with pytest.raises(GlyphmatchError, match="do not belong together"):
        load_dataset("mnist", tmp_path)


def test_emnist_is_upright_lettered_and_one_download_serves_every_subset(tmp_path, server):
    write_files(tmp_path / "EMNIST" / "raw", {"gzip.zip": PUBLISHED["gzip.zip"][:500]})
    train, _ = load_dataset("emnist_letters", tmp_path)
    assert np.array_equal(train.images, LETTERS.images.transpose(0, 2, 1))
    assert train.labels.tolist() == [chr(ord("A") + label - 1) for label in LETTERS.labels]
    server.requests.clear()
    assert np.array_equal(load_dataset("emnist_digits", tmp_path)[1].labels, TEST.labels)
    assert server.requests == []


def test_nists_own_letters_come_out_upright_and_named(tmp_path, data_dir, letters):
    files = {
        f"emnist-letters-{part}-{kind}-ubyte.gz": path.read_bytes()
        for part in ("train", "test")
        for kind in ("images-idx3", "labels-idx1")
        for path in data_dir.glob(f"letters/emnist-letters-test-*-{kind}-ubyte.gz")
    }
    write_files(tmp_path / "EMNIST" / "raw", files)
    _, test = load_dataset("emnist_letters", tmp_path)
    upright = set(zip(map(bytes, letters[0]), letters[1], strict=True))
    assert len(upright & set(zip(map(bytes, test.images), test.labels, strict=True))) > 5_000


@pytest.mark.parametrize("subset", ["balanced", "byclass"])
def test_emnist_class_names_are_torchvisions(tmp_path, subset):
    names = datasets.EMNIST.classes_split_dict[subset]
    data = noisy_classes(range(len(names)), 1, seed=0)
    parts = {f"emnist-{subset}-{part}": data for part in ("train", "test")}
    write_files(tmp_path / "EMNIST" / "raw", idx_files(parts))
    train, _ = load_dataset(f"emnist_{subset}", tmp_path)
    assert train.labels.tolist() == [names[label] for label in data.labels]


def test_usps_is_repaired_and_read_as_torchvision_reads_it(tmp_path):
    write_files(tmp_path, {"usps.bz2": PUBLISHED["usps.bz2"][:200], "usps.t.bz2": b""})
    for part, is_train in zip(load_dataset("usps", tmp_path), (True, False), strict=True):
        expected = datasets.USPS(tmp_path, train=is_train)
        assert np.array_equal(part.images, expected.data)
        assert part.labels.tolist() == expected.targets


def test_the_sample_is_a_stratified_draw_from_each_part_of_mnist(mnist):
    wholes = (mnist[:2], mnist[2:])
    for part, (images, labels), size in zip(
        load_dataset("mnist_sample"), wholes, (10_000, 2_000), strict=True
    ):
        assert part.images.shape == (size, 28, 28)
        shares = np.bincount(labels) * size / len(labels)
        assert np.abs(np.bincount(part.labels) - shares).max() < 1
        label_of = dict(zip(map(bytes, images), labels, strict=True))
        assert [label_of[bytes(image)] for image in part.images] == part.labels.tolist()
