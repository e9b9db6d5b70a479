"""Modelling the inclusion probabilities, rightly and wrongly, against weighting by them."""

from functools import cache, partial
from typing import Any, cast

import numpy as np
import pandas as pd

from svybayes.estimators.glm.formula_fit import FormulaFit
from svybayes.fitting import fit
from svybayes.fitting.joint import fit_joint
from svybayes.populations import wave_quantile
from svybayes.populations.sizes import Sizes, sized_regression
from svybayes.sampling import PSU, STRATUM, WEIGHT, Systematic, as_design
from svybayes.simulation.cases import Case
from svybayes.simulation.engines import without_stan
from svybayes.simulation.performance import LEVEL, score_intervals
from svybayes.simulation.stages import Estimator

TERMS = ["Intercept", "x", "sigma"]
GRID = np.linspace(0.025, 0.975, 20)


def population(case: Case) -> pd.DataFrame:
    """Generate the scenario's population."""
    return sized_regression(case.rng("population"), cast("Sizes", case.scenario))


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the generating model's curve, or its line and residual standard deviation."""
    if case.scenario == "spline":
        return pd.DataFrame({"target": "curve", "x": GRID, "truth": wave_quantile(GRID, 0.5)})
    return pd.DataFrame({"target": TERMS, "x": np.nan, "truth": 1.0})


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Select units by PPS, systematically along a frame that is in random order."""
    drawn = Systematic(case.size, size="size").sample(population, case.rng("sample"))
    return drawn[["y", "x", WEIGHT, STRATUM, PSU]]


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Fit without weights, with them before and after the adjustment, and jointly.

    Stan samples the joint posterior itself, as in the paper. The rest are the library's own.
    """
    design, is_curve = as_design(sample), case.scenario == "spline"
    formula = "y ~ s(x, lower=0, upper=1)" if is_curve else "y ~ x"
    options: dict[str, Any] = {"seed": case.seed("fit"), "chains": 2, "cores": 1, "progress": False}
    weighted = cache(partial(fit, formula, design, **options))

    def score(result: FormulaFit) -> pd.DataFrame:
        table = result.predict(truth[["x"]], LEVEL) if is_curve else result.contrast(TERMS, LEVEL)
        return score_intervals(truth, table)

    def joint() -> pd.DataFrame:
        result = fit_joint(formula, design, **options)
        # Whether the simultaneous intervals for the gaps from the weighted estimates hold zero.
        p_values = result.selection_check()["p_value"]
        passed = float(p_values.min() >= (1 - LEVEL) / len(p_values))
        return pd.concat([score(result), pd.DataFrame({"target": ["check"], "covered": [passed]})])

    if case.algorithm == "nuts":
        posterior = partial(fit_joint, formula, design, adjustment="none", draws=500, **options)
        return {"joint_unadjusted": lambda: score(posterior())}
    return {
        "equal": lambda: score(fit(formula, design.with_equal_weights(), **options)),
        "weighted": lambda: score(without_stan(weighted().readjust("none"))),
        "adjusted": lambda: score(weighted()),
        "joint": joint,
    }
