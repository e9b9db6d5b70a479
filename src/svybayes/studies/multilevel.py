"""Ways to weight a mixed model whose groups, or units, or both, are selected informatively.

The scenarios in `SURVEYS` are instead of households, panels and domains, under the default alone.
"""

from functools import cache, partial
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr, ndtri

from svybayes.fitting import MultilevelFit, fit
from svybayes.populations.grouped import PARAMETERS, grouped_linear
from svybayes.sampling import PSU, STRATUM, WEIGHT, Brewer, Multistage, SimpleRandom, as_design
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import LEVEL, score_intervals
from svybayes.simulation.stages import Estimator
from svybayes.studies.multilevel_surveys import SURVEYS

FORMULA = "y ~ x + z + (1 | group)"
METHODS: dict[str, dict[str, Any]] = {
    "equal": {},
    "unit": {"weighting": "unit"},
    "double": {"group_weights": "group_weight", "weighting": "double"},
    "composite": {"group_weights": "group_weight", "weighting": "pairwise"},
    "adjusted": {"group_weights": "group_weight"},
    "derived": {},
}
_PAIR_SHARES = {"double": 0, "composite": 1}


def population(case: Case) -> pd.DataFrame:
    """Generate the population. In ``binary``, the outcome is whether a latent one is positive."""
    if case.scenario in SURVEYS:  # whose population is infinite
        return pd.DataFrame([PARAMETERS])
    options = {name: case.settings[name] for name in ("tau", "group_tilt", "unit_tilt")}
    frame = grouped_linear(case.rng("population"), **options)
    if case.scenario != "binary":
        return frame
    logistic = logit(ndtr(frame["error"]))
    return frame.assign(y=(frame["y"] - frame["error"] + logistic > 0).astype(int))


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the generating parameters, then every group's effect, with the group as ``x``."""
    own = {} if case.scenario in SURVEYS else {"sd(group)": case.settings["tau"]}
    parameters = pd.DataFrame((PARAMETERS | own).items(), columns=["target", "truth"])
    if case.scenario.endswith("binary"):
        parameters = parameters[parameters["target"] != "sigma"]
    if case.scenario in SURVEYS:
        return parameters
    effects = population.groupby("group")["effect"].first()
    groups = pd.DataFrame({"target": "group_effect", "x": effects.index, "truth": effects.array})
    return pd.concat([parameters, groups])


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw groups and then their units, both by size unless the scenario names one level."""
    if case.scenario in SURVEYS:
        return SURVEYS[case.scenario].draw(case.rng("sample"), case.size)
    groups = (
        SimpleRandom(case.size) if case.scenario == "units" else Brewer(case.size, "group_size")
    )
    count = case.settings["units"]
    units = SimpleRandom(count) if case.scenario == "groups" else Brewer(count, "size")
    weights = 1 / Multistage("group", groups).inclusion_probabilities(population)
    plan = Multistage("group", groups, within=units)
    drawn = plan.sample(population.assign(group_weight=weights), case.rng("sample"))
    return drawn[["group", "y", "x", "z", "group_weight", WEIGHT, STRATUM, PSU]]


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Fit under each weighting, and treat ``double`` in two further ways."""
    if case.scenario in SURVEYS:
        return {"adjusted": partial(_by_default, case, sample, truth[["target", "truth"]])}
    parameters = truth.loc[truth["x"].isna(), ["target", "truth"]]
    effects = truth.dropna(subset="x").set_index("x").loc[np.unique(sample["group"]), ["truth"]]
    design, family = as_design(sample), "bernoulli" if case.scenario == "binary" else "gaussian"

    @cache
    def fitted(method: str) -> MultilevelFit:
        # Unless it mixes the two likelihoods, the default is one of them, so that fit serves twice.
        if method in _PAIR_SHARES and fitted("adjusted").model.pair_share == _PAIR_SHARES[method]:
            return fitted("adjusted")
        weighted = design.with_equal_weights() if method == "equal" else design
        options: dict[str, Any] = METHODS[method] | {
            "seed": case.seed(method),
            "chains": 2,
            "draws": 500,
        }
        return cast("MultilevelFit", fit(FORMULA, weighted, family=family, **options))

    def score_effects(table: pd.DataFrame) -> pd.DataFrame:
        scored = score_intervals(effects, table)
        means = {name: scored[name].mean() for name in ("covered", "width")}
        return pd.DataFrame([{"target": "group_effect", **means}])

    def estimate(method: str, adjusted: bool = True) -> pd.DataFrame:
        result = fitted(method) if adjusted else fitted(method).readjust("none")
        rows = score_intervals(parameters, result.summary(LEVEL))
        # The effects cost as much as a fit, so one scenario shows them unadjusted.
        if not (method == "adjusted" if adjusted else case.scenario == "groups"):
            return rows
        return pd.concat([rows, score_effects(result.group_effects(LEVEL))])

    return {method: partial(estimate, method) for method in METHODS} | {
        "double_unadjusted": partial(estimate, "double", adjusted=False),
        "blind": lambda: score_effects(blindly_adjusted(fitted("double"))),
    }


def _by_default(case: Case, sample: pd.DataFrame, parameters: pd.DataFrame) -> pd.DataFrame:
    survey = SURVEYS[case.scenario]
    result = fit(FORMULA, survey.design(sample), seed=case.seed("adjusted"), **survey.options)
    return score_intervals(parameters, result.summary(LEVEL))


def blindly_adjusted(result: MultilevelFit) -> pd.DataFrame:
    """Give the group effects the sandwich H⁻¹JH⁻¹ of coefficients and effects together.

    H and the scores are taken at the fitted variances, and the intervals are normal.
    """
    sample = result.components[0].sample
    target = result.model.solved(sample)
    state, model = target.solution.mode.state, target.solution.mode.model
    (groups,), X = model.layout.terms, model.layout.X
    joint = np.hstack([X, groups.matrix.toarray()])
    prior = np.diag(np.pad(groups.weights * state.precisions[0][0, 0], (X.shape[1], 0)))
    bread = np.linalg.inv(joint.T * (model.weights * state.sites.curvature) @ joint + prior)
    scores = joint * (state.rows.score * model.weights / sample.weights)[:, None]
    variances = np.diag(bread @ sample.design.total_variance(scores, sample.rows) @ bread)
    effects, half = (
        state.effects[0].ravel(),
        ndtri((1 + LEVEL) / 2) * np.sqrt(variances[X.shape[1] :]),
    )
    table = pd.DataFrame({"mean": effects, "lower": effects - half, "upper": effects + half})
    return table * target.flat.scale.unit
