import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import svybayes as sb
from svybayes import InputError
from svybayes.descriptive.intervals import nchs_flags


def test_a_simple_random_sample_gets_the_textbook_intervals(people):
    design = sb.Design(people[:40].assign(w=7.0), "w")
    row, y = sb.mean("y", design).summary(0.9, moe=True, cv=True).iloc[0], people["y"][:40]
    interval = stats.t.interval(0.9, 39, y.mean(), y.sem())
    assert_allclose(row[["lower", "upper"]].astype(float), interval, atol=0.01 * y.sem())
    assert row["moe"] == pytest.approx(np.ptp(interval) / 2, rel=0.01)
    assert_allclose(row[["cv", "deff", "population"]].astype(float), [y.sem() / y.mean(), 1, 280])
    for condition, cases in (("y > 1000", 0), ("y < 1000", 40)):
        row = sb.proportion(condition, design).summary().iloc[0]
        assert_allclose([row["lower"], row["upper"]], stats.binomtest(cases, 40).proportion_ci())


def test_a_mean_has_the_interval_that_a_fit_gives_it(design):
    design = design.assign(place="where(psu < 2, 'a', where(psu in [3, 6, 9], 'b', 'c'))")
    ours, fitted = (
        sb.mean("y", design, by="place").summary(),
        sb.fit("y ~ x", design).means("place"),
    )
    columns = ["lower", "upper", "design_se", "df", "effective_df"]
    assert_allclose(ours[columns], fitted[columns], rtol=1e-6)
    assert ours["note"].str.startswith("widened").tolist() == [False, True, False]


def test_one_large_psu_widens_the_interval_even_among_many():
    rng = np.random.default_rng(0)
    psu = np.append(np.arange(1, 901), np.zeros(600, int))
    frame = pd.DataFrame({"w": 1.0, "psu": psu, "y": rng.normal(size=901)[psu]})
    row = sb.mean("y", sb.Design(frame, "w", psu="psu")).summary(moe=True).iloc[0]
    assert row["df"] == 900
    assert row["moe"] > 3 * row["design_se"]


@pytest.mark.parametrize("replicates", [False, True])
def test_groups_are_domains_in_the_order_of_their_levels(people, declare, replicates):
    design = declare(people.assign(g=people["g"].mask(people.index < 3)))
    design = design.with_replicates() if replicates else design
    calls = [
        lambda **k: sb.mean(["y", "x"], design, **k),
        lambda **k: sb.proportion("cut(x, [1, 2, 3])", design, **k),
        lambda **k: sb.total("ill", design, **k),
        lambda **k: sb.ratio("y", "x", design, **k),
        lambda **k: sb.quantile("y", design, [0.3, 0.6], **k),
    ]
    for call in calls:
        grouped = call(by="g")
        table = grouped.summary()
        assert list(table["g"].unique()) == ["low", "mid", "high"]
        assert grouped.notes == ["Left out for a missing g: 3 of 240 rows."]
        alone = table[table["g"] == "mid"].drop(columns="g").reset_index(drop=True)
        pd.testing.assert_frame_equal(alone, call(domain="g == 'mid'").summary())
        assert_allclose(np.diag(grouped.covariance()) ** 0.5, table["design_se"])
        assert pickle.loads(pickle.dumps(grouped)).summary().equals(table)


def test_replicates_repeat_the_whole_estimate(design):
    design, standard = design.with_replicates("bootstrap", count=30), {"ill": {False: 3, True: 1}}
    frame = design.frame.assign(tall=design.frame["y"] > 50)

    def by_hand(weights):
        cells = frame.assign(w=weights, wy=weights * frame["tall"]).groupby([frame["x"] > 2, "ill"])
        return (cells["wy"].sum() / cells["w"].sum()).unstack().to_numpy() @ [0.75, 0.25]

    deviations = np.array([by_hand(w) for w in design.replicate_weights.T]) - by_hand(
        design.weights
    )
    for call in (sb.mean, sb.proportion):
        found = call("y > 50", design, by="x > 2", standardise=standard).covariance()
        assert_allclose(found, deviations.T @ deviations / 29)
    # Some replicates leave out both of these PSUs.
    rare = sb.mean("y", design, domain="psu < 2 or psu == 3").summary()
    assert 0 < rare["design_se"][0] < 10


def test_each_variable_keeps_its_own_rows_and_they_covary(people, declare):
    design = declare(people.assign(after=(people["y"] + people["x"]).mask(people.index % 9 == 0)))
    assert sb.mean(["y", "after"], design).summary()["n"].tolist() == [240, 213]
    paired = design.subset("not is.na(after)")
    change = sb.mean(["y", "after"], paired).contrast("after - y")
    direct = sb.mean("x", paired).summary()
    assert_allclose(change[["estimate", "design_se"]], direct[["estimate", "design_se"]])


def test_a_joint_test_is_the_adjusted_wald_test(people):
    design = sb.Design(people, "w", psu="psu")
    shares = sb.proportion("ill", design, by="g")
    contrasts = np.array([[-1, 1, 0], [-1, 0, 1]])
    gaps = contrasts @ shares.summary()["estimate"]
    wald = gaps @ np.linalg.solve(contrasts @ shares.covariance().to_numpy() @ contrasts.T, gaps)
    test = shares.joint_test("g")
    # Unequal weights cost a few of the 23 degrees of freedom, as they do a regression's test.
    df, regression = test.df_denominator + 1, sb.fit("ill ~ g", design, prior="flat")
    assert df == pytest.approx(regression.joint_test("g").df_denominator + 1, abs=0.2)
    assert 0.97 < test.statistic / (wald * (df - 1) / (2 * df)) < 1
    assert shares.joint_test(["g[mid] = g[high]", "low - high"]).p_value == pytest.approx(
        test.p_value
    )
    assert sb.proportion("C(ill)", design, by="g").joint_test("g").p_value == pytest.approx(
        test.p_value
    )
    one = shares.contrast("mid - low").iloc[0]
    assert shares.contrast("mid - low", against=one["lower"])["p_value"][0] == pytest.approx(0.05)
    assert one["p_value"] == pytest.approx(shares.joint_test("mid - low").p_value, rel=1e-3)


def test_every_term_can_be_named(design):
    estimates = sb.proportion(["y > 50", "g"], design, by=["cut(x, [1, 2, 3])", "stratum < 4"])
    found = estimates.contrast([f"2 * `{term}`" for term in estimates.terms])
    assert_allclose(found["estimate"], 2 * estimates.summary()["estimate"])


def test_imputations_are_pooled_by_rubins_rules(people, declare):
    rng = np.random.default_rng(1)
    designs = [declare(people.assign(y=people["y"] + rng.normal(0, 6, 240))) for _ in range(4)]
    for call in (
        lambda d: sb.mean("y", d, by="g").summary(),
        lambda d: sb.mean("x", d, by="y > 50").summary(),
        lambda d: sb.proportion("y > 50", d).summary(),
        lambda d: sb.quantile("y", d).summary(),
        lambda d: sb.mean("y", d, by="g").contrast("high - low"),
    ):
        each, pooled = pd.concat(map(call, designs)).groupby(level=0), call(designs)
        variance = each["design_se"].agg(lambda s: np.mean(s**2)) + 1.25 * each["estimate"].var()
        assert_allclose(
            pooled[["estimate", "design_se"]].T, [each["estimate"].mean(), variance**0.5]
        )
        share = 1.25 * each["estimate"].var() / variance
        satterthwaite = 1 / (share**2 / 3 + (1 - share) ** 2 / each["df"].min())
        assert_allclose(pooled["df"], satterthwaite, atol=0.06)
        assert (pooled["upper"] - pooled["lower"] > 4 * pooled["design_se"]).all()


def test_what_the_sample_cannot_support_has_no_interval(people, declare):
    place = np.select(
        [people["psu"] == 0, people["psu"].isin([3, 6]), people["psu"] < 15], list("abc"), "d"
    )
    design = declare(people.assign(place=place, y=people["y"].mask(place == "d"), same=0.1))
    for call in (sb.total, sb.quantile):
        estimates = call("y", design, by="place")
        table = estimates.summary()
        notes = [
            "it rests on a single PSU",
            "no stratum has its rows in two PSUs",
            "",
            "it has no rows",
        ]
        assert [note.split(": ")[-1] for note in table["note"]] == notes
        assert table["lower"].isna().tolist() == [True, True, False, True]
        assert table["design_se"].isna().tolist() == [True, call is sb.quantile, False, True]
        assert "for place[a], it rests on a single PSU" in estimates.contrast("c - a")["note"][0]
        with pytest.raises(InputError, match="single PSU"):
            estimates.joint_test("place")
    assert sb.proportion("x > 9", design, by="place").summary()["upper"].isna().tolist()[:3] == [
        1,
        1,
        0,
    ]
    assert "single PSU" in sb.mean("y", design, by="place").summary()["note"][0]
    assert sb.mean("same", design).summary()["lower"].isna().all()
    assert "denominator" in sb.ratio("x", "0 * x", design).summary()["note"][0]
    tail = sb.quantile("x", design, 0.999).summary().iloc[0]
    assert (tail["upper"], tail["note"]) == (np.inf, "too few rows to bound this quantile")


def test_a_calibrated_total_has_no_error(design):
    calibrated = design.calibrate({"g": {"low": 2000, "mid": 3000, "high": 2500}})
    table = sb.total("g", calibrated).summary()
    assert_allclose(table[["estimate", "design_se"]].T, [[2000, 3000, 2500, 0], [0] * 4])
    assert table["note"].str.contains("the design fixes it").tolist() == [True, True, True, False]


def test_a_heaped_median_near_a_jump_is_not_taken_as_certain():
    frame = pd.DataFrame({"w": 1.0, "hours": np.repeat([35, 40, 45], [49, 40, 11])})
    row = sb.quantile("hours", sb.Design(frame, "w")).summary().iloc[0]
    assert row[["estimate", "lower", "upper"]].tolist() == [40, 35, 40]


def test_the_us_standard_has_the_published_shares():
    assert_allclose(
        list(sb.us_standard_2000([20, 40, 60]).values()), [0.3966, 0.3718, 0.2316], atol=5e-5
    )
    assert list(sb.us_standard_2000([20, 65], below=75))[-1] == pd.Interval(65, 75, "left")


def test_standardising_needs_every_cell(people, declare):
    standard = {"g": {"low": 1, "mid": 2, "high": 5}}
    design = declare(people).subset("ill or g != 'low'")
    table = sb.mean("y", design, by="ill", standardise=standard).summary()
    assert "no rows at some level" in table["note"][0]
    cells = sb.mean("y", design, by="g", domain="ill").summary()["estimate"]
    assert table["estimate"][1] == pytest.approx(np.average(cells, weights=[1, 2, 5]))


@pytest.mark.parametrize(
    ("p", "effective", "n", "df", "verdict"),
    [
        (0.5, 200, 400, 30, ""),
        (0.5, 400, 29, 30, "suppress"),
        (0.5, 35, 400, 30, "suppress"),  # wider than 0.30
        (0.05, 100, 400, 30, "suppress"),  # wider than 0.05 and than 130% of p
        (0.005, 400, 400, 30, ""),  # as wide in relation to p, but within 0.05
        (0.95, 100, 400, 30, "complement unreliable"),
        (0.5, 400, 400, 7, "review"),
        (0.0, 400, 400, 30, "review"),
    ],
)
def test_nchs_standard(p, effective, n, df, verdict):
    assert nchs_flags(*np.array([[p], [effective], [n], [df], [n]])).tolist() == [verdict]


def test_levels_read_as_they_were_typed(people, declare):
    day = pd.Timestamp("2020-01-31") + pd.to_timedelta(people["ill"] * 1, "D")
    dose = np.where(people["ill"], 5.7, 6).astype("float32")
    design = declare(people.assign(day=day, dose=dose, code=people["ill"] + 1.0))
    terms = sb.mean("y", design, by=["day", "dose", "code"]).terms
    assert terms == ["day[2020-01-31]:dose[6.0]:code[1]", "day[2020-02-01]:dose[5.7]:code[2]"]
    with pytest.raises(InputError, match="is a date"):
        sb.table_one("day", design)


def test_a_group_may_share_its_name_with_a_column_of_the_table(people, declare):
    design = declare(people.assign(n=people["ill"], level=people["x"] > 2))
    estimates = sb.proportion("g", design, by=["n", "level"])
    assert list(estimates.summary())[:4] == ["variable", "n_data", "level_data", "level"]
    assert "n: True, level: False" in repr(estimates)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sb.mean("g", d), "is a factor, with the levels 'low', 'mid', 'high'"),
        (lambda d: sb.mean("why", d), "not in the data"),
        (lambda d: sb.mean("y", d, by="where(ill, 'Yes', 'yes')"), "'Yes'.*'yes'"),
        (lambda d: sb.mean("y", d, by="g").joint_test(["g", "mid - high"]), "follow from"),
        (lambda d: sb.mean("y", d, plausible_values={"v": ["x", "y"]}), "No variable uses 'v'"),
        (lambda d: sb.mean([], d), "at least one variable"),
        (lambda d: sb.mean("y", d.frame), "must be a Design"),
        (lambda d: sb.mean("y / (x > 2)", d), "infinite in"),
        (lambda d: sb.mean("sqrt(-x)", d), "missing in every row"),
        (lambda d: sb.mean("y", d, by=["g", "g"]), "a variable twice"),
        (
            lambda d: sb.mean("y", d, standardise={"g": {"low": 1, "mid": 1}}),
            "no share for 'g' = 'high'",
        ),
        (
            lambda d: sb.mean("y", d, standardise={"ill": {True: 1, False: 1, 7: 1}}),
            "no row of the domain",
        ),
        (lambda d: sb.mean("y", d, standardise=["g"]), "standardise gives"),
        (lambda d: sb.mean("y", d, by="g", standardise={"g": {"low": 1}}), "cannot both"),
        (lambda d: sb.quantile("y", d, 50), "between 0 and 1"),
        (lambda d: sb.mean("y", d).summary(nchs=True), "for proportions"),
        (lambda d: sb.mean("y", d).summary(95), "between 0 and 1"),
        (lambda d: sb.mean("y", d, by="g").contrast("top - low"), r"The terms are 'g\[low\]'"),
        (lambda d: sb.us_standard_2000([21, 40]), "Its breaks are"),
    ],
)
def test_refusals(design, call, message):
    with pytest.raises(InputError, match=message):
        call(design)
