"""Stated priors for standard deviations, against the posterior of a balanced one-way layout."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb


def one_way(groups, size=12):
    rng, group = np.random.default_rng(groups), np.repeat(np.arange(groups), size)
    y = 10 * (rng.normal(size=groups)[group] + rng.normal(size=len(group)))
    return pd.DataFrame({"group": group, "y": y, "x": 3 + rng.normal(size=len(y)), "w": 1})


@pytest.mark.parametrize("groups", [8, 60])
@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (sb.Normal(0, 3), stats.norm(0, 3)),
        (sb.Normal(20, 2), stats.norm(20, 2)),
        (sb.StudentT(3, 0, 10), stats.t(3, 0, 10)),
    ],
)
def test_the_posterior_is_that_of_bayes(groups, prior, law):
    rows = one_way(groups)
    means = rows.groupby("group")["y"].mean()
    within = np.sum((rows["y"] - means[rows["group"]].to_numpy()) ** 2)
    tau, sigma = np.linspace(0.01, 60, 3000)[:, None], np.linspace(5, 20, 200)
    variance = tau**2 + sigma**2 / 12
    heights = law.logpdf(tau) - sigma / rows["y"].std() - groups * 11 * np.log(sigma)
    heights -= (groups - 1) * (
        np.log(variance) + means.var() / variance
    ) / 2 + within / sigma**2 / 2
    mass = np.exp(heights - heights.max()).sum(axis=1)
    expected = np.interp([0.05, 0.95], mass.cumsum() / mass.sum(), tau[:, 0])

    design = sb.Design(rows, "w")
    fit = sb.fit("y ~ 1 + (1 | group)", design, prior={"sd(group)": prior}, groups_are="domains")
    row = fit.summary(0.9).iloc[-1]
    assert [row["lower"], row["upper"]] == pytest.approx(expected, abs=0.1 * row["sd"])


def test_a_prior_is_weighed_against_the_design():
    """Ten copies of each group, in one PSU, know no more than the group does."""
    rows, prior = one_way(40), {"sd(group)": sb.Normal(12, 1)}
    copies = pd.concat(
        rows.assign(psu=rows["group"], group=rows["group"] + 40 * k) for k in range(10)
    )
    one, ten = (
        sb.fit("y ~ 1 + (1 | group)", design, prior=prior).summary().iloc[-1]
        for design in (sb.Design(rows, "w", psu="group"), sb.Design(copies, "w", psu="psu"))
    )
    assert ten["mean"] == pytest.approx(one["mean"], abs=0.3 * one["sd"])
    assert ten["sd"] == pytest.approx(one["sd"], rel=0.15)


def test_priors_are_in_the_units_of_the_summary_when_slopes_are_correlated(tmp_path):
    rows = one_way(60)
    stated = {"sd(group)": 14, "sd(group: x)": 2, "sigma": 11}
    prior = {name: sb.Normal(value, value / 1000) for name, value in stated.items()}
    design = sb.Design(rows, "w", psu="group")
    sb.fit("y ~ x + (1 + x | group)", design, prior=prior).save(tmp_path / "fit.zip")
    fit = sb.load(tmp_path / "fit.zip", design)
    found = fit.summary().set_index("term")["mean"]
    assert found[list(stated)].tolist() == pytest.approx(list(stated.values()), rel=0.002)
    x, correlation = rows["x"], found["cor(group: Intercept, x)"]
    variance = np.mean(14**2 + 2 * correlation * 14 * 2 * x + 2**2 * x**2)
    assert fit.variance_components()["mean"][0] == pytest.approx(variance, rel=0.03)
    with pytest.raises(sb.InputError, match=r"Did you mean 'sd\(group\)'"):
        sb.fit("y ~ x + (1 | group)", design, prior={"sd(grop)": sb.Normal(0, 1)})
