from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from svybayes.files import read_table
from svybayes.sampling import PSU, STRATUM, WEIGHT
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import score_intervals
from svybayes.simulation.stages import fit_samples
from svybayes.studies import bands, couples, coverage, pairs
from svybayes.studies.talk_spline import QuantileSpline

SETTINGS = {"knots": 5, "quantile": 0.5, "gamma_prior": [1, 1]}


def case(scenario, size, replication=1):
    return Case(7, "test", scenario, size, replication, SETTINGS)


@pytest.mark.parametrize(
    ("scenario", "strata", "psus"),
    [
        ("DE1", 1, 40),
        ("DE5", 1, 40),
        ("PPS1", 1, 200),
        ("SPPS1", 10, 200),
        ("PPS3", 1, 40),
        ("SPPS3", 10, 40),
    ],
)
def test_each_coverage_design_has_the_papers_shape(scenario, strata, psus):
    population = coverage.population(case(scenario, 200))
    sample = coverage.sample(case(scenario, 200), population)
    assert len(population) == (6000 if scenario.endswith("3") else 5000)
    assert (len(sample), sample[STRATUM].nunique(), sample[PSU].nunique()) == (200, strata, psus)
    assert set(sample) == {"y", "x1", WEIGHT, STRATUM, PSU}


@pytest.mark.parametrize("df", [None, 8])
def test_the_ellipse_holds_nine_tenths_of_its_own_distribution(df):
    shape = [[2, 1], [1, 1]]
    law = stats.multivariate_t([3, -1], shape, df=df or np.inf)
    draws = pd.DataFrame(law.rvs(20_000, random_state=1))
    # The exact radius is known, so points on either side of it test the rule without a simulation.
    radius = np.sqrt(2 * stats.f.ppf(0.9, 2, df or 10**9))
    ray = np.linalg.cholesky(shape) @ [0.6, 0.8] * radius
    error = 0.03  # four standard errors of a standard deviation from these draws, at 8 df
    assert coverage.in_ellipse(pd.Series([3, -1] + ray * (1 - error)), draws, df)
    assert not coverage.in_ellipse(pd.Series([3, -1] + ray * (1 + error)), draws, df)


def test_a_withheld_interval_is_no_estimate():
    truth = pd.DataFrame({"target": list("abc"), "truth": [1.0, 5.0, 1.0]}, index=[7, 8, 9])
    table = pd.DataFrame({"mean": 1.5, "lower": [0, 0, np.nan], "upper": [3, 3, np.nan]})
    scored = score_intervals(truth, table)
    assert scored["covered"].tolist()[:2] == [1, 0]
    np.testing.assert_array_equal(scored[["estimate", "width"]], [[1.5, 3], [1.5, 3], [np.nan] * 2])


@pytest.mark.parametrize("scenario", bands.QUANTILES)
def test_the_bands_truth_has_its_share_of_the_population_below_it(scenario):
    population = pd.concat(bands.population(case(scenario, 500, i)) for i in range(4))
    truth = bands.truth(case(scenario, 500), population)
    inside = population[population["x"].between(*truth["x"].iloc[[0, -1]])]
    below = inside["y"] < np.interp(inside["x"], truth["x"], truth["truth"])
    # At worst the 2,000 PSUs are the only independent units.
    assert below.mean() == pytest.approx(bands.QUANTILES[scenario], abs=3 * 0.5 / np.sqrt(2000))


@pytest.mark.parametrize("scenario", pairs.SCENARIOS)
def test_the_pairs_truth_halves_the_subpopulation(scenario):
    people = pd.concat(pairs.population(case(scenario, 800, i)) for i in range(10))
    truth = pairs.truth(case(scenario, 800), people)
    chosen = people[pairs.of_interest(people, scenario) & (people["x1"].abs() < 2)]
    below = chosen["y"] < np.interp(chosen["x1"], truth["x"], truth["truth"])
    assert below.mean() == pytest.approx(0.5, abs=3 * 0.5 / np.sqrt(len(below)))


def test_only_the_couples_weights_count_the_subpopulation():
    ratios = []
    for replication in range(20):
        this = case("high", 800, replication)
        population = pairs.population(this)
        totals = pairs.sample(this, population)[pairs.WEIGHTINGS].sum()
        ratios.append(totals / pairs.of_interest(population, "high").sum())
    ratios = pd.DataFrame(ratios)
    assert ratios["pairwise"].mean() == pytest.approx(1, abs=3 * ratios["pairwise"].sem())
    assert ratios["marginal"].mean() < 1 - 3 * ratios["marginal"].sem()
    # Nearly all of a person's partners are in other PSUs, so the weight is nearly the marginal one.
    assert ratios["full_pairwise"].mean() == pytest.approx(ratios["marginal"].mean(), rel=0.05)


def test_each_partner_is_labelled_by_the_others_education():
    people = pd.DataFrame(
        {
            "SERIALNO": [1, 1, 1, 2, 2],
            "RELP": [0, 1, 2, 0, 2],
            "SCHL": [21, 20, 24, 10, 10],
            "PINCP": [40_000, -500, np.nan, 0, 0],
            **dict.fromkeys(["AGEP", "PWGTP", *couples.REPLICATES], 30),
        }
    )
    members = couples.households_of_couples(people)
    assert members["income"].tolist() == [40, -0.5, 0]
    assert members["size"].tolist() == [5, 1, 1]
    assert members["spouse"].fillna("").tolist() == ["No degree", "Degree", ""]


def test_the_acs_file_has_its_documented_couples(data_file):
    members = couples.households_of_couples(read_table(data_file("phsample.RData"), "dpus"))
    assert members["couple"].value_counts().tolist() == [2] * 1185


def test_a_sample_with_no_couples_counts_as_failed():
    cases = [case("low", 50), case("all", 200)]
    population = pairs.population(cases[1])
    sample = pairs.sample(cases[1], population)
    samples, truths = [sample[:0], sample], [pairs.truth(each, population) for each in cases]
    failed = fit_samples(pairs, cases, samples, truths)["failure"].notna().groupby("scenario")
    assert failed.sum().to_dict() == {"all": 0, "low": len(pairs.WEIGHTINGS)}


def test_the_pairs_studys_fast_path_is_near_stans_mean():
    chosen = case("all", 300)
    population = pairs.population(chosen)
    sample, truth = pairs.sample(chosen, population), pairs.truth(chosen, population)
    fast, stan = (
        pairs.estimators(replace(chosen, algorithm=algorithm), sample, truth)["pairwise"]()
        for algorithm in ("auto", "nuts")
    )
    x = np.append(sample["x1"], pairs.GRID)
    span = x.min(), x.max()
    model = QuantileSpline(sample["x1"], sample["y"], sample["pairwise"], span=span, knots=5)
    exact = model.band(pairs.GRID, 2000, 1)
    # The study's chains have 50 effective draws or more, and the approximation must do as well.
    for found in (fast, stan):
        assert (abs(found["estimate"] - exact["mean"]) < 3 * exact["sd"] / np.sqrt(50)).all()
