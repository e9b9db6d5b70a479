"""``fit_joint``: from a formula and a design to the joint posterior."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from svybayes.engine import Sampler
from svybayes.errors import InputError
from svybayes.errors.arguments import check_flag
from svybayes.estimators.joint import build_joint_model, joint, selection_formula
from svybayes.estimators.joint.comparison import compare_with_weighted
from svybayes.estimators.joint.result import JointFit
from svybayes.fitting.regression import set_up
from svybayes.inference.pipeline import run
from svybayes.inference.settings import Adjustment
from svybayes.models import PriorChoice, formula_columns, parse_formula
from svybayes.survey import Design


def fit_joint(
    formula: str,
    design: Design,
    *,
    selection: str | None = None,
    constant_kappa: bool = False,
    domain: str | ArrayLike | None = None,
    prior: PriorChoice = "default",
    adjustment: Adjustment = "sandwich",
    seed: int = 1,
    chains: int = 4,
    draws: int = 1000,
    cores: int | None = None,
    progress: bool = True,
) -> JointFit:
    """Fit a linear or spline regression jointly with a model of the inclusion probabilities.

    This is León-Novelo and Savitsky's alternative to weighting. It takes log π to be normal, and
    linear in the outcome with a slope κ that varies along the predictors. If so, its intervals are
    shorter than those of `fit`; if not, it can be biased where `fit` is not. The summary shows the
    weighted estimates too, and `JointFit.selection_check` tests the gaps.

    Parameters
    ----------
    formula
        Such as ``"y ~ s(age) + C(race)"``, for a normal outcome.
    design
        The sample and its design. The weights are read as 1/π, on any scale.
    selection
        The terms that log π depends on besides the outcome, such as ``"age + C(race)"``; by
        default, those of the formula. They may use only the formula's predictors.
    constant_kappa
        Whether κ is the same for everyone, as in the authors' model. The slopes are then those of
        the unweighted fit. By default, κ varies along the terms of `selection`.
    domain
        The subpopulation, as in `fit`. Both models are then of that subpopulation alone.
    prior
        As in `fit`. A mapping sets priors for the outcome's coefficients only.
    adjustment : {"sandwich", "half_sample", "none"}
        The joint posterior takes rows to be independent, so by default its draws are adjusted
        for the design's clusters and strata. ``"none"`` gives the posterior itself.
    seed, chains, draws, cores, progress
        As in `fit`.

    Returns
    -------
    JointFit

    Raises
    ------
    InputError
        If the data, formulas or options cannot be used, as when the weights are all equal.
    ConvergenceError, StanError
        As in `fit`.

    Examples
    --------
    >>> design = Design(frame, weights="weight", strata="stratum", psu="psu")
    >>> fit_joint("log(payroll) ~ s(age)", design).summary()
    """
    parsed = parse_formula(formula)
    second = selection_formula(parsed, selection)
    sampler = Sampler(chains, draws, cores, progress)
    _check_design(design)
    check_flag(constant_kappa, "constant_kappa")
    common: dict[str, Any] = {
        "domain": domain,
        "prior": prior,
        "adjustment": adjustment,
        "seed": seed,
    }
    settings, (outcome,), (sample,) = set_up(
        formula, design, sampler, selection=selection, constant_kappa=constant_kappa, **common
    )
    formula_columns(replace(second, outcome=parsed.outcome), design.frame)  # for its checks
    model = build_joint_model(outcome, second, sample.columns, constant_kappa)
    (posterior,) = run(settings, sampler, [sample], lambda _, rows: joint(model, rows, prior))
    table = compare_with_weighted(model, sample, posterior.sandwich)
    model = replace(model, comparison={name: table[name].tolist() for name in table.columns})
    return JointFit(settings, (replace(posterior, model=model),))


def _check_design(design: object) -> None:
    if not isinstance(design, Design):
        raise InputError(
            f"design must be one Design, not this {type(design).__name__}. Make one with "
            "Design(frame, weights, strata, psu). To pool imputations, use fit."
        )
    if design.settings()["fpc"]:
        raise InputError(
            "The joint model describes the process behind the population, which even a census "
            "leaves uncertain, so a finite population correction would make its intervals too "
            "short. Make the design without fpc."
        )
