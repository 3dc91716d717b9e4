import numpy as np
import pytest
import torch
from cuda_baselines import BASELINES
from cuda_search import shortfalls
from search_cases import METRICS, brute_force


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("metric", METRICS)
def test_baselines_find_the_nearest(metric, k, device):
    levels = 4 if metric == "match" else 256
    rows = np.random.default_rng(0).integers(0, levels, (64, 48), dtype=np.uint8)
    expected, _ = brute_force(rows[:40], rows[40:], metric, k)
    references, queries = torch.from_numpy(rows).to(device).split([40, 24])
    for baseline in BASELINES[metric]:
        # Some CPUs saturate int8 products.
        if device == "cuda" or baseline.name != "int8 product":
            found = baseline.build(references)(queries, k)
            np.testing.assert_allclose(found.cpu(), expected, rtol=0.01, err_msg=baseline.name)


def test_only_exact_baselines_set_the_target():
    assert shortfalls(1, [(3, True), (2, False)], 3) == []
    assert shortfalls(1, [(2, True), (0.5, False)], 3) == [
        "2.0x the fastest exact baseline, not 3x",
        "an inexact baseline is faster",
    ]
