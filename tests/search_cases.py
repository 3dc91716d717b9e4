"""Seeded inputs that every search route must answer like an int64 brute force."""

import numpy as np

METRICS = ("match", "l1", "l2")


def brute_force(references, queries, metric, k):
    references = np.asarray(references).astype(np.int64)
    term = {"match": lambda gaps: gaps != 0, "l1": np.abs, "l2": np.square}[metric]
    distances = np.array(
        [term(references - query).sum(axis=1) for query in np.asarray(queries).astype(np.int64)]
    )
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1), rows


def assert_exact(index, references, queries, k, **options):
    distances, rows = index.search(queries, k, **options)
    expected_distances, expected_rows = brute_force(references, queries, index.metric, k)
    np.testing.assert_array_equal(distances.cpu().numpy(), expected_distances)
    np.testing.assert_array_equal(rows.cpu().numpy(), expected_rows)


def _drawn(references, queries, width, k, values=range(256)):
    rng = np.random.default_rng([references, queries, width, k])
    rows = rng.choice(np.array(values, np.uint8), (references + queries, width))
    return rows[:references], rows[references:], k


def _black_against_white(width):
    rows = np.repeat(np.array([[0], [255], [0], [255], [127]], np.uint8), width, axis=1)
    return rows, np.tile(rows, (4, 1)), 5


def _non_contiguous():
    references, queries, k = _drawn(90, 40, 70, 4)
    return references[::-2, ::2], np.asfortranarray(queries[:, ::2]), k


def _queries_above_the_references():
    references, _, k = _drawn(70, 1, 45, 3, range(4))
    return references, _drawn(1, 19, 45, 3, range(9))[1], k


def _nearer_and_nearer():
    references = np.repeat(np.arange(255, -1, -1, dtype=np.uint8)[:, None], 9, axis=1)
    return references, references[-20:], 7


# name -> function that gives (references, queries, k)
CASES = {
    "one row": lambda: _drawn(1, 1, 1, 1),
    "one reference": lambda: _drawn(1, 21, 5, 1),
    "one query": lambda: _drawn(301, 1, 131, 3),
    "odd shapes": lambda: _drawn(263, 37, 67, 5),
    "mnist width": lambda: _drawn(150, 35, 784, 1),
    "pair codes": lambda: _drawn(333, 35, 392, 28, range(4)),
    "many ties": lambda: _drawn(300, 33, 3, 17, range(2)),
    "all equal": lambda: _drawn(200, 18, 20, 6, [9]),
    "k is all": lambda: _drawn(141, 17, 33, 141),
    "saturating values": lambda: _drawn(99, 20, 260, 2, [0, 127, 128, 255]),
    "black against white": lambda: _black_against_white(1100),
    "widest rows": lambda: _black_against_white(32_768),
    "non-contiguous": _non_contiguous,
    "queries above the references": _queries_above_the_references,
    "nearer and nearer": _nearer_and_nearer,
}
