"""Survival models and curves. R's figures are from `survey` 4.5 and `survival`, on `cohort`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb
from svybayes import plots

FORMULA = "Surv(entry, time, event) ~ x + z"


def cohort():
    """Sixty PSUs in six strata, with ties and late entries, made by arithmetic alone."""
    i = np.arange(1, 901)
    u = (i[:, None] ** 2 * np.sqrt([2, 3, 5, 7, 11])) % 1
    x, z, psu = np.round(4 * u[:, 0] - 2, 2), 1 * (u[:, 1] < 0.4), (i - 1) // 15
    entry = i % 4 * (i % 3 == 0)
    span = np.ceil(-12 * np.log(u[:, 2]) * np.exp(-0.5 * x - 0.4 * z - np.sin(psu) / 2))
    frame = pd.DataFrame({"x": x, "z": z, "psu": psu, "stratum": psu // 10, "entry": entry})
    return frame.assign(
        time=(entry + span).clip(max=20),
        event=1 * ((entry + span <= 20) & (u[:, 3] < 0.8)),
        site=np.array(["a", "b", "c"])[i % 7 % 3],
        w=np.round(1 + 4 * u[:, 4], 1),
    )


FRAME = cohort()
DESIGN = sb.Design(FRAME, "w", "stratum", "psu")


def fit(formula=FORMULA, design=DESIGN, family="cox", **options):
    return sb.fit(formula, design, family=family, cores=1, progress=False, **options)


def test_cox_with_ties_strata_and_late_entries_is_svycoxph():
    table = fit(f"{FORMULA} + strata(site)", prior="flat", domain="x > -1.5").summary()
    assert table["term"].tolist() == ["x", "z"]
    np.testing.assert_allclose(table["mean"], [0.427333, 0.2534252], rtol=1e-4)
    np.testing.assert_allclose(table["design_se"], [0.05156299, 0.08515459], rtol=1e-3)


def test_a_rows_curve_is_survfits():
    rows = pd.DataFrame({"x": [1, 0], "z": [0, 1], "site": ["c", "a"]})
    curves = fit(f"{FORMULA} + strata(site)", prior="flat").survival([3, 10.5], frame=rows)
    np.testing.assert_allclose(
        curves["mean"], [0.7022344, 0.3076844, 0.7456839, 0.4213136], rtol=1e-4
    )


def test_kaplan_meier_is_survfit():
    curve = sb.kaplan_meier("Surv(entry, time, event)", DESIGN, [2, 10.5], by="z").summary()
    np.testing.assert_allclose(
        curve["estimate"], [0.8703297, 0.5270643, 0.763753, 0.4017145], rtol=1e-6
    )
    at_risk = [
        ((g.entry < t) & (g.time >= t)).sum() for _, g in FRAME.groupby("z") for t in (2, 10.5)
    ]
    assert curve["at_risk"].tolist() == at_risk


def test_a_joint_test_of_curves_uses_every_time():
    curves = sb.kaplan_meier("Surv(entry, time, event)", DESIGN, [2, 10.5], by="z")
    gaps = np.hstack([np.eye(2), -np.eye(2)])
    gap = gaps @ curves.summary()["estimate"]
    wald = gap @ np.linalg.solve(gaps @ curves.covariance().to_numpy() @ gaps.T, gap)
    test = curves.joint_test("z")
    assert test.df_numerator == 2
    assert test.statistic == pytest.approx(wald / 2, rel=0.15)  # less the few-PSU corrections


ROW = pd.DataFrame({"x": [1.5], "z": [1], "site": ["b"]})
CURVES = {
    "kaplan_meier": lambda d: (
        sb.kaplan_meier("Surv(entry, time, event)", d, [2, 9], by="z")
        .summary()
        .rename(columns={"estimate": "mean"})
    ),
    "cox": lambda d: fit(f"{FORMULA} + strata(site)", d, prior="flat").survival([2, 9], "z"),
    "cox row": lambda d: fit(f"{FORMULA} + strata(site)", d, prior="flat").survival(5, frame=ROW),
    "weibull": lambda d: fit(FORMULA, d, "weibull", prior="flat").survival([2, 9], "z"),
}


@pytest.mark.parametrize("name", CURVES)
def test_a_curves_error_is_that_of_moving_each_psus_weight(name):
    frame = FRAME.assign(psu=FRAME["psu"] % 8)

    def curve(factors):
        return CURVES[name](sb.Design(frame.assign(w=frame["w"] * factors), "w", psu="psu"))

    whole = curve(1)
    moves = [
        (curve(1 + 0.02 * (frame["psu"] == j))["mean"] - whole["mean"]) / 0.02 for j in range(8)
    ]
    np.testing.assert_allclose(whole["design_se"], np.sqrt(8 * np.var(moves, 0, ddof=1)), rtol=0.03)
    assert ((whole["lower"] < whole["mean"]) & (whole["mean"] < whole["upper"])).all()


def test_replicates_and_imputations_give_the_same_curves():
    for curve in (CURVES["kaplan_meier"], CURVES["cox"]):
        for design in (DESIGN.with_replicates("jkn"), [DESIGN, DESIGN]):
            columns = ["mean", "design_se"]
            np.testing.assert_allclose(curve(design)[columns], curve(DESIGN)[columns], rtol=1e-3)


def test_curves_say_where_the_data_end():
    late = DESIGN.assign(time="time + 1")
    for table in (
        sb.kaplan_meier("Surv(time, event)", late, [1, 21, 22]).summary(),
        fit("Surv(time, event) ~ x", late).survival([1, 21, 22]),
    ):
        estimates = table["estimate" if "estimate" in table else "mean"]
        assert estimates[0] == 1
        assert estimates.isna().tolist() == [False, False, True]
        assert table["lower"].isna().tolist() == [True, False, True]
    emptied = sb.kaplan_meier("Surv(time, time > 0)", DESIGN, [20, 30]).summary()
    assert emptied["estimate"].tolist() == [0, 0]


def simulated(rng, drift):
    psu = np.repeat(np.arange(30), 15)
    x, z = rng.normal(size=450), rng.random(450) < 0.3 + 0.4 * (psu % 2)
    time = (rng.exponential(size=450) / np.exp(0.5 * x)) ** (1 / (1 + drift * z))
    frame = pd.DataFrame({"x": x, "z": z, "time": time.clip(max=1.5), "event": time < 1.5})
    design = sb.Design(frame.assign(w=rng.uniform(1, 5, 450), psu=psu), "w", psu="psu")
    return fit("Surv(time, event) ~ x + z", design).proportional_hazards().set_index("term")


def test_the_test_of_proportional_hazards_has_its_size_and_finds_a_drift():

    rng = np.random.default_rng(8)
    p_values = np.array([simulated(rng, 0)["p_value"] for _ in range(100)])
    assert min(stats.kstest(column, "uniform").pvalue for column in p_values.T) > 0.001
    drifting = simulated(rng, 1.5)
    assert drifting["p_value"]["z"] < 0.001
    assert drifting["trend"]["z"] > 1


def test_a_level_with_no_event_is_not_estimable():
    design = DESIGN.assign(event="event & site != 'c'")
    for family in ("cox", "weibull"):
        table = fit(f"{FORMULA} + site", design, family).summary().set_index("term")
        assert table.index[table["lower"].isna()].tolist() == ["site[T.c]"]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: fit(f"{FORMULA} + strata(z)"), "effect of 'z' is not estimable"),
        (lambda: fit(f"{FORMULA} + strata(x > 0)"), "takes columns' names"),
        (lambda: fit().means(), "Censored times have no mean"),
        (lambda: fit().marginal_effects(), "survival"),
        (lambda: fit().predictive_check(), "cannot be simulated"),
        (lambda: fit().survival(-1), "0 or more"),
        (lambda: fit().survival(by="site"), "not a predictor"),
        (lambda: fit(f"{FORMULA} + strata(site)").survival(frame=ROW.assign(site="d")), "No row"),
        (lambda: fit(family="weibull").proportional_hazards(), "Fit the cox family"),
        (lambda: sb.fit_divided(FORMULA, DESIGN, 2, family="cox"), "cox"),
        (lambda: sb.kaplan_meier("Surv(time, event) ~ z", DESIGN), "groups as by"),
        (lambda: sb.kaplan_meier("time", DESIGN), "Surv"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(sb.InputError, match=message):
        ask()


@pytest.mark.parametrize("family", ["cox", "weibull"])
def test_a_saved_fit_gives_the_same_answers(family, tmp_path):
    result = fit("Surv(time, event) ~ ns(x, 2) + z", family=family, chains=2, draws=500)
    result.save(tmp_path / "fit.zip")
    loaded = sb.load(tmp_path / "fit.zip", DESIGN)
    pd.testing.assert_frame_equal(loaded.predict(ROW), result.predict(ROW))
    pd.testing.assert_frame_equal(loaded.survival(by="z"), result.survival(by="z"))
    table, draws = result.summary(), result.unadjusted_draws
    assert (np.abs(draws.mean().to_numpy() - table["mean"]) < 0.4 * table["unadjusted_sd"]).all()


def test_the_plot_draws_each_group_in_steps_from_one():
    curves = sb.kaplan_meier("Surv(time, event)", DESIGN, [5, 10], by="site")
    data = plots.survival(curves).data.query("group == 'b'")
    first, second = curves.summary().query("site == 'b'")["estimate"]
    assert data["mean"].tolist() == [1, 1, first, first, second]
    assert data["time"].tolist() == pytest.approx([0, 5, 5, 10, 10])


def test_every_slope_of_a_cox_model_can_be_shrunk():
    noisy = DESIGN.assign(**{f"u{k}": np.sin(k * FRAME.index.to_numpy() ** 2) for k in range(1, 7)})
    formula = FORMULA + "".join(f" + u{k}" for k in range(1, 7))
    plain, shrunk = (
        fit(formula, noisy, prior=prior).summary()["mean"]
        for prior in ("flat", {"slopes": sb.Shrinkage()})
    )
    assert shrunk[0] == pytest.approx(plain[0], rel=0.1)
    assert shrunk[2:].abs().sum() < plain[2:].abs().sum()
