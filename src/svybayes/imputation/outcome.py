"""The model of interest, whose likelihood weighs the candidates for each missing predictor.

This is what makes the imputations "substantive model compatible" (Bartlett, Seaman, White and
Carpenter, 2015). The model is widened by the other listed columns, the weight and the clusters, so
that none of those is taken to be unrelated to the outcome.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from svybayes.errors import InputError
from svybayes.estimators.families import family_named
from svybayes.imputation.clusters import Clusters
from svybayes.imputation.likelihoods import Likelihood, stand_in
from svybayes.imputation.terms import Terms
from svybayes.imputation.variables import Sources, has_value, standardised
from svybayes.models import Family, Formula
from svybayes.models.columns import is_factor
from svybayes.models.model import outcome_values
from svybayes.numerics.arrays import Floats, Ints

_MOST_BANDS = 10
_MOST_TIED = 0.1  # the share of rows at one value, for a column to count as a measurement


@dataclass(frozen=True, eq=False)
class OutcomeDraw:
    """One draw of the model's parameters, given one completion of the data.

    Attributes
    ----------
    slopes
        The coefficients of the terms, with a column for each linear predictor.
    eta
        Every row's linear predictors. They follow the values as those are imputed.
    cluster_effects
        The predictors that stand for the clusters.
    """

    likelihood: Likelihood
    slopes: Floats
    eta: Floats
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
        name = formula.outcome.text
        values = outcome_values(formula, family, frame[known].reset_index(drop=True))
        family, weights = family.learn(values, name), weights[known] / weights[known].mean()
        y = family.read(values, name)
        if y.ndim == 1 and not np.ptp(y):
            raise InputError(
                f"The outcome {name} is the same in every row that has it, so it cannot guide the "
                "imputations. Check its codes, or widen the domain."
            )
        if (scores := _scores_behind_bands(formula, frame[known], y)) is not None:
            family, y = family_named("gaussian"), scores
        self._kind, self._outcome = stand_in(family, y, weights)
        self._clusters = Clusters.of(clusters[known], weights)
        self._log_weights = standardised(np.log(weights)[:, None])

    def draw(
        self,
        sources: Sources,
        last: OutcomeDraw | None,
        rng: np.random.Generator,
        *,
        clusters_changed: bool,
    ) -> OutcomeDraw:
        """Fit the completed rows, and draw the parameters. The `last` draw gives a start.

        The clusters' effects take a fit of their own, so they are kept from the last draw unless
        values of whole clusters have changed.
        """
        family, columns = self._outcome.family, self.terms.matrix(sources)
        columns = columns if len(self._rows) == len(columns) else columns[self._rows]
        constant = np.ones((len(columns), int(family.has_intercept)))
        fixed = [constant, columns - columns.mean(axis=0), self._log_weights]
        if last is None or clusters_changed:
            effects = self._cluster_effects(fixed)
        else:
            effects = last.cluster_effects
        X = np.vstack([each.T for each in (*fixed, effects)]).T  # stored column by column
        likelihood = self._kind.drawn(self._outcome, X, last.likelihood if last else None, rng)
        eta = np.zeros((len(self._position), likelihood.betas.shape[1]))
        eta[self._rows] = X @ likelihood.betas
        slopes = likelihood.betas[constant.shape[1] :][: self.terms.width]
        return OutcomeDraw(likelihood, slopes, eta, effects)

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
        with np.errstate(all="ignore"):  # a candidate that overflows is not chosen
            logs = draw.likelihood.logs(
                np.repeat(positions, shape[1]), eta.reshape(-1, eta.shape[2])
            )
            logs = np.where(np.isnan(logs), -np.inf, logs).reshape(shape)
            logs[positions < 0] = 0
            # The largest, after Gumbel noise is added, is drawn with the right chances.
            chosen = np.argmax(logs - np.log(rng.standard_exponential(shape)), axis=1)
        draw.eta[rows] = eta[np.arange(len(rows)), chosen]
        return np.asarray(chosen)

    def _cluster_effects(self, fixed: list[Floats]) -> Floats:
        """Predict each row's cluster effect from the other rows' residuals, on the link's scale.

        As a predictor this does the work of a random intercept, in any family. The residuals are
        those of a fit without it, or it would slowly trade places with the terms.
        """
        clusters, count = self._clusters.codes, len(self._outcome.family.labels)
        effects = np.zeros((len(clusters), count))
        scores = self._outcome.scores(np.hstack([*fixed, effects]))
        sizes = np.bincount(clusters).astype(float)
        for effect, score in zip(effects.T, (scores - scores.mean(axis=0)).T, strict=True):
            totals, squares = np.bincount(clusters, score), float(score @ score)
            means = totals / np.maximum(sizes, 1)
            ratio = self._clusters.variance_ratios(squares, means[:, None], sizes, 0)[clusters]
            others = (totals[clusters] - score) * ratio / (1 + (sizes[clusters] - 1) * ratio)
            effect[:] = others * len(score) / squares
        return effects


def _scores_behind_bands(formula: Formula, frame: pd.DataFrame, y: Floats) -> Floats | None:
    """Give the normal scores of a measurement, if the outcome `y` only cuts it into bands.

    Being missing may depend on the measurement within a band, so the imputations must see it.
    """
    column, *others = (frame[name] for name in formula.outcome.columns)
    if others or y.ndim > 1 or is_factor(column) or column.hasnans:
        return None
    if column.value_counts(normalize=True).max() > _MOST_TIED:
        return None
    if np.count_nonzero(np.diff(y[column.argsort().to_numpy()])) >= _MOST_BANDS:
        return None
    return np.asarray(ndtri(column.rank().to_numpy(dtype=float) / (len(column) + 1)))
