"""The estimand of the logistic studies, and its estimate from a sample.

The analyst never sees x2, so the truth is the population's own fit of y on x1, not the
coefficients that generated it.
"""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import root
from scipy.special import expit

from svybayes.errors import ConvergenceError
from svybayes.fitting import RegressionFit, fit
from svybayes.numerics.arrays import Floats
from svybayes.sampling import WEIGHT
from svybayes.simulation.cases import Case
from svybayes.survey import Design

TERMS = ["Intercept", "x1"]
GRID = np.linspace(-2.5, 2.5, 21)  # holds 99% of a standard normal x1
SEEN = ["y", "x1", WEIGHT]


def population_fit(population: pd.DataFrame) -> Floats:
    """Return the maximum-likelihood intercept and slope of y on x1 over the whole population."""
    x = np.column_stack([np.ones(len(population)), population["x1"]])
    y = population["y"].to_numpy()

    def mean_score(beta: Floats) -> Floats:
        return np.asarray((y - expit(x @ beta)) @ x / len(y))

    solution = root(mean_score, np.zeros(2))
    if not solution.success:
        raise ConvergenceError("The population's own fit has no solution. Use a larger population.")
    return np.asarray(solution.x)


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the population fit: its coefficients, then P(y = 1) along the grid."""
    intercept, slope = population_fit(population)
    return pd.DataFrame(
        {
            "target": TERMS + ["curve"] * len(GRID),
            "x": [np.nan, np.nan, *GRID],
            "truth": [intercept, slope, *expit(intercept + slope * GRID)],
        }
    )


def pseudo_posterior(
    design: Design,
    seed: int,
    prior: Literal["default", "flat"] = "default",
    algorithm: Literal["auto", "nuts"] = "nuts",
) -> RegressionFit:
    """Fit y on x1, without the adjustment: the first talk is about where the draws centre."""
    return fit(
        "y ~ x1",
        design,
        family="bernoulli",
        prior=prior,
        adjustment="none",
        algorithm=algorithm,
        seed=seed,
        chains=2,
        draws=500,
        cores=1,
        progress=False,
    )


def estimate(case: Case, method: str, design: Design, estimands: pd.DataFrame) -> pd.DataFrame:
    """Return the estimands from `truth`, each with its pseudo-posterior mean."""
    fitted = pseudo_posterior(design, case.seed(method), case.settings["prior"], case.algorithm)
    curve = fitted.predict(pd.DataFrame({"x1": GRID}))["mean"]
    return estimands.assign(estimate=[*fitted.draws[TERMS].mean(), *curve])
