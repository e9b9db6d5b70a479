"""``fit``: from a formula and a design to a posterior."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from svybayes.answers.fit import Fit
from svybayes.engine import Algorithm, Sampler
from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag
from svybayes.estimators.families import family_named, regression
from svybayes.estimators.glm.result import RegressionFit
from svybayes.estimators.mixed import (
    GroupKinds,
    GroupWeights,
    Scheme,
    Weighting,
    multilevel,
    refuse_unsupported,
)
from svybayes.estimators.mixed.result import MultilevelFit
from svybayes.estimators.quantile.result import QuantileFits
from svybayes.estimators.results import as_fit
from svybayes.estimators.survival.result import CoxFit, SurvivalFit
from svybayes.imputation import ignored_terms
from svybayes.inference.imputations import IGNORED_TERMS, build_models, ignored_note
from svybayes.inference.pipeline import check_df, run
from svybayes.inference.sample import (
    PlausibleValues,
    Sample,
    as_designs,
    as_plausible_values,
    select_samples,
)
from svybayes.inference.settings import Adjustment, Settings
from svybayes.models import Family, Formula, Model, PriorChoice, parse_formula
from svybayes.survey import Design


@overload
def fit(  # type: ignore[overload-overlap]
    formula: str, design: Design | Sequence[Design], *, family: Literal["cox"], **options: Any
) -> CoxFit: ...
@overload
def fit(  # type: ignore[overload-overlap]
    formula: str, design: Design | Sequence[Design], *, family: Literal["weibull"], **options: Any
) -> SurvivalFit: ...
@overload
def fit(
    formula: str,
    design: Design | Sequence[Design],
    *,
    family: str = ...,
    link: str | None = ...,
    hurdle: str | None = ...,
    domain: str | ArrayLike | None = ...,
    quantile: float | None = ...,
    prior: PriorChoice = ...,
    plausible_values: PlausibleValues | None = ...,
    groups_are: GroupKinds = ...,
    group_weights: GroupWeights = ...,
    weighting: Weighting = ...,
    adjustment: Adjustment = ...,
    algorithm: Algorithm = ...,
    seed: int = ...,
    chains: int = ...,
    draws: int = ...,
    cores: int | None = ...,
    progress: bool = ...,
) -> RegressionFit: ...
@overload
def fit(
    formula: str, design: Design | Sequence[Design], *, quantile: Sequence[float], **options: Any
) -> QuantileFits: ...
def fit(  # type: ignore[misc]
    formula: str,
    design: Design | Sequence[Design],
    *,
    family: str = "gaussian",
    link: str | None = None,
    hurdle: str | None = None,
    domain: str | ArrayLike | None = None,
    quantile: float | Sequence[float] | None = None,
    prior: PriorChoice = "default",
    plausible_values: PlausibleValues | None = None,
    groups_are: GroupKinds = None,
    group_weights: GroupWeights = None,
    weighting: Weighting = "auto",
    adjustment: Adjustment = "sandwich",
    algorithm: Algorithm = "auto",
    seed: int = 1,
    chains: int = 4,
    draws: int = 1000,
    cores: int | None = None,
    progress: bool = True,
) -> Fit | QuantileFits:
    """Fit a survey-weighted model, with a posterior that is adjusted for the design.

    Parameters
    ----------
    formula
        Such as ``"y ~ age + C(race) * sex"``. A term such as ``(1 + ses | school)`` gives each
        school a random intercept and slope; such terms may be nested or crossed.
    design
        The sample and its design; or a design for each imputation, to be fitted and pooled.
    family
        ``"gaussian"``, ``"bernoulli"``, ``"poisson"``, ``"negative_binomial"``, ``"gamma"``,
        ``"ordinal"``, ``"categorical"`` or ``"quantile"``; ``"hurdle_poisson"``,
        ``"hurdle_negative_binomial"`` or ``"hurdle_gamma"``; or, for an outcome
        ``Surv(time, event)``, ``"cox"`` or ``"weibull"``.
    link
        The bernoulli family's link: ``"logit"``, the default; ``"probit"``; ``"cloglog"``;
        ``"log"``, for risk ratios; or ``"identity"``, for risk differences.
    hurdle
        In a hurdle family, the predictors of being above zero, such as ``"~ age + insured"``. By
        default they are the formula's.
    domain
        The subpopulation, as a condition such as ``"age >= 20"`` or a boolean for each row.
        Other rows stay in the design, as do those with a missing value or a weight of zero.
    quantile
        For the quantile family, which one; by default the median. A list gives a fit for each.
    prior
        ``"default"`` is weakly informative and scaled to the data. ``"flat"`` is improper on the
        coefficients. A mapping such as ``{"age": Normal(0, 0.1)}`` gives a `Normal`, `StudentT` or
        `Shrinkage` prior to a coefficient, a whole term, all the ``"slopes"`` or a scale
        parameter, and leaves the default on the rest. One such prior alone is for all the slopes.
        A `JointNormal`, such as an earlier fit's ``as_prior()``, names its own coefficients.
    plausible_values
        The columns that stand in turn for a name in the formula, such as
        ``{"maths": ["PV1MATH", "PV2MATH"]}``. Each set is fitted, and the fits are pooled.
    groups_are : {"sampled", "domains"}
        With ``(1 | group)``, what the groups are; or a mapping from each grouping to that. Sampled
        groups, such as people, households or schools, count by their weights. Domains, such as
        states or age bands, count once each. By default the design tells which; where it cannot,
        and the estimates depend on it, the fit is refused.
    group_weights
        With ``(1 | group)``, the column of the groups' own sampling weights, or a mapping from
        each sampled level to its column. All weights are overall ones, the design's too. By
        default a sampled group takes the typical weight of its rows.
    weighting : {"auto", "double", "pairwise", "unit"}
        With ``(1 | group)``. ``"double"`` has weights at every level, and is biased if small
        groups' rows were selected informatively. ``"pairwise"`` is not, but is less precise.
        ``"auto"`` estimates that bias in sampled groups, and leans on the pairs as far as it
        matters; it is refused if the design cannot show why some groups have fewer rows, and the
        estimates depend on it. ``"unit"`` weights the rows only, which leaves the variance between
        groups biased.
    adjustment : {"sandwich", "half_sample", "none"}
        ``"half_sample"`` is the adjustment as Williams and Savitsky published it. ``"none"``
        gives the pseudo-posterior itself, whose intervals ignore the design.
    algorithm : {"auto", "nuts"}
        How the pseudo-posterior is sampled, for the adjustments that stretch its draws and for
        `Fit.unadjusted_draws`. ``"auto"`` samples only when they are needed, and runs Stan only
        if a quicker method fails its checks. ``"nuts"`` always runs Stan, except for a mixed model,
        whose effects are integrated out.
    seed
        The same seed gives the same draws, on any number of cores. Under the default adjustment,
        a regression's tables do not depend on it.
    chains, draws
        The number of Markov chains, and of draws from each. Given 4,000 or more in all, chains
        whose draws make the answer run on until the ends of intervals are precise.
    cores
        The most cores to use; by default, all that the process may run on.
    progress
        Whether to report long work, such as compiling, on standard error.

    Returns
    -------
    Fit
        A `RegressionFit`. With ``(1 | group)``, a `MultilevelFit`; with ``Surv``, a `SurvivalFit`
        or `CoxFit`; with several quantiles, `QuantileFits`.

    Raises
    ------
    InputError
        If the data, formula or options cannot be used, or nothing is estimable.
    ConvergenceError
        If the chains fail a convergence check. No fit is returned in that case.
    StanError
        If CmdStan is missing or fails.

    Examples
    --------
    >>> design = Design(frame, weights="ANALWT_C", strata="VESTR", psu="VEREP")
    >>> fit("CIGMON ~ AMDEY2_U", design, family="bernoulli", domain="CATAG6 > 1").summary()
    """
    if isinstance(quantile, np.ndarray):
        quantile = quantile.tolist()  # a number, if the array has no axis
    if isinstance(quantile, Sequence) and not isinstance(quantile, str):
        arguments: dict[str, Any] = dict(locals())
        if not len(quantile):
            raise InputError("The list of quantiles is empty. Give some, such as [0.25, 0.75].")
        for each in quantile:  # so that a bad one costs no fit
            family_named(family, each)
        chosen = sorted(set(map(float, arguments.pop("quantile"))))
        return QuantileFits({p: fit(quantile=p, **arguments) for p in chosen})
    sampler = Sampler(chains, draws, cores, progress, algorithm)
    scheme = Scheme(group_weights, weighting, groups_are)
    grouping = {"group_weights": group_weights, "weighting": weighting, "groups_are": groups_are}
    settings, models, samples = set_up(
        formula,
        design,
        sampler,
        family=family,
        link=link,
        hurdle=hurdle,
        domain=domain,
        quantile=quantile,
        prior=prior,
        plausible_values=plausible_values,
        adjustment=adjustment,
        seed=seed,
        grouping=grouping,
    )
    if models[0].formula.varying:
        posteriors = run(
            settings, sampler, samples, lambda i, s: multilevel(models[i], s, prior, scheme)
        )
        return MultilevelFit(settings, posteriors)
    for name, value in grouping.items():
        if value not in (None, "auto", "double"):
            raise InputError(
                f"{argument_and_flag(name)} goes with a term such as (1 | school), and the formula "
                "has none."
            )
    return as_fit(
        settings, run(settings, sampler, samples, lambda i, s: regression(models[i], s, prior))
    )


def set_up(
    formula: str,
    design: Design | Sequence[Design],
    sampler: Sampler,
    *,
    family: str = "gaussian",
    link: str | None = None,
    hurdle: str | None = None,
    domain: str | ArrayLike | None = None,
    quantile: float | None = None,
    prior: PriorChoice = "default",
    plausible_values: PlausibleValues | None = None,
    adjustment: Adjustment = "sandwich",
    seed: int = 1,
    grouping: dict[str, Any] | None = None,
    **options: Any,
) -> tuple[Settings, list[Model], list[Sample]]:
    """Check a formula's arguments, select each imputation's rows, and bind the formula to them.

    A term ``(1 | group)`` is refused, unless the caller gives the `grouping` options for it. Any
    other `options` are recorded in the settings.
    """
    for name, value in {"formula": formula, "family": family}.items():
        if not isinstance(value, str):
            raise InputError(f"The {name} must be text, not this {type(value).__name__}.")
    if not isinstance(quantile, Real | None):
        raise InputError(f"The quantile must be one number, such as 0.5; not {quantile!r}.")
    parsed, likelihood = parse_formula(formula), family_named(family, quantile, link)
    if parsed.varying:
        if grouping is None:
            raise InputError(
                f"Only fit() takes a term such as {parsed.varying[0].text}. Remove it."
            )
        refuse_unsupported(parsed, likelihood)
        options |= grouping
    own = _own_formulas(parsed, likelihood, hurdle)
    options |= {name: x for name, x in {"link": link, "hurdle": hurdle}.items() if x is not None}
    designs, plausible = as_designs(design, domain), as_plausible_values(plausible_values)
    samples = select_samples([parsed, *own.values()], designs, plausible)
    models = build_models(parsed, likelihood, samples, own)
    if ignored := ignored_terms(models[0], samples):
        options[IGNORED_TERMS] = ignored
        sampler.announce(ignored_note(ignored))  # a table alone would not show it
    settings = Settings.record(
        designs[0],
        sampler,
        formula=formula,
        family=family,
        quantile=getattr(likelihood, "p", None),
        prior=prior,
        plausible_values=plausible,
        adjustment=adjustment,
        seed=seed,
        **options,
    )
    check_df(settings, samples)
    return settings, models, samples


def _own_formulas(formula: Formula, family: Family, hurdle: str | None) -> dict[Any, Formula]:
    if family.own_label is None:
        if hurdle is not None:
            raise InputError(
                f"{argument_and_flag('hurdle')} goes with the families hurdle_poisson, "
                f"hurdle_negative_binomial and hurdle_gamma, not {family.name}."
            )
        return {}
    own = formula if hurdle is None else parse_formula(hurdle, formula.outcome)
    if hurdle is not None and (own.varying or own.strata):
        raise InputError(f"The hurdle {hurdle!r} can have no term such as (1 | g) or strata(g).")
    return {family.own_label: own}
