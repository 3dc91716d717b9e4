import numpy as np
import pytest
from search_cases import CASES, METRICS, assert_exact

from glyphmatch import Index

pytestmark = [
    pytest.mark.parametrize("backend", ["auto", "plain"]),
    pytest.mark.parametrize("metric", METRICS),
]


@pytest.mark.parametrize("case", CASES)
def test_route_equals_brute_force(case, metric, backend, device):
    references, queries, k = CASES[case]()
    index = Index(references, metric, device, backend=backend)
    assert_exact(index, references, queries, k)
    if device == "cpu":
        assert index.route == {"auto": "numba", "plain": "plain"}[backend]


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_batches_and_additions(seed, metric, backend, device):
    rng = np.random.default_rng(seed)
    count, width, levels = rng.integers(3, 700), rng.integers(1, 200), rng.choice([2, 4, 256])
    references = rng.integers(0, levels, (count, width), dtype=np.uint8)
    queries = rng.integers(0, levels, (rng.integers(1, 90), width), dtype=np.uint8)
    first, *later = np.split(references, np.sort(rng.integers(1, count, 3)))
    index = Index(first, metric, device, backend=backend)
    for rows in later:
        index.add(rows)
    assert_exact(index, references, queries, rng.integers(1, count), batch_size=rng.integers(1, 99))
