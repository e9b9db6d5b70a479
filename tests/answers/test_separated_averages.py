"""A level with no events stays at a risk or rate of zero in averages and simulated outcomes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb

ENDS = ["lower", "upper"]


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 900
    frame = pd.DataFrame({"g": np.resize(["a", "b", "c"], n), "h": rng.choice(["u", "v"], n)})
    return frame.assign(draw=rng.random(n), w=1.0)


@pytest.fixture(scope="module", params=[("bernoulli", "a"), ("bernoulli", "b"), ("poisson", "b")])
def fits(request, frame):
    """A fit in which a third of the rows have no events, and the same fit without those rows."""
    family, empty = request.param
    design = sb.Design(frame.assign(y=((frame["draw"] < 0.04) & (frame["g"] != empty)) * 1), "w")
    return [sb.fit("y ~ g + h", design, family=family, domain=x) for x in (None, f"g != '{empty}'")]


def test_an_average_is_two_thirds_of_that_over_the_other_levels(fits, frame):
    whole, rest = fits
    others = rest.components[0].sample.columns.assign(w=1.0)
    pairs = [
        (whole.means(fitted=True), rest.means(fitted=True)),
        (whole.marginal_effects("h"), rest.marginal_effects("h")),
        (whole.poststratify(frame, counts="w"), rest.poststratify(others, counts="w")),
    ]
    for found, part in pairs:
        expected = 2 / 3 * part[["mean", *ENDS, "sd"]].to_numpy()[0]
        assert_allclose(found[["mean", *ENDS]].iloc[0], expected[:3], atol=0.3 * expected[3])


def test_simulated_samples_have_as_many_events_as_without_the_level(fits):
    whole, rest = (np.asarray(fit.simulate(200)).sum(axis=0) for fit in fits)
    assert abs(whole.mean() - rest.mean()) < 0.4 * rest.std()  # four Monte Carlo errors
    assert whole.std() < 1.3 * rest.std()


def test_a_new_outcome_has_an_interval_in_the_other_levels(fits, frame):
    table = fits[0].predict(frame.head(3), interval="prediction")
    assert table["upper"].isna().sum() == 1
    assert table["upper"].max() <= 1
