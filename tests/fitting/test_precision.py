"""What the sample cannot support is withheld or widened, and nothing else is."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb

SINGLE, SEPARATION, CONSTANT, WIDENED = (
    "single PSU",
    "separation",
    "no sampling variation",
    "widened",
)


def with_level(frame, rows, name="rare"):
    """Add a factor f that is `name` in some rows, and otherwise 'm' or 'n'."""
    return frame.assign(f=np.where(rows, name, np.where(frame["g"] == "a", "m", "n")))


def flagged(table, label, reason):
    """List the rows that give this reason, having checked that all the others are whole."""
    marked = table["note"].str.contains(reason)
    assert (table["note"][~marked] == "").all()
    assert (table["lower"] < table["upper"])[~marked].all()
    if reason != WIDENED:
        assert table.loc[marked, ["sd", "lower", "upper", "design_se"]].isna().all(axis=None)
    return table.loc[marked, label].drop_duplicates().tolist()


def assert_only_its_mean_is_unsure(fit, by, level):
    """Plain means are descriptive estimates, which give their own reasons."""
    table = fit.means(by)
    own, others = table[table[by] == level], table[table[by] != level]
    assert (others["note"] == "").all()
    assert (others["lower"] < others["upper"]).all()
    is_withheld = own["lower"].isna() & (own["note"] != "")
    assert (is_withheld | (own["effective_df"] < 2)).all()


def assert_only_rare_is_flagged(fit, reason):
    """Ask every question of a fit of ``~ x + f``, in which the level 'rare' is the last."""
    terms = [term for term in fit.model.terms if "rare" in term]
    assert flagged(fit.summary(), "term", reason) == terms
    assert flagged(fit.contrast(fit.model.effects), "term", reason) == terms
    if fit.model.family.ratio:
        assert flagged(fit.ratios(), "term", reason) == terms
    rows = pd.DataFrame({"x": 0.0, "f": ["m", "n", "rare"]})
    assert flagged(fit.predict(rows), "f", reason) == ["rare"]
    margins = fit.means("f", standardised=True)
    if reason == WIDENED:
        # The level's own error has 1 df. The rest of its variance comes from x, in every PSU.
        own, of_x = (fit.predict(rows)["unadjusted_sd"][2] ** 2, margins["design_se"][2] ** 2)
        assert margins["effective_df"][2] == pytest.approx((1 + of_x / own) ** 2, rel=0.3)
    else:
        assert flagged(margins, "f", reason) == ["rare"]
    assert_only_its_mean_is_unsure(fit, "f", "rare")
    assert set(flagged(fit.curve("x", "f", points=3), "f", reason)) == {"rare"}
    assert flagged(fit.marginal_effects(), "change", reason) == ["rare vs m"]
    assert flagged(fit.means(), "mean", reason) == []
    assert fit.draws.columns[fit.draws.isna().any()].tolist() == (
        [] if reason == WIDENED else terms
    )
    assert any(reason in note for note in fit.notes)
    if reason == WIDENED:
        assert fit.joint_test("f").df_denominator < 4
    else:
        with pytest.raises(sb.InputError, match="not estimable"):
            fit.joint_test("f")
    assert 0 <= fit.joint_test("x").p_value < 0.05


@pytest.mark.parametrize(
    ("kind", "outcome", "name"),
    [
        ("clusters", "y", "gaussian"),
        ("replicates", "event", "bernoulli"),
        ("clusters", "grade", "categorical"),
    ],
)
def test_a_level_inside_one_psu(frame, design_of, fit_to, kind, outcome, name):
    rows = frame["psu"] == 7
    frame.loc[rows, "grade"] = np.arange(rows.sum()) % 3
    frame.loc[rows, "event"] = np.arange(rows.sum()) % 2
    design = design_of(with_level(frame.assign(x=frame["x"].round()), rows), kind)
    assert_only_rare_is_flagged(fit_to(f"{outcome} ~ x + f", design, name), SINGLE)


def test_a_level_of_one_row_with_weights_alone(frame, design_of, fit_to):
    design = design_of(with_level(frame, frame.index == 0), "weights")
    assert flagged(fit_to("y ~ x + f", design).summary(), "term", "not estimable") == ["f[T.rare]"]


@pytest.mark.parametrize("rule", ["adjust", "average", "remove", "certainty"])
def test_a_level_inside_a_lonely_psu(frame, design_of, fit_to, rule):
    frame = frame[frame["psu"] != 6]
    design = design_of(with_level(frame, frame["psu"] == 7), lonely_psu=rule)
    assert flagged(fit_to("y ~ x + f", design).summary(), "term", SINGLE) == ["f[T.rare]"]


def test_a_reference_level_inside_one_psu(frame, fit_to):
    fit = fit_to("y ~ x + f", with_level(frame, frame["psu"] == 7, "a"))
    assert flagged(fit.summary(), "term", SINGLE) == ["Intercept", "f[T.m]", "f[T.n]"]
    assert flagged(fit.means("f"), "f", SINGLE) == ["a"]
    without = fit_to("y ~ x + f", with_level(frame, frame["psu"] == 7, "z")).summary().iloc[2]
    between = fit.contrast("`f[T.n]` - `f[T.m]`").iloc[0]
    assert between["design_se"] == pytest.approx(without["design_se"], rel=1e-4)
    assert between["sd"] == pytest.approx(without["sd"], rel=0.12)


def test_a_cell_of_an_interaction_inside_one_psu(frame, fit_to):
    frame["u"] = (frame["z"] > 3) & ((frame["g"] != "c") | (frame["psu"] == 7))
    assert flagged(fit_to("y ~ g * u", frame).summary(), "term", SINGLE) == ["g[T.c]:u"]


def test_a_level_nearly_inside_one_psu(frame, fit_to):
    frame.loc[0, "w"] = 50
    fit = fit_to("y ~ x + f", with_level(frame, (frame["psu"] == 7) | (frame.index == 0)))
    assert flagged(fit.summary(), "term", SINGLE) == ["f[T.rare]"]


def test_a_level_whose_exposure_is_nearly_all_in_one_psu(frame, fit_to):
    frame.loc[frame["psu"] == 7, ["years", "count"]] *= 300
    data = with_level(frame, frame["psu"].between(7, 16))
    fit = fit_to("count ~ 0 + f + offset(log(years))", data, "poisson")
    assert flagged(fit.summary(), "term", SINGLE) == ["f[rare]"]


@pytest.mark.parametrize("kind", ["clusters", "replicates"])
def test_a_level_in_two_psus_is_widened_everywhere(frame, design_of, fit_to, kind):
    data = with_level(frame.assign(x=frame["x"].round()), frame["psu"].isin([2, 5]))
    assert_only_rare_is_flagged(fit_to("y ~ x + f", design_of(data, kind)), WIDENED)


@pytest.mark.parametrize("count", [3, 5, 8])
def test_a_mean_over_a_few_psus_gets_students_interval(frame, fit_to, count):
    data = with_level(frame.assign(w=1.0), frame["psu"].isin(2 * np.arange(count)))
    fit = fit_to("y ~ 0 + f", data, draws=4000)
    row = fit.summary(0.8).iloc[2]
    means = data[data["f"] == "rare"].groupby("psu")["y"].mean()
    assert row["df"] == fit.df
    assert row["effective_df"] == pytest.approx(count - 1, rel=0.1)
    assert (WIDENED in row["note"]) == (count < 5)
    half = stats.t.ppf(0.9, count - 1) * means.sem()
    assert (row["upper"] - row["lower"]) / 2 == pytest.approx(half, rel=0.1)
    p_value = stats.ttest_1samp(means, 0).pvalue
    assert np.log(fit.joint_test("f[rare]").p_value) == pytest.approx(np.log(p_value), rel=0.02)


def test_a_thin_level_leaves_a_joint_test_about_its_nominal_size(frame, fit_to):
    fit = fit_to("y ~ x + f", with_level(frame.assign(w=1.0), frame["psu"].isin([0, 2, 4, 6])))
    test = fit.joint_test(["x", "f[T.rare]"])
    own = fit.summary().set_index("term")["effective_df"]["f[T.rare]"]
    # Under the null the two are nearly independent t statistics, each on its own df.
    wald = (np.random.default_rng(0).standard_t([fit.df, own], (100_000, 2)) ** 2).sum(axis=1)
    statistic = wald * test.df_denominator / (2 * (test.df_denominator + 1))
    assert 0.025 < np.mean(statistic > stats.f.ppf(0.95, 2, test.df_denominator)) < 0.06


def test_an_interaction_in_three_psus_is_widened(frame, fit_to):
    frame["u"] = frame["psu"].isin([0, 2, 4])
    assert flagged(fit_to("y ~ z * u", frame).summary(), "term", WIDENED) == ["u", "z:u"]


@pytest.mark.parametrize(
    ("kind", "domain"),
    [("clusters", "psu == 7"), ("clusters", "psu in [1, 7]"), ("replicates", "psu == 7")],
)
def test_zero_degrees_of_freedom(frame, design_of, fit_to, kind, domain):
    with pytest.raises(sb.InputError, match="zero degrees of freedom"):
        fit_to("y ~ 1", design_of(frame, kind), domain=domain)


def test_a_domain_nearly_inside_one_psu(frame, fit_to):
    frame.loc[0:29, "w"] = 0.1
    row = fit_to("y ~ 1", frame, domain="psu in [0, 1, 7]").summary().iloc[0]
    assert SINGLE in row["note"]


def test_a_domain_in_two_psus_has_one_degree_of_freedom(frame, fit_to):
    row = fit_to("y ~ 1", frame, domain="stratum == 3").summary(0.8).iloc[0]
    assert (row["df"], row["sd"]) == (1, np.inf)
    assert row["upper"] - row["lower"] > 2 * 2.5 * row["design_se"]  # t's quantile is 3.08


def test_more_parameters_than_degrees_of_freedom(frame, fit_to):
    frame["k"] = frame.index % 7
    fit = fit_to("y ~ C(k)", frame, domain="stratum < 4")
    assert flagged(fit.summary(), "term", "not estimable") == []
    assert "more coefficients" in fit.notes[0]
    with pytest.raises(sb.InputError, match="4 degrees of freedom"):
        fit.joint_test("C(k)")


SEPARABLE = {
    "bernoulli": "event",
    "poisson": "count",
    "negative_binomial": "count",
    "ordinal": "grade",
    "categorical": "grade",
}


def separated(frame, outcome):
    rows = frame.index % 47 == 0  # 13 rows, each in its own PSU
    return with_level(
        frame.assign(x=frame["x"].round(), **{outcome: frame[outcome].mask(rows, 0)}), rows
    )


@pytest.mark.parametrize(("name", "outcome"), SEPARABLE.items())
def test_a_separated_level(frame, fit_to, name, outcome):
    data = separated(frame, outcome)
    fit = fit_to(f"{outcome} ~ x + f", data, name)
    assert_only_rare_is_flagged(fit, SEPARATION)
    terms = [term for term in fit.model.effects if "rare" not in term]
    got = fit.contrast(terms)
    expected = fit_to(f"{outcome} ~ x + f", data, name, domain="f != 'rare'").contrast(terms)
    np.testing.assert_allclose(got["design_se"], expected["design_se"], rtol=0.02)
    np.testing.assert_array_less(abs(got["mean"] - expected["mean"]), 0.2 * expected["sd"])


def test_a_large_separated_level_leaves_the_overall_prevalence(frame, fit_to, jackknife):
    frame.loc[frame["g"] == "c", "event"] = 0
    fit = fit_to("event ~ g", frame, "bernoulli")
    _, variance = jackknife(lambda w: np.average(frame["event"], weights=w), frame)
    assert fit.means()["design_se"].item() == pytest.approx(np.sqrt(variance.item()), rel=0.03)
    # A prevalence of zero has Korn and Graubard's upper limit.
    none = fit.means("g").set_index("g").loc["c"]
    assert none["lower"] == 0
    assert none["upper"] > 3 / (frame["g"] == "c").sum()


@pytest.mark.parametrize(("name", "outcome"), SEPARABLE.items())
def test_a_stated_prior_holds_a_separated_level(frame, fit_to, name, outcome):
    terms = ["1: f[T.rare]", "2: f[T.rare]"] if name == "categorical" else ["f[T.rare]"]
    prior = {term: sb.Normal(0, 1) for term in terms}
    table = fit_to(f"{outcome} ~ x + f", separated(frame, outcome), name, prior=prior).contrast(
        terms
    )
    assert (table["note"] == "").all()
    assert (table["sd"] > 0.95 * table["unadjusted_sd"]).all()


@pytest.mark.parametrize("name", ["bernoulli", "ordinal", "categorical"])
def test_complete_separation_is_never_an_interval(frame, fit_to, name):
    frame["told"] = np.digitize(frame["x"], [0] if name == "bernoulli" else [-1, 1])
    with pytest.raises(sb.InputError, match=SEPARATION):
        fit_to("told ~ x", frame, name)


def test_a_level_that_alone_has_the_top_category(frame, fit_to):
    frame["grade"] = np.where(frame["g"] == "c", 3, frame["grade"])
    with pytest.raises(sb.InputError, match=SEPARATION):
        fit_to("grade ~ g", frame, "ordinal")


def test_a_strong_ordinal_effect_is_not_separation(frame, fit_to):
    noise = np.random.default_rng(1).logistic(size=len(frame))
    frame["grade"] = np.digitize(8 * frame["x"] + noise, [-6, 6])
    assert fit_to("grade ~ x", frame, "ordinal").notes == []


def test_a_stated_prior_holds_complete_separation(frame, fit_to):
    prior = {"x": sb.Normal(0, 1)}
    table = fit_to("I(x > 0) ~ x", frame, "bernoulli", prior=prior).summary()
    assert (table["sd"] > 0.95 * table["unadjusted_sd"]).all()


def test_separation_under_a_flat_prior_is_refused(frame, fit_to):
    with pytest.raises(sb.InputError, match=SEPARATION):
        fit_to("event ~ f", separated(frame, "event"), "bernoulli", prior="flat")


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("gaussian", "y"),
        ("quantile", "y"),
        ("poisson", "count"),
        ("gamma", "cost"),
        ("ordinal", "grade"),
    ],
)
def test_a_cell_whose_outcome_is_constant(frame, fit_to, name, outcome):
    rows = frame.index % 61 == 0
    fit = fit_to(
        f"{outcome} ~ f",
        with_level(frame.assign(**{outcome: frame[outcome].mask(rows, 1)}), rows),
        name,
    )
    assert flagged(fit.summary(), "term", CONSTANT) == ["f[T.rare]"]
    assert_only_its_mean_is_unsure(fit, "f", "rare")


def test_a_constant_groups_mean_is_withheld_whatever_its_covariates(frame, fit_to):
    rows = frame.index % 61 == 0
    fit = fit_to("y ~ x + f", with_level(frame.assign(y=frame["y"].mask(rows, 1)), rows))
    assert_only_its_mean_is_unsure(fit, "f", "rare")


def test_a_take_all_stratum_is_not_a_single_psu(frame, fit_to):
    large = frame["psu"] < 4
    frame = frame.assign(large=large, fraction=np.where(large, 1, 0.01), w=np.where(large, 1, 100))
    frame["x"] *= np.where(large, 200, 1)
    design = sb.Design(frame, "w", "large", fpc="fraction")
    assert flagged(fit_to("y ~ x", design).summary(), "term", "not estimable") == []


def test_ordinary_fits_are_left_alone(fitted, family):
    assert fitted(family).notes == []


def test_a_widened_interval_is_as_steady_as_a_standard_deviation(frame, fit_to):
    fit = fit_to("y ~ 0 + f", with_level(frame.assign(w=1.0), frame["psu"].isin([0, 2, 4])))
    row = fit.summary().iloc[2]
    # With 2 df, the ends of a sampled t would each be off by several per cent.
    assert row["upper"] - row["mean"] == pytest.approx(row["mean"] - row["lower"], rel=1e-6)
