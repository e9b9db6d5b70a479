import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb

DESIGNS = {
    "stratified": lambda frame: sb.Design(frame, "w", "stratum", "psu"),
    "fpc": lambda frame: sb.Design(frame.assign(size=5), "w", "stratum", "psu", fpc="size"),
    "unclustered": lambda frame: sb.Design(frame, "w"),
    "replicates": lambda frame: sb.Design(frame, "w", "stratum", "psu").with_replicates("jkn"),
}


@pytest.fixture(scope="module")
def frame():
    # The groups run from four rows to more PSUs than the working model keeps apart.
    rng, psu = np.random.default_rng(0), np.arange(1500) % 180
    group = rng.permutation(np.repeat(np.arange(6), [4, 16, 40, 140, 400, 900]))
    y = rng.gamma(2, np.exp(rng.normal(size=180))[psu])
    columns = {"w": rng.lognormal(size=1500), "psu": psu, "stratum": psu // 3}
    return pd.DataFrame(columns | {"group": group, "y": y})


@pytest.mark.parametrize("kind", DESIGNS)
def test_correcting_every_group_at_once_gives_each_its_own_correction(frame, kind):
    means = sb.mean("y", DESIGNS[kind](frame), by="group")
    # A multiple of one row goes through that row's own sandwich.
    alone = means.contrast([f"2 * {term}" for term in means.terms])
    assert_allclose(means.summary()[["lower", "upper"]] * 2, alone[["lower", "upper"]], rtol=1e-7)


@pytest.mark.parametrize("kind", ["stratified", "fpc", "unclustered"])
def test_the_closed_form_of_one_stage_is_what_the_design_s_variance_gives(frame, kind, monkeypatch):
    def limits():
        return sb.mean("y", DESIGNS[kind](frame), by="group").summary()[["lower", "effective_df"]]

    closed = limits()
    monkeypatch.setattr(sb.Design, "only_stage", lambda self: None)
    assert_allclose(closed, limits(), rtol=1e-6)
