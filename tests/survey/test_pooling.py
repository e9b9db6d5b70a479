import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from svybayes.errors import InputError
from svybayes.files import read_table
from svybayes.survey import Design, pool_cycles


def declare(frame, **options):
    return Design(frame, "w", "stratum", "psu", **options)


def test_independent_cycles_add_their_variances(clustered, variance):
    early = declare(clustered(seed=1).assign(N=30), fpc="N").subset("x > 0")
    renamed = clustered((3, 3), seed=2).assign(N=9).rename(columns={"w": "w2", "psu": "c"})
    late = Design(renamed, "w2", "stratum", "c", fpc="N")
    pooled = pool_cycles({"1999-2002": early, "2003-04": late}, shares=[4, 2], strata="distinct")
    assert_allclose(pooled.weights, np.r_[early.weights * 2 / 3, late.weights / 3])
    assert_allclose(variance(pooled), variance(early) * 4 / 9 + variance(late) / 9)
    assert_allclose(variance(pooled.subset("cycle == '2003-04'")), variance(late) / 9)


def test_weights_alone_pool_as_independent_samples(clustered, variance):
    cycles = [Design(clustered(seed=seed), "w") for seed in (1, 2)]
    assert_allclose(variance(pool_cycles(cycles)), sum(map(variance, cycles)) / 4)


def test_shared_strata_gain_nothing_from_a_repeat_however_ids_were_saved(clustered, variance):
    frame = clustered()
    cycles = [declare(frame), declare(frame.astype({"stratum": float, "psu": str}))]
    assert_allclose(variance(pool_cycles(cycles, strata="shared")), variance(cycles[0]))
    with pytest.raises(InputError, match=r"both use the ids '1', '2', '3'.*'shared'.*'distinct'"):
        pool_cycles(cycles)


def test_replicates_shared_or_distinct(replicated, variance):
    frame = replicated("halves", (2,) * 15, rho=0.5)
    fay = Design(frame, "w", replicates="rep", replicate_type="fay", fay_rho=0.5)
    jk1 = Design(replicated("jackknife", (9,)), "w", replicates="rep", replicate_type="jk1")
    assert_allclose(variance(pool_cycles([fay, fay], strata="shared")), variance(fay))
    distinct = pool_cycles([fay, jk1], strata="distinct")
    assert_allclose(variance(distinct), (variance(fay) + variance(jk1)) / 4)
    with pytest.raises(InputError, match="may or may not correspond"):
        pool_cycles([fay, fay])
    with pytest.raises(InputError, match="cannot be shared"):
        pool_cycles([fay, jk1], strata="shared")


def test_factors_keep_their_order_when_a_cycle_lacks_a_level(clustered):
    cycles = [
        declare(clustered().assign(health=pd.Categorical(["poor"] * 36, levels, ordered=True)))
        for levels in (["poor", "good"], ["poor", "fair", "good"])
    ]
    dtype = pool_cycles(cycles, strata="distinct").frame["health"].dtype
    assert dtype == pd.CategoricalDtype(["poor", "fair", "good"], ordered=True)


def test_nhanes_numbers_its_strata_anew(data_file):
    frames = [read_table(data_file(f"DEMO_{cycle}.xpt.gz")) for cycle in "HI"]
    pooled = pool_cycles([Design(frame, "WTMEC2YR", "SDMVSTRA", "SDMVPSU") for frame in frames])
    assert pooled.describe() == "20,146 rows, 30 strata, 60 PSUs, 2 cycles pooled"
    assert_allclose(pooled.weights, pd.concat(frames)["WTMEC2YR"] / 2)


def test_refusals(clustered):
    frame = clustered().assign(N=30)
    design, corrected = declare(frame), declare(frame, fpc="N")
    for cycles, options, message in [
        ([frame, frame], {}, "each a Design"),
        ([design], {}, "two or more"),
        ([design, design], {"strata": "stratum"}, "not an option"),
        ([design, design], {"shares": [1]}, "each of the 2 cycles"),
        ([design, design], {"shares": [1, 0]}, "positive"),
        ([design, Design(frame, "w", "stratum")], {}, "differ in their use of psu="),
        ([design, design.with_equal_weights()], {}, "Pool the weighted designs"),
        ([corrected, corrected], {"strata": "shared"}, "finite-population"),
        ([design, declare(frame.assign(cycle=1))], {}, "Pooling adds 'cycle'"),
    ]:
        with pytest.raises(InputError, match=message):
            pool_cycles(cycles, **{"strata": "distinct"} | options)


def test_independent_replicates_take_no_more_memory_than_they_had(clustered, variance):
    cycle = declare(clustered((2,) * 20, rows_per_psu=25)).with_replicates("fay")
    tracemalloc.start()
    pooled = pool_cycles([cycle] * 12, strata="distinct")
    found, peak = variance(pooled), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * cycle.replicate_weights.nbytes  # in one matrix, it would be 144 times
    assert_allclose(found, variance(cycle) / 12)
    rows = np.arange(len(pooled.weights))
    assert pooled.degrees_of_freedom(rows) == 12 * 20
    assert len(set(pooled.variance_units(rows))) == 12 * 40
    changes = pooled.frame["y"] @ (pooled.replicate_weights - pooled.weights[:, None])
    assert_allclose(pooled.multipliers @ changes**2, found[1, 1])


def test_the_cycles_domains_keep_their_words(clustered):
    adults = declare(clustered()).subset("x > 0", "Adults")
    pooled = pool_cycles({"a": adults, "b": adults.subset("y < 2")}, strata="distinct")
    assert pooled.domain_labels() == ["Adults", "in cycle b, y < 2"]
    assert pooled.settings()["domain"][0] == "x > 0"
    with pytest.raises(InputError, match="not pooled in the same way"):
        pool_cycles([adults, adults], strata="distinct").prepared_as(pooled.settings())
