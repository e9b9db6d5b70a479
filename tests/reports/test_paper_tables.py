"""model_table and subgroups, against the fits that an analyst would make one by one."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb


@pytest.fixture(scope="module")
def design():
    rng, n = np.random.default_rng(5), 1200
    frame = pd.DataFrame(
        {
            "psu": np.repeat(range(40), 30),
            "w": rng.uniform(1, 3, n),
            "dose": pd.Categorical(
                rng.choice(["none", "low", "high"], n), ["none", "low", "high"], ordered=True
            ),
            "smokes": rng.integers(0, 2, n),
            "age": rng.uniform(20, 80, n),
            "sex": rng.choice(["F", "M"], n),
            "home region": rng.integers(1, 4, n),
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.normal(5e4, 1e4, n)),
        }
    )
    eta = 0.3 * frame["dose"].cat.codes + frame["smokes"] * (frame["sex"] == "M") - 1
    frame["ill"] = rng.binomial(1, expit(eta))
    return sb.Design(frame, "w", psu="psu").with_labels(age="Age, years", sex="Sex", dose="Dose")


def logistic(terms, design, **options):
    return sb.fit(f"ill ~ {terms}", design, family="bernoulli", **options)


def cell(fit, term):
    row = fit.ratios().set_index("term").loc[term]
    return f"{row['ratio']:.2f} ({row['lower']:.2f}, {row['upper']:.2f})"


def test_models_side_by_side(design):
    crude, full = logistic("dose", design), logistic("C(dose) + sex + income", design)
    table = sb.model_table({"Crude": crude, "Full": full}, trend="dose", labels={"income": "Pay"})
    rows = {row[0]: row[1:] for row in table.rows}
    assert list(rows) == [
        *("Dose", "none", "low", "high", "P for trend", "Sex", "F", "M", "Pay"),
        *("Observations", "Events"),
    ]
    assert rows["none"] == ["1 (reference)", "", "1 (reference)", ""]
    assert rows["low"][::2] == [cell(crude, "dose[T.low]"), cell(full, "C(dose)[T.low]")]
    assert rows["M"][:2] == ["", ""]
    assert not rows["Pay"][2].startswith("1.00 ")  # its limits would merge at two decimals
    frame = design.frame
    assert rows["Events"][::2] == [str(frame["ill"].sum()), str(frame.dropna()["ill"].sum())]
    trend = table.data.query("kind == 'trend'")["p_value"].iloc[0]
    assert trend == pytest.approx(crude.joint_test("trend(dose)").p_value)


def test_common_rows_and_hidden_terms(design):
    fits = {"A": logistic("smokes", design), "B": logistic("smokes + age + income", design)}
    table = sb.model_table(fits, "smokes", common_rows=True, evidence=None)
    narrowed = logistic("smokes", design, domain="not is.na(income)")
    assert table.rows[0] == ["smokes", cell(narrowed, "smokes"), cell(fits["B"], "smokes")]
    assert table.rows[1] == ["Observations", f"{narrowed.n:,}", f"{narrowed.n:,}"]
    assert "B: also adjusted for Age, years; income." in table.notes


def test_curves_interactions_and_several_predictors(design):
    fit = sb.fit("income ~ ns(age, df=3) + sex * dose + log(age):smokes", design)
    rows = {row[0]: row[1:] for row in sb.model_table(fit).rows}
    assert rows["Age, years"] == ["Curve", f"{fit.joint_test('ns(age, df=3)').p_value:.3f}"]
    assert {"Intercept", "Sex × Dose", "M × high", "log(age) × smokes", "sigma"} <= set(rows)
    table = sb.model_table(sb.fit("dose ~ sex", design, family="categorical"), evidence=None)
    assert table.spanners == ["", "low", "high"]


def test_terms_with_one_label_keep_their_own_rows(design):
    table = sb.model_table(logistic("age + income", design), labels={"age": "X", "income": "X"})
    assert [row[0] for row in table.rows[:2]] == ["X (age)", "X (income)"]


def test_a_withheld_estimate_is_a_dash_with_its_reason(design):
    fit = logistic("rare", design.assign(rare="ill == 0 and age < 22"))
    table = sb.model_table(fit)
    assert ["–", "–"] in [row[1:] for row in table.rows]
    assert any("separation" in note for note in table.notes)


def test_a_scale_is_not_tested_against_zero(design):
    table = sb.model_table(sb.fit("age ~ smokes", design), digits=1)
    rows = {row[0]: row[1:] for row in table.rows}
    assert re.fullmatch(r"\d+\.\d \(\d+\.\d, \d+\.\d\)", rows["sigma"][0])
    assert (rows["sigma"][1], rows["Intercept"][1]) == ("", "<0.001")


def test_mixed_models_have_their_variances_and_a_null_model_its_column(design):
    null, full = (logistic(f"{x} + (1 | psu)", design) for x in ("1", "smokes"))
    table = sb.model_table({"Null": null, "Full": full}, labels={"psu": "Town"}, digits=3)
    assert [row[0] for row in table.rows] == [
        *("smokes", "Variance", "Town", "Intraclass correlation", "Town"),
        *("Observations", "Events", "Groups: Town"),
    ]
    icc = null.icc().iloc[0]
    assert table.rows[4][1].endswith(f"({icc['lower']:.3f}, {icc['upper']:.3f})")
    assert (table.rows[0][1], table.rows[-1][1::2]) == ("", ["40", "40"])
    assert any("3.29" in note for note in table.notes)
    assert len(sb.plots.forest(table).layers[7].geom.data) == 1  # a variance is not a ratio


def test_a_forest_plot_of_an_exposure_with_several_levels(design):
    table = sb.subgroups(logistic("dose + age", design), "dose", "sex")
    *_, bars, _, text = (layer.geom.data for layer in sb.plots.forest(table).layers[:9])
    beside = text[text["y"].isin(bars["y"]) & (text["label"] != "")].groupby("y")["label"].agg(list)
    assert [beside[y] for y in bars["y"]] == [
        [f"{level} vs none", table.rows[row][column]]
        for row in (0, 2, 3)
        for level, column in (("low", 3), ("high", 4))
    ]
    assert np.corrcoef(bars["x"], np.log(table.data["ratio"]))[0, 1] == pytest.approx(1)


def test_subgroups_are_domains_and_the_test_is_of_the_product(design):
    design = design.assign(older="where(age > 50, 'yes', 'no')")
    fit = logistic("smokes + sex * age + I(age > 50)", design, prior={"sex": sb.Normal(0, 9)})
    table = sb.subgroups(fit, "smokes", ["sex", "older", "home region"])
    rows = {row[0]: row[1:] for row in table.rows}
    men = logistic("smokes + I(age > 50) + age", design, domain="sex == 'M'")
    events = design.frame.query("sex == 'M'")["ill"].sum()
    assert rows["M"] == [str(men.n), str(events), cell(men, "smokes"), ""]
    assert rows["Overall"][2] == cell(fit, "smokes")
    data = table.data.set_index("level")
    assert data["dropped"][["F", "yes", "2"]].tolist() == ["Sex", "I(age > 50)", ""]
    assert not data["note"].any()
    for level, group in [("M", "sex"), ("2", "C(`home region`)")]:
        larger = logistic(f"smokes * {group} + sex * age + I(age > 50)", design)
        expected = larger.joint_test(f"smokes:{group}").p_value
        assert data.loc[level, "p_interaction"] == pytest.approx(expected, rel=0.05)
    assert sb.plots.forest(table).draw()


def test_subgroups_of_a_stratified_cox_model(design):
    fit = sb.fit("Surv(age, ill) ~ smokes + dose + strata(sex)", design, family="cox")
    data = sb.subgroups(fit, "smokes", "sex").data.set_index("level")
    men = sb.fit("Surv(age, ill) ~ smokes + dose", design, family="cox", domain="sex == 'M'")
    assert data.loc["M", "ratio"] == pytest.approx(men.ratios()["ratio"][0])
    formula = "Surv(age, ill) ~ smokes + dose + I(smokes * (sex == 'M')) + strata(sex)"
    larger = sb.fit(formula, design, family="cox").summary(against=0)
    assert data.loc["M", "p_interaction"] == pytest.approx(larger["p_value"].iloc[-1], rel=0.01)


def test_a_subgroup_without_the_reference_level_has_no_estimate(design):
    design = design.assign(part="where(dose != 'none' and age < 40, 'a', 'b')")
    table = sb.subgroups(logistic("dose + age", design), "dose[T.high]", "part")
    assert table.data["ratio"].isna().tolist() == [False, True, False]
    assert any("reference level" in note for note in table.notes)


def test_subgroups_of_imputations_and_of_a_factor(design):
    completed = sb.impute(design, ["ill", "income", "dose"], 2)
    table = sb.subgroups(logistic("dose + income + s(age, by=sex)", completed), "dose", "sex")
    women = logistic("dose + income + s(age)", completed, domain="sex == 'F'")
    assert table.rows[2][3:5] == [cell(women, "dose[T.low]"), cell(women, "dose[T.high]")]


@pytest.mark.parametrize(
    ("terms", "term", "by", "message"),
    [
        ("smokes", "smoke", "sex", "Did you mean"),
        ("smokes * age", "smokes", "sex", "in an interaction"),
        ("scale(age)", "age", "sex", "another unit"),
        ("smokes", "smokes", "smokes", "other than the exposure"),
        ("smokes", "smokes", "age", "levels"),
    ],
)
def test_subgroups_refusals(design, terms, term, by, message):
    with pytest.raises(sb.InputError, match=message):
        sb.subgroups(logistic(terms, design), term, by)


def test_the_methods_say_what_was_run(design):
    plain = sb.methods(logistic("smokes + income", design, domain="age > 30"))
    for phrase in ("logistic regression", "(age > 30)", "missing values", "Taylor", "closed form"):
        assert phrase in plain
    completed = sb.impute(design.with_replicates("jk1"), ["ill", "income"], 2)
    other = sb.methods(logistic("income", completed, prior=sb.Normal(0, 1)), 0.9)
    for phrase in ("replicate weights", "2 imputations", "Normal(mean=0", "90%"):
        assert phrase in other
        assert phrase not in plain
    assert "Taylor" not in other
    assert len(other.split("\n\n")) == 3  # the paragraph, and its two references


def test_a_dose_response_plot_passes_through_its_reference(design):
    fit = logistic("ns(age, df=3) + sex", design)
    plot = sb.plots.curve(fit, "age", reference=50)
    assert plot.data.query("x == 50")[["mean", "lower", "upper"]].to_numpy().tolist() == [[1, 1, 1]]
    assert f"non-linearity = {fit.joint_test('nonlinear(age)').p_value:.3f}" in plot.labels.subtitle


def test_a_dose_response_plot_shows_its_rows_and_rounds_its_reference(design):
    plot = sb.plots.curve(logistic("ns(age, df=3)", design), "age", reference=41.003359671056513)
    assert "against 41 (" in plot.labels.y
    bars = plot.layers[-1].geom.data
    counts = [
        design.frame["age"].between(*ends).sum() for ends in bars[["left", "right"]].to_numpy()
    ]
    heights = np.log(bars["top"] / bars["floor"])
    assert (heights / heights.max()).tolist() == pytest.approx(np.array(counts) / max(counts))
    assert bars["top"].max() < plot.data["lower"].min()


def test_common_rows_are_not_matched_across_a_sort(design):
    resorted = sb.Design(design.frame.sort_values("age", ignore_index=True), "w", psu="psu")
    fits = {"a": logistic("income", design), "b": logistic("income + smokes", resorted)}
    with pytest.raises(sb.InputError, match="different orders"):
        sb.model_table(fits, common_rows=True)


def test_the_methods_of_less_usual_fits(design):
    assert "multilevel linear regression" in sb.methods(sb.fit("age ~ (1 | psu)", design))
    heaped = sb.methods(sb.fit("round(age / 10) ~ sex", design, family="quantile"))
    assert "Woodruff" in heaped
    assert "Laplace" not in heaped
    completed = sb.impute(design, ["ill", "income"], 3)
    counts = [(each.frame["income"] > 5e4).sum() for each in completed]
    text = sb.methods(logistic("smokes", completed, domain="income > 50000"))
    assert f"between {min(counts)} and {max(counts)} observations" in text
    with pytest.raises(sb.InputError, match="one regression's fit"):
        sb.methods(sb.mean("age", design))


def test_plausible_values_are_not_called_imputations(design):
    design = design.assign(first="age + 1", second="age - 1")
    values = {"plausible_values": {"score": ["first", "second"]}}
    fit = sb.fit("score ~ sex", design, **values)
    results = [
        fit,
        sb.model_table(fit),
        sb.mean("score", design, **values),
        sb.crosstab("score > 40", "sex", design, **values),
        sb.table_one(["score"], design, **values),
    ]
    for text in map(repr, results):
        assert "2 sets of plausible values" in text
        assert "imputation" not in text
