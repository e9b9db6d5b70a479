"""Concordance by sorting, against every pair counted one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svybayes.numerics.concordance import Pairs


def check(pairs, comparable, rng):
    scores, weights = (
        rng.integers(6, size=len(comparable)) / 10,
        rng.lognormal(size=len(comparable)),
    )
    wins = comparable * (np.sign(scores[:, None] - scores) + 1) / 2

    def share(w):
        return w @ wins @ w / (w @ comparable @ w)

    slopes = [
        (share(weights + 1e-6 * step) - share(weights)) / 1e-6 for step in np.eye(len(scores))
    ]
    assert_allclose(pairs.value(scores, weights), share(weights))
    assert_allclose(pairs.influence(scores, weights), slopes, atol=1e-7)


@pytest.mark.parametrize("levels", [2, 5])
def test_outcomes(levels):
    rng = np.random.default_rng(levels)
    y = rng.integers(levels, size=80) * 1.0
    check(Pairs.of_outcomes(y), y[:, None] > y, rng)


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("strata", [1, 3])
def test_times_with_ties_late_entries_and_strata(late, strata):
    rng, n = np.random.default_rng(strata), 120
    time, event, own = (
        rng.integers(1, 25, n) * 1.0,
        rng.random(n) < 0.6,
        rng.integers(strata, size=n),
    )
    entry = np.floor(time * rng.random(n)) if late else np.full(n, -np.inf)
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    comparable = event[:, None] & outlasts & (entry < time[:, None]) & (own == own[:, None])
    check(Pairs.of_times(entry, time, event, own), comparable, rng)


def test_no_pair_gives_no_value():
    assert np.isnan(Pairs.of_outcomes(np.ones(5)).value(np.arange(5.0), np.ones(5)))
