import numpy as np
import pytest

from glyphmatch.search.cpu.pairwise import pairwise_squared_distances


@pytest.mark.parametrize("shape", [(2, 1), (1, 5), (3, 2), (37, 784), (70, 1025), (5, 32768)])
def test_pairwise_distances_are_exact(shape):
    rng = np.random.default_rng(0)
    rows = rng.choice(np.array([0, 127, 128, 255], np.uint8), shape)
    rows[0], rows[-1] = 0, 255
    chosen = rng.permutation(len(rows))
    expected = np.square(rows[chosen, None].astype(int) - rows[chosen]).sum(axis=2)
    found = pairwise_squared_distances(rows, chosen)
    np.testing.assert_array_equal(found[: len(rows), : len(rows)], expected)


def test_pairwise_distances_are_exact_where_narrow_products_just_fit_or_overflow():
    levels = np.random.default_rng(0).choice([0, 127, 128, 129, 255], 90)
    rows = np.repeat(levels.astype(np.uint8)[:, None], 33, axis=1)
    found = pairwise_squared_distances(rows, np.arange(90))
    np.testing.assert_array_equal(found[:90, :90], 33 * (levels[:, None] - levels) ** 2)
