"""Coverage of a quantile spline's band under an informative cluster design."""

from functools import partial

import numpy as np
import pandas as pd

from svybayes.fitting import fit
from svybayes.numerics.arrays import Floats
from svybayes.populations import clustered_wave, wave_quantile
from svybayes.sampling import PSU, STRATUM, WEIGHT, Brewer, Multistage, SimpleRandom, as_design
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import LEVEL, score_intervals
from svybayes.simulation.stages import Estimator
from svybayes.studies.talk_spline import QuantileSpline

QUANTILES = {
    "median": 0.5,
    "lower_quartile": 0.25,
    "upper_quartile": 0.75,
    "lower_decile": 0.1,
    "upper_decile": 0.9,
}
GRID = np.linspace(0.025, 0.975, 20)
PERSONS_SAMPLED = 10
DRAWS = 400  # from each of Stan's two chains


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


def talks_model(case: Case, sample: pd.DataFrame) -> QuantileSpline:
    """Set up the scenario's quantile curve as the talk does."""
    return QuantileSpline(
        sample["x"],
        sample["y"],
        sample[WEIGHT],
        span=(0, 1),
        knots=case.settings["knots"],
        quantile=QUANTILES[case.scenario],
        prior=case.settings["gamma_prior"],
    )


def default_band(case: Case, sample: pd.DataFrame, x: Floats) -> pd.DataFrame:
    """Return the adjusted band that an analyst would get from the library, with its own priors."""
    fitted = fit(
        f"y ~ s(x, knots={case.settings['knots']}, lower=0, upper=1)",
        as_design(sample),
        family="quantile",
        quantile=QUANTILES[case.scenario],
        seed=case.seed("fit"),
        chains=2,
        cores=1,
        progress=False,
    )
    return fitted.predict(pd.DataFrame({"x": x}), LEVEL)


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Score the talk's band, by Stan or by its approximation, and the library's."""
    model = partial(talks_model, case, sample)
    if case.algorithm == "nuts":
        seed = case.seed("fit")
        return {"unadjusted": lambda: score_intervals(truth, model().band(GRID, DRAWS, seed))}
    return {
        "unadjusted": lambda: score_intervals(truth, model().fast_band(GRID)),
        "adjusted": lambda: score_intervals(truth, default_band(case, sample, GRID)),
    }
