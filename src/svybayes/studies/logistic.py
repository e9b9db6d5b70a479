"""The estimand of the logistic studies, and its estimate from a sample.

The analyst never sees x2, so the truth is the population's own fit of y on x1, not the
coefficients that generated it.
"""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import root
from scipy.special import expit

from svybayes.engine import Algorithm
from svybayes.errors import ConvergenceError
from svybayes.fitting import Fit, fit
from svybayes.models.stated import Normal
from svybayes.numerics.arrays import Floats
from svybayes.sampling import WEIGHT
from svybayes.simulation.cases import Case
from svybayes.simulation.engines import without_stan
from svybayes.studies.talk_logistic import Logistic, Prior
from svybayes.survey import Design

TERMS = ["Intercept", "x1"]
GRID = np.linspace(-2.5, 2.5, 21)  # holds 99% of a standard normal x1
SEEN = ["y", "x1", WEIGHT]
DRAWS = 150  # from each of Stan's two chains: they add under 1% to the variance of a mean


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
    design: Design, prior: Prior | Literal["default"], seed: int, algorithm: Algorithm = "auto"
) -> Fit:
    """Fit y on x1 with the library, and leave its draws unadjusted."""
    fitted = fit(
        "y ~ x1",
        design,
        family="bernoulli",
        prior=prior if isinstance(prior, str) else dict.fromkeys(TERMS, Normal(0, prior)),
        adjustment="none",
        algorithm=algorithm,
        seed=seed,
        chains=2,
        draws=500,
        cores=1,
        progress=False,
    )
    return fitted if algorithm == "nuts" else without_stan(fitted)


def curves(draws: Floats) -> Floats:
    """Return P(y = 1) along the grid, with a row for each draw of the two coefficients."""
    return expit(draws[:, :1] + draws[:, 1:] * GRID)


def estimate(case: Case, method: str, design: Design, estimands: pd.DataFrame) -> pd.DataFrame:
    """Return the estimands from `truth`, each with its pseudo-posterior mean.

    There is no adjustment, since the first talk is about where the draws centre.
    """
    prior, seed = case.settings["prior"], case.seed(method)
    # The default prior is on standardised predictors, which only the library can make.
    if case.algorithm == "nuts" and prior != "default":
        draws = Logistic.of(design, "y", ["x1"], prior).draw(DRAWS, seed)
    else:
        draws = pseudo_posterior(design, prior, seed, case.algorithm).draws[TERMS].to_numpy()
    return estimands.assign(estimate=[*draws.mean(axis=0), *curves(draws).mean(axis=0)])
