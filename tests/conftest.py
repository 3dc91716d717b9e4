import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import torch


def pytest_collection_modifyitems(items):
    if not torch.cuda.is_available():
        for item in items:
            if item.get_closest_marker("cuda"):
                item.add_marker(pytest.mark.skip(reason="needs a CUDA GPU"))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("GLYPHMATCH_TEST_DATA")
    if not folder:
        pytest.skip("GLYPHMATCH_TEST_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def mnist(data_dir):
    """(training images, training labels, test images, test labels)."""

    def read(name, header):
        packed = (data_dir / "MNIST" / "raw" / f"{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return (
        read("train-images-idx3", 16).reshape(-1, 28, 28),
        read("train-labels-idx1", 8),
        read("t10k-images-idx3", 16).reshape(-1, 28, 28),
        read("t10k-labels-idx1", 8),
    )


@pytest.fixture(scope="session")
def letters(data_dir):
    """(training images, training labels, test images, test labels)."""
    train, test = (np.load(data_dir / "letters" / f"{part}.npz") for part in ("train", "test"))
    return train["images"], train["labels"], test["images"], test["labels"]
