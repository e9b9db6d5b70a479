"""``impute``: from a design with gaps to several that are complete."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from svybayes.engine import Sampler, one_blas_thread
from svybayes.engine.progress import watching
from svybayes.engine.threads import threads_for
from svybayes.errors import InputError
from svybayes.errors.arguments import check_count
from svybayes.errors.messages import listed
from svybayes.estimators.families import family_named
from svybayes.expressions.gaps import merged
from svybayes.imputation.chained import Rows
from svybayes.imputation.chains import LEAST_SWEEPS, Chains
from svybayes.imputation.derived import Derivation, derivations, derive_again, with_terms
from svybayes.imputation.doubts import doubts
from svybayes.imputation.formulas import in_terms_of_sources, read_formulas, with_own_outcome
from svybayes.imputation.origins import Origins, origins_of
from svybayes.imputation.outcome import OutcomeModel
from svybayes.imputation.regression import ROWS_PER_PREDICTOR
from svybayes.imputation.result import Imputations
from svybayes.imputation.skips import Skip, refuse_undeclared_skip
from svybayes.imputation.terms import Terms
from svybayes.imputation.variables import Sources, Variable, column_names
from svybayes.models import Formula
from svybayes.models.columns import read_columns
from svybayes.numerics.arrays import Ints
from svybayes.numerics.seeds import generator
from svybayes.survey import Design
from svybayes.survey.steps import Step


def impute(
    design: Design,
    columns: Sequence[str] | None = None,
    m: int = 20,
    *,
    formula: str | Sequence[str] | None = None,
    family: str = "gaussian",
    link: str | None = None,
    asked: Mapping[str, str] | None = None,
    sweeps: int = 40,
    seed: int = 1,
    cores: int | None = None,
    progress: bool = True,
) -> Imputations:
    """Fill in missing values several times over, for `fit` to pool by Rubin's rules.

    Each column is predicted in turn from the others, the weights and the PSUs (or the strata, if
    there are no clusters), and a missing value is copied from a row with a similar prediction:
    predictive mean matching in chained equations. Given the `formula` of the model to come, the
    donors are weighed by its likelihood. Values are assumed to be missing at random.

    Parameters
    ----------
    design
        The sample. Only rows in its domain, with a positive weight, are used and filled in.
    columns
        The columns to complete and to predict from; by default, the formula's, with any that
        `assign` made standing for its sources. Without a formula, include the outcome and every
        predictor. Write ``"C(race)"`` for a factor that is coded as numbers.
    m
        The number of imputations.
    formula
        The model of interest, or a list of models of one outcome. The imputations then keep its
        curves and interactions, and suit a time to an event.
    family, link
        The model's, as in `fit`.
    asked
        For each question that some people skipped, the condition under which it was asked, such
        as ``{"cigarettes": "smoker == 1"}``. It is imputed only there.
    sweeps
        The most sweeps over the columns. The chains stop at 10, 20, 40 and so on, once settled.
    seed
        The same seed gives the same imputations, on any number of cores.
    cores
        The most cores to use; by default, all that the process may run on.
    progress
        Whether to report on standard error if the work is long, or the chains do not settle.

    Returns
    -------
    Imputations
        A list with a completed design for each imputation.

    Examples
    --------
    >>> model = "smokes ~ ns(age, df=3) + C(race) * income"
    >>> completed = impute(adults, formula=model, family="bernoulli")
    >>> fit(model, completed, family="bernoulli").ratios()
    """
    if not isinstance(design, Design):
        raise InputError(f"impute takes one Design, not this {type(design).__name__}.")
    check_count(m, "m", least=2)
    check_count(sweeps, "sweeps", least=LEAST_SWEEPS)
    check_count(seed, "The seed", least=0)
    announce = Sampler(cores=cores, progress=progress).announce
    formulas, likelihood = read_formulas(formula), family_named(family, link=link)
    if not formulas and (family, link) != ("gaussian", None):
        raise InputError("The family and link are those of a model. Give its formula too.")
    for each in formulas:
        likelihood.check_formula(each)

    asked = asked or {}
    if not isinstance(asked, Mapping) or not all(isinstance(x, str) for x in asked.values()):
        raise InputError("Give each skip as a condition: asked={'cigarettes': 'smoker == 1'}.")
    positions = np.flatnonzero(design.in_domain & (design.weights > 0))
    assigned, recorded = derivations(design), design.frame.iloc[positions]
    if columns is None:
        origins = origins_of(formulas, assigned, recorded, asked)
        named, imputed = [], [*origins.columns, *(x for each in formulas for x in each.columns)]
    else:
        origins = Origins(dict(asked))
        named = imputed = list(column_names(columns, recorded))
    derived, asked = derivations(design, imputed), origins.asked
    formulas = in_terms_of_sources(formulas, named, imputed, derived, recorded)
    if replaced := with_own_outcome(formulas, recorded):
        formulas, family, likelihood = replaced, "gaussian", family_named("gaussian")
    frame, variables = _read(design.frame, positions, columns, formulas, origins, derived)
    groups, clusters = _clusters(design, positions, formulas)
    variables = [each.shared_within(clusters) for each in variables]
    weights = design.weights[positions]
    rows = Rows.of(frame, weights, clusters)
    outcome_names = formulas[0].outcome.columns if formulas else []
    outcomes = [each for each in variables if each.name in outcome_names]
    predictors = [each for each in variables if each.name not in outcome_names]

    state, threads = ["reading the columns"], threads_for(len(frame), cores)
    with one_blas_thread(), watching(lambda: state[-1], announce, "Imputing"):
        model = None
        if formulas:
            terms = Terms(predictors, formulas, frame, _any_completion(variables))
            model = OutcomeModel(formulas[0], likelihood, frame, terms, weights, clusters)
        rng = generator(seed, [weights, *(each.coded[:, 0] for each in variables)])
        chains = Chains(predictors, outcomes, rows, model)
        found = chains.run(m, sweeps, rng, threads, state.append)

    record: dict[str, Any] = {
        "columns": {each.name: "factor" if each.is_factor else "number" for each in variables},
        "gaps": _count_imputed(variables, found.sources),
        "formulas": [each.text for each in formulas],
        "family": family if formulas else None,
        "asked": {x.name: asked[x.name] for x in variables if x.skip},
        "groups": groups,
        "whole_groups": [
            x.name for x in predictors if x.leaders is not None and x.gaps[x.leaders].any()
        ],
        "sweeps": found.sweeps,
        "unsettled": found.unsettled,
        "doubts": [*origins.doubts, *doubts(design, positions, variables, asked, assigned)],
        "seed": int(seed),
    }
    # A derived column that was listed keeps its own imputations. Any other follows its sources.
    derived = {name: each for name, each in derived.items() if name not in named}
    completed = Imputations(
        _filled(design, positions, each, derived, record) for each in found.sources
    )
    for note in completed.notes:
        announce(note)
    return completed


def _read(
    whole: pd.DataFrame,
    rows: Ints,
    columns: Sequence[str] | None,
    formulas: Sequence[Formula],
    origins: Origins,
    derived: Mapping[str, Derivation],
) -> tuple[pd.DataFrame, list[Variable]]:
    """Give the recorded values in the rows, and a variable for each column that takes part."""
    in_formulas, asked = _formula_columns(formulas), origins.asked
    if columns is None:
        # A formula may say itself what a missing value means, as with is.na() or after a skip.
        recorded = whole.iloc[rows]
        read = [read_columns(recorded, each.columns) for each in formulas]
        every = np.ones(len(rows), dtype=bool)
        needed = merged(x.gaps(own, every) for x, own in zip(formulas, read, strict=True))
        columns = [name for name in in_formulas if name in needed or not recorded[name].hasnans]
    if isinstance(columns, str) or not (len(columns) or formulas):
        raise InputError(
            "List the columns to impute and to predict from, as in ['y', 'C(race)'], or give the "
            "model, as in formula='y ~ C(race)'."
        )
    listed_columns = column_names(columns, whole) | origins.columns
    # A formula's column that could not be written out, such as a quintile, joins the chains.
    followers = {k: x for k, x in derived.items() if not x.sources.isdisjoint(listed_columns)}
    listed_columns |= {
        name: as_levels
        for name, as_levels in in_formulas.items()
        if name in followers and name not in listed_columns
    }
    followers = {name: x for name, x in followers.items() if name not in listed_columns}
    names = list(listed_columns | in_formulas)
    if strangers := [name for name in asked if name not in listed_columns]:
        raise InputError(f"asked names {listed(strangers)}, which is not among the columns.")

    skips = {
        name: Skip.read(name, with_terms(condition, followers), whole, rows)
        for name, condition in asked.items()
    }
    filters = [name for skip in skips.values() for name in skip.condition.columns]
    frame = read_columns(whole, [*names, *filters]).iloc[rows].reset_index(drop=True)
    variables = []
    for name in names:
        skip, fill = skips.get(name), name in listed_columns
        if skip is not None and skip.asked.all():  # as "TRUE" says: there is no skip
            skip = None
        known = int((frame[name].notna() if skip is None else skip.answered).sum())
        if known < 2 * len(names):
            raise InputError(
                f"{name} is known in only {known:,} rows of the domain, too few to impute it. "
                "Leave it out, or widen the domain."
            )
        as_levels = listed_columns.get(name, False) or in_formulas.get(name, False)
        variables.append(Variable.read(frame[name], as_levels=as_levels, fill=fill, skip=skip))
    for variable in variables:
        if variable.name not in asked:
            others = [name for name in names if name != variable.name]
            refuse_undeclared_skip(variable.name, variable.gaps, frame[others])
    has_room = len(rows) >= ROWS_PER_PREDICTOR * len(variables)
    return frame, [each.with_curve() if has_room else each for each in variables]


def _formula_columns(formulas: Sequence[Formula]) -> dict[str, bool]:
    """Give the columns that formulas read, but for groups, and whether each is made a factor."""
    names: dict[str, bool] = {}
    for formula in formulas:
        for expression in (formula.outcome, *formula.expressions):
            for name in expression.columns:
                bare = expression.text.replace("`", "").replace("factor(", "C(", 1)
                is_coded = bare.startswith((f"C({name})", f"C({name},"))
                names[name] = names.get(name, False) or is_coded
        names |= dict.fromkeys(formula.strata, True)
    return names


def _clusters(
    design: Design, rows: Ints, formulas: Sequence[Formula]
) -> tuple[list[str] | None, Ints]:
    """Give any columns that make the groups with random effects, and each row's group.

    The groups are the finest that a formula has; or else the PSUs; or, if each row is its own
    PSU, the strata.
    """
    groupings = {}
    for term in (term for formula in formulas for term in formula.varying):
        columns = read_columns(design.frame, term.groups).iloc[rows]
        groups = columns.groupby(list(term.groups), dropna=False, observed=True)
        groupings[term.groups] = groups.ngroup().to_numpy()
    if groupings:
        finest = max(groupings, key=lambda names: groupings[names].max())
        return list(finest), groupings[finest].astype(np.intp)
    units, strata = pd.factorize(design.variance_units(rows))[0], design.settings()["strata"]
    if np.bincount(units).max() > 1:
        return None, units
    return None, 0 * units if strata is None else pd.factorize(design.frame[strata].iloc[rows])[0]


def _any_completion(variables: Sequence[Variable]) -> dict[str, Ints]:
    """Fill the gaps with the answers in turn, which keeps each column's range and quantiles."""
    sources = {}
    for variable in variables:
        if count := int(variable.gaps.sum()):
            answers = np.flatnonzero(variable.answered)
            sources[variable.name] = np.arange(len(variable.gaps))
            sources[variable.name][variable.gaps] = answers[
                np.arange(count) * len(answers) // count
            ]
    return sources


def _count_imputed(variables: Sequence[Variable], sources: Sequence[Sources]) -> dict[str, int]:
    """Count each column's imputed answers. After an imputed skip they vary, and are averaged."""
    counts = {
        x.name: math.ceil(np.mean([x.answered[each[x.name][x.gaps]].sum() for each in sources]))
        for x in variables
        if x.gaps.any()
    }
    return {name: count for name, count in counts.items() if count}


def _filled(
    design: Design,
    rows: Ints,
    sources: Mapping[str, Ints],
    derived: Mapping[str, Derivation],
    record: dict[str, Any],
) -> Design:
    """Copy the donors' values into a design, which keeps the record of how they were chosen."""
    frame = design.frame
    for name, values in read_columns(frame, list(sources)).items():
        source = np.arange(len(frame))
        if name not in derived or derived[str(name)].sources.isdisjoint(sources):
            source[rows] = rows[sources[str(name)]]
        frame[name] = values.array.take(source)
    derive_again(frame, rows, list(sources), derived)
    completed = design._after(Step("impute", record))
    completed._frame = frame
    return completed
