"""Turn the command's options into a question for the fits."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from svybayes.answers.comparison import compare
from svybayes.answers.predictions import predictor_names
from svybayes.cli import comparing
from svybayes.cli.inputs import parse_labels, parse_numbers, read_beside
from svybayes.cli.questions import Questions
from svybayes.cli.values import parse_change, parse_value
from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.expressions.names import resolve_name
from svybayes.files.atomic import refuse_existing
from svybayes.files.options import Options
from svybayes.fitting import Fit, RegressionFit
from svybayes.fitting.sensitivity import sensitivity
from svybayes.models import Formula, Model, parse_formula
from svybayes.reports.models import model_table
from svybayes.reports.subgroups import subgroups
from svybayes.tables import Table
from svybayes.tables.saving import check_path

type Answer = pd.DataFrame | Table
type OfOneFit = Callable[[Any], Answer]
"""A question for a fit of any kind. One that lacks the method refuses it, and says why."""
type Question = Callable[[Mapping[str, Fit]], Answer]

_OF_MARGINS = ("contrasts_of_margins", "joint_test_of_margins")

WITHOUT_INTERVALS = {
    "joint_test",
    "joint_test_of_margins",
    "probabilities",
    "proportional_hazards",
    "variance_inflation",
}
"""The answers that have no use for a level."""

# The answers that each detail goes with, and how a refusal names them.
_GOES_WITH = {
    "by": (
        {
            "means",
            "standardised_means",
            "effects",
            "curve",
            "poststratified",
            "group_means",
            "survival",
            "attributable_fraction",
            "mediation",
            "performance",
            *_OF_MARGINS,
        },
        "--means, --standardised-means, --effects, --effect, --curve, --poststratify, "
        "--group-means, --survival, --attributable-fraction, --mediation or --performance. To fit "
        "within a group, use --domain or --subgroups",
    ),
    "against": (
        {
            "summary",
            "contrasts",
            "ratios",
            "means",
            "standardised_means",
            "effects",
            "curve",
            "predictions",
            "group_effects",
            "group_means",
            "poststratified",
            "survival",
            "mediation",
            "attributable_fraction",
            "performance",
            "contrasts_of_margins",
        },
        "a table of estimates, such as the summary or --ratios",
    ),
    "counts": ({"poststratified", "group_means"}, "--poststratify or --group-means"),
    "finite": ({"poststratified", "group_means"}, "--poststratify or --group-means"),
    "reference": ({"curve"}, "--curve"),
    "times": (
        {"survival", "attributable_fraction", *_OF_MARGINS},
        "--survival or --attributable-fraction",
    ),
    "mediator": ({"mediation"}, "--mediation"),
    "mediator_family": ({"mediation"}, "--mediation"),
    "interval": ({"predictions"}, "--predict or --fitted"),
    "term": ({"models", "subgroups"}, "--model-table or --subgroups"),
    "label": ({"models", "subgroups"}, "--model-table or --subgroups"),
    "trend": ({"models"}, "--model-table; or write --joint-test 'trend(x)'"),
}


def choose(
    asked: Questions,
    formulas: Sequence[str | None],
    hurdle: str | None,
    level: float,
    options: Options,
) -> dict[str, Question]:
    """Return the question that was asked, by name, or none; a misspelt name costs no fit."""
    parsed = [None if text is None else parse_formula(text) for text in formulas]
    of_one = _of_one_fit(asked, parsed[0], hurdle, level, options)
    if len(formulas) == 1:
        questions: dict[str, Question] = {
            name: partial(_of_the_only, ask) for name, ask in of_one.items()
        }
    elif of_one.keys() <= {"contrasts", "joint_test"}:
        questions = {name: partial(comparing.of_several, ask) for name, ask in of_one.items()}
    else:
        raise InputError(
            "Several --formula or --quantile go with --model-table, --compare, --contrast or "
            "--joint-test."
        )
    if asked.compare:
        if len(formulas) < 2:
            raise InputError("--compare needs a --formula for each of several models.")
        questions["comparison"] = partial(compare, level=level)
    if asked.model_table or (not questions and (len(formulas) > 1 or asked.save)):
        questions["models"] = partial(
            model_table,
            terms=asked.term,
            level=level,
            labels=parse_labels(asked.label),
            trend=asked.trend,
        )
    if len(questions) > 1:
        raise InputError(f"Ask for one table at a time, not {' and '.join(questions)}.")
    (name,) = questions or ["summary"]
    for detail, (names, usage) in _GOES_WITH.items():
        if getattr(asked, detail) != getattr(Questions, detail) and name not in names:
            raise InputError(f"--{detail} goes with {usage}.")
    if asked.times is not None and asked.standardised_means:
        raise InputError(f"--times goes with {_GOES_WITH['times'][1]}.")
    if asked.common_rows and len(set(formulas)) < 2:
        raise InputError("--common-rows goes with several different --formula.")
    if asked.effects and asked.effect:
        raise InputError("Give --effects for every predictor, or --effect for some; not both.")
    if asked.save is not None:
        if name not in ("models", "subgroups"):
            raise InputError(
                "--save goes with --model-table or --subgroups. Else use --format csv."
            )
        check_path(asked.save)
        refuse_existing(asked.save)
    return questions


def _of_the_only(ask: OfOneFit, fits: Mapping[str, Fit]) -> Answer:
    (fit,) = fits.values()
    return ask(fit)


def _of_one_fit(
    q: Questions, formula: Formula | None, hurdle: str | None, level: float, options: Options
) -> dict[str, OfOneFit]:
    rows = None if q.predict is None else read_beside(q.predict, options)
    by, against, effects = q.by, q.against, q.effects or q.effect
    contrasts = comparing.contrasts(q, level)
    found: dict[str, OfOneFit] = {**contrasts}
    if contrasts and (q.standardised_means or q.survival):
        found = {
            f"{name}_of_margins": partial(comparing.of_margins, ask, q)
            for name, ask in contrasts.items()
        }
    if q.ratios and not (q.contrast or effects or q.mediation):
        found["ratios"] = lambda fit: fit.ratios(level, against=against)
    if statements := q.probability:
        found["probabilities"] = lambda fit: pd.DataFrame(
            {"statement": statements, "probability": map(fit.probability, statements)}
        )
    if q.means:
        found["means"] = lambda fit: fit.means(by, level, fitted=q.fitted, against=against)
    if q.standardised_means and (q.survival or not contrasts):
        found["standardised_means"] = lambda fit: fit.means(
            by, level, standardised=True, against=against
        )
    if effects:
        found["effects"] = partial(_effects, q, level)
    if x := q.curve:
        found["curve"] = lambda fit: fit.curve(
            x, by, level, reference=parse_value(fit, x, q.reference), against=against
        )
    if rows is not None or (q.fitted and not q.means):
        if rows is not None and q.fitted:
            raise InputError("Ask for one table at a time, not --predict and --fitted.")
        found["predictions"] = lambda fit: fit.predict(
            rows, level, interval=q.interval, against=against
        )
    if q.check:
        found["check"] = lambda fit: fit.predictive_check(level, prior=q.check == "prior")
    if q.sensitivity:
        found["sensitivity"] = partial(sensitivity, level=level)
    if q.subgroups:
        if not q.term or len(q.term) > 1:
            raise InputError("--subgroups needs one --term: the exposure.")
        found["subgroups"] = partial(
            subgroups, term=q.term[0], by=q.subgroups, level=level, labels=parse_labels(q.label)
        )
    if q.survival and not contrasts:
        times = None if q.times is None else parse_numbers(q.times, "--times")
        found["survival"] = lambda fit: fit.survival(times, by, level, against=against)
    if q.proportional_hazards:
        found["proportional_hazards"] = lambda fit: fit.proportional_hazards()
    found |= _of_groups(q, formula, level, options) | comparing.derived(q, formula, level)
    if formula is not None:
        _check_names(q, formula, hurdle, rows)
    elif found.keys() - {"contrasts", "joint_test", "probabilities"}:
        raise InputError(
            "A Stan program has no formula, so ask for --contrast, --joint-test or --probability."
        )
    return found


def _of_groups(
    q: Questions, formula: Formula | None, level: float, options: Options
) -> dict[str, Callable[[Any], Answer]]:
    """Gather the questions about a mixed model's groups, or about a population."""
    found: dict[str, Callable[[Any], Answer]] = {}
    terms = {term.name: term.groups for term in formula.varying} if formula else {}
    needed = [*(formula.predictors if formula else []), q.counts]
    if q.group_effects:
        found["group_effects"] = lambda fit: fit.group_effects(level, against=q.against)
    if q.variance_components:
        found["variance_components"] = lambda fit: fit.variance_components(level)
    if q.icc:
        found["icc"] = lambda fit: fit.icc(level)
    if not terms and (found or q.group_means):
        option = next(iter(found), "group_means").replace("_", "-")
        raise InputError(f"--{option} needs a term such as (1 | county) in the formula.")
    if q.group_means is not None:
        group = ":".join(q.by or terms)
        if group not in terms or (len(terms) > 1 and not q.by):
            raise InputError(f"With --group-means, --by names one of {listed(list(terms))}.")
        population = read_beside(q.group_means, options)
        require_columns(population, [*terms[group], *needed], "--group-means")
        found["group_means"] = lambda fit: fit.group_means(
            population, level, group=group, counts=q.counts, finite=q.finite, against=q.against
        )
    if q.poststratify is not None:
        cells = read_beside(q.poststratify, options)
        require_columns(cells, [*needed, *(q.by or [])], "--poststratify")
        found["poststratified"] = lambda fit: fit.poststratify(
            cells, level, counts=q.counts, by=q.by, finite=bool(q.finite), against=q.against
        )
    return found


def _check_names(
    q: Questions, formula: Formula, hurdle: str | None, rows: pd.DataFrame | None
) -> None:
    if (q.survival or q.proportional_hazards) and formula.outcome.function != "Surv":
        raise InputError("--survival and --proportional-hazards need the outcome Surv(...).")
    if q.standardised_means and formula.outcome.function == "Surv":
        raise InputError("For a survival model, give --survival in place of --standardised-means.")
    known = formula.predictors
    if hurdle is not None:
        known += [x for x in parse_formula(hurdle, formula.outcome).predictors if x not in known]
    if q.survival:
        predictor_names([*known, *formula.strata], q.by)
    varied = [text if text in known else text.partition("=")[0] for text in q.effect or []]
    # Means and effects may be by any column; the others set their groups' values in the model.
    groups = q.by if q.by and (q.standardised_means or q.curve) else []
    predictor_names(known, [*groups, *varied, *([q.curve] if q.curve else [])])
    if rows is not None:
        require_columns(rows, known, "--predict")


def require_columns(frame: pd.DataFrame, names: Sequence[str | None], option: str) -> None:
    """Refuse a name that a file lacks, before any time is spent on a fit."""
    for name in names:
        if name is not None and name not in frame:
            hint = suggestion(name, frame.columns, "columns")
            raise InputError(f"The file given to {option} has no column {name!r}. {hint}")


def check_labels(asked: Questions, fits: Mapping[str, Fit]) -> None:
    """Refuse a label for something that is neither a column nor in any of the models."""
    known: list[str] = []
    for fit in fits.values() if asked.label else ():
        known += [*map(str, fit.components[0].sample.design.frame), *fit.terms]
        if isinstance(model := fit.parameters, Model):
            factors = (
                each.text for part in model.parts for each in part.predictors.formula.factors
            )
            known += [*factors, *(term for part in model.parts for term in part.term_columns)]
            known += [each.name for each in model.formula.varying]
    known = list(dict.fromkeys(known))
    for name in parse_labels(asked.label):
        if resolve_name(name, known) is None:
            hint = suggestion(name, known, "names")
            raise InputError(f"--label names {name!r}, which is no column or term. {hint}")


def _effects(q: Questions, level: float, fit: RegressionFit) -> pd.DataFrame:
    ask = partial(fit.marginal_effects, by=q.by, level=level, ratio=q.ratios, against=q.against)
    variables: list[Any] = [parse_change(fit, text, "--effect") for text in q.effect or []]
    return pd.concat([ask(each) for each in variables or [None]], ignore_index=True)
