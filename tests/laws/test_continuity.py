"""The law of continuity: a small change in the data or the prior makes a small one in the answer.

Each sweep crosses a point where the method changes. A jump there would show as a second difference
that stands out from the smooth change on either side.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb

JUMP = 0.04  # in standard errors


def scores(count):
    return stats.norm.ppf(np.random.default_rng(0).permutation(np.arange(count) + 0.5) / count)


def fit(formula, family, prior="default", **columns):
    design = sb.Design(pd.DataFrame(columns).assign(w=1.0), "w")
    return sb.fit(formula, design, family=family, prior=prior)


def cell(events, prior="default", rows=300):
    y = np.r_[np.arange(1000) < 400, np.arange(rows) < events] * 1
    return fit("y ~ x", "bernoulli", prior, y=y, x=np.repeat([0, 1], [1000, rows]))


def counts(cv):
    y = stats.nbinom(cv**-2, 1 / (1 + 20 * cv**2)).ppf((np.arange(3000) + 0.5) / 3000)
    return fit("y ~ 1", "negative_binomial", y=y)


def slope(size):
    x = scores(40)
    return fit("y ~ x", "poisson", y=np.exp(size * x + scores(40)[::-1]), x=x)


def crowded(weight):
    """Fit eight slopes, whose leverage rises with the weight of the events."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 8))).add_prefix("v")
    y = frame["v7"] + rng.logistic(size=400) > 2.5
    design = sb.Design(frame.assign(y=y * 1, w=np.where(y, weight, 1)), "w")
    return sb.fit("y ~ " + " + ".join(frame), design, family="bernoulli", prior=sb.Normal(0, 0.5))


def more_psus(count):
    """Weigh a prior against PSUs that grow in number, in a group that varies more than the rest."""
    x = np.arange(2 * count) % 2
    y = np.repeat(scores(count), 2) * (1 + x)
    return fit("y ~ x", "poisson", {"x": sb.Normal(0.3, 0.1)}, y=10 + y, x=x)


SWEEPS = {
    "holding the maximum back": (crowded, np.geomspace(4, 40, 17)),
    "trust in the design's variance": (more_psus, range(20, 100, 5)),
    "closed form to points": (cell, range(20, 84, 3)),
    "the step to the mean": (lambda events: cell(events, "flat", 1000), range(120, 380, 13)),
    "expanding again": (
        lambda mean: cell(90, {"x": sb.Normal(mean, 0.2)}),
        np.linspace(-0.4, 0.6, 15),
    ),
    "a t prior's shape": (
        lambda s: cell(110, {"x": sb.StudentT(3, 0, s)}),
        np.geomspace(0.04, 0.5, 15),
    ),
    "a sample of the rows": (
        lambda n: fit("y ~ 1", "poisson", y=np.arange(n) < 9),
        range(594, 608, 2),
    ),
    "sigma": (lambda n: fit("y ~ 1", "gaussian", y=scores(n)), range(40, 200, 10)),
    "a scale near zero": (counts, np.linspace(0.1, 0.2, 11)),
    "a clear effect": (slope, np.linspace(0.2, 2, 19)),
}


@pytest.mark.parametrize("name", SWEEPS)
def test_no_answer_jumps(name):
    make, values = SWEEPS[name]
    rows = pd.DataFrame([make(value).summary().iloc[-1] for value in values])
    ends = rows[["lower", "upper"]].to_numpy(float)
    # A negative binomial's counts are whole numbers, so its estimate itself moves in steps.
    reaches = (ends - rows[["mean"]].to_numpy(float)) / rows[["design_se"]].to_numpy(float)
    assert np.abs(np.diff(reaches, 2, axis=0)).max() < 2 * JUMP
    if name not in ("a scale near zero", "a clear effect"):
        bends = np.diff(rows["mean"].to_numpy(float), 3) / rows["design_se"].to_numpy(float)[3:]
        assert np.abs(bends).max() < 3 * JUMP


def test_the_first_sweep_crosses_from_one_method_to_the_other():
    assert [cell(events).components[0].made_by for events in (20, 83)] == ["importance", "closed"]


def test_a_fourth_t_prior_changes_nothing_for_the_first():
    rng, x = np.random.default_rng(1), (np.arange(2000) < 40) * 1
    others = dict(zip("abc", rng.normal(size=(3, 2000)), strict=True))
    y, t = (np.arange(2000) % 10 == 0) * (1 - x), sb.StudentT(3, 0, 1)
    three, four = (
        fit("y ~ x + a + b + c", "bernoulli", dict.fromkeys(names, t), y=y, x=x, **others)
        .summary()
        .iloc[1]
        for names in ("xab", "xabc")
    )
    for column in ("mean", "lower", "upper"):
        assert four[column] == pytest.approx(three[column], abs=0.1 * three["sd"])


def test_the_seed_moves_no_interval():
    design = sb.Design(pd.DataFrame({"y": (np.arange(100) < 3) * 1, "w": 1.0}), "w")
    first, second = (sb.fit("y ~ 1", design, family="bernoulli", seed=s).summary() for s in (1, 2))
    pd.testing.assert_frame_equal(first, second)


def test_a_risk_difference_takes_on_its_curve_gradually():
    rows = pd.DataFrame([cell(events).marginal_effects().iloc[0] for events in range(14, 52, 2)])
    reaches = rows[["lower", "upper"]].sub(rows["mean"], axis=0).div(rows["design_se"], axis=0)
    assert np.abs(np.diff(reaches.to_numpy(float), 2, axis=0)).max() < 2 * JUMP


def test_chains_take_over_from_weights_with_the_same_answer(monkeypatch):
    weighted = cell(3)
    monkeypatch.setattr("svybayes.engine.weighted._LEAST", np.inf)
    chained = cell(3)
    assert weighted.components[0].made_by == "importance" != chained.components[0].made_by
    first, second = (each.summary().iloc[1] for each in (weighted, chained))
    for column in ("mean", "lower", "upper"):
        assert second[column] == pytest.approx(first[column], abs=4 * second["mcse"])
