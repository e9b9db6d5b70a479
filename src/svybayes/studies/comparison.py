"""Whether `compare` chooses the right model in a cluster sample."""

from functools import partial

import numpy as np
import pandas as pd

from svybayes.answers.comparison import compare
from svybayes.fitting import fit
from svybayes.sampling import PSU, STRATUM, WEIGHT, Multistage, SimpleRandom, as_design
from svybayes.simulation.cases import Case
from svybayes.simulation.stages import Estimator
from svybayes.survey import Design

CLUSTERS, MEMBERS = 2000, 20
EXTRA = ["z1", "z2", "z3", "z4", "z5"]
SLOPES = {"noise": 0.0, "signal": 0.25}  # of each extra predictor
FORMULAS = {"small": "y ~ x", "large": f"y ~ x + {' + '.join(EXTRA)}"}


def population(case: Case) -> pd.DataFrame:
    """Generate clusters whose members share an effect, and the extra predictors."""
    rng, cluster = case.rng("population"), np.repeat(np.arange(CLUSTERS), MEMBERS)
    z, x = rng.normal(size=(CLUSTERS, len(EXTRA))), rng.normal(size=len(cluster))
    shared = SLOPES[case.scenario] * z.sum(axis=1) + 0.5 * rng.normal(size=CLUSTERS)
    y = 0.5 * x + shared[cluster] + rng.normal(size=len(cluster))
    return pd.DataFrame(z[cluster], columns=EXTRA).assign(cluster=cluster, x=x, y=y)


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return 1 if the large model is the right choice, and otherwise 0."""
    return pd.DataFrame({"target": ["large"], "truth": [float(SLOPES[case.scenario] > 0)]})


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw whole clusters at random."""
    plan = Multistage("cluster", SimpleRandom(case.size // MEMBERS))
    return plan.sample(population, case.rng("sample"))[["y", "x", *EXTRA, WEIGHT, STRATUM, PSU]]


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Choose by PSU, and with each row taken for one. A right choice counts as ``covered``."""

    def choice(design: Design) -> pd.DataFrame:
        fits = {name: fit(formula, design, progress=False) for name, formula in FORMULAS.items()}
        chosen = float(compare(fits)["model"][0] == "large")
        return truth.assign(estimate=chosen, covered=(truth["truth"] == chosen).astype(float))

    designs = {"by_row": Design(sample, WEIGHT), "by_psu": as_design(sample)}
    return {method: partial(choice, design) for method, design in designs.items()}
