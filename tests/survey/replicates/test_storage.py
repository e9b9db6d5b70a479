"""Replicate weights stay in the frame's own columns."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svybayes import Design

NAMES = [f"r{r}" for r in range(40)]


def sample(rows, dtype=float):
    """Make Fay's replicates for 60 PSUs, in whole numbers as the ACS has them."""
    rng = np.random.default_rng(1)
    weights, psu = 2 * rng.integers(5, 50, rows), rng.integers(60, size=rows)
    factors = rng.choice([0.5, 1.5], (len(NAMES), 30))
    factors = np.hstack([factors, 2 - factors])
    replicates = {n: (weights * f[psu]).astype(dtype) for n, f in zip(NAMES, factors, strict=True)}
    return pd.DataFrame({"w": weights, "y": rng.normal(size=rows)} | replicates)


def declared(frame):
    return Design(frame, "w", replicates=NAMES, replicate_type="fay", fay_rho=0.5)


@pytest.mark.parametrize("dtype", [float, np.float32, np.uint8, np.int64, "str"])
@pytest.mark.parametrize("step", [1, 3])
def test_any_type_of_number_gives_fays_variance(dtype, step):
    frame, rows = sample(20_000, dtype), np.arange(0, 20_000, step)
    some = frame.iloc[rows].astype(float)
    deviations = some["y"] @ some[NAMES] - some["y"] @ some["w"]
    found = declared(frame).total_variance(some[["y"]].to_numpy(), rows)
    assert_allclose(found, 4 * np.mean(deviations**2))


@pytest.mark.parametrize("is_one_block", [False, True])
def test_later_edits_do_not_reach_the_replicates(is_one_block):
    frame = sample(500).astype(float)
    frame = frame.copy() if is_one_block else frame
    expected, design = frame[NAMES].to_numpy(copy=True), declared(frame)
    handed_out = design.frame
    for each in (frame, handed_out):
        each.loc[:, NAMES[:5]] = 0.0
        each.iloc[3, 10] = -1.0
        each[NAMES[-1]] *= 2
    assert_array_equal(design.replicate_weights, expected)


def test_a_variance_makes_no_copy_of_the_replicates():
    frame = sample(200_000)
    tracemalloc.start()
    declared(frame).total_variance(frame[["y"]].to_numpy(), np.arange(len(frame)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame[NAMES].to_numpy().nbytes / 3
