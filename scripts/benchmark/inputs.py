"""Rows to search."""

from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray

from glyphmatch.data.named import load_dataset
from glyphmatch.embeddings.registry import make_embedding

Bytes = NDArray[np.uint8]


def mnist(data_dir: str | None) -> tuple[Bytes, Bytes]:
    """(training images, test images)."""
    train, test = load_dataset("mnist", data_dir)
    return train.images, test.images


def shifted(images: Bytes, count: int) -> Bytes:
    """`count` images: these, then copies moved by one pixel each way, then by two, and so on."""
    moves = sorted(product(range(-9, 10), repeat=2), key=lambda move: np.hypot(*move))
    copies = [np.roll(images, move, axis=(1, 2)) for move in moves[: -(-count // len(images))]]
    return np.concatenate(copies)[:count]


def embedded(
    name: str, references: Bytes, queries: Bytes, tuple_size: int = 2
) -> tuple[Bytes, Bytes]:
    embedding = make_embedding(name, tuple_size=tuple_size)
    train, test = torch.tensor(references), torch.tensor(queries)
    embedding.fit(train)
    return embedding(train).numpy(), embedding(test).numpy()


def rows_for(metric: str, references: Bytes, queries: Bytes) -> tuple[Bytes, Bytes]:
    """Pair codes for match, and pixels otherwise."""
    return embedded("pairs" if metric == "match" else "pixels", references, queries)
