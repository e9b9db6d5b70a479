"""The law of design: with vague priors and a large sample, the answer is the design-based one."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import svybayes as sb

FAMILIES = {  # the mean, its slope, and a draw of the outcome
    "gaussian": (
        lambda eta: eta,
        np.ones_like,
        lambda mean, rng: mean + rng.exponential(size=len(mean)) - 1,
    ),
    "bernoulli": (
        expit,
        lambda eta: expit(eta) * expit(-eta),
        lambda mean, rng: rng.binomial(1, mean),
    ),
    "poisson": (np.exp, np.exp, lambda mean, rng: rng.poisson(mean)),
}


@pytest.mark.parametrize("prior", ["default", "flat"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["clustered", "oversampled"])
def test_the_estimate_and_its_error_are_binders(kind, family, prior):
    (mean, slope, draw), rng, n = FAMILIES[family], np.random.default_rng(3), 20_000
    psu = np.arange(n) // (50 if kind == "clustered" else 1)
    X = np.column_stack([np.ones(n), rng.normal(size=n), psu % 2])
    y = draw(mean(X @ [-0.5, 0.4, 0.3] + rng.normal(0, 0.5, n)[psu]), rng)
    w = np.where(X[:, 2], 1, 1 if kind == "clustered" else 100) * np.where(y > 0, 1, 2)
    beta = np.zeros(3)
    for _ in range(12):
        H = X.T * (w * slope(X @ beta)) @ X
        beta += np.linalg.solve(H, X.T @ (w * (y - mean(X @ beta))))
    totals = pd.DataFrame(X * (w * (y - mean(X @ beta)))[:, None]).groupby(psu).sum().to_numpy()
    errors = np.sqrt(len(totals)) * (totals @ np.linalg.inv(H)).std(axis=0, ddof=1)

    frame = pd.DataFrame({"y": y, "x": X[:, 1], "g": X[:, 2], "w": w, "psu": psu})
    fit = sb.fit("y ~ x + g", sb.Design(frame, "w", psu="psu"), family=family, prior=prior)
    table = fit.summary()[:3]
    assert (abs(table["mean"] - beta) < 0.03 * errors).all()
    np.testing.assert_allclose(table["design_se"], errors, rtol=0.002)
    assert (abs(table["upper"] - beta - 1.96 * errors) < 0.08 * errors).all()
    assert "closed form" in fit.describe()["Draws"]


def test_copies_of_a_row_within_its_psu_add_no_information():
    y, x = np.r_[np.arange(300) < 40, np.arange(60) < 3] * 1, np.repeat([0, 1], [300, 60])
    rows = pd.DataFrame({"y": y, "x": x, "w": 1.0, "psu": np.arange(360)})
    once, often = (
        sb.fit(
            "y ~ x",
            sb.Design(pd.concat([rows] * copies), "w", psu="psu"),
            family="bernoulli",
            prior={"x": sb.Normal(0, 1)},
        ).summary()
        for copies in (1, 30)
    )
    assert (abs(often["mean"] - once["mean"]) < 0.1 * once["sd"]).all()
    np.testing.assert_allclose(often["design_se"], once["design_se"], rtol=0.03)


def test_heavy_events_count_once_each_beside_many_slopes():
    # Events are sampled a third as often. That only shifts the log odds, so the unweighted fit is
    # the exact posterior, and a weighted one cannot know more than it does.
    rng, found = np.random.default_rng(0), []
    for _ in range(8):
        X = rng.normal(size=(900, 30))
        y = rng.random(900) < expit(X @ rng.normal(0, 0.3, 30) - 3.5 - np.log(3))
        frame = pd.DataFrame(X).add_prefix("v").assign(y=y * 1, w=np.where(y, 3, 1), equal=1)
        formula, prior = "y ~ " + " + ".join(frame.columns[:30]), sb.Normal(0, 0.3)
        weighted, exact = (
            sb.fit(formula, sb.Design(frame, w), family="bernoulli", prior=prior).summary()
            for w in ("w", "equal")
        )
        shift = weighted["mean"][0] - exact["mean"][0] - np.log(3)
        ratios = weighted["sd"] / exact["sd"]
        found.append([shift / exact["sd"][0], ratios[0], ratios[1:].mean()])
    shift, *ratios = np.mean(found, axis=0)
    assert abs(shift) < 0.25
    assert ratios == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize("psus", [30, 400])
def test_events_in_a_few_strata_of_two_leave_few_degrees_of_freedom(psus):
    psu, rng = np.repeat(np.arange(psus), 3000 // psus), np.random.default_rng(4)

    def df(y):
        frame = pd.DataFrame({"y": y, "w": 1.0, "psu": psu, "h": psu % (psus // 2)})
        design = sb.Design(frame, "w", "h", "psu")
        return sb.fit("y ~ 1", design, family="poisson").summary()["effective_df"].item()

    in_three = rng.poisson(np.where(psu < 3, 20 * psus / 3000, 0.001))
    assert df(in_three) < 8
    assert df(rng.poisson(0.02, len(psu))) > 0.9 * psus / 2  # as many, but spread out


def test_the_default_prior_leaves_a_clear_effect_on_a_quantile_alone():
    rng = np.random.default_rng(0)
    large = (np.arange(2000) < 100) * 1
    y = np.where(large, 200, 1) * stats.lognorm(1).rvs(2000, random_state=rng)
    design = sb.Design(pd.DataFrame({"y": y, "large": large, "w": 1.0}), "w")
    row = sb.fit("y ~ large", design, family="quantile").summary().iloc[1]
    assert row["mean"] == pytest.approx(
        np.median(y[:100]) - np.median(y[100:]), abs=0.3 * row["sd"]
    )


def test_a_quantile_that_may_lie_beyond_every_row_has_no_upper_limit():
    y, e = np.random.default_rng(1).lognormal(size=600), (np.arange(600) < 15) * 1
    design = sb.Design(pd.DataFrame({"y": y, "e": e, "w": 1.0}), "w")
    fit = sb.fit("y ~ e", design, family="quantile", quantile=0.9)
    table = fit.summary()  # all 15 rows lie below their 0.9 quantile in one sample of five
    assert table["upper"][1] == np.inf
    assert np.isfinite([*table["lower"], table["upper"][0], *table["design_se"]]).all()
    assert np.isfinite(fit.draws).all(axis=None)


def test_a_small_groups_risk_difference_has_the_skew_of_its_risk():
    y, e = np.r_[np.arange(3000) < 300, np.arange(50) < 2] * 1, np.repeat([0, 1], [3000, 50])
    fit = sb.fit(
        "y ~ e", sb.Design(pd.DataFrame({"y": y, "e": e, "w": 1.0}), "w"), family="bernoulli"
    )
    rng, row = np.random.default_rng(0), fit.marginal_effects().iloc[0]
    draws = rng.beta(2.5, 48.5, 100_000) - rng.beta(300.5, 2700.5, 100_000)  # Jeffreys's posterior
    ends = np.quantile(draws, [0.025, 0.975])
    assert row[["lower", "upper"]].tolist() == pytest.approx(ends, abs=0.2 * draws.std())
    same = fit.margins("e").contrast("e[1] - e[0]").iloc[0]
    assert same[["lower", "upper"]].tolist() == pytest.approx(row[["lower", "upper"]].tolist())


@pytest.mark.parametrize("copies", [1, 4, 30])
def test_it_keeps_that_skew_where_clusters_leave_the_coefficients_normal(copies):
    y, e = np.r_[np.arange(400) < 120, np.arange(120) < 6] * 1, np.repeat([0, 1], [400, 120])
    rows = pd.DataFrame({"y": y, "e": e, "w": 1.0, "psu": np.arange(520)})
    design = sb.Design(pd.concat([rows] * copies), "w", psu="psu")
    fit = sb.fit("y ~ e", design, family="bernoulli")
    row, rng = fit.marginal_effects().iloc[0], np.random.default_rng(0)
    # Each risk has its own interval's distribution, which is normal on the logit scale or nearly.
    ends = logit(fit.margins("e").summary()[["lower", "upper"]].to_numpy(float))
    risks = expit(rng.normal(ends.mean(axis=1), np.ptp(ends, axis=1) / 3.92, (100_000, 2)))
    wanted = np.quantile(risks[:, 1] - risks[:, 0], [0.025, 0.975])
    assert row[["lower", "upper"]].tolist() == pytest.approx(wanted, abs=0.15 * row["sd"])
    same = fit.margins("e").contrast("e[1] - e[0]").iloc[0]
    assert same[["lower", "upper"]].tolist() == pytest.approx(row[["lower", "upper"]].tolist())
