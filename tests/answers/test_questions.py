"""Probabilities, tests of shape, ratios and new outcomes, against sums done by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import svybayes as sb


@pytest.fixture(scope="module")
def design(make_frame, design_of):
    frame = make_frame()
    return design_of(frame.set_axis(frame.index[::-1] + 1000))


@pytest.fixture(scope="module")
def fit(design):
    return sb.fit("event ~ x + z + g", design, family="bernoulli", prior="flat")


def test_probability_is_that_of_the_interval(fit):
    row = fit.summary(0.8).set_index("term").loc["g[T.c]"]
    assert fit.probability(f"g[T.c] > {row['upper']}") == pytest.approx(0.1)
    assert fit.probability(f"{row['lower']} >= g[T.c]") == pytest.approx(0.1)
    draws = fit.draws
    assert fit.probability("g[T.c] < z") == pytest.approx(
        np.mean(draws["g[T.c]"] < draws["z"]), abs=0.02
    )
    both = np.mean((draws["z"] > 0) & (draws["g[T.c]"] < np.log(0.7)))
    assert fit.probability("z > 0 and exp(`g[T.c]`) < 0.7") == both


@pytest.mark.parametrize("statement", ["x", "xx > 0", "x >", 3])
def test_a_bad_statement_is_refused(fit, statement):
    with pytest.raises(sb.InputError):
        fit.probability(statement)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit, **k: fit.summary(**k),
        lambda fit, **k: fit.ratios(**k),
        lambda fit, **k: fit.contrast(lambda d: d["z"] / d["x"], **k),
        lambda fit, **k: fit.means("g", **k),
        lambda fit, **k: fit.means("g", standardised=True, **k),
        lambda fit, **k: fit.marginal_effects("g", ratio=True, **k),
        lambda fit, **k: fit.curve("z", points=3, **k),
        lambda fit, **k: fit.curve("z", points=3, reference=3, **k),
    ],
)
def test_a_limit_of_any_interval_has_its_p_value(fit, ask):
    tested = ask(fit, against=ask(fit)["lower"].iloc[0]).iloc[0]
    assert [tested["probability"], tested["p_value"]] == pytest.approx([0.975, 0.05], abs=1e-4)


def test_far_tails_and_edges(design):
    fit = sb.fit("y ~ x", design)
    table = fit.summary(against=-1).set_index("term")
    assert table.loc["x", "p_value"] == pytest.approx(fit.joint_test("x + 1").p_value, 1e-6, 0)
    assert np.isnan(table.loc["sigma", "p_value"])
    assert fit.probability(f"sigma < {table.loc['sigma', 'upper']}") == pytest.approx(0.975)


def test_trend_is_the_coefficient_of_the_levels_scores(design):
    design = design.assign(dose="where(z < 2, 0, where(z < 4, 10, 50))")
    design = design.assign(score="(g == 'b') + 2 * (g == 'c')")
    for name, terms, score in [
        ("dose", "C(dose, Treatment(10))", "dose"),
        ("g", "C(g, levels=['a', 'b', 'c'])", "score"),
        ("g", "0 + C(g, levels=['a', 'b', 'c'])", "score"),
    ]:
        fit = sb.fit(f"y ~ {terms} + x", design, prior="flat")
        found = fit.contrast(f"trend({name})", against=0).iloc[0]
        as_number = sb.fit(f"y ~ {score} + x", design, prior="flat").summary()["mean"][1]
        assert found["mean"] == pytest.approx(as_number, rel=1e-3)
        assert fit.joint_test(f"trend({name})").p_value == pytest.approx(found["p_value"])


def test_each_category_has_the_trend_of_its_own_log_odds():
    counts = np.array([[200, 10, 300], [200, 150, 20], [200, 300, 200]])  # a row for each dose
    dose, y = (np.repeat(each.ravel(), counts.ravel()) for each in np.indices(counts.shape))
    rows = sb.Design(pd.DataFrame({"dose": dose, "y": y, "w": 1}), "w")
    fit, sums = sb.fit("y ~ C(dose)", rows, family="categorical", prior="flat"), []
    for k in (1, 2):
        woolf = 1 / counts[:, k] + 1 / counts[:, 0]  # the variance of each dose's log odds
        slope = np.polyfit(range(3), np.eye(3), 1, w=woolf**-0.5)[0]
        sums.append(" + ".join(f"({slope[d]}) * `{k}: C(dose)[T.{d}]`" for d in (1, 2)))
    expected = fit.joint_test(sums).statistic
    assert fit.joint_test("trend(dose)").statistic == pytest.approx(expected, rel=1e-3)


def test_nonlinearity_does_not_depend_on_the_basis(design):
    plain = sb.fit("y ~ z + I(z**2) + I(z**3) + g", design, prior="flat")
    expected = plain.joint_test(["I(z**2)", "I(z**3)"])
    for fit in (plain, sb.fit("y ~ poly(z, 3) + g", design, prior="flat")):
        found = fit.joint_test("nonlinear(z)")
        assert found.df_numerator == 2
        assert found.p_value == pytest.approx(expected.p_value, rel=0.01)
    assert sb.fit("y ~ ns(z, df=4)", design).joint_test("nonlinear(z)").df_numerator == 3


@pytest.mark.parametrize(
    ("formula", "hypothesis", "message"),
    [
        ("y ~ log(z) + I(z**2)", "nonlinear(z)", "both a line and a curve"),
        ("y ~ z", "nonlinear(z)", "both a line and a curve"),
        ("y ~ s(z)", "nonlinear(z)", "penalty"),
        ("y ~ g", "nonlinear(g)", "one number"),
        ("y ~ z", "trend(z)", "levels of one factor"),
        ("y ~ z", "trend(g)", "there is none"),
    ],
)
def test_shapes_that_cannot_be_tested(design, formula, hypothesis, message):
    with pytest.raises(sb.InputError, match=message):
        sb.fit(formula, design).joint_test(hypothesis)


def test_a_curve_against_a_reference(design):
    fit = sb.fit("event ~ z + I(z**2) + g", design, family="bernoulli")
    curve = fit.curve("z", points=[2, 4], reference=2)
    columns = ["ratio", "lower", "upper", "design_se"]
    expected = fit.contrast("2 * z + 12 * I(z**2)", exponentiate=True)
    np.testing.assert_allclose(curve[columns], [[1, 1, 1, 0], expected.loc[0, columns]], 1e-6)


def test_a_marginal_ratio_and_its_jackknife_error(fit, design):
    frame = design.frame
    X = np.column_stack([np.ones(600), frame["x"], frame["z"], *(frame["g"] == g for g in "bc")])

    def log_ratio(w):
        beta = np.zeros(5)
        for _ in range(8):
            p = expit(X @ beta)
            beta += np.linalg.solve(X.T * (w * p * (1 - p)) @ X, X.T * w @ (frame["event"] - p))
        rest = X[:, :3] @ beta[:3]
        return np.log(w @ expit(rest + beta[3]) / (w @ expit(rest)))

    # A small step towards each jackknife replicate gives the linearised variance.
    w, sign = frame["w"].to_numpy(), (-1.0) ** frame["psu"].to_numpy()
    steps = [w * (1 + 1e-4 * sign * (frame["stratum"] == h).to_numpy()) for h in range(20)]
    se = np.linalg.norm([log_ratio(step) - log_ratio(w) for step in steps]) / 1e-4
    found = fit.marginal_effects("g", ratio=True).iloc[0]
    assert np.log(found["ratio"]) == pytest.approx(log_ratio(w), rel=1e-4)
    assert found["design_se"] / found["ratio"] == pytest.approx(se, rel=1e-3)
    with pytest.raises(sb.InputError, match="two values of x"):
        fit.marginal_effects("x", ratio=True)


def test_predict_alone_gives_the_fits_rows_under_their_own_index(design):
    fit = sb.fit("y ~ x", design, domain="g == 'a'")
    rows = design.frame.set_axis(design.index).query("g == 'a'")[["x"]]
    pd.testing.assert_frame_equal(fit.predict(), fit.predict(rows))


def test_intervals_for_a_new_outcome(design):
    rows = pd.DataFrame({"x": [-1.0, 30.0]})
    fit = sb.fit("y ~ x", design)
    mean, new = fit.predict(rows), fit.predict(rows, interval="prediction")
    sd = np.hypot(mean["sd"], fit.summary()["mean"].iloc[-1])
    np.testing.assert_allclose((new["upper"] - new["lower"]) / sd, 2 * 1.96, rtol=0.05)
    counts = sb.fit("count ~ x", design, family="poisson").predict(rows[:1], interval="prediction")
    assert counts.loc[0, ["lower", "upper"]].tolist() == pytest.approx(
        stats.poisson.ppf([0.025, 0.975], counts["mean"][0]), abs=1
    )
    with pytest.raises(sb.InputError, match="no interval"):
        sb.fit("grade ~ x", design, family="ordinal").predict(rows, interval="prediction")
