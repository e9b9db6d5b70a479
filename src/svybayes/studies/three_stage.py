"""Convergence under a three-stage plan, whose dependence within clusters does not fade."""

from functools import partial

import pandas as pd

from svybayes.populations import nested_logistic
from svybayes.sampling import WEIGHT, Brewer, SimpleRandom
from svybayes.simulation.cases import Case
from svybayes.simulation.stages import Estimator
from svybayes.studies import logistic
from svybayes.studies.plans import HOUSEHOLDS_SAMPLED, three_stage_plan
from svybayes.survey import Design

truth = logistic.truth


def population(case: Case) -> pd.DataFrame:
    """Generate 200 PSUs of 10 households of 3 persons."""
    people = nested_logistic(case.rng("population"), x2_slope=case.settings["x2_slope"])
    return people[["psu", "household", "y", "x1", "size"]]


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw ``case.size`` persons, from PSUs selected by PPS or with equal probabilities."""
    psus = case.size // HOUSEHOLDS_SAMPLED
    by_size = case.settings["first_stage"] == "pps"
    plan = three_stage_plan(Brewer(psus, size="size") if by_size else SimpleRandom(psus))
    return plan.sample(population, case.rng("sample"))[logistic.SEEN]


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Fit the same sample with equal weights and with inverse-probability weights."""
    if cap := case.settings["weight_cap"]:
        sample = sample.assign(**{WEIGHT: sample[WEIGHT].clip(upper=cap * sample[WEIGHT].mean())})
    weighted = Design(sample, weights=WEIGHT)
    designs = {"equal": weighted.with_equal_weights(), "weighted": weighted}
    return {
        method: partial(logistic.estimate, case, method, design, truth)
        for method, design in designs.items()
    }
