"""Other exact searches, each with the best settings that we found.

A peer takes references and a metric, and returns a function from queries and k to row numbers.
It uses as many threads as torch does.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from inputs import Bytes
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from glyphmatch._utils.threads import blocks, run_all

Indices = NDArray[np.integer]
Search = Callable[[Bytes, int], Indices]
Peer = Callable[[Bytes, str], Search]

_QUERY_BLOCK = 256


def faiss_flat(references: Bytes, metric: str) -> Search:
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    if metric == "match":
        encode = _equidistant_bits(references)
        index = faiss.IndexBinaryFlat(8 * encode(references[:1]).shape[1])
    else:
        kind = faiss.METRIC_L1 if metric == "l1" else faiss.METRIC_L2
        encode, index = _floats, faiss.IndexFlat(references.shape[1], kind)
    index.add(encode(references))
    return lambda queries, k: index.search(encode(queries), k)[1]


def numkong_packed(references: Bytes, metric: str) -> Search:
    import numkong

    if metric == "match":
        encode, compare = _equidistant_bits(references), numkong.hammings_packed
        pack = lambda rows: numkong.hammings_pack(rows, dtype="uint1")  # noqa: E731
    else:
        encode, compare, pack = _signed, numkong.euclideans_packed, numkong.dots_pack
    # Parts that stay in cache are a quarter faster than one whole matrix.
    parts = [pack(encode(references[part])) for part in blocks(len(references), 1024)]

    def distances(queries: Bytes) -> Iterator[NDArray]:
        rows = encode(queries)
        return (np.asarray(compare(rows, part)) for part in parts)

    return partial(_select_in_blocks, distances)


def numpy_product(references: Bytes, metric: str) -> Search:
    stored = _floats(references) - 128
    half_norms = np.einsum("ij,ij->i", stored, stored) / 2

    def distances(queries: Bytes) -> Iterator[NDArray]:
        rows = _floats(queries) - 128
        for part in blocks(len(stored), 4096):
            products = rows @ stored[part].T
            yield np.subtract(half_norms[part], products, out=products)

    def search(queries: Bytes, k: int) -> Indices:
        if len(queries) <= _QUERY_BLOCK:
            return _select_in_blocks(distances, queries, k)
        with threadpool_limits(1, "blas"):
            return _select_in_blocks(distances, queries, k)

    return search


def sklearnex_brute(references: Bytes, metric: str) -> Search:
    from sklearnex.neighbors import NearestNeighbors

    power = 1 if metric == "l1" else 2
    model = NearestNeighbors(algorithm="brute", p=power, n_jobs=torch.get_num_threads())
    model.fit(_floats(references))
    return lambda queries, k: model.kneighbors(_floats(queries), k, return_distance=False)


def opencv_brute(references: Bytes, metric: str) -> Search:
    """The routine behind BFMatcher, without its Python object for each match."""
    import cv2

    cv2.setNumThreads(torch.get_num_threads())
    return lambda queries, k: cv2.batchDistance(
        queries, references, cv2.CV_32S, normType=cv2.NORM_L1, K=k
    )[1]


_PEERS: dict[str, tuple[str, Peer, tuple[str, ...]]] = {
    "faiss": ("faiss", faiss_flat, ("match", "l1", "l2")),
    "NumKong": ("numkong", numkong_packed, ("match", "l2")),
    "NumPy": ("numpy", numpy_product, ("l2",)),
    "sklearnex": ("sklearnex", sklearnex_brute, ("l1", "l2")),
    "OpenCV": ("cv2", opencv_brute, ("l1",)),
}


def installed_peers(metric: str) -> dict[str, Peer]:
    return {
        name: peer
        for name, (module, peer, metrics) in _PEERS.items()
        if metric in metrics and find_spec(module)
    }


def share_right(
    references: Bytes, queries: Bytes, metric: str, rows: Indices, exact: NDArray
) -> float:
    """Of the first 200 queries, the share whose rows lie at the exact distances, in any order."""
    term = {"match": np.not_equal, "l1": lambda a, b: abs(a - b), "l2": lambda a, b: (a - b) ** 2}
    right = [
        np.array_equal(np.sort(term[metric](references[found], query).sum(axis=1)), distances)
        for query, found, distances in zip(queries[:200].astype(int), rows, exact, strict=False)
    ]
    return float(np.mean(right))


def _floats(rows: Bytes) -> NDArray[np.float32]:
    return rows.astype(np.float32)


def _signed(rows: Bytes) -> NDArray[np.int8]:
    return (rows ^ 128).view(np.int8)


def _equidistant_bits(references: Bytes) -> Callable[[Bytes], Bytes]:
    """Bits in which any two unequal codes differ equally often: (a, b, a xor b) for a pair."""
    masks = range(1, 1 << max(1, int(references.max()).bit_length()))

    def encode(rows: Bytes) -> Bytes:
        bits = [np.packbits(np.bitwise_count(rows & mask) & 1, axis=1) for mask in masks]
        packed = np.concatenate(bits, axis=1)
        return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))

    return encode


def _select_in_blocks(
    distances: Callable[[Bytes], Iterator[NDArray]], queries: Bytes, k: int
) -> Indices:
    """`distances` yields a block of queries' distances to one part of the references at a time."""
    found = np.empty((len(queries), k), np.int64)

    def search(block: slice) -> None:
        select = _nearest_one if k == 1 else partial(_nearest_few, k=k)
        found[block] = select(distances(queries[block]))

    run_all(search, blocks(len(queries), _QUERY_BLOCK))
    return found


def _nearest_one(parts: Iterator[NDArray]) -> Indices:
    rows, values, start = [], [], 0
    for part in parts:
        nearest = part.argmin(axis=1)
        rows.append(nearest + start)
        values.append(part[np.arange(len(part)), nearest])
        start += part.shape[1]
    return np.take_along_axis(np.array(rows), np.argmin(values, axis=0)[None], axis=0).T


def _nearest_few(parts: Iterator[NDArray], k: int) -> Indices:
    found = []
    for values in np.concatenate(list(parts), axis=1):
        # NumPy's partition of values is vectorised, and faster than that of indices.
        near = np.flatnonzero(values <= np.partition(values, k - 1)[k - 1])
        found.append(near[np.argsort(values[near], kind="stable")[:k]])
    return np.array(found)
