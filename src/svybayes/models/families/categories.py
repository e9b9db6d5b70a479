"""Regression for an outcome in categories, ordered or not."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, Self, override

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax, logit, softmax

from svybayes.errors import InputError
from svybayes.expressions.order import refuse_no_order
from svybayes.frames.codes import refuse_strays
from svybayes.models.columns import Level, as_factor, levels_of
from svybayes.models.families.base import Family, side_by_side
from svybayes.models.links import LOGIT, Link, log1p_exp
from svybayes.numerics.arrays import Floats

MAX_CATEGORIES = 30
"""The most categories that an outcome may have."""


@dataclass(frozen=True)
class _Categories(Family):
    """An outcome that is coded from 0 by its position in `levels`."""

    levels: tuple[Level, ...] = ()

    can_separate = True
    links: ClassVar[dict[Link, str | None]] = {LOGIT: "odds ratio"}

    @property
    @override
    def outcomes(self) -> tuple[Level, ...]:
        return self.levels

    @override
    def learn(self, values: pd.Series, name: str) -> Self:
        if (count := values.nunique()) > MAX_CATEGORIES:
            raise InputError(
                f"The outcome {name} has {count:,} categories; the limit is {MAX_CATEGORIES}. "
                "Merge some, or use a family for measurements or counts."
            )
        return replace(self, levels=tuple(levels_of(values, name)))

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        return as_factor(values, self.levels, name).cat.codes.to_numpy().astype(np.float64)

    @override
    def linked(self, eta: Floats, aux: Floats) -> Floats:
        return self.link(self.response(eta, aux))

    @override
    def observed(self, y: Floats) -> Floats:
        return np.eye(len(self.levels))[y.astype(int)]

    @override
    def stan_data(self, y: Floats) -> dict[str, Any]:
        return {"C": len(self.levels), "y": y.astype(int) + 1}

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        probabilities = self.response(eta[None], aux[None, None])[0]
        return rng.multinomial(1, probabilities).argmax(axis=1).astype(np.float64)


@dataclass(frozen=True)
class Categorical(_Categories):
    """The multinomial logit: the log odds of each category against the first."""

    name = "categorical"
    measure = "probability"

    @property
    @override
    def labels(self) -> tuple[Level | None, ...]:
        return self.levels[1:]

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        log_p = log_softmax(np.insert(eta, 0, 0, axis=1), axis=1)
        return log_p[np.arange(len(y)), y.ravel().astype(int)]

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        log_p = log_softmax(_with_reference(eta), axis=1)[:, 1:]
        observed = y[:, None] == np.arange(1, len(self.levels))
        return -np.where(observed, np.expm1(log_p), np.exp(log_p))

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        totals = np.bincount(y.astype(int), weights)
        return np.log(totals[1:] / totals[0]) - np.average(offset, weights=weights)

    @override
    def response(self, eta: Floats, aux: Floats) -> Floats:
        return softmax(_with_reference(eta), axis=-1)

    @override
    def stan_parameters(self, betas: list[Floats], aux: Floats) -> dict[str, Any]:
        return {"beta": np.column_stack(betas)}

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        p = self.response(eta, aux)[:, 1:, None]
        return p * (np.eye(len(self.labels)) - p.mT)


@dataclass(frozen=True)
class Ordinal(_Categories):
    """The cumulative logit, P(y ≤ c) = logistic(cutpoint_c − η), as in R's ``svyolr``.

    It is fitted with an intercept and the gaps between cutpoints, and reported as cutpoints.
    """

    name = "ordinal"
    measure = "probability"
    auxiliary = "gaps"
    hides_intercept = True

    @property
    @override
    def n_auxiliary(self) -> int:
        return len(self.levels) - 2

    @property
    @override
    def scales(self) -> list[str]:
        return []

    @override
    def learn(self, values: pd.Series, name: str) -> Self:
        learnt = super().learn(values, name)
        refuse_strays(values, name, learnt.levels)
        refuse_no_order(values, name, "An ordinal model")
        if len(learnt.levels) == 2:
            raise InputError(f"The outcome {name} has two categories. Use the bernoulli family.")
        return learnt

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        edges, category = _edges(aux), y.ravel().astype(int)
        below, above = edges[category], edges[category + 1]
        width = np.log(-np.expm1(edges[:-1] - edges[1:]))[category]
        return width - log1p_exp(below - eta[:, 0]) - log1p_exp(eta[:, 0] - above)

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        edges, category = _edges(aux), y.astype(int)
        below, above = edges[category], edges[category + 1]
        under, over = LOGIT.inverse(below - eta[:, 0]), LOGIT.inverse(eta[:, 0] - above)
        # Widening an earlier category moves both edges; widening a row's own moves the upper one.
        categories, gaps = np.arange(1, len(self.levels) - 1)[:, None], aux[:, None]
        earlier = (categories < category) * (over - under)
        own = (categories == category) * (over + 1 / np.expm1(gaps))
        return side_by_side(under - over, *(earlier + own) * gaps)

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        total = np.zeros((1 + len(aux), 1 + len(aux), len(y)))
        for category, chance in enumerate(self.response(eta, aux).T):
            scores = self.derivatives(np.full(len(y), category), eta, aux).T
            total += (chance * scores)[:, None] * scores
        return total.T

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        return np.array(
            [logit(np.average(y > 0, weights=weights)) - np.average(offset, weights=weights)]
        )

    @override
    def response(self, eta: Floats, aux: Floats) -> Floats:
        return np.diff(expit(_cutpoints(aux) - eta), prepend=0, append=1)

    @override
    def stan_parameters(self, betas: list[Floats], aux: Floats) -> dict[str, Any]:
        return {"beta": betas[0], "gaps": aux}

    @override
    def terms(self, coefficients: list[str]) -> list[str]:
        return [*coefficients[1:], *(f"{low}|{high}" for low, high in pairwise(self.levels))]

    @override
    def report(self, beta: Floats, log_aux: Floats) -> Floats:
        with np.errstate(over="ignore"):  # a t tail with very few degrees of freedom
            return np.hstack([beta[:, 1:], _cutpoints(np.exp(log_aux)) - beta[:, :1]])


def _with_reference(eta: Floats) -> Floats:
    """Put the first category's log odds, which are 0, before the others'."""
    # Each category's values lie together in memory, which makes sums over categories quick.
    by_category = np.zeros((1 + eta.shape[-1], *eta.shape[:-1]))
    by_category[1:] = np.moveaxis(eta, -1, 0)
    return np.moveaxis(by_category, 0, -1)


def _cutpoints(gaps: Floats) -> Floats:
    return np.cumulative_sum(gaps, axis=-1, include_initial=True)


def _edges(gaps: Floats) -> Floats:
    """Give the cutpoints between −∞ and ∞, along the first axis."""
    infinite = np.full_like(gaps[:1], np.inf)
    return np.concatenate([-infinite, _cutpoints(gaps.T).T, infinite])
