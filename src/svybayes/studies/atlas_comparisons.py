"""The atlas's rows for what is derived from fits: mediation, the AUC and attributable fractions."""

from typing import override

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from svybayes.answers.together import together
from svybayes.estimators.glm.mediation import mediation
from svybayes.fitting import fit
from svybayes.simulation.performance import LEVEL
from svybayes.studies.atlas_models import Row
from svybayes.survey import Design

ON_MEDIATOR, OF_MEDIATOR = 0.6, 0.5  # the effects of g on the mediator, and of that on y


class WithMediator(Row):
    """An effect of ``g`` that runs partly through a mediator ``m``, and two models' gap in it."""

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        indirect = ON_MEDIATOR * OF_MEDIATOR
        truths = [beta["g"], indirect, indirect / (indirect + beta["g"]), indirect]
        targets = ["direct", "indirect", "share_mediated", "crude.g - full.g"]
        return pd.DataFrame({"target": targets, "truth": truths})

    @override
    def with_outcome(
        self, people: pd.DataFrame, beta: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        m = ON_MEDIATOR * people["g"] + rng.normal(size=len(people))
        return people.assign(m=m, y=super().with_outcome(people, beta, rng)["y"] + OF_MEDIATOR * m)

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        fits = {"crude": fit("y ~ x + g", design), "full": fit("y ~ x + g + m", design)}
        effects = mediation(fit("m ~ g", design), fits["full"], "g").summary(LEVEL)
        tables = [effects.drop(index=2), together(fits).contrast("crude.g - full.g", LEVEL)]
        return pd.concat(tables).rename(columns={"estimate": "mean"})


class OfOneRiskFactor(Row):
    """A logistic model of ``x`` alone: its AUC, and the share of cases that x = −1 would remove."""

    @override
    def parameters(self, rng: np.random.Generator) -> dict[str, float]:
        return {"Intercept": self.intercept, "x": 0.8, "g": 0.0}

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        risks = expit(beta["Intercept"] + beta["x"] * ndtri((np.arange(20_000) + 0.5) / 20_000))
        others_below = np.cumsum(1 - risks) - (1 - risks) / 2
        auc = risks @ others_below / (risks.sum() * (1 - risks).sum())
        fraction = 1 - expit(beta["Intercept"] - beta["x"]) / risks.mean()
        return pd.DataFrame({"target": ["auc", "attributable"], "truth": [auc, fraction]})

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        fitted = fit("y ~ x", design, family="bernoulli")
        tables = [
            fitted.performance(level=LEVEL),
            fitted.attributable_fraction({"x": -1}, level=LEVEL),
        ]
        return pd.concat(tables).rename(columns={"estimate": "mean"})


COMPARISONS: dict[str, Row] = {
    "mediation": WithMediator("Mediation, and two models together", lambda eta, u: eta + ndtri(u)),
    "performance": OfOneRiskFactor(
        "AUC and attributable fraction", lambda eta, u: (u < expit(eta)) * 1, intercept=-1
    ),
}
