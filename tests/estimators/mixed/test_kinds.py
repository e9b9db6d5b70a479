"""Sampled groups and domains: how they are told apart, and that each keeps its estimand."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb
from svybayes.populations.group_samples import domains, small_groups
from svybayes.populations.grouped import PARAMETERS

FORMULA = "y ~ x + z + (1 | group)"


def z_scores(fit):
    table = fit.summary()
    return ((table["mean"] - list(PARAMETERS.values())) / table["sd"]).abs()


def gaps(one, other):
    a, b = one.summary(), other.summary()
    return ((a["mean"] - b["mean"]) / a["sd"]).abs()


def clustered(rows):
    return sb.Design(rows, "weight", psu="psu")


@pytest.fixture(scope="module")
def panel():
    return small_groups(np.random.default_rng(0), 1500, [2], movers=0.2)


def test_a_panel_with_movers_keeps_its_weights(panel):
    fit = sb.fit(FORMULA, clustered(panel))
    assert z_scores(fit).max() < 3.3
    assert "1,500 sampled values of group" in fit.describe()["Groups"]
    assert "counted by a weight derived from those of its rows" in sb.methods(fit)


def test_a_panel_with_no_psus_is_refused_until_its_kind_is_given(panel):
    design = sb.Design(panel, "weight")
    with pytest.raises(sb.InputError, match=r"groups_are= \(--groups-are\): 'sampled' for people"):
        sb.fit(FORMULA, design)
    told = sb.fit(FORMULA, design, groups_are={"group": "sampled"})
    declared = sb.fit(FORMULA, sb.Design(panel, "weight", psu="group"))
    assert gaps(told, declared).max() < 0.05
    np.testing.assert_allclose(told.summary()["sd"], declared.summary()["sd"], rtol=0.1)

    as_domains = sb.fit(FORMULA, design, groups_are="domains")
    assert gaps(as_domains, sb.fit(FORMULA, design.with_equal_weights())).max() < 0.05
    assert "counted once whatever its total weight" in sb.methods(as_domains)


def test_a_doubtful_reading_that_makes_no_difference_is_kept_and_said(panel, tmp_path):
    fit = sb.fit(FORMULA, sb.Design(panel.assign(weight=1), "weight"))
    fit.save(tmp_path / "fit.zip")
    assert "does not show their kind" in sb.load(tmp_path / "fit.zip").describe()["Groups"]


def test_large_groups_with_their_own_weights_and_no_psus_are_refused():
    schools = small_groups(np.random.default_rng(1), 100, [25])
    with pytest.raises(sb.InputError, match="does not show whether"):
        sb.fit(FORMULA, sb.Design(schools, "weight"))
    as_strata = sb.fit(FORMULA, sb.Design(schools, "weight", strata="group"))
    assert as_strata.describe()["Groups"] == "100 values of group, as domains"


@pytest.mark.parametrize("psu", ["psu", None])
def test_a_long_panel_never_loses_its_weights_unasked(psu):
    """A third of the rows are away from home, and each wave's weight has noise of its own."""
    rng = np.random.default_rng(8)
    rows = small_groups(rng, 200, [18], movers=0)
    rows["psu"] = rows["psu"].mask(rng.random(len(rows)) < 0.35, rng.integers(60, size=len(rows)))
    rows["weight"] *= rng.lognormal(0, 2.2 * np.log(rows["weight"]).std(), len(rows))
    design = sb.Design(rows, "weight", psu=psu)
    with pytest.raises(sb.InputError, match="does not show whether"):
        sb.fit(FORMULA, design)
    assert z_scores(sb.fit(FORMULA, design, groups_are="sampled")).max() < 3.3


SAMPLES = {
    "panel": lambda rng: small_groups(rng, 300, [3], movers=0),
    "movers": lambda rng: small_groups(rng, 300, [4], movers=0.05, nonresponse=True),
    "couples": lambda rng: small_groups(rng, 300, [2], nonresponse=True),
    "domains": lambda rng: domains(rng, 30, 30, clustered=True),
}


@pytest.mark.parametrize("kind", ["sampled", "domains", None])
@pytest.mark.parametrize("name", SAMPLES)
def test_moving_one_row_between_psus_moves_no_estimate(name, kind):
    rng = np.random.default_rng(2)
    rows = SAMPLES[name](rng)
    before = sb.fit(FORMULA, clustered(rows), groups_are=kind)
    for row in rng.choice(len(rows), 4):
        moved = rows.assign(psu=(rows["psu"] + (rows.index == row)) % 60)
        assert gaps(before, sb.fit(FORMULA, clustered(moved), groups_are=kind)).max() < 0.1


@pytest.mark.parametrize("spread", [1, 0.02])
def test_no_threshold_flips_the_estimand_as_rows_scatter_one_by_one(spread):
    """From groups that are PSUs to groups that cut across them, a fit is steady or refused.

    Its modes are compared. With so few PSUs, an extreme row changes a design effect by half, and
    that alone moves a skewed posterior's mean by a tenth of a standard error.
    """
    rng = np.random.default_rng(3)
    rows = small_groups(rng, 15, [16])
    rows["weight"] **= spread
    previous, kinds = None, []
    for row in rng.permutation(len(rows))[:90]:
        rows.loc[row, "psu"] = (rows.loc[row, "psu"] + rng.integers(1, 15)) % 15
        try:
            fit = sb.fit(FORMULA, clustered(rows.copy()))
        except sb.InputError as refusal:
            fit = None
            assert "groups_are" in str(refusal)  # noqa: PT017
        if fit and previous:
            one, two = (each.model.solved(each.components[0].sample) for each in (previous, fit))
            assert (np.abs(one.estimate - two.estimate) < 0.1 * one.standard_errors).all()
        previous = fit
        kinds.append(fit and fit.model.groupings[0].sampled)
    assert kinds[0]
    assert kinds[-1] is False


@pytest.mark.parametrize("given", [None, "group_weight"])
def test_couples_that_answer_for_their_outcomes_leave_no_bias(given):
    rows = small_groups(np.random.default_rng(4), 6000, [2], nonresponse=True)
    fit = sb.fit(FORMULA, sb.Design(rows, "weight", psu="group"), group_weights=given)
    assert "pairwise likelihood" in fit.describe()["Groups"]
    assert z_scores(fit).max() < 3.3


@pytest.mark.parametrize("given", [None, "one"])
def test_groups_that_keep_more_rows_for_their_effects_count_no_more(given):
    rng, group = np.random.default_rng(5), np.arange(12_000) // 4
    y = rng.normal(size=3000)[group] + rng.normal(size=12_000)
    chance = expit(1 + 0.6 * y)
    rows = pd.DataFrame({"group": group, "y": y, "w": 1 / chance, "one": 1})
    design = sb.Design(rows[rng.random(12_000) < chance], "w", psu="group")
    intercept = sb.fit("y ~ 1 + (1 | group)", design, group_weights=given).summary().iloc[0]
    assert abs(intercept["mean"]) < 3.3 * intercept["sd"]


def test_the_pairs_come_in_by_degrees():
    rows = small_groups(np.random.default_rng(6), 300, [3])
    error = rows["y"] - rows["x"] - (rows["y"] - rows["x"]).groupby(rows["group"]).transform("mean")
    fits = [
        sb.fit(
            FORMULA,
            clustered(rows.assign(weight=rows["weight"] * np.exp(-tilt * error))),
            group_weights="group_weight",
        )
        for tilt in np.linspace(0, 0.12, 25)
    ]
    shares = [fit.model.pair_share for fit in fits]
    assert (shares[0], shares[-1]) == (0, 1)
    assert np.diff(shares).max() < 0.3
    assert max(gaps(a, b).max() for a, b in pairwise(fits)) < 0.2


def test_small_domains_count_once_and_their_rows_keep_their_weights():
    rows = domains(np.random.default_rng(7), 1000, 6, clustered=False)
    fit = sb.fit(FORMULA, sb.Design(rows, "weight"), groups_are="domains")
    assert z_scores(fit).max() < 3.3
    with pytest.raises(sb.InputError, match="pairwise likelihood is for sampled groups"):
        sb.fit(FORMULA, sb.Design(rows, "weight"), groups_are="domains", weighting="pairwise")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"groups_are": "people"}, "must be 'sampled' or 'domains'"),
        (FORMULA, {"groups_are": {"grop": "sampled"}}, "Did you mean 'group'"),
        (FORMULA, {"groups_are": "domains", "group_weights": "group_weight"}, "count once each"),
        ("y ~ x", {"groups_are": "sampled"}, "the formula has none"),
    ],
)
def test_refusals(panel, formula, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.fit(formula, clustered(panel), **options)
