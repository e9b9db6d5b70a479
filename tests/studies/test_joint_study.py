"""The joint study's populations, and one replication of it."""

from dataclasses import replace

import numpy as np
import pytest

from svybayes.populations.sizes import sized_regression
from svybayes.simulation.cases import Case
from svybayes.studies import joint


@pytest.mark.parametrize(
    ("scenario", "line", "variance"),
    [("lognormal", (1, 1.5), 1), ("gamma", (1, 1.5), 1.25), ("interaction", (2, 1), 1)],
)
def test_selection_by_size_distorts_the_line_as_the_chapter_says(scenario, line, variance):
    units = sized_regression(np.random.default_rng(1), scenario, 400_000)
    for weights, expected in [(np.ones(len(units)), (1, 1, 1)), (units["size"], (*line, variance))]:
        found = np.polyfit(units["x"], units["y"], 1, w=np.sqrt(weights))
        square = np.average((units["y"] - np.polyval(found, units["x"])) ** 2, weights=weights)
        assert [*found, square] == pytest.approx(expected, abs=0.04)  # four errors of the slope


def test_every_method_estimates_every_target():
    case = Case(1, "joint", "lognormal", 500, 0, {})
    population = joint.population(case)
    sample, truth = joint.sample(case, population), joint.truth(case, population)
    methods = joint.estimators(case, sample, truth)
    rows = {name: estimate().set_index("target") for name, estimate in methods.items()}
    assert list(rows) == ["equal", "weighted", "adjusted", "joint"]
    assert all(each.loc[joint.TERMS, "estimate"].notna().all() for each in rows.values())
    assert rows["equal"]["estimate"]["Intercept"] - rows["joint"]["estimate"]["Intercept"] > 0.3
    by_stan = joint.estimators(replace(case, algorithm="nuts"), sample, truth)["joint_unadjusted"]()
    # The adjustment moves no mean, and Stan's has 400 effective draws: a 66th of an interval.
    gaps = by_stan["estimate"].to_numpy() - rows["joint"].loc[joint.TERMS, "estimate"].to_numpy()
    assert (abs(gaps) < 4 * by_stan["width"] / 66).all()
    assert rows["joint"]["covered"]["check"] in (0, 1)
