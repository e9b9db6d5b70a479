"""Coverage of a quantile spline's band under an informative cluster design."""

from functools import cache, partial

import numpy as np
import pandas as pd

from svybayes.fitting import RegressionFit, fit
from svybayes.populations import clustered_wave, wave_quantile
from svybayes.sampling import PSU, STRATUM, WEIGHT, Brewer, Multistage, SimpleRandom, as_design
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import LEVEL, score_intervals
from svybayes.simulation.stages import Estimator

QUANTILES = {"median": 0.5, "lower_quartile": 0.25}
GRID = np.linspace(0.025, 0.975, 20)
PERSONS_SAMPLED = 10


def population(case: Case) -> pd.DataFrame:
    """Generate 500 PSUs of 20 persons."""
    return clustered_wave(case.rng("population"))


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the generating model's quantile curve."""
    curve = wave_quantile(GRID, QUANTILES[case.scenario])
    return pd.DataFrame({"target": "curve", "x": GRID, "truth": curve})


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Select PSUs by PPS, and ten persons at random from each."""
    psus = Brewer(case.size // PERSONS_SAMPLED, size="size")
    plan = Multistage("psu", psus, within=SimpleRandom(PERSONS_SAMPLED))
    return plan.sample(population, case.rng("sample"))[["y", "x", WEIGHT, STRATUM, PSU]]


def fit_sample(case: Case, sample: pd.DataFrame) -> RegressionFit:
    """Fit the scenario's quantile curve, as an analyst would."""
    return fit(
        "y ~ s(x, lower=0, upper=1)",
        as_design(sample),
        family="quantile",
        quantile=QUANTILES[case.scenario],
        algorithm=case.algorithm,
        seed=case.seed("fit"),
        chains=2,
        cores=1,
        progress=False,
    )


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Take both bands from one fit."""
    fitted = cache(partial(fit_sample, case, sample))

    def estimate(adjusted: bool) -> pd.DataFrame:
        return score_intervals(truth, fitted().predict(truth[["x"]], LEVEL, adjusted=adjusted))

    return {"unadjusted": partial(estimate, False), "adjusted": partial(estimate, True)}
