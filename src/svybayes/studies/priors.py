"""An informative prior under the published adjustment and under the default, by design effect."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from svybayes.fitting import Fit, fit
from svybayes.inference.settings import Adjustment
from svybayes.models import Normal, PriorChoice
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import LEVEL, score_intervals
from svybayes.simulation.stages import Estimator
from svybayes.survey import Design

PSUS = 60
OVERSAMPLING = 100
DESIGNS = {"oversampled": "Oversampled", "simple": "Simple random", "clustered": "Clustered"}
METHODS: dict[str, Adjustment] = {"published": "half_sample", "adjusted": "sandwich"}


def prior_sd(case: Case) -> float:
    """Give the design-based standard error, so that prior and data should count equally."""
    between = 1 / PSUS if case.scenario == "clustered" else 0
    return float(2 * np.sqrt(1 / case.size + between))


def population(case: Case) -> pd.DataFrame:
    """Draw the difference between two groups from its prior."""
    return pd.DataFrame({"effect": [case.rng("population").normal(0, prior_sd(case))]})


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return that difference, in standard deviations of its prior."""
    return pd.DataFrame({"target": ["effect"], "truth": population["effect"] / prior_sd(case)})


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw two equal groups: at random, as whole PSUs, or with one of them heavily oversampled."""
    rng, row = case.rng("sample"), np.arange(case.size)
    psu = row % PSUS if case.scenario == "clustered" else row
    shared = rng.standard_normal(PSUS)[psu] if case.scenario == "clustered" else 0
    t = psu % 2
    y = population["effect"].item() * t + shared + rng.standard_normal(case.size)
    weight = 1 / OVERSAMPLING**t if case.scenario == "oversampled" else 1.0
    return pd.DataFrame({"y": y / prior_sd(case), "t": t, "psu": psu, "weight": weight})


def fit_sample(case: Case, sample: pd.DataFrame, *, with_prior: bool = True) -> Fit:
    """Fit the difference, with the prior that it was drawn from or with a flat one."""
    design, seed = Design(sample, "weight", psu="psu"), case.seed("fit")
    prior: PriorChoice = {"t": Normal(0, 1)} if with_prior else "flat"
    return fit("y ~ t", design, prior=prior, seed=seed, chains=2, cores=1, progress=False)


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Adjust one fit in both ways."""
    fitted = cache(partial(fit_sample, case, sample))

    def estimate(adjustment: Adjustment) -> pd.DataFrame:
        table = fitted().readjust(adjustment).contrast("t", LEVEL)
        return score_intervals(truth, table)

    return {method: partial(estimate, adjustment) for method, adjustment in METHODS.items()}


def example(size: int) -> tuple[pd.DataFrame, dict[str, float]]:
    """Give the prior's, the data's and both methods' intervals in one sample under each design.

    Each sample is shifted so that its difference is 3. The second result is their design effects.
    """
    tables, deff, half = [], {}, ndtri((1 + LEVEL) / 2)
    for scenario, label in DESIGNS.items():
        case = Case(0, "priors", scenario, size, 1, {})
        rows = sample(case, population(case))
        rows["y"] += (3 - rows.groupby("t")["y"].mean().diff().iloc[-1]) * rows["t"]
        fitted, alone = fit_sample(case, rows), fit_sample(case, rows, with_prior=False)
        answers = {
            "adjusted": fitted.contrast("t", LEVEL),
            "published": fitted.readjust("half_sample").contrast("t", LEVEL),
            "Data alone": alone.contrast("t", LEVEL),
            "Prior alone": pd.DataFrame({"mean": [0.0], "lower": -half, "upper": half}),
        }
        deff[scenario] = answers["Data alone"]["deff"].item()
        tables += [table.assign(method=name, design=label) for name, table in answers.items()]
    stacked = pd.concat(tables, ignore_index=True)
    order = {
        name: pd.Categorical(stacked[name], stacked[name].unique()) for name in ("method", "design")
    }
    return stacked.assign(**order), deff
