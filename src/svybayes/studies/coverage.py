"""Coverage of the intervals under six designs, before and after the adjustment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.stats import chi2, f

from svybayes.fitting import fit
from svybayes.numerics.arrays import Floats
from svybayes.populations import clustered_logistic, flat_logistic, nested_logistic
from svybayes.sampling import (
    PSU,
    STRATUM,
    Brewer,
    Multistage,
    Plan,
    SimpleRandom,
    SortedStrata,
    Stratified,
    as_design,
)
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import LEVEL, score_intervals, tabulate_draws
from svybayes.simulation.stages import Estimator
from svybayes.studies import logistic
from svybayes.studies.plans import HOUSEHOLDS_SAMPLED, three_stage_plan
from svybayes.studies.talk_logistic import Logistic

SCENARIOS = ("DE1", "DE5", "PPS1", "SPPS1", "PPS3", "SPPS3")
CLUSTER_SIZE = 5
STRATA = 10


def population(case: Case) -> pd.DataFrame:
    """Generate the scenario's population."""
    rng = case.rng("population")
    if case.scenario in ("DE1", "DE5"):
        return clustered_logistic(rng, members=CLUSTER_SIZE, identical=case.scenario == "DE5")
    if case.scenario in ("PPS1", "SPPS1"):
        return flat_logistic(rng)[["y", "x1", "size"]]
    nested = nested_logistic(rng, x2_slope=0.25, z_slope=0.25)
    return nested[["psu", "household", "y", "x1", "size"]]


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the population's own fit of y on x1."""
    return pd.DataFrame({"target": logistic.TERMS, "truth": logistic.population_fit(population)})


def plan(scenario: str, n: int) -> Plan:
    """Return the scenario's plan for a sample of `n` persons."""

    def by_size(count: int) -> Plan:
        if scenario.startswith("SPPS"):
            within = Brewer(count // STRATA, size="size")
            return Stratified(within, by=SortedStrata("size", count=STRATA))
        return Brewer(count, size="size")

    if scenario in ("DE1", "DE5"):
        return Multistage("cluster", SimpleRandom(n // CLUSTER_SIZE))
    if scenario in ("PPS1", "SPPS1"):
        return by_size(n)
    return three_stage_plan(by_size(n // HOUSEHOLDS_SAMPLED))


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw ``case.size`` persons."""
    drawn = plan(case.scenario, case.size).sample(population, case.rng("sample"))
    return drawn[[*logistic.SEEN, STRATUM, PSU]]


@dataclass(frozen=True, eq=False)
class Answer:
    """One method's draws of the coefficients, its intervals, and what it knows of the design."""

    draws: pd.DataFrame
    intervals: pd.DataFrame
    deff: Floats | None = None
    df: int | None = None  # of its t tails, if it has them


def by_stan(case: Case, sample: pd.DataFrame) -> dict[str, Callable[[], Answer]]:
    """Offer the authors' method: Stan's draws, before and after their adjustment."""
    model = Logistic.of(as_design(sample), "y", ["x1"], case.settings["prior"])
    draws = cache(partial(model.draw, case.settings["draws"], case.seed("fit")))

    def answer(values: Floats, deff: Floats | None = None) -> Answer:
        return Answer(pd.DataFrame(values, columns=logistic.TERMS), tabulate_draws(values), deff)

    def published() -> Answer:
        adjusted = model.adjust(draws(), case.rng("halves"), case.settings["half_samples"])
        return answer(adjusted.draws, adjusted.deff)

    return {"unadjusted": lambda: answer(draws()), "published": published}


def by_library(case: Case, sample: pd.DataFrame) -> dict[str, Callable[[], Answer]]:
    """Offer the same two by the built-in sampler, and the default fit, with its own prior."""
    design, seed = as_design(sample), case.seed("fit")
    sampled = cache(partial(logistic.pseudo_posterior, design, case.settings["prior"], seed))

    def unadjusted() -> Answer:
        return Answer(sampled().draws, sampled().contrast(logistic.TERMS, LEVEL))

    def published() -> Answer:
        result = sampled().readjust("half_sample")
        table = result.contrast(logistic.TERMS, LEVEL)
        return Answer(result.draws, table, (table["sd"] / table["unadjusted_sd"]).to_numpy() ** 2)

    def default() -> Answer:
        result = fit(
            "y ~ x1", design, family="bernoulli", seed=seed, chains=2, cores=1, progress=False
        )
        table = result.contrast(logistic.TERMS, LEVEL)
        return Answer(result.draws, table, table["deff"].to_numpy(), result.df)

    return {"unadjusted": unadjusted, "published": published, "adjusted": default}


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Score each method's intervals, and its ellipse for both coefficients."""

    def estimate(method: Callable[[], Answer]) -> pd.DataFrame:
        answer = method()
        rows = score_intervals(truth, answer.intervals)
        if answer.deff is not None:
            rows["deff"] = answer.deff
        covered = in_ellipse(truth["truth"], answer.draws[logistic.TERMS], answer.df)
        return pd.concat([rows, pd.DataFrame({"target": ["joint"], "covered": [float(covered)]})])

    methods = by_stan(case, sample) if case.algorithm == "nuts" else by_library(case, sample)
    return {name: partial(estimate, method) for name, method in methods.items()}


def in_ellipse(point: pd.Series, draws: pd.DataFrame, df: int | None) -> bool:
    """Tell whether a point is in the ellipse that holds `LEVEL` of normal draws, or of t draws."""
    gap, k = point.to_numpy() - draws.mean().to_numpy(), draws.shape[1]
    distance = gap @ np.linalg.solve(draws.cov(), gap)
    # A t's covariance is df / (df - 2) times the scale matrix that its F distance refers to.
    limit = chi2.ppf(LEVEL, k) if df is None else k * f.ppf(LEVEL, k, df) * (df - 2) / df
    return bool(distance <= limit)
