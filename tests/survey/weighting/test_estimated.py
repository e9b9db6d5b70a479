"""Nonresponse, second phases and propensity weights."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import root
from scipy.special import expit

import svybayes as sb
from svybayes import Design, InputError


@pytest.fixture(scope="module")
def design(people):
    return Design(people, "w", "stratum", "psu")


def fitted(frame, outcome):
    x = np.column_stack([np.ones(len(frame)), frame["x"]])
    found = root(lambda b: (frame["w"] * (frame[outcome] - expit(x @ b))).to_numpy() @ x, [0, 0])
    return expit(x @ found.x)


def test_the_weights_are_those_of_the_textbook(people, design):
    w, answered, treated = people["w"], people["answered"], people["treated"]
    modelled = design.adjust_nonresponse("answered ~ x")
    assert_allclose(modelled.weights, w * answered / fitted(people, "answered"), rtol=1e-6)
    rates = (w * answered).groupby(people["a"]).transform("sum") / w.groupby(people["a"]).transform(
        "sum"
    )
    for options in ({"responded": "answered ~ a"}, {"responded": "answered", "classes": "a"}):
        assert_allclose(design.adjust_nonresponse(**options).weights, w * answered / rates)
    fractions = people.groupby("a")["drawn"].transform("mean")
    assert_allclose(
        design.second_phase("drawn", strata="a").weights, w * people["drawn"] / fractions
    )
    p = fitted(people, "treated")
    for estimand, (ones, zeros) in {
        "ate": (1 / p, 1 / (1 - p)),
        "att": (1, p / (1 - p)),
        "atc": ((1 - p) / p, 1),
        "ato": (1 - p, p),
    }.items():
        weights = design.balance("treated == 1 ~ x", estimand).weights
        assert_allclose(weights, w * np.where(treated, ones, zeros), rtol=1e-6)


def test_a_level_in_which_everyone_responded_keeps_its_weights(people, variance):
    frame = people.assign(
        answered=people["answered"] | (people["a"] == "p"), year=2000 + people["x"]
    )
    design = Design(frame, "w", psu="cluster")
    modelled = design.adjust_nonresponse("answered ~ a")
    assert_allclose(modelled.weights, design.adjust_nonresponse("answered", classes="a").weights)
    assert_allclose(variance(modelled), variance(modelled.with_replicates()), rtol=0.1)
    aliased = design.adjust_nonresponse("answered ~ x + year + I(2 * x)")
    assert_allclose(variance(aliased), variance(design.adjust_nonresponse("answered ~ x")))


def total_and_variance(design):
    rows = np.flatnonzero(design.weights)
    y = design.frame[["y"]].to_numpy()[rows]
    return (design.weights[rows] @ y).item(), design.total_variance(y, rows).item()


def test_a_second_phase_of_a_census_has_the_variance_of_a_stratified_sample(people):
    census = Design(people.assign(w=1, N=len(people)), "w", fpc="N").second_phase(
        "drawn", strata="a"
    )
    sampled = people.assign(N=40, w=census.weights)[people["drawn"]]
    columns = ["estimate", "design_se", "note"]
    found = sb.total("y", census).summary()[columns]
    expected = sb.total("y", Design(sampled, "w", "a", fpc="N")).summary()[columns]
    pd.testing.assert_frame_equal(found, expected)
    assert_allclose(
        sb.fit("y ~ x", census).summary()["design_se"],
        sb.fit("y ~ x", Design(sampled, "w", "a", fpc="N")).summary()["design_se"],
        rtol=1e-6,
    )


def test_replicates_of_a_second_phase_leave_out_the_correction_and_say_so(people):
    corrected = Design(people.assign(N=200), "w", fpc="N")
    found, expected = (
        sb.statistic(lambda rows, weights: weights @ rows["y"], each.second_phase("drawn"))
        for each in (corrected, Design(people, "w"))
    )
    assert_allclose(found.summary()["design_se"], expected.summary()["design_se"])
    assert "without the last stage's finite-population correction" in " ".join(found.notes)
    assert "finite-population" not in " ".join(expected.notes)
    with pytest.raises(InputError, match="Call with_replicates last"):
        corrected.with_replicates().second_phase("drawn")


def test_replicates_keep_the_nonresponse_of_a_certain_psu(people):
    frame = people.assign(town=np.arange(120) // 20, towns=[1] * 20 + [500] * 100)
    design = Design(frame, "w", "towns", "town", fpc="towns").adjust_nonresponse("answered")
    totals = [
        sb.total("y * (town == 0)", each).summary()["design_se"].item()
        for each in (design, design.with_replicates())
    ]
    assert 0 < totals[0] < totals[1]


def test_a_pooled_flow_diagram_keeps_the_cycles_order(people):
    cycle = Design(people, "w").subset("x > 0").adjust_nonresponse("answered").subset("a == 'p'")
    pooled = sb.pool_cycles([cycle, cycle], shares=[1, 3])
    pd.testing.assert_frame_equal(pooled.exclusions(), cycle.exclusions() * [2, 2, 1])


def test_the_variance_of_two_phases_is_unbiased_over_every_sample():
    y, chance, found, odds = np.array([1.0, 4, 9, 2]), np.array([0.5, 0.8, 0.3, 0.6]), [], []
    for first, marks in product(combinations(range(4), 3), product([False, True], repeat=3)):
        own = chance[list(first)]
        odds.append(np.where(marks, own, 1 - own).prod() / 4)
        frame = pd.DataFrame({"y": y[list(first)], "p": own, "in": marks, "w": 4 / 3, "N": 4})
        design = Design(frame, "w", fpc="N")
        found.append(
            total_and_variance(design.second_phase("in", chance="p")) if any(marks) else (0, 0)
        )
    totals, variances = np.transpose(found)
    assert_allclose(odds @ totals, y.sum())
    assert_allclose(odds @ variances, odds @ (totals - y.sum()) ** 2)


def test_a_response_model_in_a_census_has_the_variance_of_poisson_sampling(people):
    census = Design(people.assign(w=1, N=120), "w", fpc="N").adjust_nonresponse("answered ~ a")
    groups = people[people["answered"]].groupby("a")["y"]
    p = groups.size() / 40
    expected = ((1 - p) / p**2 * groups.size() * groups.var(ddof=0)).sum()
    assert_allclose(total_and_variance(census)[1], expected)


def test_the_table_of_balance(people, design):
    table = design.balance("treated ~ x + C(a)", "ato").balance_table()
    assert table[["variable", "level"]].to_numpy().tolist() == [
        ["x", ""],
        *[["a", x] for x in "pqr"],
    ]
    assert_allclose(table["smd_after"], 0, atol=1e-7)  # overlap weights balance means exactly
    groups = [people[people["treated"] == t] for t in (1, 0)]
    means = [np.average(g["x"], weights=g["w"]) for g in groups]
    spread = np.mean([np.cov(g["x"], aweights=g["w"], ddof=0) for g in groups]) ** 0.5
    assert_allclose(table.loc[0, ["treated_before", "untreated_before"]].astype(float), means)
    assert_allclose(table.loc[0, "smd_before"], (means[0] - means[1]) / spread)


def test_households_keep_one_weight(people):
    frame = people.assign(w=people.groupby("household")["w"].transform("mean"))
    frame["local"] = frame["household"] % 6  # reused from PSU to PSU
    design = Design(frame, "w", "stratum", "psu")
    totals = {"a": {"p": 2100, "q": 1900, "r": 2000}, "x": 6500}
    calibrated = design.calibrate(totals, "linear", household="local")
    x = pd.get_dummies(frame["a"], dtype=float).assign(x=frame["x"])
    means = x.groupby(frame["household"]).transform("mean").to_numpy()
    gap = [2100, 1900, 2000, 6500] - frame["w"].to_numpy() @ means
    factors = 1 + means @ np.linalg.solve(means.T * frame["w"].to_numpy() @ means, gap)
    assert_allclose(calibrated.weights, frame["w"] * factors)
    assert not calibrated.total_variance(x.to_numpy()[:, :3], np.arange(120)).any()
    replicates = calibrated.with_replicates().replicate_weights
    assert_allclose(replicates[::2], replicates[1::2])
    assert_allclose(frame["x"] @ replicates, 6500)
    with pytest.raises(InputError, match="household household = 0 has the weights"):
        Design(people, "w").calibrate(totals, household="household")


def test_the_report_and_the_export(people, variance):
    frame = people.set_index(people.index + 100)
    raw = Design(frame, "w", "stratum", "psu")
    design = raw.adjust_nonresponse("answered ~ x").trim(upper=110).with_replicates()
    report, weights = design.weight_report(), design.weights[design.weights > 0]
    assert report.index.tolist() == ["sampling weights", "adjusted for nonresponse", "trimmed"]
    assert report["n"].tolist() == [120, len(weights), len(weights)]
    assert_allclose(
        report.iloc[-1][["max", "effective_n"]], [110, weights.sum() ** 2 / (weights @ weights)]
    )
    assert_allclose(
        report["max_factor"].iloc[1], (1 / fitted(people, "answered"))[people["answered"]].max()
    )
    written = design.export_weights(["x", "y"])
    assert written.index.equals(frame.index)
    read = Design(written, "final_weight", replicates="replicate_", multiplier=design.multipliers)
    assert_allclose(variance(read), variance(design))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda d: d.adjust_nonresponse("a != 'q'", classes="a"),
            "class a = 'q' has no respondent",
        ),
        (lambda d: d.adjust_nonresponse("answered and a != 'q' ~ a"), "near 0.* where a = 'q'"),
        (lambda d: d.adjust_nonresponse("answered ~ x", least_probability=0.6), "below 0.6"),
        (
            lambda d: d.adjust_nonresponse("answered ~ gap"),
            "'gap' is missing in 1 rows, first in row 1",
        ),
        (lambda d: d.adjust_nonresponse("answered", classes="gap"), "'gap' is missing in 1 rows"),
        (lambda d: d.adjust_nonresponse("gap > 0 ~ x"), "is missing in 1 rows"),
        (lambda d: d.adjust_nonresponse("stratum ~ x"), 'such as "stratum == 3"'),
        (lambda d: d.adjust_nonresponse("x > 99"), "false in every row"),
        (lambda d: d.adjust_nonresponse("answered ~ x", classes="a"), "not both"),
        (lambda d: d.adjust_nonresponse("answered ~ s(x)"), "rcs"),
        (lambda d: d.adjust_nonresponse("answered ~ (1 | a)"), "only fixed terms"),
        (
            lambda d: d.with_replicates().adjust_nonresponse(
                "a != 'q' or cluster == 2", classes="a"
            ),
            "a = 'q' has no respondent in replicate 3",
        ),
        (
            lambda d: d.second_phase("a != 'q' or household == 0", strata="a"),
            "a = 'q' has only one",
        ),
        (lambda d: d.second_phase("drawn", chance="x"), "not above 0 and at most 1"),
        (lambda d: d.second_phase("drawn ~ x"), "use adjust_nonresponse"),
        (lambda d: d.balance("treated"), "confounders after a ~"),
        (lambda d: d.balance("treated == 1 or a == 'p' ~ a"), "being untreated is near 0.*'p'"),
        (lambda d: d.balance("x > 1 ~ x", "ato"), "tell the treated from the untreated exactly"),
        (lambda d: d.balance("x > -99 ~ x"), "Every row"),
        (lambda d: d.balance_table(), "Call balance first"),
    ],
)
def test_refusals_name_the_cause(people, call, message):
    with pytest.raises(InputError, match=message):
        call(Design(people.assign(gap=people["x"].shift()), "w", "stratum", "psu"))
