"""``try_design``: simulate a user's own plans and model on their own population."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from svybayes.answers.summaries import check_level
from svybayes.engine import Sampler
from svybayes.errors import InputError
from svybayes.errors.arguments import check_count
from svybayes.errors.messages import listed
from svybayes.estimators.families import regression
from svybayes.estimators.results import as_fit
from svybayes.fitting import Fit
from svybayes.fitting.regression import set_up
from svybayes.frames.conversion import as_pandas
from svybayes.inference.pipeline import run
from svybayes.models import Model, PriorChoice
from svybayes.sampling import PSU, ROW, STRATUM, WEIGHT, Plan, as_design, estimate_conditions
from svybayes.sampling.plan import require_plan
from svybayes.simulation.cases import Case, derive_seed
from svybayes.simulation.census import Census, fit_census
from svybayes.simulation.performance import (
    LEVEL,
    list_failures,
    score_intervals,
    summarise,
    with_error,
)
from svybayes.simulation.stages import Estimator, run_estimators
from svybayes.survey import Design

METHODS = ("equal", "unadjusted", "adjusted")
DEPENDENT = 0.1
"""By default, a pair of units is dependent if ``|π_ij / (π_i π_j) − 1|`` exceeds this."""


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """What `try_design` found. In every table, ``scenario`` is the plan's name.

    Attributes
    ----------
    summary
        ``bias``, ``mse``, ``coverage``, ``width``, ``deff`` and ``failed``, each with its Monte
        Carlo error, in the shape of a study's summary. ``size`` is the expected sample size.
    truth
        The population's own fit.
    conditions
        The quantities in the consistency conditions, from `sampling.estimate_conditions`.
    failures
        A row for each refused fit, with the reason.
    estimates
        A row for each replication, method and parameter.
    level
        The intervals' probability.
    """

    summary: pd.DataFrame
    truth: pd.DataFrame
    conditions: pd.DataFrame
    failures: pd.DataFrame
    estimates: pd.DataFrame
    level: float

    def table(self) -> pd.DataFrame:
        """Give the summary as text to read: "value (Monte Carlo error)", a column per measure."""
        rows, names = self.summary, ["scenario", "target", "method"]
        cells = rows.assign(cell=list(map(with_error, rows["value"], rows["mcse"])))
        order = pd.MultiIndex.from_product(
            [self.conditions["scenario"], self.truth["target"], METHODS], names=names
        )
        measures = ["bias", "mse", "coverage", "width", "deff", "failed"]
        wide = cells.pivot(index=names, columns="measure", values="cell")
        return wide.reindex(index=order, columns=measures).fillna("").rename_axis(columns=None)

    def __repr__(self) -> str:
        count = self.estimates["replication"].nunique()
        conditions = self.conditions.set_index("scenario").astype(object).T
        return "\n\n".join(
            [
                f"{count:,} replications, {self.level:.4g} intervals, {len(self.failures):,} "
                "failed fits. Monte Carlo errors are in brackets.",
                self.table().to_string(),
                conditions.to_string(float_format="{:.4g}".format),
            ]
        )


def try_design(
    population: pd.DataFrame,
    plan: Plan | Mapping[str, Plan],
    formula: str,
    *,
    family: str = "gaussian",
    domain: str | None = None,
    quantile: float | None = None,
    prior: PriorChoice = "default",
    replications: int = 200,
    level: float = LEVEL,
    threshold: float | None = None,
    seed: int = 1,
    chains: int = 2,
    draws: int = 1000,
    cores: int | None = None,
    progress: bool = True,
) -> Trial:
    """Draw many samples by a plan, fit each, and score the fits against the population's own.

    Each sample gives three answers: ``equal`` ignores the design, ``unadjusted`` uses its weights
    alone, and ``adjusted`` is what `fit` reports.

    Parameters
    ----------
    population
        A row per unit, with the plan's columns and the formula's.
    plan
        A plan from `svybayes.sampling`, or several by name.
    formula
        As in `fit`, but with no penalised spline.
    family, quantile, prior
        As in `fit`.
    domain
        A condition on the population's columns. Samples are still drawn from all of it.
    replications
        The number of samples by each plan. With 200, a coverage of 90% has an error of 2 points.
    level
        The intervals' probability.
    threshold
        The constant C of `sampling.check_conditions`; by default, a tenth of the population's size.
    seed
        Each replication's random numbers derive from it, the plan's name and its own number.
    chains, draws, cores, progress
        As in `fit`.

    Returns
    -------
    Trial

    Raises
    ------
    InputError
        If a plan or the model cannot be applied to the population.
    SvybayesError
        If every fit is refused.

    Examples
    --------
    >>> plan = Multistage("school", Brewer(40, size="pupils"), within=SimpleRandom(10))
    >>> try_design(frame, plan, "passed ~ income", family="bernoulli").table()
    """
    plans = _by_name(plan)
    check_count(replications, "replications", least=2)
    check_level(level)
    if not isinstance(domain, str | None):
        raise InputError("Give the domain as a condition on the columns, such as 'age >= 20'.")
    sampler = Sampler(chains, draws, cores, progress)
    population = as_pandas(population, "population")
    sizes = {name: round(p.inclusion_probabilities(population).sum()) for name, p in plans.items()}
    options = {"family": family, "quantile": quantile, "prior": prior}
    options |= {"chains": chains, "draws": draws}
    census = fit_census(formula, population, domain=domain, seed=seed, **options)
    conditions = pd.concat(
        estimate_conditions(
            each,
            population,
            np.random.default_rng(derive_seed(int(seed), "conditions", name)),
            threshold=DEPENDENT * len(population) if threshold is None else threshold,
        ).set_axis(pd.Index([name], name="scenario"))
        for name, each in plans.items()
    )
    analyst = _Analyst(formula, domain, options, census, sampler, level)
    cases = [
        Case(int(seed), "try_design", name, size, replication, {})
        for name, size in sizes.items()
        for replication in range(1, replications + 1)
    ]

    def estimators() -> Iterator[dict[str, Estimator]]:
        for number, case in enumerate(cases):
            if number % max(len(cases) // 10, 1) == 0:
                sampler.announce(f"Fitting sample {number + 1:,} of {len(cases):,}.")
            drawn = plans[case.scenario].sample(population, case.rng("sample"))
            # A plan hides its size measure, but here the user may choose to model it.
            design_columns = {name: drawn[name].to_numpy() for name in (WEIGHT, STRATUM, PSU)}
            yield analyst.estimators(case, population.iloc[drawn[ROW]].assign(**design_columns))

    estimates = run_estimators(cases, estimators()).reset_index()
    return Trial(
        summarise(estimates),
        census.truth,
        conditions.reset_index(),
        list_failures(estimates),
        estimates,
        level,
    )


@dataclass(frozen=True)
class _Analyst:
    """Fits samples as `fit` does, but with the population's centres and knots."""

    formula: str
    domain: str | None
    options: dict[str, Any]
    census: Census
    sampler: Sampler
    level: float

    def estimators(self, case: Case, sample: pd.DataFrame) -> dict[str, Estimator]:
        weighted = cache(lambda: self._fit(as_design(sample), case.seed("weighted")))

        def equal() -> Fit:
            return self._fit(as_design(sample).with_equal_weights(), case.seed("equal"))

        def adjusted() -> Fit:
            return weighted().readjust("sandwich")

        fits: list[Callable[[], Fit]] = [equal, weighted, adjusted]
        return {name: partial(self._score, fit) for name, fit in zip(METHODS, fits, strict=True)}

    def _fit(self, design: Design, seed: int) -> Fit:
        settings, (own,), (sample,) = set_up(
            self.formula,
            design,
            self.sampler,
            domain=self.domain,
            adjustment="none",
            seed=seed,
            **self.options,
        )
        _refuse_absent_levels(own, self.census.model)
        # Otherwise the coefficients of center(x) or poly(x, 2) would not be the population's.
        model = replace(own, predictors=self.census.model.predictors)
        target = partial(regression, model, choice=self.options["prior"])
        return as_fit(settings, run(settings, self.sampler, [sample], lambda _, rows: target(rows)))

    def _score(self, fitted: Callable[[], Fit]) -> pd.DataFrame:
        fit = fitted()
        table = fit.summary(self.level)
        rows = score_intervals(self.census.truth, table)
        return rows if fit.settings.adjustment == "none" else rows.assign(deff=table["deff"])


def _refuse_absent_levels(sampled: Model, whole: Model) -> None:
    found, wanted = (
        model.predictors.levels | {model.formula.outcome.text: list(model.family.outcomes)}
        for model in (sampled, whole)
    )
    for name, levels in wanted.items():
        if absent := [level for level in levels if level not in found[name]]:
            raise InputError(f"The sample has no row in which {name} is {listed(absent)}.")


def _by_name(plan: Plan | Mapping[str, Plan]) -> dict[str, Plan]:
    plans = dict(plan) if isinstance(plan, Mapping) else {"plan": plan}
    if not plans or not all(isinstance(name, str) for name in plans):
        raise InputError("Give one plan, or several by name, as in {'simple': SimpleRandom(100)}.")
    for each in plans.values():
        require_plan(each)
    return plans
