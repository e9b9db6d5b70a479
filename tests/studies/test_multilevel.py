import numpy as np
import pytest

import svybayes as sb
from svybayes.sampling import as_design
from svybayes.simulation.cases import Case
from svybayes.studies import multilevel

SETTINGS = {"units": 6, "tau": 1.0, "group_tilt": 1.0, "unit_tilt": 0.3}


@pytest.mark.parametrize("scenario", ["groups", "both"])
def test_the_weights_restore_the_population_at_both_levels(scenario):
    case = Case(1, "multilevel", scenario, 120, 1, SETTINGS)
    population = multilevel.population(case)
    sample = multilevel.sample(case, population)
    sizes = population.groupby("group")["group_size"].first()
    weights = sample.groupby("group")["group_weight"].first()
    assert weights.to_numpy() == pytest.approx(sizes.sum() / (120 * sizes[weights.index]))
    within = sample["weight"] / sample["group_weight"]
    assert np.allclose(within, 20 / 6) == (scenario == "groups")


def test_adjusting_every_effect_blindly_ruins_their_intervals():
    case = Case(1, "multilevel", "groups", 120, 1, SETTINGS)
    population = multilevel.population(case)
    truth, sample = multilevel.truth(case, population), multilevel.sample(case, population)
    estimators = multilevel.estimators(case, sample, truth)
    default, blind = (estimators[name]().set_index("target") for name in ("adjusted", "blind"))
    assert default.loc["group_effect", "covered"] > 0.75
    assert blind.loc["group_effect", "width"] < default.loc["group_effect", "width"] / 2


@pytest.mark.parametrize("scenario", multilevel.SURVEYS)
def test_every_survey_is_fitted_and_scored(scenario):
    case = Case(1, "multilevel", scenario, 120, 1, SETTINGS)
    population = multilevel.population(case)
    truth, sample = multilevel.truth(case, population), multilevel.sample(case, population)
    rows = multilevel.estimators(case, sample, truth)["adjusted"]()
    assert rows["target"].tolist() == truth["target"].tolist()
    assert ((rows["estimate"] - rows["truth"]).abs() < 1.3 * rows["width"]).all()  # four errors


def test_the_settings_reach_the_population_the_sample_and_the_truth():
    settings = {"units": 3, "tau": 2.0, "group_tilt": 0, "unit_tilt": 0}
    case = Case(1, "multilevel", "both", 120, 1, settings)
    population = multilevel.population(case)
    truth, sample = multilevel.truth(case, population), multilevel.sample(case, population)
    assert truth.query("target == 'sd(group)'")["truth"].item() == 2
    assert population["effect"].std() == pytest.approx(2, abs=0.16)  # four standard errors
    assert (sample.groupby("group").size() == 3).all()
    assert np.allclose(sample["weight"], 1200 / 120 * 20 / 3)


@pytest.mark.parametrize(("scenario", "twin"), [("groups", "double"), ("both", "composite")])
def test_a_method_that_shares_the_defaults_fit_would_have_made_the_same(scenario, twin):
    case = Case(1, "multilevel", scenario, 120, 1, SETTINGS)
    population = multilevel.population(case)
    truth, sample = multilevel.truth(case, population), multilevel.sample(case, population)
    shared = multilevel.estimators(case, sample, truth)[twin]()
    own = sb.fit(multilevel.FORMULA, as_design(sample), **multilevel.METHODS[twin]).summary()
    assert shared["estimate"].tolist() == pytest.approx(own["mean"].tolist())
