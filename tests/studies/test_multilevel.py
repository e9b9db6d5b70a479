import numpy as np
import pytest

from svybayes.simulation.cases import Case
from svybayes.studies import multilevel


@pytest.mark.parametrize("scenario", ["groups", "both"])
def test_the_weights_restore_the_population_at_both_levels(scenario):
    case = Case(1, "multilevel", scenario, 120, 1, {})
    population = multilevel.population(case)
    sample = multilevel.sample(case, population)
    sizes = population.groupby("group")["group_size"].first()
    weights = sample.groupby("group")["group_weight"].first()
    assert weights.to_numpy() == pytest.approx(sizes.sum() / (120 * sizes[weights.index]))
    within = sample["weight"] / sample["group_weight"]
    assert np.allclose(within, 20 / 6) == (scenario == "groups")


def test_adjusting_every_effect_blindly_ruins_their_intervals():
    case = Case(1, "multilevel", "groups", 120, 1, {})
    population = multilevel.population(case)
    truth, sample = multilevel.truth(case, population), multilevel.sample(case, population)
    estimators = multilevel.estimators(case, sample, truth)
    double, blind = (estimators[name]().set_index("target") for name in ("double", "blind"))
    assert double.loc["group_effect", "covered"] > 0.75
    assert blind.loc["group_effect", "width"] < double.loc["group_effect", "width"] / 2


@pytest.mark.parametrize("scenario", multilevel.SURVEYS)
def test_every_survey_is_fitted_and_scored(scenario):
    case = Case(1, "multilevel", scenario, 120, 1, {})
    population = multilevel.population(case)
    truth, sample = multilevel.truth(case, population), multilevel.sample(case, population)
    rows = multilevel.estimators(case, sample, truth)["adjusted"]()
    assert rows["target"].tolist() == truth["target"].tolist()
    assert ((rows["estimate"] - rows["truth"]).abs() < 1.3 * rows["width"]).all()  # four errors
