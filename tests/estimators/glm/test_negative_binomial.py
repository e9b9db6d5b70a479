"""A truncated negative binomial's intercept and cv, against their posterior on a grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb
from svybayes.estimators.families import family_named

FAMILY = "hurdle_negative_binomial"
INTERCEPTS, CVS = np.linspace(-5, 2, 351), np.exp(np.linspace(-7, 2.5, 381))


def counts(mean, cv, size=250):
    """Give evenly spaced quantiles of the counts above zero, and as many zeros."""
    law = stats.nbinom(cv**-2, 1 / (1 + mean * cv**2))
    return np.append(law.isf(law.sf(0) * (np.arange(size) + 0.5) / size), np.zeros(size))


def exact_limits(y, prior=stats.expon):
    """Give the 90% limits of the intercept and cv, under a flat prior on the first."""
    law = stats.nbinom(CVS**-2, 1 / (1 + np.exp(INTERCEPTS)[:, None] * CVS**2))
    values, times = np.unique(y[y > 0], return_counts=True)
    heights = sum(n * law.logpmf(value) for value, n in zip(values, times, strict=True))
    heights += prior.logpdf(CVS) + np.log(CVS) - times.sum() * np.log1p(-law.pmf(0))
    mass = np.exp(heights - heights.max())
    return [
        np.interp([0.05, 0.95], (np.cumsum(own) - own / 2) / own.sum(), grid)
        for own, grid in [(mass.sum(axis=1), INTERCEPTS), (mass.sum(axis=0), CVS)]
    ]


def limits(y, copies=1, prior="flat"):
    rows = pd.DataFrame({"y": y, "w": 1.0, "psu": np.arange(len(y))})
    design = sb.Design(pd.concat([rows] * copies, ignore_index=True), "w", psu="psu")
    table = sb.fit("y ~ 1", design, family=FAMILY, prior=prior).summary(0.9).set_index("term")
    return table.loc[["amount: Intercept", "cv"], ["lower", "upper"]].to_numpy()


@pytest.mark.parametrize("cv", [0.05, 0.3, 1.2, 2.5])
def test_both_intervals_follow_the_ridge_whatever_the_design_effect(cv):
    y = counts(1.5, cv)
    exact = np.array(exact_limits(y))
    for copies in (1, 20):  # copies within a PSU add no information
        found = limits(y, copies)
        assert (np.abs(found - exact) < 0.1 * np.diff(exact)).all()
        assert found[1, 0] == pytest.approx(exact[1, 0], rel=0.2)


@pytest.mark.parametrize(("centre", "sd"), [(1.6, 0.01), (1, 0.01), (1, 0.3), (1, 2)])
def test_a_stated_prior_on_cv_holds_it_on_the_ridge(centre, sd):
    y = counts(1.5, 1.6)
    exact = np.array(exact_limits(y, stats.norm(centre, sd)))
    found = limits(y, prior={"cv": sb.Normal(centre, sd)})
    np.testing.assert_allclose(found[1], exact[1], rtol=0.08)
    if abs(centre - 1.6) < 3 * sd:  # against the data, the intercept follows only linearly
        np.testing.assert_allclose(np.diff(found[0]), np.diff(exact[0]), rtol=0.2)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts_that_are_never_near_zero_keep_their_information(family):
    hurdle, eta = family_named(f"hurdle_{family}"), np.c_[np.log([30, 60, 200, 2000]), np.zeros(4)]
    y, aux = np.exp(eta[:, 0]).round(), np.full(hurdle.n_auxiliary, 0.05)
    untruncated = 1 / (1 / y + (aux**2).sum())
    np.testing.assert_allclose(hurdle.information(y, eta, aux)[:, 0, 0], untruncated / 2, 1e-6)


def test_a_census_gives_the_cv_that_fits_it_best():
    y = stats.nbinom(40, 40 / 43).ppf((np.arange(400) + 0.5) / 400)
    heights = stats.nbinom(CVS**-2, 1 / (1 + y.mean() * CVS**2)).logpmf(y[:, None]).sum(axis=0)
    design = sb.Design(pd.DataFrame({"y": y, "w": 1.0, "N": len(y)}), "w", fpc="N")
    cv = sb.fit("y ~ 1", design, family="negative_binomial").summary().iloc[-1]
    assert cv["mean"] == pytest.approx(CVS[heights.argmax()], rel=0.1)
