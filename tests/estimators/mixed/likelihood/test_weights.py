"""Weights at each level, clustering within domains, and informative selection within groups."""

import numpy as np
import pytest

from svybayes.errors import InputError
from svybayes.estimators.mixed.likelihood.layout import members
from svybayes.estimators.mixed.weights.clustering import Members
from svybayes.estimators.mixed.weights.scaling import arrange, weigh


def small_groups(rng, count, informative, binary=False):
    """Take about five of each group's 60 units, with chances that differ up to fiftyfold."""
    x, other = rng.normal(size=(2, count, 60))
    e = rng.logistic(size=(count, 60)) if binary else rng.normal(size=(count, 60))
    y = x / 2 + rng.normal(size=(count, 1)) * (1 if binary else 0.5) + e
    chance = np.exp(0.6 * (e / e.std() if informative else other).clip(-3.3, 3.3))
    chance *= 5 / chance.sum(axis=1, keepdims=True)
    taken = rng.random(y.shape) < chance
    X = np.column_stack([np.ones(taken.sum()), x[taken]])
    return 1.0 * (y > 0)[taken] if binary else y[taken], X, np.nonzero(taken)[0], 1 / chance[taken]


def z_scores(solution, truth):
    mode, codes = solution.mode, solution.rows.terms[0].codes
    totals = members(codes, codes.max() + 1) @ solution.scores
    carry = np.eye(len(truth))
    carry[:2, 2:] = mode.slope
    errors = np.linalg.norm(totals @ np.linalg.solve(mode.curvature, carry.T), axis=0)
    return (np.append(mode.state.coefficients, mode.state.hyperparameters) - truth) / errors


@pytest.mark.parametrize(
    ("binary", "truth"), [(False, [0, 0.5, 0, np.log(0.5)]), (True, [0, 0.5, 0])]
)
def test_informative_selection_in_small_groups_leaves_no_bias(term, solve, binary, truth):
    y, X, codes, weights = small_groups(np.random.default_rng(0), 2000, True, binary)
    terms = [term(codes, stated=np.ones(len(set(codes))))]
    chosen = solve(y, X, terms, weights, codes)
    assert chosen.blocks is not None
    assert np.abs(z_scores(chosen, truth)).max() < 3.3
    assert z_scores(solve(y, X, terms, weights, codes, "double"), truth)[0] > 5


def test_groups_whose_weights_differ_in_level_still_count_once(term, solve):
    rng = np.random.default_rng(1)
    y, X, codes, weights = small_groups(rng, 3000, True)
    codes = np.unique(codes, return_inverse=True)[1]
    larger = np.exp(0.5 * rng.normal(size=codes.max() + 1))
    y += 0.5 * np.log(larger)[codes]
    found = solve(y, X, [term(codes, stated=np.ones(len(larger)))], weights * larger[codes], codes)
    assert np.abs(z_scores(found, [0, 0.5, 0, np.log(np.hypot(0.5, 0.25))])).max() < 3.3


@pytest.mark.parametrize("binary", [False, True])
def test_ignorable_weights_keep_the_whole_likelihood(term, solve, binary):
    y, X, codes, weights = small_groups(np.random.default_rng(2), 1000, False, binary)
    assert solve(y, X, [term(codes)], weights, codes).blocks is None


def test_pairs_do_not_depend_on_the_order_of_the_rows(term, solve):
    rng = np.random.default_rng(3)
    y, X, codes, weights = small_groups(rng, 200, True)
    fits = [
        solve(y[k], X[k], [term(codes[k] // 4)], weights[k], codes[k] // 4, "pairwise").mode.state
        for k in (np.arange(len(y)), rng.permutation(len(y)))
    ]
    np.testing.assert_allclose(fits[0].coefficients, fits[1].coefficients, atol=1e-6)


def test_an_area_of_two_psus_has_the_effective_size_of_its_mean():
    rng, areas = np.random.default_rng(4), np.repeat(np.arange(400), 200)
    psus = areas * 50 + np.arange(80_000) % np.where(areas < 200, 2, 50)
    residuals = 0.5 * rng.normal(size=20_000)[psus] + np.sqrt(0.75) * rng.normal(size=80_000)
    units = Members(areas, psus, np.ones(80_000))
    correlation = units.correlation(residuals + rng.normal(size=400)[areas])
    assert correlation == pytest.approx(0.25, abs=0.04)
    sizes = units.effective_sizes(0.25)
    np.testing.assert_allclose(sizes[[0, -1]], 200 / (1 + 0.25 * np.array([99, 3])))


def test_a_domain_that_cuts_across_psus_loses_nothing_to_them():
    psus, bands = np.arange(10_000) // 100, np.random.default_rng(5).integers(5, size=10_000)
    sizes = Members(bands, psus, np.ones(10_000)).effective_sizes(0.25)
    np.testing.assert_allclose(sizes, np.bincount(bands), rtol=0.15)


def test_each_level_of_a_hierarchy_is_calibrated(term):
    rng, classes = np.random.default_rng(6), np.arange(600) // 6
    schools, weights = rng.uniform(1, 9, 20), rng.uniform(1, 9, 600)
    terms = [term(classes), term(classes // 5, stated=schools)]
    found = weigh(terms, 2, weights, classes // 5)
    np.testing.assert_allclose(found.groups[1] / schools, found.groups[1][0] / schools[0])
    levels = [(found.rows, 6, found.groups[0]), (found.groups[0], 5, found.groups[1])]
    for inner, size, outer in levels:
        relative = inner.reshape(-1, size) / outer[:, None]
        np.testing.assert_allclose(relative.sum(axis=1), (relative**2).sum(axis=1))


def test_a_domain_counts_once_whatever_its_sampling_rate(term):
    states = np.arange(5000) // 100
    weights = np.exp(np.random.default_rng(7).normal(size=50))[states]
    found = weigh([term(states, sampled=False)], 1, weights, np.arange(5000))
    np.testing.assert_allclose(found.groups[0], 1)
    np.testing.assert_allclose(found.rows, 1)


def test_too_many_crossed_effects_are_refused(term):
    rows = np.arange(40_000)
    with pytest.raises(InputError, match="limit is 3,000"):
        arrange([term(rows // 10), term(rows % 3500)])
