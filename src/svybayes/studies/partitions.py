"""Convergence when the sample is the top or the bottom half of a sorted population."""

from functools import partial

import pandas as pd

from svybayes.populations import flat_logistic
from svybayes.sampling import WEIGHT, SortedPartition, SortedStrata, Stratified
from svybayes.simulation.cases import Case
from svybayes.simulation.stages import Estimator
from svybayes.studies import logistic
from svybayes.survey import Design

truth = logistic.truth


def population(case: Case) -> pd.DataFrame:
    """Generate ``case.size`` units.

    A population fixes its two halves, so `high` and `low` vary only because it is drawn anew.
    """
    units = flat_logistic(case.rng("population"), case.size, x2_slope=case.settings["x2_slope"])
    return units[["y", "x1", "size"]]


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return both outcomes of the plain partition, and one draw of the stratified one."""
    strata = SortedStrata("size", length=case.settings["stratum_size"])
    plans = {
        "high": SortedPartition("size", half="high"),
        "low": SortedPartition("size", half="low"),
        "stratified": Stratified(SortedPartition("size"), by=strata),
    }
    return pd.concat(
        plan.sample(population, case.rng(method))[logistic.SEEN].assign(method=method)
        for method, plan in plans.items()
    )


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Fit each of the three samples, with its weights."""
    return {
        str(method): partial(logistic.estimate, case, str(method), Design(rows, WEIGHT), truth)
        for method, rows in sample.groupby("method")
    }
