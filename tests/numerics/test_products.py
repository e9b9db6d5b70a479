import numpy as np
import pytest
from numpy.testing import assert_allclose

from svybayes.numerics.products import outer_sums


@pytest.mark.parametrize("size", [1, 50, 40_000])
def test_sums_by_group_are_those_of_a_loop(size):
    rng = np.random.default_rng(size)
    values, weights = rng.normal(size=(size + 9, 3)), rng.normal(size=size + 9)
    rows, groups = rng.permutation(size + 9)[:size], rng.geometric(0.1, size).clip(0, 299)
    members = (rows[groups == g] for g in range(300))
    expected = [values[own].T * weights[own] @ values[own] for own in members]
    assert_allclose(outer_sums(values, weights, groups, 300, rows), expected, atol=1e-10)
