"""The law of account: after any chain of steps, every report counts the same rows and people."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb

N = 600

STEPS = [
    lambda d: d.subset("x > -1"),
    lambda d: d.subset("z < 1.2"),
    lambda d: d.adjust_nonresponse("answered ~ x"),
    lambda d: d.adjust_nonresponse("returned", classes="sex"),
    lambda d: d.second_phase("drawn", strata="sex"),
    lambda d: d.calibrate({"sex": {"F": 700, "M": 500}}),
    lambda d: d.trim(upper=1.2 * d.weights[d.in_domain & (d.weights > 0)].mean()),
]


def survey(rng):
    frame = pd.DataFrame(rng.normal(size=(N, 3)), columns=["x", "y", "z"])
    frame[["answered", "returned", "drawn"]] = rng.random((N, 3)) < 0.8
    weights = rng.uniform(1, 3, N) * (rng.random(N) > 0.03)
    frame = frame.assign(psu=np.arange(N) % 20, sex=rng.choice(["F", "M"], N), w=weights)
    return sb.Design(frame, "w", psu="psu")


@pytest.mark.parametrize("seed", range(24))
def test_the_flow_diagram_ends_at_what_estimates_and_fits_use(seed):
    rng = np.random.default_rng(seed)
    designs, pool_at = [survey(rng), survey(rng)], rng.integers(8)
    for place, step in enumerate(rng.permutation(len(STEPS))[:5]):
        if place == pool_at:
            designs = [sb.pool_cycles(designs, strata="distinct", shares=[1, 2])]
        designs = [STEPS[step](each) for each in designs]
    design = designs[0]
    used = design.in_domain & (design.weights > 0)
    flow, mean = design.exclusions(), sb.mean("y", design).summary().iloc[0]
    assert flow["n"].iloc[-1] == mean["n"] == sb.fit("y ~ x", design).n == used.sum()
    assert flow["excluded"].sum() == len(used) - used.sum()
    assert_allclose([flow["population"].iloc[-1], mean["population"]], design.weights @ used)
    exported = design.export_weights()["final_weight"].to_numpy()
    assert_allclose(mean["estimate"], np.average(design.frame["y"], weights=exported * used))
