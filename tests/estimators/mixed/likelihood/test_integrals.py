"""The integrated likelihood against dense algebra and brute-force quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import binom, multivariate_normal

from svybayes.estimators.mixed.likelihood.covariance import Covariance


@pytest.fixture
def intricate(term, solve):
    """Slopes in classes in schools, crossed with uncorrelated slopes and with days."""
    rng, n = np.random.default_rng(0), 240
    X = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    classes, raters, days = np.arange(n) // 6, rng.integers(7, size=n), rng.integers(5, size=n)
    terms = [
        term(classes, X),
        term(classes // 4, X[:, :2]),
        term(classes // 8),
        term(raters, X[:, :2], sampled=False, sizes=(1, 1)),
        term(days, sampled=False),
    ]
    y = X @ [0, 1, 0] + rng.normal(size=n)
    for each in terms:
        y += np.vecdot(each.Z, rng.normal(0, 0.5, (each.n_groups, each.Z.shape[1]))[each.codes])
    return y, solve(y, X, terms).mode


def dense(model, hyperparameters):
    """Give all the columns, and the prior covariance of their effects and coefficients."""
    blocks = []
    for each, place in zip(model.layout.terms, model.places, strict=True):
        root = each.covariance.root(hyperparameters[place])
        blocks += [root @ root.T] * len(each)
    columns = np.hstack([*(t.matrix.toarray() for t in model.layout.terms), model.layout.X])
    return columns, block_diag(*blocks, np.linalg.inv(model.prior.precision))


def test_a_gaussian_density_and_its_gradient_are_exact(intricate):
    y, mode = intricate
    model, centre = mode.model, mode.state.hyperparameters
    assert (len(model.layout.nested), len(model.layout.crossed)) == (3, 2)

    def exact(point):
        C, prior = dense(model, point)
        variance = C @ prior @ C.T + np.exp(2 * point[0]) * np.eye(len(y))
        return multivariate_normal(cov=variance).logpdf(y) + model.log_priors(point)[0].sum()

    away = centre + np.random.default_rng(1).normal(0, 0.3, len(centre))
    state = model.solve(away, mode.state, 1e-9)
    assert state.log_density - mode.state.log_density == pytest.approx(exact(away) - exact(centre))
    slopes = [(exact(away + h) - exact(away - h)) / 2e-5 for h in 1e-5 * np.eye(len(centre))]
    np.testing.assert_allclose(state.gradient, slopes, atol=1e-5)


def test_the_effects_have_their_exact_posterior(intricate):
    y, mode = intricate
    state, (C, prior) = mode.state, dense(mode.model, mode.state.hyperparameters)
    precision = np.exp(-2 * state.hyperparameters[0])
    covariance = np.linalg.inv(precision * C.T @ C + np.linalg.inv(prior))
    mean = np.concatenate([*(u.ravel() for u in state.effects), state.coefficients])
    np.testing.assert_allclose(mean, covariance @ C.T @ y * precision, atol=1e-8)
    np.testing.assert_allclose(state.spread.rows, np.vecdot(C @ covariance, C))
    blocks = block_diag(*(block for each in state.spread.effects for block in each))
    np.testing.assert_allclose(blocks[blocks != 0], covariance[:-3, :-3][blocks != 0], atol=1e-10)

    rng, count = np.random.default_rng(2), 20_000
    beta = np.linalg.cholesky(state.spread.coefficients) @ rng.normal(size=(3, count))
    draws = np.vstack([*(u.reshape(-1, count) for u in state.factor.given(beta, rng)), beta])
    sd = np.sqrt(np.diag(covariance))
    assert np.abs((np.cov(draws) - covariance) / np.outer(sd, sd)).max() < 5 * np.sqrt(2 / count)


def test_a_group_of_twice_the_weight_counts_as_two(term, solve):
    rng, codes = np.random.default_rng(3), np.arange(600) // 5
    X = np.column_stack([np.ones(600), rng.normal(size=600)])
    y = 1.0 * (rng.random(600) < expit(X @ [0, 1] + 1.5 * rng.normal(size=120)[codes]))
    stated, copied = 1.0 + (np.arange(120) < 60), np.r_[0:600, 0:300]
    weighted = solve(y, X, [term(codes, stated=stated)], stated[codes]).mode
    repeated = solve(y[copied], X[copied], [term(np.arange(900) // 5)]).mode
    # Only the priors differ: they are weighed against the effective number of groups.
    assert weighted.state.coefficients == pytest.approx(repeated.state.coefficients, abs=0.01)
    assert weighted.state.hyperparameters == pytest.approx(repeated.state.hyperparameters, abs=0.01)


@pytest.mark.parametrize(("size", "intercept", "sd"), [(2, -2, 1), (2, 0, 2), (6, -2, 2.5)])
def test_small_binary_groups_agree_with_brute_force(term, solve, size, intercept, sd):
    """The variational bound alone would be 8% short here."""
    grid = np.linspace(-8, 8, 801)

    def chances(theta):
        terms = binom.logpmf(np.arange(size + 1)[:, None], size, expit(theta[0] + theta[1] * grid))
        return np.exp(logsumexp(terms - grid**2 / 2, axis=1) - logsumexp(-(grid**2) / 2))

    counts = np.round(3000 * chances([intercept, sd])).astype(int)
    y = 1.0 * (np.arange(size) < np.repeat(np.arange(size + 1), counts)[:, None]).ravel()
    mode = solve(y, np.ones((len(y), 1)), [term(np.arange(len(y)) // size)]).mode

    def exact(theta):
        return -counts @ np.log(chances([theta[0], np.exp(theta[1])]))

    best = minimize(exact, [intercept, np.log(sd)]).x
    steps = 0.01 * np.eye(2)
    hessian = [
        [
            exact(best + a + b) - exact(best + a - b) - exact(best - a + b) + exact(best - a - b)
            for a in steps
        ]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-4)))
    found = np.append(mode.state.coefficients, mode.state.hyperparameters)
    assert np.abs((found - best) / errors).max() < 0.15
    carry = np.array([[1, mode.slope[0, 0]], [0, 1]])
    variances = np.diag(carry @ np.linalg.inv(mode.curvature) @ carry.T)
    np.testing.assert_allclose(np.sqrt(variances), errors, rtol=0.05)


@pytest.mark.parametrize(("groups", "size", "sd"), [(30, 3, 1.5), (200, 6, 1), (200, 4, 3)])
def test_the_nodes_chosen_at_the_mode_serve_in_the_tails(term, solve, groups, size, sd):
    rng, codes = np.random.default_rng(6), np.arange(groups * size) // size
    y = 1.0 * (rng.random(len(codes)) < expit(sd * rng.normal(size=groups)[codes] - 0.5))
    mode = solve(y, np.ones((len(y), 1)), [term(codes)]).mode
    points = mode.state.hyperparameters + np.array([[-2], [0], [2]]) / mode.hyper_curvature**0.5
    chosen, finest = (
        np.diff([model.solve(point, mode.state, 1e-6).log_density for point in points])
        for model in (mode.model, replace(mode.model, group_nodes=31))
    )
    assert mode.model.group_nodes
    # The density falls by about 2 on either side, so this is 1% of a standard deviation.
    assert chosen == pytest.approx(finest, abs=0.02)


@pytest.mark.parametrize("binary", [False, True])
def test_a_rows_score_is_its_influence_on_the_fit(term, solve, binary):
    rng, codes = np.random.default_rng(4), np.arange(900) // 15
    X = np.column_stack([np.ones(900), rng.normal(size=900)])
    y = X @ [0, 1] + rng.normal(size=60)[codes] + rng.logistic(size=900)
    terms = [term(codes), term(rng.integers(8, size=900), sampled=False)]
    mode = solve(1.0 * (y > 0) if binary else y, X, terms).mode
    model, state, chosen = mode.model, mode.state, rng.random(900) < 0.3
    heavier = replace(model, weights=model.weights * (1 + 1e-3 * chosen))
    moved = heavier.solve(state.hyperparameters, state, 1e-9)
    state = model.solve(state.hyperparameters, state, 1e-9)
    by_beta = mode.curvature[:2, :2] @ (moved.coefficients - state.coefficients)
    found = np.append(by_beta, moved.gradient - state.gradient) / 1e-3
    scale = np.sqrt(np.diag(mode.curvature))
    # A coefficient also moves the effects' variances, which cancels within a group and is left out.
    tolerance = np.where(binary & (np.arange(len(scale)) < 2), 0.15, 0.02)
    assert (np.abs(mode.row_scores[chosen].sum(axis=0) - found) < tolerance * scale).all()


def test_the_prior_of_a_correlation_matrix_is_lkj():
    covariance, rng = Covariance((3,)), np.random.default_rng(5)

    def correlations(angles):
        root = covariance.root(np.append(np.zeros(3), angles))
        return root @ root.T

    def lkj(angles):
        rows = [correlations(angles + h) - correlations(angles - h) for h in 1e-6 * np.eye(3)]
        jacobian = np.linalg.det([row[covariance.correlated] / 2e-6 for row in rows])
        return np.log(np.linalg.det(correlations(angles)) * jacobian)

    points = rng.normal(size=(4, 3))
    gaps = [covariance.log_prior(np.append(np.zeros(3), x))[0].sum() - lkj(x) for x in points]
    assert np.ptp(gaps) < 1e-6
