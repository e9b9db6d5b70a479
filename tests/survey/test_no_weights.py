import numpy as np
import pandas as pd
import pytest

import svybayes as sb

POLL = pd.DataFrame(
    {"y": np.random.default_rng(4).normal(size=60), "region": np.repeat([1, 2], 30)}
)


def test_a_polls_mean_has_the_textbook_standard_error():
    found = sb.mean("y", sb.Design(POLL, None)).summary().iloc[0]
    assert found["estimate"] == pytest.approx(POLL["y"].mean())
    assert found["design_se"] == pytest.approx(POLL["y"].sem())


def test_population_sizes_give_the_weights():
    frame = POLL.assign(size=np.repeat([300, 3000], 30), town=np.arange(60) // 5, people=20)
    design = sb.Design(frame, None, "region", fpc="size")
    np.testing.assert_allclose(design.weights, np.repeat([10, 100], 30))
    stages = sb.Design(frame, None, "region", ["town", "y"], fpc=["size", "people"])
    np.testing.assert_allclose(stages.weights, np.repeat([300 / 6 * 4, 3000 / 6 * 4], 30))


def test_a_polls_fit_says_that_it_had_no_weights_and_can_be_saved(tmp_path):
    design = sb.Design(POLL, None)
    sb.fit("y ~ region", design).save(tmp_path / "poll.svybayes")
    fit = sb.load(tmp_path / "poll.svybayes", design)
    assert "no weights given" in fit.describe()["Design"]
    assert "came with no weights" in sb.methods(fit)


def test_weights_are_never_dropped_by_an_oversight():
    with pytest.raises(sb.InputError, match=r"--no-weights \(weights=None\)"):
        sb.Design(POLL)
    with pytest.raises(sb.InputError, match="need the main weight"):
        sb.Design(POLL, None, replicates=["y", "region"], replicate_type="jk1")
