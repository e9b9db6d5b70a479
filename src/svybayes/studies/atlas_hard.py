"""The atlas's hard rows, in which the posterior is far from a normal curve about the estimate."""

from dataclasses import dataclass
from typing import override

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtri, roots_hermitenorm

from svybayes.fitting import fit
from svybayes.models import Normal, Shrinkage
from svybayes.numerics.arrays import Floats
from svybayes.simulation.performance import LEVEL
from svybayes.studies.atlas_models import Row, WithSpline
from svybayes.survey import Design

SLOPES = [f"v{j}" for j in range(30)]
SLOPE_SD = 0.3
SMALL_SHARE = 0.04  # of the population, who make up the small group


@dataclass(frozen=True, kw_only=True)
class ManySlopes(Row):
    """Thirty slopes that are drawn from a normal distribution, of which some terms are scored."""

    scored: tuple[str, ...] = ("Intercept", "v0", "v1")

    @override
    def parameters(self, rng: np.random.Generator) -> dict[str, float]:
        slopes = {name: rng.normal(0, SLOPE_SD) for name in SLOPES}
        return {"Intercept": self.intercept, "sigma": 1.0} | slopes

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({"target": self.scored, "truth": [beta[x] for x in self.scored]})

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        X = np.column_stack([people["x"], rng.normal(size=(len(people), len(SLOPES) - 1))])
        eta = beta["Intercept"] + X @ beta[SLOPES].to_numpy(float)
        columns = dict(zip(SLOPES, X.T, strict=True))
        return people.assign(**columns, y=self.outcome(eta, people["rank"].to_numpy()))

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        table = fit("y ~ " + " + ".join(SLOPES), design, **self.options).summary(LEVEL)
        return table.set_index("term").loc[truth["target"]].reset_index()


class SmallScale(Row):
    """A negative binomial's ``cv`` of 0.4, which the counts tell only faintly from zero."""

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({"target": ["cv"], "truth": 0.4})

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        return fit(self.formula, design, **self.options).summary(LEVEL).tail(1)


class RareClustered(Row):
    """A rate that a gamma variable of mean 1 and variance 2 multiplies in each PSU."""

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        return super().estimands(beta).head(1)

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        psu = people["psu"].to_numpy()
        eta = beta["Intercept"] + np.log(rng.gamma(0.5, 2, psu.max() + 1) + 1e-12)[psu]
        return people.assign(y=self.outcome(eta, people["rank"].to_numpy()))


class SmallGroup(Row):
    """The risk difference of a group with about 36 rows and 5 events."""

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        x, masses = roots_hermitenorm(31)
        risks = expit(beta["Intercept"] + beta["x"] * x + beta["g"] * np.array([[0], [1]]))
        return pd.DataFrame(
            {"target": ["difference"], "truth": np.diff(risks @ masses / masses.sum())}
        )

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        return super().with_outcome(people.assign(g=(people["z"] < SMALL_SHARE) * 1), beta, rng)

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        return fit(self.formula, design, **self.options).marginal_effects("g", level=LEVEL)


class WithPeak(WithSpline):
    """A narrow peak in ``z``, whose pointwise band is scored along a grid."""

    @override
    def eta(self, people: pd.DataFrame, beta: pd.Series) -> Floats:
        z = people["z"].to_numpy()
        return Row.eta(self, people, beta) + np.exp(-(((z - 0.45) / 0.07) ** 2) / 2)


def _event(eta: Floats, rank: Floats) -> Floats:
    return (rank < expit(eta)).astype(float)


_BERNOULLI = {"family": "bernoulli"}

HARD: dict[str, Row] = {
    "many_slopes": ManySlopes(
        "30 slopes on few events", _event, _BERNOULLI | {"prior": Normal(0, SLOPE_SD)}, -4
    ),
    "shrinkage": ManySlopes("30 slopes, shrunk", _event, _BERNOULLI | {"prior": Shrinkage()}, -3),
    "sigma": ManySlopes(
        "Sigma, beside 30 slopes", lambda eta, u: eta + ndtri(u), scored=("sigma",)
    ),
    "small_scale": SmallScale(
        "Negative binomial's cv",
        lambda eta, u: stats.nbinom.ppf(u, 6.25, 6.25 / (6.25 + np.exp(eta))),
        {"family": "negative_binomial"},
        0.5,
    ),
    "rare_clustered": RareClustered(
        "Rare clustered events",
        lambda eta, u: stats.poisson.ppf(u, np.exp(eta)),
        {"family": "poisson"},
        -3.2,
        formula="y ~ 1",
    ),
    "small_group": SmallGroup("A small group's risk difference", _event, _BERNOULLI, -2.1),
    "peak": WithPeak("Logistic spline with a peak", _event, _BERNOULLI, -2),
}
"""Rows of the atlas, by their names in a scenario."""
