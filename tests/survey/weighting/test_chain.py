"""Every step, in any order, counts in both kinds of variance."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import svybayes as sb
from svybayes import Design, InputError, pool_cycles

A = {"a": {"p": 2100, "q": 1700, "r": 2200}}
LINEAR = (A | {"x": 6900}, "linear")  # whose linearisation is its exact derivative

CHAINS = {
    "trim": lambda d: d.trim(upper=65, lower=28),
    "calibrate, trim": lambda d: d.calibrate(*LINEAR).trim(upper=66),
    "trim, calibrate": lambda d: d.trim(upper=66).calibrate(*LINEAR),
    "twice over": lambda d: d.calibrate(*LINEAR).trim(upper=70).calibrate(A).trim(upper=68),
    "response model": lambda d: d.adjust_nonresponse("answered ~ x + a"),
    "known chances": lambda d: d.calibrate(A).second_phase("drawn", chance="chance"),
    "ate": lambda d: d.balance("treated ~ x + a"),
    "att": lambda d: d.balance("treated ~ x", "att"),
    "ato": lambda d: d.balance("treated ~ x", "ato"),
    "all": lambda d: (
        d.subset("x > -1")
        .adjust_nonresponse("answered ~ x")
        .calibrate(*LINEAR)
        .trim(upper=100)
        .balance("treated ~ x", "atc")
    ),
    "equal": lambda d: d.balance("treated ~ x").with_equal_weights(),
}
BY_CLASS = {
    "classes": lambda d: d.calibrate(*LINEAR).adjust_nonresponse("answered", classes="a"),
    "two phases": lambda d: d.trim(upper=70).second_phase("drawn", strata="a").calibrate(A),
}


def with_counts(frame, counts):
    """A design whose replicates count each row so many times."""
    columns = pd.DataFrame(counts * frame[["w"]].to_numpy()).add_prefix("rep")
    return Design(frame.join(columns), "w", replicates="rep", multiplier=1)


@pytest.mark.parametrize("name", CHAINS | BY_CLASS)
def test_a_replicate_is_the_whole_chain_run_on_its_own_sample(people, name):
    prepare = (CHAINS | BY_CLASS)[name]
    counts = np.random.default_rng(0).choice([0, 1, 1, 2], (len(people), 2))
    found = prepare(with_counts(people, counts)).replicate_weights
    for r in range(2):
        rows = np.repeat(np.arange(len(people)), counts[:, r])
        weights = prepare(Design(people.iloc[rows], "w")).weights
        assert_allclose(found[:, r], np.bincount(rows, weights, len(people)), rtol=1e-6)


@pytest.mark.parametrize("name", CHAINS | BY_CLASS)
def test_the_linearisation_is_the_derivative_of_the_whole_chain(people, name):
    prepare, step = (CHAINS | BY_CLASS)[name], 1e-3
    rows = np.flatnonzero(people["stratum"] > 1)
    values = people[["x", "y"]].to_numpy()[rows]
    nudges = step * (people[["cluster"]].to_numpy() == np.arange(10))
    nudged = prepare(with_counts(people, 1 + np.hstack([nudges, -nudges])))
    up, down = np.split(nudged.replicate_deviations(values, rows), 2)
    psus = Design(people.drop_duplicates("cluster").assign(w=1), "w", "stratum")
    expected = psus.total_variance((up - down) / (2 * step), np.arange(10))

    design = prepare(Design(people, "w", "stratum", "psu"))
    root = design.variance_root(values, rows)
    assert_allclose(root[:10].T @ root[:10], expected, rtol=1e-4)
    assert len(root) == (130 if name in BY_CLASS else 10)  # the classes' n/(n − 1) comes after
    for form in (np.asarray, csr_array):
        assert_allclose(design.total_variance(form(values), rows), root.T @ root)
    halves = design.half_sample_variance(values, rows, np.random.default_rng(0), 4000)
    assert_allclose(np.diag(halves), np.diag(root.T @ root), rtol=4 * (2 / 4000) ** 0.5)


@pytest.mark.parametrize("name", ["all", "two phases", "known chances", "classes"])
def test_steps_are_repeated_from_their_record_and_in_later_replicates(people, variance, name):
    prepare, raw = (CHAINS | BY_CLASS)[name], Design(people, "w", "stratum", "psu")
    design = prepare(raw)
    settings = json.loads(json.dumps(design.settings(), allow_nan=False))
    for start in (raw, design):
        again = start.prepared_as(settings)
        assert again.settings() == settings
        assert_array_equal(variance(again), variance(design))
    assert_allclose(variance(design.with_replicates()), variance(prepare(raw.with_replicates())))


@pytest.mark.parametrize("name", ["calibrate, trim", "classes", "known chances"])
def test_pooling_keeps_each_cycles_steps(people, variance, name):
    prepare = (CHAINS | BY_CLASS)[name]
    early, late = prepare(Design(people, "w", "stratum", "psu")), Design(people, "w", "a", "psu")
    pooled = pool_cycles([late, early], shares=[1, 3], strata="distinct")
    assert_allclose(variance(pooled), (9 * variance(early) + variance(late)) / 16)
    made = [each.with_replicates() for each in (late, early)]
    expected = (9 * variance(made[1]) + variance(made[0])) / 16
    assert_allclose(variance(pooled.with_replicates()), expected)
    assert_allclose(variance(pool_cycles(made, shares=[1, 3], strata="distinct")), expected)
    assert_allclose(variance(pool_cycles([made[1]] * 2, strata="shared")), variance(made[1]))


@pytest.mark.parametrize(
    "declared",
    [
        {"strata": "cluster % 4", "lonely_psu": "adjust"},
        {"strata": "cluster % 7", "lonely_psu": "adjust"},
        {"strata": "cluster % 7", "lonely_psu": "average"},
        {"psu": ["cluster", "household"], "fpc": ["N", "M"]},
    ],
)
def test_variance_roots_line_up_between_designs_of_one_sample(people, declared):
    frame = people.assign(N=20, M=9, other=people["w"] * (2 + people["x"] ** 2))
    frame = frame.assign(**{f"cluster % {k}": frame["cluster"] % k for k in (4, 7)})
    one, other = (Design(frame, w, **{"psu": "cluster"} | declared) for w in ("w", "other"))
    assert one.same_sample(other.trim(upper=300).subset("x > 0"))
    rows, y = np.flatnonzero(frame["cluster"] != 5), frame[["y"]].to_numpy()
    roots = np.hstack([each.variance_root(y[rows], rows) for each in (one, other)])
    both = np.hstack([y, y * (2 + frame[["x"]].to_numpy() ** 2)])
    assert_allclose(roots.T @ roots, one.total_variance(both[rows], rows))


def test_other_samples_of_the_same_shape_are_not_the_same(clustered):
    one, other = (Design(clustered(seed=seed)[["cluster", "w", "x"]], "w") for seed in (1, 2))
    assert not one.same_sample(other)
    assert one.with_replicates().same_sample(one.trim(upper=70).with_replicates())
    first, second = (one.with_replicates("bootstrap", count=20, seed=seed) for seed in (1, 2))
    assert not first.same_sample(second)


def test_weights_after_a_domain_is_calibrated_sum_to_its_population(people):
    design = Design(people, "w", "stratum", "psu").subset("x > 0", "Adults").calibrate(A)
    assert_allclose(design.weights.sum(), 6000)
    assert_allclose(design.with_replicates().replicate_weights.sum(axis=0), 6000)
    flow = design.adjust_nonresponse("answered").exclusions()
    adults = people["x"] > 0
    assert flow.index.tolist() == ["Whole sample", "Adults", "Responded"]
    assert flow["n"].tolist() == [120, adults.sum(), (adults & people["answered"]).sum()]
    assert_allclose(flow["population"], [people["w"].sum(), 6000, 6000])


def test_a_loaded_fit_repeats_the_steps(people, tmp_path):
    raw = Design(people, "w", "stratum", "psu")
    fit = sb.fit("y ~ treated", CHAINS["all"](raw))
    fit.save(tmp_path / "fit.zip")
    loaded = sb.load(tmp_path / "fit.zip", raw)
    pd.testing.assert_frame_equal(loaded.means(by="treated"), fit.means(by="treated"))
    with pytest.raises(InputError, match="does not reproduce"):
        sb.load(
            tmp_path / "fit.zip",
            Design(people.assign(y=people["y"] + people["x"]), "w", "stratum", "psu"),
        )


def test_fits_from_format_3_keep_their_fixed_trimming_factors(people, variance):
    raw = Design(people, "w", "stratum", "psu")
    trimmed = raw.trim(upper=60)
    as_given = Design(people.assign(w=trimmed.weights), "w", "stratum", "psu")
    for more in (lambda d: d, lambda d: d.with_replicates()):
        for pool in (lambda d: d, lambda d: pool_cycles([d, d], strata="distinct")):
            design, expected = pool(more(trimmed)), variance(pool(more(as_given)))
            old = design.prepared_as(design.settings() | {"fixed_factors": True})
            assert_allclose(variance(old), expected)
            assert not np.allclose(variance(design), expected)


def test_a_damped_bootstrap_keeps_every_row_and_the_variance(people, variance):
    design = Design(people, "w", "stratum", "psu")
    plain, damped = (design.with_replicates("bootstrap", count=30, fay_rho=x) for x in (None, 0.5))
    assert damped.replicate_weights.min() > 0
    assert_allclose(variance(damped), variance(plain))
    assert "30 bootstrap replicates (rho = 0.5)" in damped.describe()
