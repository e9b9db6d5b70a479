"""Small mixed models against long runs of Stan, which samples the effects as parameters."""

from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes.engine.cache import compile_sources


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
def test_slopes_and_a_crossed_term_of_six_groups(family):
    rng, binary = np.random.default_rng(0), family == "bernoulli"
    n = 900 if binary else 300
    group, other, x = np.arange(n) % 30, rng.integers(6, size=n), rng.normal(size=n)
    x = (x - x.mean()) / x.std()
    u = rng.multivariate_normal([0, 0], [[0.8, 0.2], [0.2, 0.3]], 30)[group]
    y = 0.5 + u[:, 0] + (0.7 + u[:, 1]) * x + rng.normal(0, 0.5, 6)[other]
    y = 1 * (y + rng.logistic(size=n) > 0) if binary else y + rng.normal(size=n)

    source = Path(__file__).with_name("reference.stan")
    program = cmdstanpy.CmdStanModel(
        exe_file=compile_sources({source.name: source.read_bytes()}, print)
    )
    data = {"N": n, "G": 30, "H": 6, "binary": int(binary), "y": y, "x": x}
    data |= {"group": group + 1, "other": other + 1, "unit": 1 if binary else y.std()}
    run = program.sample(
        data, chains=1, seed=1, iter_warmup=400, iter_sampling=4000, show_progress=False
    )
    stan = run.stan_variables()
    scales = [stan["sd_group"], stan["root"][:, 1, 0], stan["sd_other"]]
    parameters = np.column_stack([stan["beta"], *[stan["sigma"]] * (not binary), *scales])
    cell = stan["beta"] @ [1, 1] + stan["u"][:, 0] @ [1, 1] + stan["v"][:, 0]

    frame = pd.DataFrame({"y": y, "x": x, "group": group, "other": other, "w": 1})
    formula, design = "y ~ x + (1 + x | group) + (1 | other)", sb.Design(frame, "w")
    fit = sb.fit(formula, design, family=family, prior="flat", adjustment="none")
    row = pd.DataFrame({"x": [1], "group": 0, "other": 0})
    tables = [fit.summary(0.9), fit.group_effects(0.9), fit.predict(row, 0.9, scale="link")]
    table = pd.concat(tables)
    draws = np.column_stack([parameters, stan["u"].reshape(4000, -1), stan["v"], cell])
    sd = draws.std(axis=0)
    # With 1,000 effective draws, Stan's own errors are 0.03 sd in a mean and 0.07 in an end.
    assert (np.abs(table["mean"] - draws.mean(axis=0)) / sd).max() < 0.2
    ends = np.abs(table[["lower", "upper"]].to_numpy().T - np.quantile(draws, [0.05, 0.95], axis=0))
    assert (ends / sd).max() < 0.4
    assert (ends / sd).mean() < 0.1
