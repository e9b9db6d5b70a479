"""An estimate with no sampling error is its own interval. One with none by chance is not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import svybayes as sb

COUNTS = {"low": 2000, "mid": 3000, "high": 2500}


def is_point(estimates):
    table = estimates.summary()
    point = (table["lower"] == table["estimate"]) & (table["upper"] == table["estimate"])
    assert point.tolist() == table["note"].str.startswith("exact").tolist()
    assert (table["design_se"][point] == 0).all()
    return point.tolist()


@pytest.mark.parametrize("replicated", [False, True])
def test_what_calibration_fixes_is_a_point(design, replicated):
    design = design.with_replicates() if replicated else design
    raked = design.calibrate({"g": COUNTS, "x": 15000}, "linear")
    for interval in ("korn_graubard", "logit", "wald"):
        shares = sb.proportion("g", raked, interval=interval)
        assert is_point(shares) == [True, True, True, False]  # nobody has the last level
    assert_allclose(shares.summary()["lower"][:3], np.array([2000, 3000, 2500]) / 7500)
    assert shares.summary(nchs=True)["nchs"][:3].tolist() == [""] * 3
    assert is_point(sb.proportion("g == 'low'", raked, domain="g != 'mid'")) == [True]
    assert is_point(sb.total("1", raked, by="g")) == [True] * 3
    assert is_point(sb.total(["x", "y", "ill"], raked)) == [True, False, False]
    assert is_point(sb.mean(["x", "y"], [raked, raked])) == [True, False]
    assert not any(is_point(sb.mean("x", raked, by="g")))
    assert not any(is_point(sb.proportion("g", raked, domain="ill")))
    assert not any(is_point(sb.proportion("g", raked.trim(upper=40))))


def test_no_variance_by_chance_keeps_its_interval(design):
    calibrated = design.calibrate({"g": COUNTS})
    none = sb.proportion("y > 1000", calibrated).summary()
    assert none["upper"][0] == pytest.approx(stats.beta.ppf(0.975, 1, 240))
    assert is_point(sb.total("y < 1000", calibrated)) == [False]

    # In the first area, the outcome happens to follow the two post-strata.
    frame = pd.DataFrame({"cell": np.arange(12) // 2, "y": [0, 0, 1, 1, *[0, 1] * 4], "w": 5.0})
    cells = sb.Design(frame, "w").calibrate({"cell": dict.fromkeys(range(6), 12)})
    first = sb.proportion("y", cells, domain="cell < 2").summary().iloc[0]
    assert first["design_se"] == 0
    assert first["lower"] == pytest.approx(stats.beta.ppf(0.025, 2, 3))


@pytest.fixture(scope="module")
def firms():
    """Forty rows in each of three strata. The first was taken whole."""
    rng, stratum = np.random.default_rng(0), np.arange(120) // 40
    size = np.array([40, 400, 800])[stratum]
    frame = pd.DataFrame({"stratum": stratum, "N": size, "w": size / 40, "id": range(120)})
    return frame.assign(y=rng.normal(size=120), old=rng.random(120) < 0.4)


def test_a_stratums_share_is_a_point(firms):
    assert is_point(sb.proportion("C(stratum)", sb.Design(firms, "w", "stratum"))) == [True] * 3
    assert not any(is_point(sb.proportion("C(stratum)", sb.Design(firms, "w"))))


def test_a_column_that_matches_the_strata_in_the_sample_is_not_fixed_by_them(firms):
    # The frame's size classes are mostly right, and the sample met no exception.
    firms = firms.assign(large=firms["stratum"] == 0)
    stratified = sb.Design(firms, "w", "stratum")
    calibrated = sb.Design(firms, "w").calibrate({"stratum": {0: 40, 1: 400, 2: 800}})
    for design in (stratified, calibrated):
        row = sb.proportion("large", design).summary().iloc[0]
        assert row["lower"] < row["estimate"] < row["upper"]
        assert is_point(sb.total("1", design, by="large")) == [False, False]
        for domain in ("large", firms["large"], "y < 1000"):
            assert is_point(sb.total("1", design, domain=domain)) == [False]
        assert is_point(sb.total("1", design)) == [True]
        assert is_point(sb.proportion("large", design.assign(large="stratum == 0"))) == [True]
    assert not any(is_point(sb.proportion("C(stratum)", calibrated.assign(stratum="large"))))


@pytest.mark.parametrize("kind", ["rows", "replicates", "two stages"])
def test_a_group_counted_in_full_is_a_point(firms, kind):
    design = sb.Design(firms, "w", "stratum", fpc="N")
    if kind == "replicates":
        design = design.with_replicates()
    elif kind == "two stages":
        design = sb.Design(firms.assign(all=3), "w", psu=["stratum", "id"], fpc=["all", "N"])
    for call, y in [(sb.mean, "y"), (sb.total, "y"), (sb.quantile, "y"), (sb.proportion, "y > 9")]:
        assert is_point(call(y, design, by="stratum")) == [True, False, False]
    assert is_point(sb.proportion("y > 0", design, domain="stratum == 0 and old")) == [True]
    assert is_point(sb.mean("y", design, by=["stratum", "old"])) == [True] * 2 + [False] * 4
    if kind != "two stages":
        shares = sb.proportion("old", design, by="stratum")
        difference = shares.contrast("stratum[1] - stratum[0]")
        assert difference["design_se"][0] == pytest.approx(shares.summary()["design_se"][1])


def test_a_group_whose_sampled_part_was_missed_is_not_counted_in_full(firms):
    county = np.where(firms["id"] < 5, 9, firms["id"] % 3)
    design = sb.Design(firms.assign(county=county), "w", "stratum", fpc="N")
    assert not any(is_point(sb.proportion("old", design, by="county")))
    assert is_point(sb.proportion("old", design, domain="county == 9")) == [False]
    assert is_point(sb.proportion("old", design, domain=county == 9)) == [False]
    assert is_point(sb.proportion("old", design, domain=firms["stratum"] == 0)) == [True]


def test_weights_can_show_that_a_certain_group_was_not_counted_in_full(firms):
    def first(weights, **stages):
        design = sb.Design(
            firms.assign(w=weights, town=firms["id"] // 10), "w", "stratum", **stages
        )
        return sb.proportion("old", design, by="stratum").summary().iloc[0]

    # Every town was taken, but only some of its firms; or every firm was, and some did not answer.
    firms = firms.assign(f=1 / firms["w"])
    for stages in ({"psu": "town", "fpc": "f"}, {"fpc": "f"}):
        assert first(firms["w"], **stages)["note"].startswith("exact")
        row = first(50 * firms["w"], **stages)
        assert not row["note"].startswith("exact")
        assert row["lower"] != row["estimate"]
    assert first(firms["w"] / firms["w"].mean(), fpc="N")["note"].startswith("exact")


def test_calibration_and_imputation_leave_a_census_some_error(firms):
    design = sb.Design(firms, "w", "stratum", fpc="N")
    calibrated = design.calibrate({"old": {True: 500, False: 740}})
    for designs in (calibrated, [design, design.assign(y="y + old / 10")]):
        row = sb.mean("y", designs, by="stratum").summary().iloc[0]
        assert row["design_se"] > 0
        assert row["note"].startswith("counted in full")
