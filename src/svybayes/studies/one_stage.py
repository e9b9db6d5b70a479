"""Savitsky and Toth's study: two correlated counts, sampled in proportion to the root of size."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from svybayes.populations.establishments import (
    LOG_RATE_CORRELATION,
    LOG_RATE_MEANS,
    LOG_RATE_SDS,
    establishments,
)
from svybayes.sampling import PSU, STRATUM, WEIGHT, SimpleRandom, Systematic, as_design
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import score_intervals
from svybayes.simulation.stages import Estimator
from svybayes.studies.counts import fit_at_mode, fit_by_stan

COUNTS = ["hires", "separations"]
TERMS = ["mu[1]", "mu[2]", "sigma[1]", "sigma[2]", "rho"]
GRID = np.linspace(-3.4, 4.7, 28)
DRAWS = 150  # from each of Stan's two chains


def population(case: Case) -> pd.DataFrame:
    """Generate 8,595 establishments."""
    return establishments(case.rng("population"))


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the values that generated the population."""
    values = [*LOG_RATE_MEANS, *LOG_RATE_SDS, LOG_RATE_CORRELATION]
    return pd.DataFrame({"target": TERMS, "truth": values})


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw an informative sample and a simple random one, marked by ``plan``."""
    # The establishments are in random order, so systematic selection is without pattern.
    plans = {"pps": Systematic(case.size, size="root_size"), "srs": SimpleRandom(case.size)}
    frame = population.assign(root_size=np.sqrt(population["size"]))
    return pd.concat(
        plan.sample(frame, case.rng(name))[[*COUNTS, WEIGHT, STRATUM, PSU]].assign(plan=name)
        for name, plan in plans.items()
    )


def stan_data(rows: pd.DataFrame, tempered: bool) -> dict[str, Any]:
    """Give the data of ``counts.stan``. If `tempered`, a weight applies to the latent rates too."""
    powers = rows[WEIGHT] / rows[WEIGHT].mean() if tempered else np.ones(len(rows))
    power, group = np.unique(np.round(powers, 9), return_inverse=True)
    groups = {"G": len(power), "group": group + 1, "power": power}
    return {"N": len(rows), "y": rows[COUNTS], **groups, "Q": len(GRID), "grid": GRID}


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Fit the same model with each choice of sample and weights, by Stan or at its mode."""
    pps, srs = (as_design(sample[sample["plan"] == plan]) for plan in ("pps", "srs"))
    designs = {"equal": pps.with_equal_weights(), "weighted": pps, "integrated": pps, "srs": srs}

    def estimate(method: str) -> pd.DataFrame:
        design = designs[method]
        data = stan_data(design.frame, tempered=method == "weighted")
        if case.algorithm != "nuts":
            return score_intervals(truth, fit_at_mode(data, design))
        # The paper's estimate is the mean of the draws. It has no intervals for the design.
        draws = fit_by_stan(data, design, DRAWS, case.seed(method))
        return truth.assign(estimate=draws.mean(axis=0))

    return {method: partial(estimate, method) for method in designs}
