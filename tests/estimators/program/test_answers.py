"""The fit of a user's program answers as any other does, or says why not."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes import plots


def test_generated_quantities_are_recomputed_from_adjusted_draws(fitted):
    draws = fitted.draws
    assert draws["odds_ratio"].to_numpy() == pytest.approx(np.exp(draws["beta[2]"]))
    assert fitted.variable("beta").equals(draws[["beta[1]", "beta[2]"]])
    assert fitted.notes == ["Not reported: eta (a value for each row), y_new (random)."]
    assert set(fitted.variable("y_new")["y_new"]) == {0, 1}


def test_contrast_agrees_with_the_generated_quantity(fitted):
    ratio = fitted.contrast("beta[2]", exponentiate=True).iloc[0]
    row = fitted.summary().iloc[2]
    for column in ("mean", "lower", "upper", "design_se", "deff"):
        assert ratio[column] == pytest.approx(row[column], rel=1e-5)


def test_joint_test_of_a_variable_agrees_with_the_family(logistic, fitted):
    prior = dict.fromkeys(["Intercept", "age"], sb.Normal(0, 10))  # the program's own
    built_in = sb.fit("y ~ age", logistic.design, family="bernoulli", prior=prior)
    own, expected = fitted.joint_test("beta"), built_in.joint_test(["Intercept", "age"])
    assert own.statistic == pytest.approx(expected.statistic, rel=0.03)
    assert own.df_denominator == pytest.approx(expected.df_denominator, rel=0.15)


def test_other_adjustments(fitted):
    assert fitted.readjust("none").draws.equals(fitted.unadjusted_draws)
    assert fitted.readjust("none").readjust("sandwich").draws.equals(fitted.draws)
    table = fitted.readjust("half_sample").summary()
    # 100 half samples give a standard error to 7%.
    assert table["sd"].to_numpy() == pytest.approx(table["design_se"], rel=0.25)


def test_saved_fit_answers_without_stan(fitted, tmp_path, monkeypatch):
    fitted.save(tmp_path / "fit.zip")
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    loaded = sb.load(tmp_path / "fit.zip")
    pd.testing.assert_frame_equal(loaded.summary(), fitted.summary())
    difference = "`beta[1]` + 50 * `beta[2]`"
    pd.testing.assert_frame_equal(loaded.contrast(difference), fitted.contrast(difference))
    assert repr(loaded) == repr(fitted)
    assert "dot_product" in loaded.settings.options["code"]
    with pytest.raises(sb.InputError, match="a saved fit does not hold"):
        loaded.variable("eta")


@pytest.mark.parametrize(
    "question",
    [
        lambda fit: fit.predict(pd.DataFrame({"age": [1]})),
        lambda fit: fit.curve("age"),
        lambda fit: fit.means(),
        lambda fit: fit.marginal_effects(),
        lambda fit: fit.ratios(),
        lambda fit: fit.predictive_check(),
    ],
)
def test_questions_that_need_a_formula(fitted, question):
    with pytest.raises(sb.InputError, match="needs a formula"):
        question(fitted)


def test_figures_and_report(fitted, tmp_path):
    assert set(plots.coefficients(fitted).data["term"]) == set(fitted.terms)
    sb.write_results(fitted, tmp_path / "out")
    assert sb.load(tmp_path / "out").summary().equals(fitted.summary())
    assert "odds_ratio" in (tmp_path / "out" / "report.html").read_text("utf-8")
