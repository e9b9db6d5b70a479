import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from svybayes import Design, InputError, fit, read_table

TYPES = {"stype": {"E": 4421, "H": 755, "M": 1018}}
SCORES = TYPES | {"api99": 3914069}


@pytest.fixture(scope="module")
def schools(data_file):
    return Design(read_table(data_file("api.rda"), table="apiclus1"), "pw", psu="dnum", fpc="fpc")


def mean_score(design):
    y, rows = design.frame["api00"].to_numpy(float), np.arange(len(design.weights))
    mean = np.average(y, weights=design.weights)
    return mean, design.total_variance(
        (y - mean)[:, None] / design.weights.sum(), rows
    ).item() ** 0.5


@pytest.mark.parametrize(
    ("method", "bounds", "from_r"),
    [
        ("logit", (0.3, 2), (665.367317, 3.432115)),
        ("linear", (0.5, 1.7), (665.363342, 3.437329)),
        ("raking", None, (665.393796, 3.437754)),
    ],
)
def test_each_method_agrees_with_r(schools, method, bounds, from_r):
    calibrated = schools.calibrate(SCORES, method, bounds=bounds)
    assert_allclose(mean_score(calibrated), from_r, rtol=1e-6)
    factors, (low, high) = calibrated.weights / schools.weights, bounds or (0, np.inf)
    assert low - 1e-12 <= factors.min() < factors.max() <= high + 1e-12


def test_calibrated_replicates_agree_with_r_in_either_order(schools):
    first = schools.with_replicates("jk1").calibrate(SCORES, "linear")
    second = schools.calibrate(SCORES, "linear").with_replicates("jk1")
    assert_allclose(mean_score(first), (665.309071, 3.948193), rtol=1e-6)
    assert_allclose(first.replicate_weights, second.replicate_weights)
    assert_allclose(first.frame["api99"] @ first.replicate_weights, 3914069)
    assert first.degrees_of_freedom(np.arange(183)) == 14


@pytest.fixture(scope="module")
def sample(clustered):
    frame = clustered((1, 3, 4, 2), rows_per_psu=6)
    row = np.arange(len(frame))
    return frame.assign(a=np.array(list("pqr"))[row % 3], b=row % 5 > 1, unit=row // 2, N=9, M=5)


A = {"a": {"p": 1100, "q": 900, "r": 1200}}
B = {"b": {False: 1400, True: 1800}}

PREPARATIONS = {
    "poststratified": lambda d: d.calibrate(A),
    "regression": lambda d: d.calibrate(A | {"x": 3300}, "linear"),
    "no intercept": lambda d: d.calibrate({"x": 3300}, "linear"),
    "twice": lambda d: d.calibrate(A | {"x": 3300}, "linear").calibrate(B),
    "in a domain": lambda d: d.subset("y > -3").calibrate(B),
}
DESIGNS = {
    "adjust": {"strata": "stratum", "psu": "psu", "lonely_psu": "adjust"},
    "average": {"strata": "stratum", "psu": "psu", "lonely_psu": "average"},
    "two stages": {"psu": ["cluster", "unit"], "fpc": ["big", "M"]},
    "rows": {"strata": "stratum"},
}
_DERIVATIVES = {}  # they are the same under every design


@pytest.mark.parametrize("declared", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("prepare", PREPARATIONS.values(), ids=PREPARATIONS)
def test_the_variance_is_that_of_the_whole_estimator_differentiated(sample, prepare, declared):
    frame = sample.assign(big=25)
    rows = np.flatnonzero((frame["stratum"] > 2) & (frame["x"] > 0))
    values = frame[["x", "y"]].to_numpy()[rows]

    if prepare not in _DERIVATIVES:
        totals = [
            prepare(Design(frame.assign(w=frame["w"] + step), "w")).weights[rows] @ values
            for step in np.vstack([np.zeros(len(frame)), 1e-3 * np.eye(len(frame))])
        ]
        _DERIVATIVES[prepare] = (np.array(totals[1:]) - totals[0]) / 1e-3
    plain = Design(frame, "w", **declared)
    expected = plain.total_variance(_DERIVATIVES[prepare], np.arange(len(frame)))
    calibrated = prepare(plain)
    for form in (np.asarray, csr_array):
        assert_allclose(calibrated.total_variance(form(values), rows), expected, rtol=1e-4)
    halves = calibrated.half_sample_variance(values, rows, np.random.default_rng(0), 4000)
    assert_allclose(np.diag(halves), np.diag(expected), rtol=4 * (2 / 4000) ** 0.5)


@pytest.mark.parametrize("method", ["raking", "linear"])
def test_a_calibrated_total_is_met_and_has_no_variance(sample, method):
    frame = sample.assign(date=20240100 + sample["x"])
    design = Design(frame, "w", psu="cluster").calibrate(A | B | {"date": 20240101 * 3200}, method)
    values = np.column_stack([frame["a"] == "p", frame["b"], frame["date"] - 20240100])
    assert_allclose(design.weights @ values, [1100, 1800, 3200], rtol=1e-7)
    assert not design.total_variance(values[:, :2], np.arange(len(frame))).any()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_raking_matches_iterative_proportional_fitting_on_any_scale(sample, scale):
    expected = sample["w"].copy()
    for _ in range(200):
        for name, counts in (A | B).items():
            expected *= sample[name].map(counts) / expected.groupby(sample[name]).transform("sum")
    design = Design(sample.assign(w=sample["w"] * scale), "w")
    assert_allclose(design.calibrate(A | B).weights, expected, rtol=1e-8)


def test_crossed_counts_can_come_from_a_population_frame(sample):
    frame = sample.assign(band=pd.cut(sample["x"], [-9, 1, 9]))
    counts = pd.concat([frame, frame.tail(25)]).value_counts(["band", "b"])
    design = Design(frame, "w").calibrate({("band", "b"): counts})
    found = frame.assign(w=design.weights).groupby(["band", "b"])["w"].sum()
    assert_allclose(found, counts[found.index])
    again = Design(frame, "w").prepared_as(json.loads(json.dumps(design.settings())))
    assert_array_equal(again.weights, design.weights)


@pytest.mark.parametrize(
    ("totals", "options", "message"),
    [
        (A | {"b": {False: 1400, True: 1900}}, {}, "'a' sums to 3,200 and 'b' to 3,300"),
        ({"a": A["a"] | {"s": 5}}, {}, "margin 'a' counts 's' in the population"),
        ({"a": {"p": 1, "q": 2, "r": 0}}, {}, "margin 'a' has no count for 'r'"),
        ({"a": 7}, {}, "margin 'a' has one total"),
        ({"a": {"p": -1}}, {}, "gives -1 for 'p'"),
        ({"gap": 5.0}, {}, "margin 'gap' is missing in 1 rows, first in row 1"),
        ({("a", "b"): A["a"]}, {}, "levels are tuples"),
        (A | {"x": 1e6}, {}, "cannot reach"),
        (A | {"is_p": {True: 1000, False: 2200}}, {}, "follows from the other totals"),
        (A, {"bounds": (0.99, 1.01)}, "of the margin 'a'. Widen the bounds"),
        (A | {"x": 8000}, {"method": "linear"}, "negative weight"),
        (A, {"method": "logit"}, "'logit' needs both"),
        (A, {"bounds": (2, 3)}, "bounds are"),
        ([1, 2], {}, "totals by column"),
    ],
)
def test_refusals_name_the_margin(sample, totals, options, message):
    frame = sample.assign(is_p=sample["a"] == "p", gap=sample["x"].shift())
    with pytest.raises(InputError, match=message):
        Design(frame, "w").calibrate(totals, **options)


def test_a_replicate_that_empties_a_level_is_named(sample):
    design = Design(sample.assign(alone=sample["cluster"] == 2), "w", psu="cluster")
    with pytest.raises(InputError, match="level True of the margin 'alone' in replicate 3"):
        design.with_replicates().calibrate({"alone": {True: 300, False: 2900}})


def test_trimming_keeps_the_sum_and_the_ratios_between_the_limits():
    design = Design(pd.DataFrame({"w": [0, 1, 2, 3, 9, 25]}), "w")
    assert_allclose(design.trim(upper=11).weights, [0, 3, 6, 9, 11, 11])
    assert_allclose(design.trim(lower=3, upper=14).weights, [0, 3, 3.6, 5.4, 14, 14])
    assert_allclose(design.trim(upper=8).weights, [0, 8, 8, 8, 8, 8])
    assert_array_equal(design.trim(upper=30).weights, design.weights)
    for limits in ({}, {"upper": 0.99}, {"upper": "99%"}):
        with pytest.raises(InputError, match=r"above the mean weight \(8\)"):
            design.trim(**limits)


def test_settings_repeat_every_step(sample, variance):
    raw = Design(sample, "w", psu="cluster")
    adults = raw.subset("x > -1", "Adults").trim(upper=70)
    design = adults.calibrate(A | B, bounds=(0.2, np.inf)).with_replicates("bootstrap", count=20)
    design = design.subset("y < 3")
    settings = json.loads(json.dumps(design.settings(), allow_nan=False))
    for start in (raw, adults, design, pickle.loads(pickle.dumps(design))):
        again = start.prepared_as(settings)
        assert again.settings() == settings
        assert_array_equal(variance(again), variance(design))
    assert design.describe().endswith("trimmed, calibrated to 'a' and 'b' (raking)")


def test_an_interval_does_not_depend_on_the_order_of_the_rows(schools):
    def interval(frame):
        design = Design(frame, "pw", psu="dnum").calibrate(SCORES, "linear")
        return fit("api00 ~ ell + meals", design).summary()[["lower", "upper", "effective_df"]]

    assert_allclose(interval(schools.frame.sort_values("api99")), interval(schools.frame), 1e-6)


def test_rounded_shares_are_shares_and_bounds_apply_after_rescaling(sample):
    poll, b = Design(sample.assign(w=1), "w"), {"b": {False: 0.5802, True: 0.42}}
    thirds = {"a": dict.fromkeys("pqr", 0.333)}
    free = poll.calibrate(thirds | b).weights
    assert_allclose(sample.assign(w=free).groupby("a")["w"].sum(), 1 / 3)
    percent, counts = {"a": dict.fromkeys("pqr", 33.3)}, {"a": dict.fromkeys("pqr", 1e6)}
    for margin, size in ((thirds, 1), (percent, 100), (counts, 3e6)):
        bounded = poll.calibrate(margin | b, bounds=(0.5, 2))
        assert_allclose(bounded.weights, free * size)
        assert_allclose(poll.prepared_as(bounded.settings()).weights, bounded.weights)
    uneven = {"a": {"p": 0.44, "q": 0.33, "r": 0.23}}
    factors = 60 * poll.calibrate(uneven | {"x": 1.2}, bounds=(0.5, 1.6)).weights
    assert_allclose([factors.min(), factors.max()], [0.5, 1.6])
    with pytest.raises(InputError, match="Widen the bounds"):
        poll.calibrate(counts, bounds=(0.5, 2), rescale=False)
    with pytest.raises(InputError, match=r"'b' holds shares of 1, but 'a' sums to 0\.9\."):
        poll.calibrate({"a": dict.fromkeys("pqr", 0.3)} | b)


def test_tables_of_counts_are_matched_by_their_labels(sample):
    # Both factors have the levels 0 and 1, so only their names can tell them apart.
    frame = sample.assign(u=sample["b"] * 1, v=(sample["x"] > 1) * 1)
    cells = {(0, 0): 100, (0, 1): 200, (1, 0): 300, (1, 1): 400}
    design = Design(frame, "w")
    expected = design.calibrate({("u", "v"): cells}).weights
    series = pd.Series(cells).rename_axis(["u", "v"])
    turned = series.swaplevel().iloc[::-1]
    wide, long = turned.unstack(), turned.reset_index(name="n")
    for table in (turned, wide, wide.T, long, long.set_index("v"), turned.to_frame()):
        assert_allclose(design.calibrate({("u", "v"): table}).weights, expected)
    one = pd.DataFrame({"n": [7, 3], "u": [1, 0]})
    assert_allclose(design.calibrate({"u": one}).weights @ frame["u"], 7)
    for table, message in [
        (wide.to_numpy(), "no labels"),
        (wide.rename_axis(index=None, columns=None), "which of 'u', 'v' its rows are"),
        (turned.rename_axis(["s", "t"]), "cannot be matched"),
        (long.assign(share=1), "one column of counts"),
        (pd.concat([long, long]), "twice"),
    ]:
        with pytest.raises(InputError, match=message):
            design.calibrate({("u", "v"): table})


def test_many_totals_are_met_by_sparse_steps():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": np.arange(6000) % 300, "b": rng.integers(7, size=6000), "w": 1.0})
    truth = frame.assign(w=rng.lognormal(size=6000))
    totals = {name: truth.groupby(name)["w"].sum() for name in "ab"}
    raked = frame.assign(w=Design(frame, "w").calibrate(totals).weights)
    for name, expected in totals.items():
        assert_allclose(raked.groupby(name)["w"].sum(), expected)


@pytest.mark.parametrize(
    ("totals", "message"),
    [
        ({"a": {"x": 70, "y": 90}}, "'x'.* average 7, above the upper bound"),
        ({"a": {"x": 1, "y": 90}}, "'x'.* average 0.1, below the lower bound"),
        # Each level is within reach, but the rows of x are all in u, and leave 6 for its other 40.
        (
            {"a": {"x": 20, "y": 60}, "b": {"u": 26, "v": 54}},
            "hold some factors at the lower bound",
        ),
    ],
)
def test_a_failure_names_the_bound_that_is_in_the_way(totals, message):
    frame = pd.DataFrame({"a": ["x"] * 10 + ["y"] * 90, "b": ["u"] * 50 + ["v"] * 50, "w": 1.0})
    with pytest.raises(InputError, match=message):
        Design(frame, "w").calibrate(totals, bounds=(0.2, 5), rescale=False)
