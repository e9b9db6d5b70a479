"""Mediation, against the product of coefficients and a calculation that fits both models again."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, ndtri

import svybayes as sb

PSUS = 30


@pytest.fixture(scope="module")
def people():
    rng, psu = np.random.default_rng(4), np.repeat(np.arange(PSUS), 100)
    c, u = rng.normal(size=len(psu)), 0.3 * rng.normal(size=PSUS)[psu]
    a = (rng.random(len(psu)) < expit(0.5 * c)) * 1
    m = 0.8 * a + 0.4 * c + u + rng.normal(size=len(psu))
    b = (rng.random(len(psu)) < expit(a + 0.3 * c - 0.5 + u)) * 1
    eta = 0.3 * a + 0.4 * m + 0.7 * b + 0.2 * a * m + 0.3 * c - 1.5
    columns = {"y": eta + rng.normal(size=len(psu)), "d": (rng.random(len(psu)) < expit(eta)) * 1}
    frame = pd.DataFrame(
        {"psu": psu, "a": a, "c": c, "m": m, "b": b, "w": rng.lognormal(0, 0.4, len(psu))}
    )
    return frame.assign(**columns, noise=rng.normal(size=len(psu)))


@pytest.fixture(scope="module")
def design(people):
    return sb.Design(people, "w", psu="psu")


def test_linear_models_give_the_product_of_coefficients(design):
    fits = {"m": sb.fit("m ~ a + c", design), "y": sb.fit("y ~ a + m + c", design)}
    table = sb.mediation(*fits.values(), "a").summary().set_index("effect")
    product = sb.together(fits).contrast(
        {"direct": "y.a", "indirect": lambda d: d["m.a"] * d["y.m"]}
    )
    columns = ["estimate", "design_se", "lower", "upper"]
    assert_allclose(table.loc[["direct", "indirect"], columns], product[columns], rtol=2e-3)
    share, total = table.loc["share_mediated"], "y.a + y.m * m.a"
    for end in share[["lower", "upper"]]:  # Fieller's ends are where this sum's interval meets 0
        gap = sb.together(fits).contrast(
            lambda d, s=end: (1 - s) * d["m.a"] * d["y.m"] - s * d["y.a"]
        )
        assert gap["p_value"].item() == pytest.approx(0.05, abs=0.005), total


def by_hand(frame, weights, mediator, outcome):
    def fitted(y, X, binary):
        family = sm.families.Binomial() if binary else sm.families.Gaussian()
        return sm.GLM(y, X, family, var_weights=weights).fit(tol=1e-13)

    def of_outcome(a, m):
        return np.c_[ones, a * ones, m * ones, a * m * ones, c]

    ones, a, c, m = np.ones(len(frame)), *frame[["a", "c", mediator]].to_numpy().T
    first = fitted(m, np.c_[ones, a, c], mediator == "b")
    second = fitted(frame[outcome].to_numpy(), of_outcome(a, m), outcome == "d")
    sd, means = np.sqrt(np.average(first.resid_response**2, weights=weights)), []
    for own, other in [(0, 0), (1, 0), (1, 1)]:
        centre = first.predict(np.c_[ones, other * ones, c])
        if mediator == "b":
            rows = sum(
                p * second.predict(of_outcome(own, v)) for v, p in enumerate([1 - centre, centre])
            )
        else:
            marks = ndtri((np.arange(40) + 0.5) / 40)
            rows = np.mean(
                [second.predict(of_outcome(own, centre + sd * z)) for z in marks / marks.std()], 0
            )
        means.append(np.average(rows, weights=weights))
    low, middle, high = means
    return np.array([middle - low, high - middle, high - low, (high - middle) / (high - low)])


@pytest.mark.parametrize(("mediator", "outcome"), [("m", "d"), ("b", "y"), ("b", "d")])
def test_effects_and_errors_with_an_interaction(people, design, mediator, outcome):
    def fit(formula):
        family = "bernoulli" if formula[0] in "bd" else "gaussian"
        return sb.fit(formula, design, family=family, prior="flat")

    found = sb.mediation(
        fit(f"{mediator} ~ a + c"), fit(f"{outcome} ~ a * {mediator} + c"), "a"
    ).summary()
    w, step = people["w"].to_numpy(), 1e-4
    expected = by_hand(people, w, mediator, outcome)
    moved = [
        by_hand(people, w * (1 + step * (people["psu"] == k)), mediator, outcome)
        for k in range(PSUS)
    ]
    errors = np.std((moved - expected) / step, axis=0, ddof=1) * np.sqrt(PSUS)
    assert_allclose(found["estimate"] / errors, expected / errors, atol=0.05)
    assert_allclose(found["design_se"], errors, rtol=0.01)


def test_ratios_groups_and_labels(people, design):
    worded = design.assign(b="where(b == 1, 'yes', 'no')", high="c > 0")
    first = sb.fit("b ~ a + c", design, family="bernoulli")
    second = sb.fit("d ~ a + b + c", design, family="bernoulli")
    ratios = sb.mediation(first, second, "a", ratio=True).summary()
    assert_allclose(
        ratios["estimate"][2],
        second.marginal_effects("a", ratio=True)["ratio"] * ratios["estimate"][1],
        rtol=0.02,
    )
    assert_allclose(ratios["estimate"][0] * ratios["estimate"][1], ratios["estimate"][2])
    fits = [sb.fit(f, worded, family="bernoulli") for f in ("b ~ a + c", "d ~ a + b + c")]
    by = sb.mediation(*fits, "a", by="high").summary()
    shares = people.groupby(people["c"] > 0)["w"].sum() / people["w"].sum()
    whole = sb.mediation(first, second, "a").summary()["estimate"]
    assert_allclose(shares.to_numpy() @ by["estimate"].to_numpy().reshape(2, 4)[:, :3], whole[:3])


def test_the_share_of_no_clear_effect_is_unbounded(design):
    found = sb.mediation(sb.fit("m ~ a", design), sb.fit("noise ~ a + m", design), "a").summary()
    assert found["lower"][2] < 0 < found["upper"][2]
    assert found.iloc[3][["lower", "upper"]].tolist() == [-np.inf, np.inf]


def test_refusals(design):
    first, second = sb.fit("m ~ a + c", design), sb.fit("y ~ a + m + c", design)
    for arguments, cause in [
        ((second, first, "a"), "mediator's fit first"),
        ((first, second, "c"), "more than two values"),
        ((first, sb.fit("y ~ a + m", design, domain="c > 0"), "a"), "different rows"),
        ((sb.fit("m ~ c", design), second, "a"), "mediator's formula"),
        ((first, sb.fit("y ~ a + m + (1 | psu)", design), "a"), "single-level"),
    ]:
        with pytest.raises(sb.InputError, match=cause):
            sb.mediation(*arguments)


def test_a_mediator_with_a_knot(people, design):
    first = sb.fit("m ~ a", design, prior="flat")
    second = sb.fit("y ~ a + maximum(m, 0.5)", design, prior="flat")
    start, shift, sd = first.summary()["estimate"]
    z = (start + np.array([0, shift]) - 0.5) / sd
    excess = sd * (z * stats.norm.cdf(z) + stats.norm.pdf(z))  # the mean of max(m − 0.5, 0)
    expected = second.summary()["estimate"][2] * np.diff(excess).item()
    found = sb.mediation(first, second, "a").summary()
    assert found["estimate"][1] == pytest.approx(expected, rel=0.003)


def test_a_mediator_whose_function_has_no_value_in_the_far_tail(design):
    design = design.assign(positive="m + 5", skewed="exp(m)")

    def indirect(mediator, term):
        fits = sb.fit(f"{mediator} ~ a + c", design), sb.fit(f"y ~ a + {term} + c", design)
        return sb.mediation(*fits, "a").summary()["estimate"][1]

    assert indirect("m", "s(m)") == pytest.approx(indirect("m", "ns(m, 3)"), rel=0.03)
    assert indirect("positive", "exp(log(positive))") == pytest.approx(indirect("m", "m"), rel=0.01)
    with pytest.raises(sb.InputError, match=r"% of it below.*log\(skewed\)"):
        indirect("skewed", "log(skewed)")


def test_fits_that_would_give_a_wrong_effect_are_refused(design):
    design = design.assign(square="m^2", product="a * c")
    for mediator, outcome, changes, cause in [
        ("m ~ a", "y ~ a + I(m > 1)", {}, "in steps"),
        ("m ~ a", "y ~ a + m + square", {}, "square was derived from m"),
        ("m ~ a + c + product", "y ~ a + m", {}, "product was derived from a"),
        ("m ~ a + y", "y ~ a + m", {}, "comes after the mediator"),
        ("m ~ a", "y ~ a + m", {"m": "m / 10"}, "m has other values"),
        ("m ~ a", "y ~ a + m", {"a": "1 - a"}, "a has other values"),
    ]:
        with pytest.raises(sb.InputError, match=cause):
            sb.mediation(sb.fit(mediator, design.assign(**changes)), sb.fit(outcome, design), "a")


def test_a_contrast_knows_a_ratio_as_the_summary_shows_it(design):
    fits = sb.fit("m ~ a", design), sb.fit("d ~ a + m", design, family="bernoulli")
    ratios = sb.mediation(*fits, "a", ratio=True)
    shown = ratios.summary()[["estimate", "design_se"]].to_numpy()
    doubled = sb.together({"r": ratios}).contrast([f"2 * r.{term}" for term in ratios.terms])
    assert_allclose(doubled[["estimate", "design_se"]], 2 * shown, rtol=1e-6)
