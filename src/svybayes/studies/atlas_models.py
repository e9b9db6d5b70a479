"""The rows of the atlas: how each model's outcome arises, what is true, and how it is fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, override

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit, ndtr, ndtri, softmax

from svybayes.descriptive import (
    Estimates,
    correlation,
    inequality,
    mean,
    poverty,
    proportion,
    quantile,
    sd,
    statistic,
)
from svybayes.fitting import fit
from svybayes.imputation import impute
from svybayes.models import Normal
from svybayes.numerics.arrays import Floats
from svybayes.simulation.performance import LEVEL
from svybayes.survey import Design

PRIOR_SD = 0.15
AREAS, AREA_SD = 30, 0.4
INCOME_SLOPE = 0.6  # of log income on the normal outcome, which gives a Gini index of 0.35
IMPUTATIONS = 5
GRID = np.linspace(0.05, 0.95, 10)


@dataclass(frozen=True)
class Row:
    """A regression on ``x`` and ``g``. A subclass changes whichever steps differ.

    Attributes
    ----------
    label
        Its name in the chapter.
    outcome
        Gives the outcome from each person's linear predictor and uniform rank.
    options
        The arguments of `fit`.
    terms
        The summary's name for each estimand, where that is another.
    """

    label: str
    outcome: Callable[[Floats, Floats], Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    intercept: float = 0.0
    terms: Mapping[str, str] = field(default_factory=dict)
    formula: str = "y ~ x + g"

    def parameters(self, rng: np.random.Generator) -> dict[str, float]:
        """Give the true coefficients."""
        return {"Intercept": self.intercept, "x": 0.4, "g": 0.3}

    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        """Give ``target`` and ``truth``, with ``x`` for a curve's points."""
        names = ["Intercept", "x", "g"]
        return pd.DataFrame({"target": names, "truth": [beta[name] for name in names]})

    def eta(self, people: pd.DataFrame, beta: pd.Series) -> Floats:
        """Give each person's linear predictor."""
        x, g = people["x"].to_numpy(), people["g"].to_numpy()
        return np.asarray(beta["Intercept"] + beta["x"] * x + beta["g"] * g)

    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        """Add the columns that the formula reads."""
        return people.assign(y=self.outcome(self.eta(people, beta), people["rank"].to_numpy()))

    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        """Give a fit's table, with a row for each estimand."""
        names = [self.terms.get(name, name) for name in truth["target"]]
        return fit(self.formula, design, **self.options).contrast(names, LEVEL)


class WithPrior(Row):
    """Slopes that are drawn from the prior which the analyst states."""

    @override
    def parameters(self, rng: np.random.Generator) -> dict[str, float]:
        return {"Intercept": self.intercept} | {name: rng.normal(0, PRIOR_SD) for name in "xg"}

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        prior = dict.fromkeys("xg", Normal(0, PRIOR_SD))
        return fit(self.formula, design, prior=prior, **self.options).contrast(
            [*truth["target"]], LEVEL
        )


class WithSpline(Row):
    """A sine wave in ``z``, whose pointwise band is scored along a grid."""

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({"target": "curve", "x": GRID, "truth": self.eta(self._grid, beta)})

    @override
    def eta(self, people: pd.DataFrame, beta: pd.Series) -> Floats:
        return super().eta(people, beta) + 0.7 * np.sin(2 * np.pi * people["z"].to_numpy())

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        fitted = fit("y ~ x + g + s(z, lower=0, upper=1)", design, **self.options)
        return fitted.predict(self._grid, LEVEL, scale="link")

    _grid = pd.DataFrame({"x": 0.0, "g": 0, "z": GRID})


class WithAreas(Row):
    """A mixed model, whose groups are domains that cut across the design."""

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        spread = pd.DataFrame({"target": ["sd(area)"], "truth": AREA_SD})
        return pd.concat([super().estimands(beta), spread], ignore_index=True)

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        area = (AREAS * people["z"].to_numpy()).astype(int)
        eta = self.eta(people, beta) + rng.normal(0, AREA_SD, AREAS)[area]
        return people.assign(area=area, y=self.outcome(eta, people["rank"].to_numpy()))

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        table = fit("y ~ x + g + (1 | area)", design, **self.options).summary(LEVEL)
        return table.set_index("term").loc[truth["target"]].reset_index()


@dataclass(frozen=True, kw_only=True)
class Described(Row):
    """A descriptive estimate in each group of ``g``, and their difference.

    Attributes
    ----------
    estimate
        The library's function.
    truth
        Gives its value where the normal score has this mean and standard deviation.
    """

    estimate: Callable[..., Estimates]
    truth: Callable[[Floats, float], Floats] = lambda centre, _: centre

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        centres = beta["Intercept"] + beta["g"] * np.arange(2)
        first, second = self.truth(centres, np.hypot(1, beta["x"]))
        names = ["g[0]", "g[1]", "g[1] - g[0]"]
        return pd.DataFrame({"target": names, "truth": [first, second, second - first]})

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        found = self.estimate("y", design, by="g")
        tables = [found.summary(LEVEL), found.contrast("g[1] - g[0]", LEVEL)]
        return pd.concat(tables).rename(columns={"estimate": "mean"})


class WithNonresponse(Described):
    """Outcomes that are missing for 40%, more often at low ``x``; then raking to ``z``'s halves."""

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        y = super().with_outcome(people, beta, rng)["y"]
        answered = rng.random(len(people)) < expit(0.5 + 0.7 * people["x"])
        return people.assign(y=y.where(answered), upper=people["z"] > 0.5)

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        adjusted = design.adjust_nonresponse("not is.na(y) ~ x")
        return super().answer(adjusted.calibrate({"upper": {False: 0.5, True: 0.5}}), truth)


class WithPropensity(Row):
    """A treatment ``t`` that ``x`` confounds, and that propensity weights alone adjust for."""

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({"target": ["Intercept", "t"], "truth": [beta["Intercept"], beta["g"]]})

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        treated = (rng.random(len(people)) < expit(0.7 * people["x"] - 0.4)).astype(int)
        y = super().with_outcome(people.assign(g=treated), beta, rng)["y"]
        return people.assign(t=treated, y=y)

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        return super().answer(design.balance("t ~ x"), truth)


class WithSecondPhase(Row):
    """A second phase that takes every case, and a third of the others."""

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        cohort = super().with_outcome(people, beta, rng)
        others = np.flatnonzero(cohort["y"] == 0)
        chosen = (cohort["y"] == 1).to_numpy(copy=True)
        chosen[rng.choice(others, len(others) // 3, replace=False)] = True
        return cohort.assign(chosen=chosen, x=cohort["x"].where(chosen))

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        return super().answer(design.second_phase("chosen", strata="y"), truth)


class SharedLine(Described):
    """Groups with one distribution, so that the line is known whatever their shares."""

    @override
    def parameters(self, rng: np.random.Generator) -> dict[str, float]:
        return super().parameters(rng) | {"g": 0.0}


class RiskDifference(Row):
    """Slopes small enough that every risk stays between 0 and 1."""

    @override
    def parameters(self, rng: np.random.Generator) -> dict[str, float]:
        return {"Intercept": self.intercept, "x": 0.06, "g": 0.1}


class Censored(Row):
    """A time to an event, which is followed until ``2 z``. Only the slopes are scored."""

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        return super().estimands(beta).iloc[1:].reset_index(drop=True)

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        return _censored(super().with_outcome(people, beta, rng))


@dataclass(frozen=True, kw_only=True)
class Imputed(Row):
    """A model whose ``x`` is missing for about 30%, more often at high outcomes, and is imputed.

    Attributes
    ----------
    slopes
        The true coefficient of each term.
    together
        Whether two measurements that nearly determine ``x`` are missing with it, as an
        examination's are, and for a few other people too.
    given_formula
        Whether `impute` is told the model, or only the columns.
    """

    slopes: Mapping[str, float]
    together: bool = False
    given_formula: bool = True

    @override
    def parameters(self, rng: np.random.Generator) -> dict[str, float]:
        return {"Intercept": self.intercept, **self.slopes}

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({"target": [*self.slopes], "truth": [*self.slopes.values()]})

    @override
    def eta(self, people: pd.DataFrame, beta: pd.Series) -> Floats:
        x, g = people["x"].to_numpy(), people["g"].to_numpy()
        terms = {"x": x, "g": g, "I(x ** 2)": x**2, "x:g": x * g}
        return np.asarray(beta["Intercept"] + sum(beta[name] * terms[name] for name in self.slopes))

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        people, n = super().with_outcome(people, beta, rng), len(people)
        outcome = people["y"]
        if self.formula == _SURVIVAL:
            people = _censored(people)
            outcome = people["event"]
        lost = rng.random(n) < expit(-0.9 + 0.5 * (outcome - outcome.mean()) / outcome.std())
        if self.together:
            a, noise = rng.standard_normal((2, n))
            others = pd.DataFrame({"a": a, "b": people["x"] + a + 0.1 * noise})
            people = people.join(
                others.mask(lost.to_numpy()[:, None] | (rng.random((n, 2)) < 0.02))
            )
        return people.assign(x=people["x"].mask(lost))

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        columns = ["y", "x", "g", "a", "b"] if self.together else None
        model = {"formula": self.formula, **self.options} if self.given_formula else {}
        completed = impute(design, columns, IMPUTATIONS, progress=False, **model)
        return fit(self.formula, completed, **self.options).contrast([*self.slopes], LEVEL)


def _censored(people: pd.DataFrame) -> pd.DataFrame:
    """Follow the time to an event, ``y``, until ``2 z``."""
    time, end = people["y"], 2 * people["z"]
    return people.drop(columns="y").assign(time=np.minimum(time, end), event=time <= end)


def _hazard(eta: Floats, rank: Floats) -> Floats:
    return np.asarray(-np.log(rank) * np.exp(-eta))


def _zero_or_gamma(eta: Floats, rank: Floats) -> Floats:
    above = np.maximum(1 - (1 - rank) / expit(eta), 0)
    return np.asarray(stats.gamma.ppf(above, 2) * np.exp(eta) / 2)


def _zero_or_count(eta: Floats, rank: Floats) -> Floats:
    counts, tail = stats.nbinom(2, 2 / (2 + np.exp(eta))), (1 - rank) / expit(eta)
    return np.where(tail < 1, counts.isf(np.minimum(tail, 1) * counts.sf(0)), 0.0)


def _normal(eta: Floats, rank: Floats) -> Floats:
    return eta + ndtri(rank)


def _income(eta: Floats, rank: Floats) -> Floats:
    return np.exp(INCOME_SLOPE * _normal(eta, rank))


def _in_both(value: Callable[[float], Any]) -> Callable[[Floats, float], Floats]:
    """Give both groups a truth that depends on the spread of their normal scores alone."""
    return lambda centres, spread: np.full(len(centres), value(spread))


def _quintile_share(spread: float) -> Any:
    low, high = ndtr(ndtri([0.2, 0.8]) - INCOME_SLOPE * spread)  # a lognormal's Lorenz curve
    return (1 - high) / low


def _interquartile_range(rows: pd.DataFrame, weights: Floats) -> float:
    y = rows["y"].to_numpy()
    return float(np.ptp(np.quantile(y, [0.25, 0.75], weights=weights, method="inverted_cdf")))


def _logistic(eta: Floats, rank: Floats) -> Floats:
    return (rank < expit(eta)).astype(float)


def _categorical(eta: Floats, rank: Floats) -> Floats:
    chances = softmax(np.column_stack([0 * eta, eta, -eta / 2]), axis=1)
    return np.asarray(np.sum(rank[:, None] > chances.cumsum(axis=1), axis=1))


_BERNOULLI = {"family": "bernoulli"}
_AMOUNTS = {name: f"amount: {name}" for name in ("Intercept", "x", "g")}
_SURVIVAL = "Surv(time, event) ~ x + g"

MODELS: dict[str, Row] = {
    "gaussian": Row("Linear", _normal),
    "bernoulli": Row("Logistic", _logistic, _BERNOULLI, -0.5),
    "probit": Row(
        "Probit", lambda eta, u: (ndtri(u) < eta) * 1, _BERNOULLI | {"link": "probit"}, -0.3
    ),
    "rare": Row("Logistic, rare outcome", _logistic, _BERNOULLI, -2.8),
    "poisson": Row(
        "Poisson", lambda eta, u: stats.poisson.ppf(u, np.exp(eta)), {"family": "poisson"}
    ),
    "negative_binomial": Row(
        "Negative binomial",
        lambda eta, u: stats.nbinom.ppf(u, 2, 2 / (2 + np.exp(eta))),
        {"family": "negative_binomial"},
        0.5,
    ),
    "gamma": Row(
        "Gamma", lambda eta, u: stats.gamma.ppf(u, 2) * np.exp(eta) / 2, {"family": "gamma"}
    ),
    "ordinal": Row(
        "Ordinal",
        lambda eta, u: np.digitize(eta + logit(u), [0, 1, 2]),
        {"family": "ordinal"},
        0.5,
        {"Intercept": "-`0|1`"},
    ),
    "categorical": Row(
        "Categorical",
        _categorical,
        {"family": "categorical"},
        terms={name: f"1: {name}" for name in ("Intercept", "x", "g")},
    ),
    "quantile": Row("Median", _normal, {"family": "quantile"}),
    "log_binomial": Row(
        "Log-binomial", lambda eta, u: (np.log(u) < eta) * 1, _BERNOULLI | {"link": "log"}, -1.9
    ),
    "risk_difference": RiskDifference(
        "Identity link", lambda eta, u: (u < eta) * 1, _BERNOULLI | {"link": "identity"}, 0.4
    ),
    "cloglog": Row(
        "Complementary log-log",
        lambda eta, u: (_hazard(eta, u) < 1) * 1,
        _BERNOULLI | {"link": "cloglog"},
        -0.8,
    ),
    "hurdle_gamma": Row("Hurdle gamma", _zero_or_gamma, {"family": "hurdle_gamma"}, 0.5, _AMOUNTS),
    "hurdle_count": Row(
        "Hurdle negative binomial",
        _zero_or_count,
        {"family": "hurdle_negative_binomial"},
        0.8,
        _AMOUNTS,
    ),
    "cox": Censored("Cox", _hazard, {"family": "cox"}, -0.5, formula=_SURVIVAL),
    "weibull": Censored(
        "Weibull",
        lambda eta, u: np.exp(eta) * (-np.log(u)) ** 0.7,
        {"family": "weibull"},
        formula=_SURVIVAL,
    ),
    "spline": WithSpline("Linear spline", _normal),
    "logistic_spline": WithSpline("Logistic spline", _logistic, _BERNOULLI, -0.5),
    "mixed": WithAreas("Linear mixed model", _normal),
    "prior": WithPrior("Linear, stated prior", _normal),
    "logistic_prior": WithPrior("Logistic, stated prior", _logistic, _BERNOULLI, -0.5),
    "means": Described("Means by group", _normal, estimate=mean),
    "proportions": Described(
        "Proportions by group",
        lambda eta, u: _normal(eta, u) > 0,
        intercept=-1.5,
        estimate=proportion,
        truth=lambda centre, spread: ndtr(centre / spread),
    ),
    "medians": Described("Medians by group", _normal, estimate=quantile),
    "replicated_medians": Described(
        "Medians, by replicates", _normal, estimate=partial(quantile, interval="replicated")
    ),
    "statistic": Described(
        "Interquartile range, as a function",
        _normal,
        estimate=lambda _, design, by: statistic(
            _interquartile_range, design, by=by, progress=False
        ),
        truth=_in_both(lambda spread: 2 * ndtri(0.75) * spread),
    ),
    "deviations": Described("Standard deviations", _normal, estimate=sd, truth=_in_both(float)),
    "correlations": Described(
        "Correlations",
        _normal,
        estimate=lambda y, design, by: correlation([y, "x"], design, by=by),
        truth=_in_both(lambda spread: np.sqrt(1 - spread**-2)),
    ),
    "gini": Described(
        "Gini index",
        _income,
        estimate=inequality,
        truth=_in_both(lambda spread: 2 * ndtr(INCOME_SLOPE * spread / np.sqrt(2)) - 1),
    ),
    "quintile_share": Described(
        "Quintile share ratio",
        _income,
        estimate=partial(inequality, measures="quintile_share"),
        truth=_in_both(_quintile_share),
    ),
    "theil": Described(
        "Theil index",
        _income,
        estimate=partial(inequality, measures="theil"),
        truth=_in_both(lambda spread: (INCOME_SLOPE * spread) ** 2 / 2),
    ),
    "poverty": SharedLine(
        "Relative poverty rate",
        _income,
        estimate=partial(poverty, relative=0.6),
        truth=_in_both(lambda spread: ndtr(np.log(0.6) / (INCOME_SLOPE * spread))),
    ),
    "nonresponse": WithNonresponse("Means after nonresponse and raking", _normal, estimate=mean),
    "propensity": WithPropensity("Propensity weights", _normal, formula="y ~ t"),
    "second_phase": WithSecondPhase("Logistic, in a second phase", _logistic, _BERNOULLI, -1.5),
    "imputed_square": Imputed(
        "Imputed, a square",
        _normal,
        formula="y ~ x + g + I(x**2)",
        slopes={"x": 0.4, "g": 0.3, "I(x ** 2)": 0.3},
    ),
    "imputed_cox": Imputed(
        "Imputed, Cox",
        _hazard,
        {"family": "cox"},
        -0.5,
        formula=_SURVIVAL,
        slopes={"x": 0.7, "g": 0.3},
    ),
    "imputed_block": Imputed(
        "Imputed block, linear",
        _normal,
        slopes={"x": 0.4, "g": 0.3},
        together=True,
        given_formula=False,
    ),
    "imputed_interaction": Imputed(
        "Imputed block, interaction",
        _normal,
        formula="y ~ x * g",
        slopes={"x": 0.4, "g": 0.3, "x:g": 0.5},
        together=True,
    ),
}
"""To add a row, add it here, and its name to the study's rule file and configuration."""
