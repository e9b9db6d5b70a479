"""``subgroups``: one effect within each level of some variables, with tests of interaction."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import call
from typing import Any

import numpy as np
import pandas as pd

from svybayes.answers.fit import Fit
from svybayes.answers.groups import groups_of
from svybayes.answers.summaries import check_level
from svybayes.engine import Sampler
from svybayes.engine.progress import watching
from svybayes.engine.threads import in_threads, threads_for
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_flag
from svybayes.errors.messages import Advised, suggestion
from svybayes.expressions import Expression
from svybayes.fitting.again import designs_of, refit
from svybayes.inference.imputations import IGNORED_TERMS
from svybayes.models.columns import levels_of, plain
from svybayes.models.stated import assigned, by_key, prior_from_plain
from svybayes.numerics.arrays import Bools, Ints
from svybayes.reports.lines import (
    Line,
    count_events,
    decimals_of,
    estimates,
    has_ratios,
    heading,
    interval_note,
    label_of,
    labels_of,
    lines_of,
    model_notes,
)
from svybayes.tables import Table, check_digits, fixed, p_value, with_interval

type Refit = Callable[..., Fit]

MAX_LEVELS = 60
"""The most subgroups that one variable may make."""

_NOT_IMPUTED = "The imputations did not allow for it, so P may be too large."


def subgroups(
    fit: Fit,
    term: str,
    by: str | Sequence[str],
    level: float = 0.95,
    *,
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Table:
    """Estimate one term's effect in each subgroup, and test whether the subgroups differ.

    The model is fitted again in each subgroup, as a domain of the whole design. A covariate that
    is constant there is dropped, and noted. Each test is that of the product terms between `term`
    and the variable, added to the model of all the rows.

    Parameters
    ----------
    fit
        The model of all the rows.
    term
        The exposure: a term of the formula, or one level's coefficient.
    by
        Columns of the design, whose levels make the subgroups of each in turn.
    level
        The intervals' probability.
    labels
        Labels for variables, in place of the design's own.
    digits
        The number of decimals. By default it suits the intervals' widths.
    cores, progress
        As in `fit`.

    Returns
    -------
    Table
        `plots.forest` draws it.

    Examples
    --------
    >>> subgroups(fit, "obese", by=["sex", "age_group"]).save("table3.docx")
    """
    designs_of(fit)  # for its checks
    check_level(level)
    check_digits(digits)
    check_flag(progress, "progress")
    announce = Sampler(cores=cores, progress=progress).announce
    labels, variables = labels_of(fit, labels), list(dict.fromkeys(as_names(by, "by")))
    exposure = _exposure(fit, term, labels)
    if not variables or set(variables) & {*exposure[0].columns, *fit.model.formula.outcome.columns}:
        raise InputError("by must name some columns, other than the exposure and the outcome.")
    samples = [each.sample for each in fit.components]
    groupings = {name: groups_of(samples, [name]) for name in variables}
    for name, (levels, _) in groupings.items():
        if not 1 < len(levels) <= MAX_LEVELS:
            raise InputError(
                f"{name} has {len(levels)} levels in the fit; subgroups need 2 to {MAX_LEVELS}. "
                "Make bands of a number with design.assign and cut."
            )

    # A sampler uses the cores itself. Otherwise the models share them, and each keeps to one.
    threads = 1 if fit.components[0].uses_sampler else threads_for(fit.n, cores)
    again = partial(refit, fit, cores=cores if threads == 1 else 1, progress=False)

    def within(codes: Sequence[Ints], code: int) -> pd.DataFrame:
        return _within(fit, again, exposure, [each == code for each in codes], level, labels)

    jobs: dict[tuple[str, int | None], Callable[[], Any]] = {}
    for name, (levels, codes) in groupings.items():
        jobs[name, None] = partial(_interaction, fit, again, exposure, name)
        jobs |= {(name, code): partial(within, codes, code) for code in range(len(levels))}
    found: dict[tuple[str, int | None], Any] = {}
    with watching(lambda: f"{len(found)} of {len(jobs)} models", announce, "Fitting subgroups"):
        found.update(zip(jobs, in_threads(call, jobs.values(), threads), strict=True))

    everyone = [np.zeros(len(sample.rows), dtype=np.intp) for sample in samples]
    parts = [within(everyone, 0).assign(variable="", level="Overall")]
    for name, (levels, _) in groupings.items():
        p, doubt = found[name, None]
        for code, value in enumerate(levels_of(plain(levels[name]), name)):
            part = found[name, code].assign(variable=name, level=str(value), p_interaction=p)
            parts.append(part.assign(interaction_note=doubt))
    return _laid_out(fit, exposure, parts, level, labels, digits)


def _exposure(fit: Fit, typed: str, labels: Mapping[str, str]) -> list[Line]:
    """Find the lines of the exposure's coefficients."""
    model, parts = fit.model, lines_of(fit, labels, others=False)
    if list(parts) != [None]:
        raise InputError("subgroups needs a model with one linear predictor.")
    lines = [line for line in parts[None] if line.names and line.answers_to(typed)]
    if not lines:
        hint = suggestion(typed, model.term_columns, "terms")
        raise InputError(f"The model has no term {typed!r}. {hint}")
    term, columns = lines[0].term, set(lines[0].columns)
    sharing = {line.term for line in parts[None] if columns & set(line.columns)}
    if lines[0].kind == "curve" or sharing != {term} or term not in model.predictors.transforms:
        raise InputError(
            f"{typed} enters the model as a curve or in an interaction, so it has no one effect "
            "to compare. Fit it as a plain term."
        )
    if re.search(r"\b(scale|poly)\(", term):
        raise InputError(
            f"{term} would have another unit in each subgroup. Compute it first with design.assign."
        )
    return lines


def _within(
    fit: Fit,
    again: Refit,
    exposure: list[Line],
    marked: list[Bools],
    level: float,
    labels: Mapping[str, str],
) -> pd.DataFrame:
    """Estimate the exposure's effect among the marked rows of each imputation."""
    names, is_ratio, term = [x.names[0] for x in exposure], has_ratios(fit), exposure[0].term
    counts = {"n": np.mean([m.sum() for m in marked]), "events": count_events(fit, marked)}
    constant, own = _constant_factors(fit, marked[0]), fit
    try:
        if term in constant:
            raise InputError("The exposure is the same in every row.")
        if not all(map(np.all, marked)):
            own = _refitted(fit, again, marked, constant)
        if _reference(own, term) != _reference(fit, term):
            raise InputError("No row has the exposure's reference level.")
        table = estimates(own, [name for name in names if name in own.terms], level, is_ratio)
        table = table.reindex(names).fillna({"note": "not estimable: no row has this level"})
    except InputError as error:
        table = estimates(fit, [], level, is_ratio).reindex(names).astype(float)
        table["note"], constant = f"not estimable. {error}".rstrip("."), {}
    dropped = "; ".join(dict.fromkeys(label_of(factor, labels) for factor in constant.values()))
    return table.rename_axis("term").reset_index().assign(**counts, dropped=dropped)


def _reference(fit: Fit, term: str) -> list[Any]:
    return [level for level, column in fit.model.level_columns(term).items() if column is None]


def _constant_factors(fit: Fit, marked: Bools) -> dict[str, Expression]:
    model, rows = fit.model, fit.components[0].sample.columns[marked]
    steady = _steady_columns(fit, marked)
    return {
        factor.text: factor
        for factor in model.formula.factors
        if (rows[factor.columns].nunique(dropna=False) == 1).all()
        or steady.issuperset(model.term_columns.get(factor.text) or [None])
    }


def _steady_columns(fit: Fit, marked: Bools) -> set[str]:
    matrix = fit.model.predictors.matrix(fit.components[0].sample.columns[marked])
    return set(np.array(matrix.names)[np.ptp(matrix.values, axis=0) == 0].tolist()) - {"Intercept"}


def _refitted(
    fit: Fit, again: Refit, marked: list[Bools], constant: Mapping[str, Expression]
) -> Fit:
    """Fit the model to some rows, with each term reduced to its factors that vary there."""
    model, formula, gone = fit.model, fit.settings.formula, _steady_columns(fit, marked[0])
    for factors in model.formula.terms:
        typed, kept = ":".join(map(_typed, factors)), []
        for factor in (each for each in factors if each.text not in constant):
            by = factor.keywords.get("by", "").strip("`")
            shared = any(each.columns == [by] for each in constant.values())
            kept.append(re.sub(r",\s*by=[^,)]+", "", factor.text) if shared else _typed(factor))
        if ":".join(kept) != typed:
            # It is added first, since the user may not have typed it: s(x, by=g) implies C(g).
            formula += f" + {typed} - {typed}" + f" + {':'.join(kept)}" * bool(kept)
            gone |= set(model.term_columns[":".join(factor.text for factor in factors)])
    prior = prior_from_plain(fit.settings.prior)
    if stated := by_key(prior):
        prior = {
            key: each
            for key, each in stated.items()
            if not gone.issuperset(assigned({key: each}, model)[0][0])
        }
    designs = []
    for design, posterior, own in zip(designs_of(fit), fit.components, marked, strict=False):
        mask = np.zeros(len(design.weights), dtype=bool)
        mask[posterior.sample.rows[own]] = True
        designs.append(design.subset(mask))
    return again(designs, formula=formula, prior=prior)


def _interaction(fit: Fit, again: Refit, exposure: list[Line], name: str) -> tuple[float, str]:
    """Test the exposure's products with a variable, and say why not, or why to doubt it."""
    model, formula = fit.model, fit.settings.formula
    factors = {factor.text: factor for factor in model.formula.factors}
    count = fit.components[0].sample.read([name])[name].nunique()
    group, own = f"C(`{name}`)", [x for x in model.formula.terms if [name] == _columns(x)]
    if own and len(model.term_columns[own[0][0].text]) == count - 1:
        group = _typed(own[0][0])
    elif name in model.formula.predictors or name not in model.formula.columns:
        # Otherwise it defines the model's strata or groups, which hold its own effect already.
        formula += "".join(f" - {_typed(each[0])}" for each in own) + f" + {group}"
    product = f"{_typed(factors[exposure[0].term])}:{group}"
    try:
        larger = again(formula=f"{formula} + {product}")
        tested = [
            member
            for member in larger.model.members(product)
            if any(f":{line.names[0]}:" in f":{member}:" for line in exposure)
        ]
        before, after = (each.settings.options.get(IGNORED_TERMS, []) for each in (fit, larger))
        is_doubted = bool(set(after) - set(before))
        doubt = f"{_NOT_IMPUTED} Give impute a formula with {product}." if is_doubted else ""
        return larger.joint_test(tested).p_value, doubt
    except InputError as error:
        return np.nan, str(error)


def _columns(factors: tuple[Expression, ...]) -> list[str]:
    return factors[0].columns if len(factors) == 1 else []


def _typed(factor: Expression) -> str:
    return f"`{factor.text}`" if factor.columns == [factor.text] else factor.text


def _laid_out(
    fit: Fit,
    exposure: list[Line],
    parts: list[pd.DataFrame],
    level: float,
    labels: Mapping[str, str],
    digits: int | None,
) -> Table:
    is_ratio, overall = has_ratios(fit), parts[0]
    counts = ["n", *(["events"] if overall["events"].notna().all() else [])]
    decimals = decimals_of(overall, digits)
    rows, indented, notes, dropped, variable = [], [], [], [], ""
    for part in parts:
        first = part.iloc[0]
        label = labels.get(first["variable"], first["variable"])
        if first["variable"] != variable:
            blanks, variable = [""] * (len(counts) + len(exposure)), first["variable"]
            rows.append([label, *blanks, p_value(first["p_interaction"])])
            if first["interaction_note"]:
                notes.append(_interaction_note(label, first["interaction_note"]))
        cells = part[["estimate", "lower", "upper"]].to_numpy(dtype=float)
        intervals = [with_interval(x, low, high, decimals, is_ratio) for x, low, high in cells]
        part["row"], part["column"] = len(rows), 1 + len(counts) + np.arange(len(exposure))
        indented += [len(rows)] * bool(variable)
        rows.append([first["level"], *(fixed(first[x], 0) for x in counts), *intervals, ""])
        where = f"{label} {first['level']}".strip()
        notes += [f"{where}: {note}." for note in part["note"].unique() if note]
        dropped += [first["dropped"]] * bool(first["dropped"])
    data = pd.concat(parts, ignore_index=True)
    data = data[["variable", "level", *data.columns.drop(["variable", "level"])]]

    effects = [heading(fit, level, is_ratio)] * len(exposure)
    header = ["Subgroup", *["No.", "Events"][: len(counts)], *effects, "P for\ninteraction"]
    against = "".join(f" vs {reference}" for reference in _reference(fit, exposure[0].term))
    spanners = [""] * (1 + len(counts)) + [line.level + against for line in exposure] + [""]
    explained = _explained(fit, exposure, labels, dict.fromkeys("; ".join(dropped).split("; ")))
    notes = [explained, interval_note([fit]) + " Counts are unweighted.", *notes, *model_notes(fit)]
    return Table(header, rows, indented, spanners if len(exposure) > 1 else (), "", notes, data)


def _interaction_note(label: str, why: str) -> str:
    """Say that a test is doubtful, or was refused. The words of a refusal are for the analyst."""
    if why.startswith(_NOT_IMPUTED):
        fact = f"{label} has a doubtful test of interaction. {_NOT_IMPUTED}"
        return Advised(fact, why.removeprefix(_NOT_IMPUTED).strip())
    return Advised(f"{label} has no test of interaction.", f"{label}: {why}")


def _explained(
    fit: Fit, exposure: list[Line], labels: Mapping[str, str], dropped: Mapping[str, None]
) -> str:
    text = f"The effect is that of {exposure[0].variable}"
    if reference := _reference(fit, exposure[0].term):
        text += f" ({', '.join(line.level for line in exposure)} against {reference[0]})"
    others = [x for x in fit.model.formula.factors if x.text != exposure[0].term]
    if others:
        text += f", adjusted for {'; '.join(dict.fromkeys(label_of(x, labels) for x in others))}"
    if any(dropped):
        text += f". Dropped from the subgroups in which it is constant: {'; '.join(dropped)}"
    return text + ". P for interaction tests the product terms in a model of all the rows."
