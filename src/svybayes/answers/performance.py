"""How well a fit tells its own population's outcomes apart: R², the AUC and concordance.

Each is a function of the weighted rows and of θ, and its interval counts the error in both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from svybayes.adjust import Quantities
from svybayes.answers.averages import Averages, Averaging
from svybayes.answers.terms import adjusted_design
from svybayes.models import Model, ModelMatrix
from svybayes.models.links import IDENTITY, LOGIT, Link
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import quadratic
from svybayes.survey.grouping import members

ALIKE = "not estimable: its rows' outcomes are all alike"

_THRESHOLDS = 200  # at which an ROC curve is given


class Measure(Protocol):
    """A measure of how well some scores go with one group's outcomes. It is NaN if none can."""

    def value(self, scores: Floats, weights: Floats) -> float:
        """Evaluate it."""

    def influence(self, scores: Floats, weights: Floats) -> Floats:
        """Give its derivative by each row's weight."""


@dataclass(frozen=True, eq=False)
class Explained:
    """R²: the share of an outcome's variance that its fitted values take away."""

    y: Floats

    def value(self, scores: Floats, weights: Floats) -> float:
        """Evaluate it."""
        left, whole = self._squares(scores, weights) @ weights
        return float(1 - left / whole) if np.ptp(self.y) else np.nan

    def influence(self, scores: Floats, weights: Floats) -> Floats:
        """Give its derivative by each row's weight."""
        squares = self._squares(scores, weights)
        left, whole = squares @ weights
        return (left / whole * squares[1] - squares[0]) / whole

    def _squares(self, fitted: Floats, weights: Floats) -> Floats:
        return np.square([self.y - fitted, self.y - np.average(self.y, weights=weights)])


def linear_predictor(model: Model, theta: Floats, matrices: Sequence[ModelMatrix]) -> Floats:
    """Give each row's linear predictor."""
    return model.eta(theta[None], matrices)[0, :, 0]


def fitted_value(model: Model, theta: Floats, matrices: Sequence[ModelMatrix]) -> Floats:
    """Give each row's fitted mean."""
    return model.response(theta[None], model.eta(theta[None], matrices), matrices)[0, :, 0]


def performance(
    averaging: Averaging, measure_of: Callable[[Ints], Measure], scores_of: Callable[..., Floats]
) -> Averages:
    """Estimate a measure in each group.

    `measure_of` takes the positions of a group's rows. `scores_of` takes θ and the model's
    matrices, and gives each row's score.
    """
    posterior = averaging.posterior
    if posterior.adjustment != "none":
        adjusted_design(posterior)  # the error is mostly the rows' own, which draws of θ omit
    sandwich, sample = posterior.sandwich, posterior.sample
    matrices, count = posterior.regression.matrices(sample.columns), int(averaging.codes.max()) + 1
    groups = [(rows, measure_of(rows)) for rows in members(averaging.codes + 1, count + 1)[1:]]

    def values(z: Floats) -> Floats:
        scores = scores_of(sandwich.restore(z[None])[0], matrices)
        return np.array([each.value(scores[rows], sample.weights[rows]) for rows, each in groups])

    # A concordance moves in steps, so its slope is taken across a whole standard error.
    origin, steps = np.zeros(len(sandwich.root)), np.eye(len(sandwich.root))
    found, scores = values(origin), scores_of(sandwich.centre, matrices)
    gradients = np.array([values(step) - values(-step) for step in steps]).T / 2
    direct = np.zeros(len(scores))
    for (rows, measure), value in zip(groups, found, strict=True):
        if not np.isnan(value):
            direct[rows] = measure.influence(scores[rows], sample.weights[rows])
    inside = np.flatnonzero(averaging.codes >= 0)
    return Averages(
        averaging=averaging,
        groups=np.arange(count),
        values=found,
        gradients=np.nan_to_num(gradients),
        direct=csc_array((direct[inside], (inside, averaging.codes[inside])), (len(scores), count)),
        reasons=[ALIKE if np.isnan(value) else None for value in found],
    )


def tabulated(
    found: Sequence[Averages], table_of: Callable[[list[Quantities]], pd.DataFrame]
) -> pd.DataFrame:
    """Tabulate the imputations' measures: each group's as log odds, if it is between 0 and 1."""
    values = np.array([each.values for each in found])
    outside = ((values <= 0) | (values >= 1)).any(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):  # some groups have no log odds
        table = table_of([_quantities(each, LOGIT) for each in found])
        if outside.any():
            plain = table_of([_quantities(each, IDENTITY) for each in found])
            table = pd.concat([table[~outside], plain[outside]]).sort_index()
    return table


def _quantities(measures: Averages, link: Link) -> Quantities:
    """Give the measures on a link's scale. With no adjustment, the rows count as independent."""
    found, posterior = measures.quantities(link), measures.averaging.posterior
    if posterior.adjustment != "none":
        return found
    # A row moves a measure directly and through θ. As in the pseudo-posterior, the weights are
    # scaled to average 1, and then count as frequencies.
    weights, moves = posterior.sample.weights, measures.averaging.moves
    frequencies, direct = weights / weights.mean(), weights.mean() * measures.direct
    weighted = frequencies[:, None] * moves
    variance = (
        frequencies @ direct**2
        + 2 * np.vecdot(direct.T @ weighted, measures.gradients)
        + quadratic(measures.gradients, moves.T @ weighted)
    ) / np.exp(2 * link.log_slope(found.estimate))
    return replace(found, model_variance=variance, drawn=None, shape=None, unadjusted=None)


def roc_curve(
    scores: Sequence[Floats], y: Sequence[Floats], weights: Sequence[Floats]
) -> pd.DataFrame:
    """Tabulate the weighted ROC curve of some fitted probabilities, averaged over imputations."""
    distinct = np.unique(np.concatenate(scores))
    marks = np.unique(np.linspace(0, len(distinct) - 1, _THRESHOLDS).round().astype(int))
    thresholds, rates = np.append(distinct[marks], np.inf), []
    for own, outcome, weight in zip(scores, y, weights, strict=True):
        passed = np.searchsorted(thresholds, own, "right") - 1
        by_threshold = (
            np.bincount(passed, weight * x, len(thresholds)) for x in (outcome, 1 - outcome)
        )
        at_or_above = [np.cumsum(each[::-1])[::-1] for each in by_threshold]
        with np.errstate(invalid="ignore"):  # a group may have no case
            rates.append([each / each[0] for each in at_or_above])
    sensitivity, false_positives = np.mean(rates, axis=0)
    return pd.DataFrame(
        {"threshold": thresholds, "sensitivity": sensitivity, "specificity": 1 - false_positives}
    )
