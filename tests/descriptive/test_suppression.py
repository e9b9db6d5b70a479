"""What is suppressed is nowhere in the result, and does not follow from what is left."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb
from svybayes import plots

NUMBERS = ["estimate", "design_se", "lower", "upper", "moe", "cv", "deff"]


@pytest.mark.parametrize(
    ("estimator", "variable", "rule"),
    [
        (sb.proportion, "ill", {"nchs": True}),
        (sb.proportion, "ill", {"min_count": 10}),
        (sb.proportion, "not ill", {"min_count": 10}),
        (sb.mean, "ill", {"min_count": 10}),
        (sb.mean, "100 * ill", {"min_count": 10}),
        (sb.total, "ill", {"min_count": 10}),
        (sb.total, "not ill", {"min_count": 10}),
        (sb.total, "1", {"max_cv": 0.1}),
        (sb.mean, "y", {"min_n": 50}),
        (sb.quantile, "y", {"min_count": 50}),
    ],
)
@pytest.mark.parametrize("kind", ["psus", "replicates", "imputations"])
def test_a_suppressed_estimate_is_nowhere(design, estimator, variable, rule, kind):
    designs = {"psus": design, "imputations": [design, design.assign(y="y + 1")]}
    whole = estimator(variable, designs.get(kind) or design.with_replicates("jkn"), by="x > 2.8")
    kept = whole.suppress(**rule)
    before, after = (each.summary(moe=True, cv=True) for each in (whole, kept))
    assert_allclose(after.loc[0, NUMBERS].astype(float), before.loc[0, NUMBERS].astype(float))
    assert after["note"][1].startswith("suppressed: ")
    for numbers in (after, kept.table().data):
        assert numbers.loc[1, NUMBERS].isna().all()
        assert not np.isclose(numbers.select_dtypes("number"), before["estimate"][1]).any()
    assert "count" not in after or np.isnan(after["count"][1])
    assert kept.table().rows[1][2:] == ["– [1]", "–"]
    assert np.isnan(plots.estimates(kept).data["estimate"][1])
    assert kept.covariance().iloc[1].isna().all()
    first, second = kept.terms
    difference = kept.contrast(f"`{second}` - `{first}`")
    assert difference[["estimate", "design_se"]].isna().all(axis=None)
    with suppress(sb.InputError):  # a refusal keeps it back as well
        assert kept.contrast(lambda p: p[second] / p[first])["estimate"].isna().all()
    assert whole.summary()["estimate"].notna().all()


@pytest.mark.parametrize("estimator", [sb.proportion, sb.total])
def test_a_level_never_follows_from_the_others(people, declare, estimator):
    kind = np.repeat(["a", "b", "c", "d"], [4, 40, 96, 100])
    design = declare(people.assign(kind=np.random.default_rng(1).permutation(kind)))
    summary = estimator("kind", design).suppress(min_count=5).summary()
    assert summary["estimate"].isna().tolist() == [True, True, False, False]
    assert "give away" in summary["note"][1]


def test_an_exact_estimate_is_suppressed_too():
    frame = pd.DataFrame({"s": [0] * 2 + [1] * 8, "N": [2] * 2 + [80] * 8, "y": range(10)})
    design = sb.Design(frame.assign(w=[1] * 2 + [10] * 8), "w", "s", fpc="N")
    means = sb.mean("y", design, by="s")
    assert means.suppress(max_cv=0.3).summary()["estimate"][0] == 0.5
    assert means.suppress(min_n=3).summary().loc[0, ["estimate", "lower"]].isna().all()


def test_a_crosstab_under_the_nchs_standard(design):
    table = sb.crosstab("ill", "x > 2.8", design).table(nchs=True)
    assert [row[2][0] for row in table.rows] == ["–", "–"]
    assert table.data["estimate"].isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize("rule", [{"max_cv": 30}, {"min_n": 2.5}, {"also": [True]}, {"nchs": True}])
def test_bad_rules_are_refused(design, rule):
    with pytest.raises(sb.InputError):
        sb.mean("y", design, by="g").suppress(**rule)


def test_another_variables_row_does_not_give_a_total_away(design):
    totals = sb.total(["1", "y"], design, by="x > 2.8")
    summary = totals.suppress(also=np.array([False, True, False, False])).summary()
    assert summary["population"].isna().tolist() == [False, True, False, True]
    assert totals.suppress(min_count=10).summary()["estimate"].notna().all()


def test_a_grouping_keeps_its_levels_whatever_its_name(design):
    means = sb.mean("y", design.assign(count="g"), by="count").suppress(min_n=500)
    assert means.summary()["count"].tolist() == ["low", "mid", "high"]


def test_a_table_that_hides_a_count_has_no_test(design):
    whole = sb.crosstab("ill", "y > 50", design, by="x > 2.8")
    kept = whole.suppress(min_count=10)
    assert_allclose(kept.test()["p_value"], [whole.test()["p_value"][0], np.nan])
    assert "withheld" in kept.table().notes[-1]


def test_an_area_model_refuses_suppressed_direct_estimates(design):
    with pytest.raises(sb.InputError, match="suppress afterwards"):
        sb.fit_areas("estimate ~ 1", sb.mean("y", design, by="psu").suppress(max_cv=0.05))


def test_no_note_quotes_a_domains_poverty_line(design):
    options = {"relative": 0.9, "median_of": "domain", "domain": "x > 2.8"}
    line = sb.poverty("y", design, measures="line", **options)
    assert f"{line.summary()['estimate'][0]:.2f}" not in repr(line.suppress(min_n=50))
