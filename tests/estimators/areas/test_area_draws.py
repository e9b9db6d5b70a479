"""The area-level model against dense algebra."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal

from svybayes.estimators.areas.draws import benchmarked, draw_areas, draw_proportions
from svybayes.estimators.areas.variance_function import smoothed_variances

NONE = np.zeros((0, 2), int)


@pytest.mark.parametrize("spatial", [False, True])
def test_draws_agree_with_a_fine_grid_of_dense_posteriors(spatial):
    rng, count = np.random.default_rng(0), 20
    X = np.column_stack([np.ones(count), rng.normal(size=count)])
    variances, seen = rng.uniform(0.05, 1, count), np.arange(count) % 7 > 0
    y = np.sin(np.arange(count) / 2) + rng.normal(0, np.sqrt(variances))
    chain = np.column_stack([np.arange(count - 2), np.arange(1, count - 1)])  # and one island
    D = np.eye(count)[chain[:, 0]] - np.eye(count)[chain[:, 1]]

    mass, moments = [], []
    for root in (np.arange(25) + 0.5) / 25 if spatial else [1]:
        share = 1 - root**2
        S = np.linalg.inv(share * D.T @ D + (1 - share) * np.eye(count))
        S /= (np.trace(S) - S.sum() / count) / (count - 1)
        for sd in (np.arange(60) + 0.5) / 15:
            prior = sd**2 * S + 100 * X @ X.T
            total = prior[np.ix_(seen, seen)] + np.diag(variances[seen])
            gain = np.linalg.solve(total, prior[seen]).T
            mean = np.append(gain @ y[seen], [sd, share])
            moments.append([mean, mean**2 + np.append(np.diag(prior - gain @ prior[seen]), [0, 0])])
            mass.append(multivariate_normal(cov=total).pdf(y[seen]) * np.exp(-sd) * root)
    mean, square = np.average(moments, axis=0, weights=mass)

    found = draw_areas(X, y, seen / variances, chain if spatial else NONE, 20_000, rng)
    draws = np.column_stack([found.areas, found.sd, found.spatial_share])
    np.testing.assert_allclose(draws.mean(axis=0), mean, atol=0.015)
    np.testing.assert_allclose(draws.std(axis=0), np.sqrt(square - mean**2), rtol=0.04)


def test_rare_proportions_are_covered_though_many_are_zero():
    rng = np.random.default_rng(1)
    truth, sizes = rng.normal(-3, 0.7, 800), rng.integers(5, 80, 800)
    shares = rng.binomial(sizes, expit(truth)) / sizes
    assert np.mean(shares == 0) > 0.2
    found, overall = draw_proportions(np.ones((800, 1)), shares, 1.0 * sizes, NONE, 1000, rng)
    lower, upper = np.quantile(found.areas + overall, [0.05, 0.95], axis=0)
    assert np.mean((lower < truth) & (truth < upper)) == pytest.approx(0.9, abs=0.05)
    assert found.sd.mean() == pytest.approx(0.7, abs=3 * found.sd.std())


def test_benchmarking_meets_its_target_and_moves_vague_areas_most():
    draws = np.random.default_rng(2).normal(-1, [0.1, 0.5], (20_000, 2))
    moved = benchmarked(draws, np.array([0.5, 0.5]), 0.35, log_odds=True)
    assert expit(moved).mean() == pytest.approx(0.35)
    shifts = (moved - draws)[0]
    assert shifts[1] / shifts[0] == pytest.approx(25, rel=0.2)


def test_smoothing_brings_noisy_variances_closer_and_leaves_precise_ones():
    rng = np.random.default_rng(3)
    df = rng.choice([0, 1, 2, 4, 400], 500)
    rows = (df + 1) * rng.integers(1, 20, 500)
    truth = (4 / rows + 1 / (df + 1)) * 12 / rng.chisquare(14, 500)
    noisy = truth * rng.chisquare(np.maximum(df, 1)) / np.maximum(df, 1) * (df > 0)
    errors = np.log(smoothed_variances(noisy, rows, df, np.zeros(500)) / truth)
    assert (
        np.sqrt(np.mean(errors[df < 5] ** 2)) < 0.5 < np.log(noisy[df == 4] / truth[df == 4]).std()
    )
    assert np.abs(errors[df == 400]).max() < 0.25
