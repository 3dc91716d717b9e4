import pickle

import numpy as np
import pytest
import torch
from search_cases import CASES, METRICS, assert_exact

from glyphmatch import GlyphmatchError, Index

ROWS = np.arange(24, dtype=np.uint8).reshape(6, 4)


@pytest.mark.parametrize("metric", METRICS)
def test_the_default_route_is_the_fast_one(metric):
    assert Index(ROWS, metric).route == "numba"
    assert Index(ROWS, metric, backend="plain").route == "plain"


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_the_index_keeps_its_own_copy(convert):
    rows = convert(np.arange(128, dtype=np.uint8).reshape(2, 64))
    index = Index(rows)
    index.add(rows)
    rows[:] = 0
    assert index.references.tolist() == np.arange(128).reshape(2, 64).tolist() * 2


@pytest.mark.parametrize(
    "form",
    [
        ROWS.tolist(),
        ROWS.reshape(6, 1, 2, 2),
        ROWS.astype(np.float16),
        ROWS.astype(">i4"),
        ROWS.astype(np.uint16),
        ROWS[::-1].copy()[::-1],
        torch.tensor(ROWS.T.copy()).T,
        torch.tensor(ROWS).float().requires_grad_(),
    ],
)
def test_any_array_of_whole_numbers_will_do(form):
    distances, rows = Index(form, "l1").search(form, 1)
    assert distances.dtype == rows.dtype == torch.int64
    assert rows.flatten().tolist() == list(range(6))
    assert Index(form).references.tolist() == ROWS.tolist()


def test_no_queries_and_no_new_rows():
    index = Index(ROWS)
    index.add(ROWS[:0])
    assert len(index) == 6
    assert [part.shape for part in index.search(ROWS[:0], 2)] == [(0, 2), (0, 2)]


def test_progress_counts_every_query():
    counts = []
    Index(ROWS).search(ROWS, batch_size=4, progress=counts.append)
    assert counts == [4, 2]


def test_an_index_survives_pickling():
    references, queries, k = CASES["odd shapes"]()
    assert_exact(pickle.loads(pickle.dumps(Index(references, "l1"))), references, queries, k)


@pytest.mark.parametrize("backend", ["auto", "plain"])
@pytest.mark.parametrize("metric", METRICS)
def test_the_callers_torch_modes_change_no_answer(metric, backend, device):
    references, queries, k = CASES["saturating values"]()
    with torch.autocast(device), torch.inference_mode():
        index = Index(references[:50], metric, device, backend=backend)
        index.add(references[50:60])
        assert_exact(index, references[:60], queries, k)
    index.add(references[60:])
    assert_exact(index, references, queries, k)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Index(ROWS).search(ROWS, 0), "k must be"),
        (lambda: Index(ROWS).search(ROWS, 1.5), "k must be"),
        (lambda: Index(ROWS).search(ROWS, 7), "more than the 6"),
        (lambda: Index(ROWS).search(ROWS, batch_size=0), "batch_size"),
        (lambda: Index(ROWS).search(ROWS[:, :3]), "3 columns"),
        (lambda: Index(ROWS).search(ROWS[0]), "shape"),
        (lambda: Index(ROWS).add(ROWS[:, :3]), "3 columns"),
        (lambda: Index(ROWS[:0]), "at least one"),
        (lambda: Index(ROWS * np.nan), "NaN"),
        (lambda: Index([[1e200]]), "scale them down"),
        (lambda: Index(ROWS, "l1", p=3), "minkowski"),
        (lambda: Index(ROWS, "minkowski", p=0), "positive"),
        (lambda: Index([[1, 2], [3]]), "equal size"),
        (lambda: Index([["a"]]), "numbers"),
        (lambda: Index(ROWS, "jaccard"), "match, l1, l2"),
        (lambda: Index(ROWS, backend="fast"), "auto, plain"),
        (lambda: Index(ROWS, device="gpu"), "device must be"),
        (lambda: Index(ROWS, device="cuda:99"), "cuda:99"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(GlyphmatchError, match=words):
        mistake()
