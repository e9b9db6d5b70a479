import numpy as np
import pandas as pd
import pytest

import svybayes as sb

ZONES = 30
RNG = np.random.default_rng(5)
PUPILS = pd.DataFrame({"zone": np.repeat(range(ZONES), 12), "half": np.tile([0, 1], 6 * ZONES)})
PUPILS = PUPILS.assign(w=RNG.uniform(5, 50, len(PUPILS)), y=RNG.normal(500, 90, len(PUPILS)))


def with_replicates(factors, **options):
    columns = {f"r{i}": PUPILS["w"] * each for i, each in enumerate(factors)}
    return sb.Design(PUPILS.assign(**columns), "w", replicates="r[0-9]+", **options)


def doubling(halves):
    in_zone = (PUPILS["zone"] == zone for zone in range(ZONES))
    return [np.where(rows, 2 * (PUPILS["half"] == half), 1) for rows in in_zone for half in halves]


@pytest.mark.parametrize("halves", [[1], [0, 1]], ids=["one to a pair", "two to a pair"])
def test_a_totals_variance_is_the_sum_of_squared_differences_within_pairs(halves):
    totals = (PUPILS["w"] * PUPILS["y"]).groupby([PUPILS["zone"], PUPILS["half"]]).sum().unstack()
    design = with_replicates(doubling(halves), replicate_type="jk2")
    variance = design.total_variance(PUPILS[["y"]].to_numpy(), np.arange(len(PUPILS)))
    assert variance.item() == pytest.approx(((totals[0] - totals[1]) ** 2).sum())


@pytest.mark.parametrize(("halves", "multiplier"), [([1], 1), ([0, 1], 0.5)])
def test_replicates_that_were_each_raked_again_have_the_same_multiplier(halves, multiplier):
    rng = np.random.default_rng(6)
    factors = [each * rng.normal(1, 0.02, len(PUPILS)) for each in doubling(halves)]
    assert set(with_replicates(factors, replicate_type="jk2").multipliers) == {multiplier}


def test_replicates_are_made_from_zones_as_timss_makes_them():
    made = sb.Design(PUPILS, "w", "zone", "half").with_replicates("jk2")
    given = with_replicates(doubling([1, 0]), replicate_type="jk2")
    np.testing.assert_allclose(made.replicate_weights, given.replicate_weights)
    np.testing.assert_array_equal(made.multipliers, given.multipliers)


def test_an_unpaired_jackknife_is_refused():
    factors = [(PUPILS["zone"] != zone) * ZONES / (ZONES - 1) for zone in range(ZONES)]
    with pytest.raises(sb.InputError, match=r"not JK2.*'jk1'"):
        with_replicates(factors, replicate_type="jk2")
