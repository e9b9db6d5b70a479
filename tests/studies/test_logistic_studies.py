import numpy as np
import pytest
import statsmodels.api as sm

from svybayes.populations import flat_logistic
from svybayes.simulation.cases import Case
from svybayes.studies import deviations, logistic, partitions, three_stage

SETTINGS = {"stratum_size": 50, "first_stage": "pps", "x2_slope": 0.5, "weight_cap": None}


def weighted_fit(rows, weights=None):
    x = sm.add_constant(rows["x1"])
    return sm.GLM(rows["y"], x, sm.families.Binomial(), var_weights=weights).fit()


@pytest.mark.parametrize("size", [100, 6000])
def test_the_truth_is_the_populations_own_fit(size):
    population = flat_logistic(np.random.default_rng(size), size)
    expected = weighted_fit(population)
    truth = logistic.truth(None, population)["truth"]
    assert truth[:2].tolist() == pytest.approx(expected.params.tolist(), abs=1e-6)
    assert truth[2:].tolist() == pytest.approx(
        expected.predict(sm.add_constant(logistic.GRID)), abs=1e-6
    )


@pytest.mark.parametrize("algorithm", ["auto", "nuts"])
@pytest.mark.parametrize("prior", ["flat", "default", 10])
def test_three_stage_estimates_agree_with_maximum_likelihood(algorithm, prior):
    case = Case(1, "three_stage", "pps", 800, 1, SETTINGS | {"prior": prior}, algorithm)
    population = three_stage.population(case)
    sample = three_stage.sample(case, population)
    assert sample.shape == (800, 3)
    estimators = three_stage.estimators(case, sample, three_stage.truth(case, population))
    for method, weights in {
        "equal": None,
        "weighted": sample.weight / sample.weight.mean(),
    }.items():
        expected = weighted_fit(sample, weights)
        error = estimators[method]()["estimate"][:2].to_numpy() - expected.params
        # Monte Carlo error is about 0.06 standard errors, and the mean lies a little off the mode.
        assert (abs(error) < 0.25 * expected.bse).all()


def test_the_partitions_are_the_halves_of_the_population_and_of_its_strata():
    case = Case(1, "partitions", "sorted", 400, 1, SETTINGS)
    population = partitions.population(case)
    rank = population["size"].rank().to_numpy(dtype=int) - 1
    sample = partitions.sample(case, population)
    ranks = {method: rank[rows.index] for method, rows in sample.groupby("method")}
    assert set(ranks["high"]) == set(range(200, 400))
    assert set(ranks["low"]) == set(range(200))
    halves = np.bincount(ranks["stratified"] // 25, minlength=16).reshape(8, 2)
    assert (np.sort(halves) == [0, 25]).all()
    assert (sample["weight"] == 2).all()


def test_the_deviation_matrices_have_the_patterns_that_the_chapters_describe():
    tables = deviations.analyse({"psus_sampled": 40, "units": 16, "strata": [1, 4]}, 1, {})
    dependent = tables["partitions"].query("deviation != 0")
    assert dependent.groupby("strata").size().to_dict() == {1: 16 * 15, 4: 16 * 3}
    assert set(dependent["deviation"]) == {-1, 1}

    pairs = tables["three_stage"].query("first_stage == 'independent'")
    assert (pairs.query("not same_psu")["deviation"] == 0).all()
    within = pairs.query("same_psu")
    apart = (within["i"] - 1) // 3 - (within["j"] - 1) // 3
    exclusive = (apart == 0) | (apart % 2 == 1)
    assert (within.loc[exclusive, "deviation"] == -1).all()
    assert (within.loc[~exclusive, "deviation"] > 0).all()
