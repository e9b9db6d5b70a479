"""The model of interest, whose likelihood weighs the candidates for each missing predictor.

This is what makes the imputations "substantive model compatible" (Bartlett, Seaman, White and
Carpenter, 2015). The model is widened by the other listed columns, the weight and the clusters, so
that none of those is taken to be unrelated to the outcome.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svybayes.estimators.families import family_named
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.survival.cox import PartialPosterior
from svybayes.imputation.regression import variance_ratio
from svybayes.imputation.terms import Terms
from svybayes.imputation.variables import Sources, has_value, standardised
from svybayes.models import Family, Formula
from svybayes.models.model import outcome_values
from svybayes.models.priors import Prior
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.newton import find_mode

_PRIOR_SD = 5.0  # of each standardised coefficient: it matters only under separation
_RIDGE = 1e-6  # of a column's variance, for terms that come to repeat one another
_TOLERANCE = 0.01  # a squared distance from the mode, in standard errors


@dataclass(frozen=True, eq=False)
class OutcomeDraw:
    """One draw of the model's parameters, given one completion of the data.

    Attributes
    ----------
    mode, errors
        The estimate from those data, and roughly its standard errors.
    slopes
        The drawn coefficients of the terms, with a column for each linear predictor.
    eta
        Every row's linear predictors. It follows the values as they are imputed.
    aux
        The family's drawn positive parameters.
    hazards
        In Cox's model, the cumulative hazard that each row was exposed to, at an ``eta`` of zero.
    cluster_effects
        The predictors that stand for the clusters.
    """

    mode: Floats
    errors: Floats
    slopes: Floats
    eta: Floats
    aux: Floats
    hazards: Floats | None
    cluster_effects: Floats


class OutcomeModel:
    """The regression of the outcome on `terms`, in the rows that have an outcome.

    A row without one says nothing of the model, nor the model of that row's predictors.
    """

    def __init__(
        self,
        formula: Formula,
        family: Family,
        frame: pd.DataFrame,
        terms: Terms,
        weights: Floats,
        clusters: Ints,
    ) -> None:
        # Strata with gaps are among the terms, since a row cannot try out several risk sets.
        strata = tuple(name for name in formula.strata if not frame[name].hasnans)
        formula, known = replace(formula, strata=strata), has_value(formula.outcome, frame)
        self.terms, self._rows = terms, np.flatnonzero(known)
        self._position = np.where(known, np.cumsum(known) - 1, -1)
        self.family, self._y = _read(formula, family, frame[known].reset_index(drop=True))
        self._weights = weights[known] / weights[known].mean()
        self._clusters = clusters[known]
        self._log_weights = standardised(np.log(self._weights)[:, None])

    def draw(
        self, sources: Sources, last: OutcomeDraw | None, rng: np.random.Generator
    ) -> OutcomeDraw:
        """Fit the completed rows, and draw the parameters. The `last` draw gives a start."""
        family, count = self.family, len(self.family.labels)
        columns = self.terms.matrix(sources)
        columns = columns if len(self._rows) == len(columns) else columns[self._rows]
        constant = np.ones((len(columns), int(family.has_intercept)))
        X = np.empty((len(columns), constant.shape[1] + columns.shape[1] + 1 + count), order="F")
        parts = [constant, columns - columns.mean(axis=0), self._log_weights]
        np.concatenate(parts, axis=1, out=X[:, :-count])
        # The clusters' effects are predicted once, from a fit without them. Renewed at each sweep,
        # they would slowly trade places with whatever else is constant in a cluster.
        if last is None:
            X[:, -count:] = 0
            plain = self._density(X, count)
            start = np.pad(plain.prior.location, (0, family.n_auxiliary))
            start = find_mode(plain, start, _TOLERANCE).theta
            effects = self._cluster_effects(plain.derivatives(start)[:, :count])
        else:
            start, effects = last.mode, last.cluster_effects
        X[:, -count:] = effects
        density = self._density(X, count)
        mode = find_mode(density, start, _TOLERANCE)

        # One Newton step with randomly perturbed weights has the sandwich for its variance.
        covariance = np.linalg.inv(mode.curvature)
        perturbation = self._weights * rng.standard_normal(len(X))
        theta = mode.theta + covariance @ (perturbation @ density.scores(mode.theta))
        betas, aux = density.split(theta)
        eta = np.zeros((len(self._position), count))
        eta[self._rows] = density.eta(theta)
        hazards = None
        if isinstance(density, PartialPosterior):
            partial = density.at(theta)
            hazards = np.maximum(partial.sets.exposure(partial.hazards), 0)
            eta -= partial.origin
        slopes = np.column_stack(betas)[constant.shape[1] :][: self.terms.width]
        errors = np.sqrt(np.abs(np.diag(covariance)))
        return OutcomeDraw(mode.theta, errors, slopes, eta, aux, hazards, effects)

    def choose(
        self,
        draw: OutcomeDraw,
        changed: Sequence[str],
        candidates: Mapping[str, Ints],
        rows: Ints,
        rng: np.random.Generator,
    ) -> Ints:
        """Choose one of each row's candidates, in proportion to the likelihood of its outcome.

        The first candidate is the row's present value. Keeping that among them leaves the exact
        conditional distribution unchanged, however few the others are.
        """
        shape = candidates[changed[0]].shape
        sources = {name: donors.ravel() for name, donors in candidates.items()}
        effects = self.terms.effect(changed, draw.slopes, sources, np.repeat(rows, shape[1]))
        effects = effects.reshape(*shape, -1)
        eta = draw.eta[rows, None] + effects - effects[:, :1]

        positions = self._position[rows]
        y, flat = np.repeat(self._y[positions], shape[1], axis=0), eta.reshape(-1, eta.shape[-1])
        with np.errstate(all="ignore"):  # a candidate that overflows is not chosen
            if draw.hazards is None:
                logs = self.family.log_likelihood(y, flat, draw.aux)
            else:
                hazards = np.repeat(draw.hazards[positions], shape[1])
                logs = y[:, 2] * flat[:, 0] - hazards * np.exp(flat[:, 0])
            logs = np.where(np.isnan(logs), -np.inf, logs).reshape(shape)
            logs[positions < 0] = 0
            # The largest, after Gumbel noise is added, is drawn with the right chances.
            chosen = np.argmax(logs - np.log(rng.standard_exponential(shape)), axis=1)
        draw.eta[rows] = eta[np.arange(len(rows)), chosen]
        return np.asarray(chosen)

    def _density(self, X: Floats, count: int) -> PseudoPosterior:
        """Give the pseudo-posterior, under a prior that does not depend on the terms' coding."""
        family, size = self.family, X.shape[1]
        products = X.T @ X / len(X)
        ridge = np.where(np.diag(products) > 0, _RIDGE * np.diag(products), 1.0)
        # A cluster's effect needs a coefficient near 1. A huge one could turn the mean of the other
        # rows' residuals into the row's own, where the terms already tell the clusters apart.
        ridge[-count:] = 1.0
        precision = products / _PRIOR_SD**2 + np.diag(ridge)
        location = np.zeros((count, size))
        if family.has_intercept:
            location[:, 0] = family.baseline(self._y, np.zeros(len(X)), self._weights)
        precision, unstated = np.kron(np.eye(count), precision), np.empty((0, count * size))
        prior = Prior(location.ravel(), precision, (), np.empty(0), unstated)
        kind = PseudoPosterior if family.has_intercept else PartialPosterior
        return kind(family, prior, (X,) * count, self._y, np.zeros((len(X), count)), self._weights)

    def _cluster_effects(self, scores: Floats) -> Floats:
        """Predict each row's cluster effect from the other rows' residuals, on the link's scale.

        As a predictor this does the work of a random intercept, in any family.
        """
        clusters, effects = self._clusters, np.zeros(scores.shape)
        sizes = np.bincount(clusters).astype(float)
        for effect, score in zip(effects.T, (scores - scores.mean(axis=0)).T, strict=True):
            totals, squares = np.bincount(clusters, score), float(score @ score)
            ratio = variance_ratio(squares, (totals / np.maximum(sizes, 1))[:, None], sizes, 0)
            others = (totals[clusters] - score) * ratio / (1 + (sizes[clusters] - 1) * ratio)
            effect[:] = others * len(score) / squares
        return effects


def _read(formula: Formula, family: Family, rows: pd.DataFrame) -> tuple[Family, Floats]:
    """Read the outcome, and give a family that describes its whole distribution.

    Some families are fitted for a mean or a quantile alone. Taken as a distribution, a Poisson
    likelihood would read far too much into each of a set of overdispersed counts.
    """
    name, values = formula.outcome.text, outcome_values(formula, family, rows)
    family = family.learn(values, name)
    y = family.read(values, name)
    if family.name == "quantile" or not (family.simulates or family.outcome_columns):
        family = family_named("gaussian")
    elif family.name == "hurdle_poisson":
        family = family_named("hurdle_negative_binomial")
    elif family.name == "poisson" and np.isin(y, (0, 1)).all():
        family = family_named("bernoulli")
    elif family.name == "poisson":
        amounts = "gamma" if y.all() else "hurdle_gamma"
        family = family_named(amounts if (y % 1).any() else "negative_binomial")
    return family, standardised(y[:, None])[:, 0] if family.in_outcome_units else y
