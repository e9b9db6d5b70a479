from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from svybayes.adjust import Quantities, pool, total_covariance
from svybayes.adjust.draws import draw
from svybayes.adjust.rubin import pooled_df

ESTIMATES = np.array([1.0, 1.9, 0.4, 1.3, 0.8])
VARIANCES = np.array([0.5, 0.4, 0.6, 0.55, 0.45])
M, DF, DRAWS = 5, 20, 8000


@pytest.fixture
def pooled(sandwich_of):
    rng, parts = np.random.default_rng(1), []
    for estimate, variance in zip(ESTIMATES, VARIANCES, strict=True):
        sandwich = sandwich_of(np.eye(1) / 10, np.eye(1) * variance, estimate, DF)
        found = Quantities.of(sandwich.centre, sandwich.root, sandwich)
        parts.append(replace(found, drawn=draw(sandwich, DRAWS, rng)))
    return pool(parts, rng)


def textbook():
    between = (1 + 1 / M) * ESTIMATES.var(ddof=1)
    total = VARIANCES.mean() + between
    return total, total**2 / (VARIANCES.mean() ** 2 / DF + between**2 / (M - 1))


def test_rubins_variance_and_satterthwaites_df(pooled):
    total, df = textbook()
    assert pooled.estimate.item() == pytest.approx(ESTIMATES.mean())
    assert pooled.design_variance.item() == pytest.approx(total)
    assert pooled.df.item() == pytest.approx(df, abs=0.05)
    assert pooled.effective_df.item() == pytest.approx(df, abs=0.05)


def test_pooled_draws_follow_rubins_t(pooled):
    total, df = textbook()
    t = (pooled.drawn.tailed - ESTIMATES.mean()) / np.sqrt(total)
    for p in (0.025, 0.5, 0.9):
        error = np.sqrt(p * (1 - p) / (M * DRAWS))
        assert (t < stats.t.ppf(p, df)).mean() == pytest.approx(p, abs=4 * error)


def test_the_covariance_of_one_quantity_is_rubins():
    covariance, df = total_covariance(ESTIMATES[:, None], VARIANCES[:, None, None], DF)
    assert covariance.item() == pytest.approx(textbook()[0])
    assert df == pytest.approx(textbook()[1], abs=0.05)


def test_a_vector_has_the_average_relative_increase():
    estimates = np.column_stack([ESTIMATES, ESTIMATES[::-1] ** 2])
    within = np.array([[0.5, 0.1], [0.1, 2.0]])
    increase = (1 + 1 / M) * np.trace(np.cov(estimates.T) @ np.linalg.inv(within)) / 2
    covariance, _ = total_covariance(estimates, np.array([within] * M), DF)
    np.testing.assert_allclose(covariance, (1 + increase) * within)


@pytest.mark.parametrize("m", [5, 20])
@pytest.mark.parametrize("missing", [0.1, 0.5])
def test_intervals_from_seven_psus_cover_as_they_should(missing, m):
    """The mean of 7 PSUs of 100 standard normal values, with gaps drawn from their posterior."""
    rng, samples, psus = np.random.default_rng(2), 10_000, 7
    seen, unseen = 100 * (1 - missing), 100 * missing
    observed = rng.normal(0, seen**-0.5, (samples, 1, psus))
    centres = rng.normal(observed.mean(axis=2), (seen * psus) ** -0.5, (samples, m))
    imputed = rng.normal(centres[..., None], unseen**-0.5, (samples, m, psus))
    means = (1 - missing) * observed + missing * imputed
    estimates, within = means.mean(axis=2), means.var(axis=2, ddof=1).mean(axis=1) / psus
    between = (1 + 1 / m) * estimates.var(axis=1, ddof=1)
    df = pooled_df(between / (within + between), np.array(psus - 1.0), m)
    reach = stats.t.ppf(0.95, df) * np.sqrt(within + between)
    # Barnard and Rubin's rule covers 94% to 99% here.
    assert 0.87 < np.mean(np.abs(estimates.mean(axis=1)) < reach) < 0.93
