"""Small generated datasets in the published layouts, and ways to keep downloads on loopback."""

import gzip

import numpy as np

from glyphmatch.data.labelled import LabelledImages


def idx_bytes(array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(np.uint8).tobytes()


def noisy_classes(labels, each, seed, side=28, flips=0.05):
    """A fixed random pattern for each label, with some pixels flipped in each image."""
    patterns = np.random.default_rng(0).random((len(labels), side, side)) < 0.3
    generator = np.random.default_rng(seed)
    classes = generator.permutation(len(labels) * each) % len(labels)
    ink = patterns[classes] ^ (generator.random((len(classes), side, side)) < flips)
    return LabelledImages(ink.astype(np.uint8) * 255, np.array(labels)[classes])


def idx_files(parts):
    """{file name: zipped content} for {prefix: LabelledImages}."""
    return {
        f"{prefix}-{kind}-ubyte.gz": gzip.compress(idx_bytes(array), 1)
        for prefix, data in parts.items()
        for kind, array in (("images-idx3", data.images), ("labels-idx1", data.labels))
    }


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def save_npz(path, data):
    np.savez(path, images=data.images, labels=data.labels)
    return path


def forbid_downloads(monkeypatch):
    def fetch(download, folder):
        raise AssertionError(f"A test tried to download {download.name}.")

    monkeypatch.setattr("glyphmatch.data.named.fetch", fetch)
