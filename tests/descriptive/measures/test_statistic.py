"""Any function of rows and weights, by replicates."""

import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb


def average(rows, weights):
    return np.average(rows["income"], weights=weights)


def totals(rows, weights):
    return {"income": weights @ rows["income"], "visits": weights @ rows["visits"]}


def assert_same(found, expected):
    """The correction for few PSUs looks at residuals, and a function has none to show a skew."""
    found, expected = (each.summary(moe=True) for each in (found, expected))
    shown = ["estimate", "design_se", "df", "n", "population"]
    assert_allclose(found[shown], expected[shown], rtol=1e-9)
    shorter = (expected[["lower", "upper"]].sub(expected["estimate"], axis=0)).abs().min(axis=1)
    assert_allclose(found["moe"], shorter, rtol=0.02)


@pytest.fixture(scope="module")
def paired(households):
    return sb.Design(households.assign(stratum=households["psu"] // 2), "w", "stratum", "psu")


@pytest.fixture(scope="module")
def jackknife(homes):
    return homes.with_replicates("jkn")


def test_a_mean_by_a_function_is_the_mean(jackknife):
    options = {"by": "sex", "domain": "age >= 18"}
    found, expected = (
        sb.statistic(average, jackknife, **options),
        sb.mean("income", jackknife, **options),
    )
    assert_same(found, expected)
    contrasts = (each.contrast("M - F")[["estimate", "design_se"]] for each in (found, expected))
    assert_allclose(*contrasts, rtol=1e-9)
    assert found.joint_test("sex").p_value == pytest.approx(found.contrast("M - F")["p_value"][0])
    assert "jackknife is unreliable for a quantile" in found.notes[-1]


def test_fays_replicates_are_made_where_they_can_be_and_give_a_totals_exact_variance(paired):
    found = sb.statistic(totals, paired, by="sex")
    assert_allclose(
        found.covariance(), sb.total(["income", "visits"], paired, by="sex").covariance()
    )
    assert "16 of Fay's balanced replicates" in found.notes[0]


def test_a_bootstrap_is_made_elsewhere_and_empties_no_row(homes):
    def with_least(rows, weights):
        assert weights.min() > 0
        return totals(rows, weights)

    found = sb.statistic(with_least, homes)
    assert len(found.notes) == 1
    assert "500 Rao–Wu bootstrap replicates" in found.notes[0]
    expected = sb.total(["income", "visits"], homes).summary()["design_se"]
    assert_allclose(found.summary()["design_se"], expected, rtol=3 / np.sqrt(2 * 500))


def test_calibration_is_repeated_in_the_replicates_that_are_made(paired, households):
    known = {"income": 1.02 * households["w"] @ households["income"], "sex": {"F": 3000, "M": 3300}}
    calibrated = paired.calibrate(known)
    errors = sb.statistic(totals, calibrated).summary()["design_se"]
    assert errors[0] < 1e-6 * known["income"]
    assert errors[1] == pytest.approx(sb.total("visits", calibrated).summary()["design_se"][0], 0.1)


def test_imputations_and_plausible_values_are_pooled(paired, households):
    values = {f"pv{k}": households["income"] * (1 + k / 20) for k in range(3)}
    design, options = paired.assign(**values), {"plausible_values": {"income": list(values)}}
    expected = sb.mean("income", design.with_replicates("fay", fay_rho=0.3), **options)
    for found in (
        sb.statistic(average, design, **options),
        sb.statistic(average, [design.assign(income=column) for column in values]),
        sb.statistic(average, [paired.assign(income=column) for column in values.values()]),
    ):
        assert_same(found, expected)


def test_a_missing_value_is_never_skipped_unnoticed(jackknife):
    design = jackknife.assign(
        income="where(age > 10, income, None)", other="where(age > 50, 1, None)"
    )

    def careless(rows, weights):
        return (rows.income * weights).sum() / weights.sum()

    for function in (careless, average):
        with pytest.raises(sb.InputError, match=r"\(income: \d+\).*complete=\['income'\]"):
            sb.statistic(function, design)
    found, expected = sb.statistic(careless, design, complete="income"), sb.mean("income", design)
    assert_allclose(found.summary()["estimate"], expected.summary()["estimate"])
    assert found.notes[0] == expected.notes[0]
    n = len(design.weights)
    assert sb.statistic(careless, design, complete=[]).summary()["n"][0] == n
    assert sb.statistic(lambda rows, w: w @ rows["age"], design).summary()["n"][0] == n


def test_a_groups_rows_line_up_with_a_series_of_its_weights(jackknife):
    found = sb.statistic(lambda rows, w: (rows["age"] * pd.Series(w)).sum(), jackknife, by="sex")
    assert_allclose(found.covariance(), sb.total("age", jackknife, by="sex").covariance())


def failing_without(*psus):
    def fragile(rows, weights):
        if not weights[rows["psu"].isin(psus)].all():
            raise ZeroDivisionError("an empty PSU")
        return average(rows, weights)

    return fragile


def test_failed_replicates_are_named_and_too_many_withhold_the_interval(jackknife, households):
    found = sb.statistic(failing_without(4), jackknife)
    assert "replicate 5, counting from 1. In replicate 5 it raised ZeroDiv" in found.notes[-1]
    repeats = np.array([average(households, w) for w in jackknife.replicate_weights.T])
    squares = np.delete(repeats - average(households, households["w"]), 4) ** 2
    assert found.summary()["design_se"][0] ** 2 == pytest.approx(2 / 3 * 18 * squares.mean())
    row = sb.statistic(failing_without(4, 9), jackknife).summary().iloc[0]
    assert row["note"] == "no interval: it failed in 2 of 18 replicates"
    assert np.isnan([row["design_se"], row["lower"]]).all()


def test_one_group_or_number_that_fails_spoils_no_other(jackknife):
    def parts(rows, weights):
        if rows["stratum"].iloc[0] == 1:
            raise ValueError("too few")
        rows["income"] *= 2  # which must not reach the next call
        return {"mean": average(rows, weights) / 2, "none": np.nan, "top": rows["age"].max()}

    table = (
        sb.statistic(parts, jackknife, by="stratum").summary().set_index(["variable", "stratum"])
    )
    expected = sb.mean("income", jackknife, by="stratum").summary()["design_se"].drop(1)
    assert_allclose(table.loc["mean", "design_se"].drop(1), expected)
    assert (
        table.loc[("mean", 1), "note"] == "not estimable: the function raised ValueError: too few"
    )
    assert "no finite number" in table.loc[("none", 0), "note"]
    assert "same in every replicate" in table.loc[("top", 0), "note"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("mean", "needs a function"),
        (lambda rows: 1, "two arguments"),
        (lambda rows, w: rows["incme"].mean(), "raised KeyError: 'incme'"),
        (lambda rows, w: None, "lack a return"),
        (lambda rows, w: {"a": "high"}, "its 'a' is a str"),
        (lambda rows, w: rows[["age"]], "it gave a DataFrame"),
        (lambda rows, w: {}, "1 to 2,000 numbers"),
        (lambda rows, w: np.log(0 * w.sum()), "no finite number"),
        (lambda rows, w: w.sum() if w.all() else {"a": 1}, "one number in one call, and .*'a'"),
    ],
)
def test_a_bad_function_is_refused_with_the_cause(function, message, jackknife):
    with pytest.raises(sb.InputError, match=message):
        sb.statistic(function, jackknife)


def test_long_work_is_reported_unless_asked_not_to(jackknife, monkeypatch, capsys):
    monkeypatch.setattr("svybayes.engine.progress._FIRST_REPORT", 0.001)
    heard = []

    def slow(rows, weights):
        for _ in range(0 if heard else 2000):  # until the first report
            time.sleep(0.001)
            if text := capsys.readouterr().err:
                heard.append(text)
                break
        return weights.sum()

    sb.statistic(slow, jackknife, complete=[])
    assert heard[0].startswith("Replicating: 0 of 18 calls")
    capsys.readouterr()
    sb.statistic(average, jackknife, progress=False)
    assert not capsys.readouterr().err


def test_replicated_quantiles_are_those_of_numpy_in_each_replicate(paired):
    def quartiles(rows, weights):
        return np.quantile(rows["income"], [0.25, 0.5], weights=weights, method="inverted_cdf")

    found = sb.quantile("income", paired, [0.25, 0.5], by="sex", interval="replicated").summary()
    expected = sb.statistic(quartiles, paired, by="sex").summary().iloc[[0, 2, 1, 3]]
    assert_allclose(found[["estimate", "design_se"]], expected[["estimate", "design_se"]])
    assert_allclose(found["upper"] - found["estimate"], found["estimate"] - found["lower"])


def test_replicated_quantiles_of_a_heaped_variable_are_not_tested(paired):
    found = sb.quantile("visits > 2", paired, by="sex", interval="replicated")
    assert np.isnan(found.contrast("M - F")["p_value"][0])


def test_the_column_of_weights_follows_the_replicates(homes):
    design = homes.calibrate({"sex": {"F": 9000, "M": 3000}})
    found = sb.statistic(lambda rows, w: rows["income"] @ w / rows["w"].sum(), design).summary()
    columns = ["estimate", "design_se"]
    assert_allclose(found[columns], sb.statistic(average, design).summary()[columns])


def test_a_function_with_noise_of_its_own_is_refused(homes):
    rng = np.random.default_rng(0)
    with pytest.raises(sb.InputError, match="seed them"):
        sb.statistic(lambda rows, weights: average(rows, weights) + rng.normal(), homes)
