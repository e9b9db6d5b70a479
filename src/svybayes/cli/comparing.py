"""The command's questions that compare or derive: margins, several models, and mediation."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from svybayes.answers.contrasts import Comparable
from svybayes.answers.together import together
from svybayes.cli.inputs import parse_numbers
from svybayes.cli.questions import Questions
from svybayes.cli.values import parse_change, parse_setting
from svybayes.errors import InputError
from svybayes.estimators.glm.mediation import mediation
from svybayes.fitting import Fit
from svybayes.fitting import fit as fit_regression
from svybayes.fitting.again import designs_of, on_common_rows
from svybayes.models import Formula, parse_formula

type Asked = Callable[[Any], pd.DataFrame]


def contrasts(q: Questions, level: float) -> dict[str, Asked]:
    """Gather the contrasts and the joint test, which any result can be asked for."""

    def contrast(result: Comparable) -> pd.DataFrame:
        return result.contrast(q.contrast or [], level, exponentiate=q.ratios, against=q.against)

    def joint_test(result: Comparable) -> pd.DataFrame:
        return pd.DataFrame([asdict(result.joint_test(q.joint_test or []))])

    found: dict[str, Asked] = {"contrasts": contrast} if q.contrast else {}
    return found | ({"joint_test": joint_test} if q.joint_test else {})


def check_names(q: Questions, names: Collection[str]) -> None:
    """Refuse a contrast between models whose names could not begin their terms."""
    if (q.contrast or q.joint_test) and len(names) > 1 and not all(map(str.isidentifier, names)):
        raise InputError(
            "To compare several --formula, give each a --name of one word, and begin its terms "
            "with that, as in --name crude --name full --contrast 'crude.age - full.age'."
        )


def of_several[T](ask: Callable[[Any], T], fits: Mapping[str, Fit]) -> T:
    """Ask about several models' terms, each of which begins with its model's name."""
    return ask(together(fits))


def of_margins(ask: Asked, q: Questions, fit: Any) -> pd.DataFrame:
    """Ask about the rows that --standardised-means or --survival would give."""
    if not q.survival:
        return ask(fit.margins(q.by))
    return ask(fit.margins(_times(q, "a contrast of --survival"), q.by))


def derived(q: Questions, formula: Formula | None, level: float) -> dict[str, Asked]:
    """Gather the questions about attribution, mediation and the model's performance."""
    found: dict[str, Asked] = {}
    is_survival = formula is not None and formula.outcome.function == "Surv"
    if q.attributable_fraction and is_survival:
        if q.by:
            raise InputError("A survival model's --attributable-fraction takes no --by.")
        times = _times(q, "a survival model's --attributable-fraction")
        found["attributable_fraction"] = lambda fit: fit.attributable_fraction(
            parse_setting(fit, q.attributable_fraction or []), times, level, against=q.against
        )
    elif q.attributable_fraction:
        if q.times:
            raise InputError("--times needs the outcome Surv(...).")
        found["attributable_fraction"] = lambda fit: fit.attributable_fraction(
            parse_setting(fit, q.attributable_fraction or []), q.by, level, against=q.against
        )
    if q.mediation:
        if q.mediator is None:
            raise InputError("--mediation needs the mediator's formula, as --mediator 'm ~ x'.")
        parse_formula(q.mediator)
        found["mediation"] = partial(_mediation, q, q.mediation, q.mediator, level)
    if q.performance:
        found["performance"] = lambda fit: fit.performance(q.by, level, against=q.against)
    if q.vif:
        found["variance_inflation"] = lambda fit: fit.variance_inflation()
    return found


def _times(q: Questions, use: str) -> list[float]:
    if q.times is None:
        raise InputError(f"Give --times, such as 60, for {use}.")
    return list(parse_numbers(q.times, "--times"))


def _mediation(q: Questions, exposure: str, formula: str, level: float, fit: Fit) -> pd.DataFrame:
    """Fit the mediator's model to the outcome's rows, and split the exposure's effect."""
    designs = designs_of(fit)
    of_mediator = fit_regression(
        formula,
        designs[0] if len(designs) == 1 else designs,
        family=q.mediator_family,
        seed=fit.settings.seed,
    )
    both: dict[str, Any] = on_common_rows({"mediator": of_mediator, "outcome": fit})
    if (rows := both["outcome"].n) != fit.n:
        raise InputError(
            f"--mediator has a predictor that is missing in {fit.n - rows:,} of the rows of "
            "--formula. Put it in --formula too, or --impute it."
        )
    effects = mediation(
        both["mediator"],
        both["outcome"],
        parse_change(fit, exposure, "--mediation"),
        by=q.by,
        ratio=q.ratios,
    )
    return effects.summary(level, against=q.against)
