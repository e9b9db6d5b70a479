"""After pooling, a total is of the population that its group or domain names."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb

SHARES = np.array([2, 1, 1]) / 4
COLUMNS = ["estimate", "design_se", "population"]


@pytest.fixture(scope="module", params=[False, True], ids=["linearised", "replicates"])
def cycles(request):
    designs = {}
    for k, label in enumerate("abc"):
        rng, row = np.random.default_rng(k), np.arange(48)
        frame = pd.DataFrame({"psu": row // 6, "w": rng.uniform(5, 15 + 9 * k, 48)})
        frame = frame.assign(y=rng.lognormal(size=48), sex=row % 2, rare=(row < 9) & (k == 0))
        frame = frame.assign(year=2011 + 2 * k + row // 24, period="late" if k else "early")
        design = sb.Design(frame.assign(asked=frame["y"]) if k else frame, "w", psu="psu")
        designs[label] = design.with_replicates() if request.param else design
    return designs


@pytest.fixture(scope="module")
def pooled(cycles):
    return sb.pool_cycles(cycles, shares=SHARES, strata="distinct")


def total(design, variable="y", **options):
    return sb.total(variable, design, **options).summary()[COLUMNS].to_numpy()


def average(cycles, labels, **options):
    """The average of some cycles' own totals."""
    shares = SHARES[["abc".index(label) for label in labels]]
    shares /= shares.sum()
    estimate, se, size = np.vstack([total(cycles[label], **options) for label in labels]).T
    return [[shares @ estimate, np.linalg.norm(shares * se), shares @ size]]


def test_groups_that_pick_out_cycles(cycles, pooled):
    for by, own in (("cycle", None), (["cycle", "sex"], "sex"), ("year", "year")):
        expected = np.vstack([total(each, by=own) for each in cycles.values()])
        assert_allclose(total(pooled, by=by), expected)
    for by in ("period", "year >= 2013", "cycle != 'a'"):
        assert_allclose(total(pooled, by=by), [*average(cycles, "a"), *average(cycles, "bc")])
    sizes = [each.weights.sum() for each in cycles.values()]
    assert_allclose(total(pooled, "cycle")[:, 0], sizes)
    assert_allclose(total(pooled, "cycle == 'b'")[0, 0], sizes[1])
    assert_allclose(sb.mean("y", pooled, by="cycle").summary()["population"], sizes)
    table = sb.crosstab("sex", "cycle", pooled).summary()
    assert_allclose(table["population"], np.repeat(sizes, 2))
    change = sb.total("y", pooled, by="cycle").contrast("cycle[b] - cycle[a]")
    (a, b) = (total(cycles[label])[0] for label in "ab")
    assert_allclose(change[["estimate", "design_se"]], [[b[0] - a[0], np.hypot(a[1], b[1])]])


def test_domains_that_pick_out_cycles(cycles, pooled):
    frame, men = pooled.frame, average(cycles, "bc", domain="sex == 1")
    derived = pooled.assign(late_men="period == 'late' and sex == 1")
    for domain in (
        "cycle != 'a' and sex == 1",
        "sex == 1 and (cycle == 'b' or year >= 2015)",
        "not is.na(asked) and sex == 1",
        "late_men",
        (frame["cycle"] != "a") & (frame["sex"] == 1),
    ):
        assert_allclose(total(derived, domain=domain), men)
        assert_allclose(derived.subset(domain).exclusions()["population"].iloc[-1], men[0][2])
    assert_allclose(total(pooled, "asked"), average(cycles, "bc"))


def test_a_group_that_a_cycle_lacks_by_chance_is_averaged_over_all(cycles, pooled):
    assert_allclose(total(pooled), average(cycles, "abc"))
    expected = total(cycles["a"], domain="rare") * SHARES[0]
    assert_allclose(total(pooled, domain="rare"), expected)
    assert_allclose(total(pooled, by="rare")[1:], expected)
    # No two cycles share an income, but that does not make incomes pick them out.
    frame = pooled.frame
    richest = frame.nlargest(1, "y").iloc[0]
    found = total(pooled, domain=f"y > {richest['y'] - 1e-9}")[0, 0]
    assert_allclose(found, richest["y"] * richest["pooled_weight"])
    assert "average over the pooled cycles" in sb.total("y", pooled).notes[0]


def test_calibrated_totals_are_of_the_population_named(pooled):
    sizes = np.array([500, 700, 900])
    # However near they are to the pooled weights' sum, counts by cycle are each cycle's own.
    for stated in (sizes, sizes * pooled.weights.sum() / sizes.sum()):
        calibrated = pooled.calibrate({"cycle": dict(zip("abc", stated, strict=True))})
        assert_allclose(total(calibrated, "1", by="cycle")[:, 0], stated)
        assert_allclose(total(calibrated, "1")[0, 0], stated.mean())
    shared = pooled.calibrate({"cycle": {"a": 0.2, "b": 0.3, "c": 0.5}})
    assert_allclose(total(shared, "1")[0, 0], 1)
    one = pooled.subset("cycle == 'b'").calibrate({"sex": {0: 300, 1: 400}})
    assert_allclose(total(one, "1")[0, 0], 700)
    compared = pooled.balance("cycle == 'a' ~ sex")
    assert_allclose(total(compared, "1", by="period")[:, 0], pooled.weights.sum())


def test_balanced_groups_each_stand_for_the_population_and_so_do_both(cycles):
    balanced = cycles["a"].balance("sex ~ C(year)")
    for by in (None, "sex"):
        assert_allclose(total(balanced, "1", by=by)[:, [0, 2]], cycles["a"].weights.sum())


def test_a_cycles_interval_is_its_own(cycles, pooled):
    found = sb.total("y", pooled, domain="cycle == 'b'").summary()
    columns = ["lower", "upper", "df", "deff"]
    assert_allclose(found[columns], sb.total("y", cycles["b"]).summary()[columns], rtol=1e-3)


def test_respondents_can_stand_for_a_cycle_that_has_none(pooled):
    adjusted = pooled.adjust_nonresponse("not is.na(asked)")
    assert_allclose(total(adjusted, "asked > 0")[0, [0, 2]], pooled.weights.sum())


def test_table_ones_weighted_counts(cycles, pooled):
    table = sb.table_one(["sex"], pooled, by="cycle", weighted_counts=True)
    expected = [total(each, "sex")[0, 0] for each in (pooled, *cycles.values())]
    assert_allclose(table.data["count"], expected)
