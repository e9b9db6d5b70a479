"""The means of areas' actual outcomes, when much of each area was sampled."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb


@pytest.fixture(scope="module")
def towns():
    """Of each of 300 towns of 20 people, the sample has none, 5, 15 or all."""
    rng, town = np.random.default_rng(0), np.arange(6000) // 20
    people = pd.DataFrame({"town": town, "x": rng.integers(3, size=6000)})
    eta = people["x"] / 2 + rng.normal(0, 0.5, 300)[town]
    people = people.assign(y=eta + rng.normal(size=6000), ill=1 * (rng.random(6000) < expit(eta)))
    taken = np.array([0, 5, 15, 20])[town % 4]
    sample = people.assign(w=20 / np.maximum(taken, 1))[np.arange(6000) % 20 < taken]
    return people, sb.Design(sample, "w", "town")


@pytest.mark.parametrize(("y", "family"), [("y", "gaussian"), ("ill", "bernoulli")])
def test_the_sampled_outcomes_count(towns, y, family):
    people, design = towns
    fit = sb.fit(f"{y} ~ x + (1 | town)", design, family=family, chains=2, draws=500)
    table, truth = fit.group_means(people[["town", "x"]], 0.9), people.groupby("town")[y].mean()
    census = table["n"] == 20
    for column in ("mean", "lower", "upper"):
        np.testing.assert_allclose(table[column][census], truth[census])
    errors = ((table["mean"] - truth) / table["sd"])[~census]
    assert errors.groupby(table["n"]).std().tolist() == pytest.approx([1, 1, 1], abs=0.27)

    cells = people.groupby(["town", "x"]).size().reset_index(name="N")
    by_cells = fit.poststratify(cells, 0.9, counts="N", by="town", finite=True)
    assert ((by_cells["mean"] - table["mean"]).abs() <= 0.2 * table["sd"] + 1e-9).all()


def test_a_frame_that_cannot_be_the_population_gets_expected_values(towns):
    people, design = towns
    fit = sb.fit("y ~ x + (1 | town)", design, chains=2, draws=500)
    shares = people.assign(share=1 / 20)
    averages = people.groupby("town", as_index=False)["x"].mean()
    for frame, counts in ((design.frame, None), (averages, None), (shares, "share")):
        default, expected = (fit.group_means(frame, counts=counts, finite=f) for f in (None, False))
        pd.testing.assert_frame_equal(default, expected)
