"""Whether a Yeo–Johnson step before the adjustment helps a skewed posterior to cover."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import boxcox1p, inv_boxcox1p, logit

from svybayes.adjust.points import Points
from svybayes.fitting import Fit, fit
from svybayes.numerics.arrays import Floats
from svybayes.sampling import PSU, STRATUM, WEIGHT, Multistage, SimpleRandom, as_design
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import LEVEL, score_intervals
from svybayes.simulation.stages import Estimator

PREVALENCE = 0.04
CORRELATIONS = {"mild": 0.1, "strong": 0.4}  # of two outcomes in a cluster
CLUSTERS, MEMBERS = 1000, 10

_POWERS = np.linspace(0, 2, 101)  # those whose transformation has an inverse everywhere


def population(case: Case) -> pd.DataFrame:
    """Generate clusters whose own prevalences are beta distributed."""
    rng, total = case.rng("population"), 1 / CORRELATIONS[case.scenario] - 1
    chances = rng.beta(PREVALENCE * total, (1 - PREVALENCE) * total, CLUSTERS)
    cluster = np.repeat(np.arange(CLUSTERS), MEMBERS)
    return pd.DataFrame({"cluster": cluster, "y": rng.binomial(1, chances[cluster])})


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the population's log odds."""
    return pd.DataFrame({"target": ["Intercept"], "truth": logit(population["y"].mean())})


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw whole clusters at random."""
    plan = Multistage("cluster", SimpleRandom(case.size // MEMBERS))
    return plan.sample(population, case.rng("sample"))[["y", WEIGHT, STRATUM, PSU]]


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Score the default's interval, and one from draws that are adjusted with the step."""

    @cache
    def fitted() -> Fit:
        design, seed = as_design(sample), case.seed("fit")
        return fit(
            "y ~ 1", design, family="bernoulli", seed=seed, chains=2, cores=1, progress=False
        )

    def estimate(transformed: bool) -> pd.DataFrame:
        result = with_yeo_johnson(fitted()) if transformed else fitted()
        return score_intervals(truth, result.contrast("Intercept", LEVEL))

    return {"adjusted": partial(estimate, False), "yeo_johnson": partial(estimate, True)}


def yeo_johnson(x: Floats, power: Floats | float, inverse: bool = False) -> Floats:
    """Apply Yeo and Johnson's transformation, which has slope 1 at zero, or undo it."""
    branch = inv_boxcox1p if inverse else boxcox1p
    return np.sign(x) * branch(np.abs(x), np.where(x >= 0, power, 2 - np.asarray(power)))


def with_yeo_johnson(fitted: Fit) -> Fit:
    """Adjust a one-parameter fit on the scale where its draws are most nearly normal."""
    (component,) = fitted.components
    sandwich = component.sandwich
    z = sandwich.whiten(component.theta)
    jacobians = (_POWERS - 1) * np.mean(np.sign(z) * np.log1p(np.abs(z)))
    power = _POWERS[np.argmax(jacobians - np.log(yeo_johnson(z, _POWERS).std(axis=0)))]
    # With slope 1 at the mode, the sandwich is the same on the new scale.
    transformed = yeo_johnson(z, power)
    mean, stretch = transformed.mean(), np.sqrt(sandwich.covariance.item())
    # Where the draws are narrowed, the gap between their mean and the mode narrows with them.
    gap = (mean - sandwich.whiten(sandwich.mode[None]).item()) * min(stretch, 1)
    z = yeo_johnson(gap + (transformed - mean) * stretch, power, inverse=True)
    points = Points(plain=z, tailed=z, covariance=sandwich.covariance, method=component.method)
    adjusted = replace(component, sandwich=replace(sandwich, points=points), sampled=True)
    return replace(fitted, components=(adjusted,))
