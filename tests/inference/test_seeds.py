"""The seed never decides a finding, and a test never contradicts an interval."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats


def test_no_table_depends_on_the_seed(fitted, family, frame, fit_to):
    formula, rows = fitted(family).settings.formula + " + s(z, knots=3)", frame[:2]
    first, second = (fit_to(formula, frame, family, seed=seed) for seed in (1, 2))
    term = first.parameters.effects[0]
    for ask in (
        lambda fit: fit.summary(),
        lambda fit: fit.predict(rows),
        lambda fit: fit.marginal_effects("x"),
        lambda fit: fit.contrast(lambda d: d[term] ** 3),
    ):
        pd.testing.assert_frame_equal(ask(first), ask(second))


@pytest.mark.parametrize("adjustment", ["sandwich", "half_sample"])
@pytest.mark.parametrize("imputed", [False, True])
def test_an_interval_ends_at_zero_when_its_level_is_one_less_the_p_value(
    frame, design_of, fit_to, adjustment, imputed
):
    designs = [design_of(frame), design_of(frame.assign(z=frame["z"] + frame["years"] / 3))]
    fit = fit_to("event ~ x + z", designs[: 1 + imputed], "bernoulli", adjustment=adjustment)
    row = fit.contrast("z", 1 - fit.joint_test("z").p_value).iloc[0]
    assert min(abs(row["lower"]), abs(row["upper"])) < 1e-3 * row["sd"]


def test_a_function_of_one_parameter_has_that_parameters_interval(fitted):
    fit = fitted("bernoulli")
    curved, exact = fit.contrast(lambda d: np.exp(d["x"])), fit.contrast("x", exponentiate=True)
    ends = ["mean", "lower", "upper"]
    np.testing.assert_allclose(curved[ends], exact[ends], rtol=1e-3)
    assert exact["mcse"].item() < 0.03 * exact["sd"].item()


def test_a_ratio_has_fiellers_interval(fitted):
    fit = fitted("gaussian")
    row = fit.contrast(lambda d: d["g[T.b]"] / d["x"]).iloc[0]
    for end in row[["lower", "upper"]]:
        difference = fit.contrast(f"`g[T.b]` - {end} * x").iloc[0]
        closest = min(abs(difference["lower"]), abs(difference["upper"]))
        assert closest < 0.05 * difference["sd"]


def test_the_reported_monte_carlo_error_is_the_spread_between_seeds(frame, fit_to):
    fits = [fit_to("y ~ x", frame, adjustment="none", seed=seed) for seed in range(12)]
    rows = pd.concat(fit.summary()[:2] for fit in fits).groupby("term")
    ratio = np.sqrt((rows[["lower", "upper"]].var().mean(axis=1) / rows["mcse"].mean() ** 2).mean())
    # Resampled draws can be steadier than independent ones, but are never noisier than reported.
    assert 0.2 < ratio < np.sqrt(stats.chi2.ppf(0.999, 44) / 44)


def test_the_draws_follow_the_table(fitted):
    fit = fitted("gaussian")
    table, draws = fit.summary(0.8), fit.draws
    inside = (draws > table["lower"].to_numpy()) & (draws < table["upper"].to_numpy())
    np.testing.assert_allclose(inside.mean(), 0.8, atol=4 * np.sqrt(0.16 / len(draws)))
