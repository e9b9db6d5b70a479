"""The options for links, hurdles, survival and several quantiles give the library's answers."""

import numpy as np
import pytest

import svybayes as sb

SURV = "Surv(age, ill)"


@pytest.mark.parametrize(
    ("formula", "options", "asked", "question"),
    [
        (
            "ill ~ group",
            {"family": "bernoulli", "link": "log"},
            ["--ratios"],
            sb.RegressionFit.ratios,
        ),
        (
            "I(ill * age) ~ group",
            {"family": "hurdle_gamma", "hurdle": "y"},
            ["--effect", "y"],
            lambda fit: fit.marginal_effects("y"),
        ),
        (
            f"{SURV} ~ y + strata(group)",
            {"family": "cox"},
            ["--survival", "--times", "40,60", "--by", "group"],
            lambda fit: fit.survival([40, 60], "group"),
        ),
        (
            f"{SURV} ~ y + group",
            {"family": "cox"},
            ["--proportional-hazards"],
            sb.CoxFit.proportional_hazards,
        ),
    ],
)
def test_fit(formula, options, asked, question, people, fit_files):
    given = [word for name, value in options.items() for word in (f"--{name}", value)]
    table = fit_files(people, *given, *asked, formula=formula).table
    expected = question(sb.fit(formula, sb.Design(people, "w", "stratum", "psu"), **options))
    column = "mean" if "mean" in table else "p_value"
    np.testing.assert_allclose(table[column], expected[column], rtol=1e-5)


def test_several_quantiles_make_one_table(people, fit_files):
    table = fit_files(people, "--family", "quantile", "--quantile", 0.2, "--quantile", 0.8).table
    assert table["model"].unique().tolist() == ["Quantile 0.2", "Quantile 0.8"]


def test_kaplan_meier(people, run, tmp_path):
    people.to_csv(path := tmp_path / "people.csv", index=False)
    options = ["--weights", "w", "--survival", SURV, "--times", "40,60", "--format", "csv"]
    expected = sb.kaplan_meier(SURV, sb.Design(people, "w"), [40, 60]).summary()
    np.testing.assert_allclose(run("describe", path, *options).table["lower"], expected["lower"])


def test_survival_needs_a_survival_outcome(people, fit_files):
    assert "need the outcome Surv" in fit_files(people, "--survival").err
