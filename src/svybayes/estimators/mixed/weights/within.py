"""Whether, and how, rows were selected for their outcomes within the innermost groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from svybayes.estimators.mixed.likelihood.mode import Mode
from svybayes.estimators.mixed.likelihood.quadrature import Averages
from svybayes.numerics.arrays import Floats

# The pairs begin to count at the first of each, and have taken over at the second.
_BIAS = (0.1, 0.3)  # in standard errors
_P_VALUES = (0.05, 0.001)


@dataclass(frozen=True, eq=False)
class SelectionWithin:
    """How the rows' weights go with their residuals, at the whole groups' mode."""

    mode: Mode

    def pair_share(self, has_group_weights: bool) -> float:
        """Give the pairwise likelihood's share of the fit, from the bias that it would remove.

        To first order, the bias of a weighted mean is minus the covariance of the shares of weight
        with the weighted residuals. It is estimated far more precisely than the parameters are, so
        it is detected well before it matters.
        """
        mode, model, inner = self.mode, self.mode.model, self.mode.model.layout.terms[0]
        shares = model.weights / inner.total(model.weights)[inner.codes]
        excess = shares - 1 / np.bincount(inner.codes)[inner.codes]
        if np.abs(excess).max() < 1e-9:
            return 0.0
        scores = self._scores(mode.net_columns) * model.weights[:, None]
        centred = scores - shares[:, None] * inner.total(scores)[inner.codes]
        count = scores.shape[1]
        root = np.linalg.cholesky(mode.curvature[:count, :count] * inner.typical_weight)
        # Selection on the predictors alone is harmless, and leaves these totals with mean zero.
        by_group = inner.total(np.linalg.solve(root, (centred * excess[:, None]).T).T)
        bias, noise = by_group.sum(axis=0), by_group.T @ by_group
        size = np.sqrt(max(bias @ bias - np.trace(noise), 0))
        if has_group_weights:
            # Every group then has the bias, but one of n rows shows only 1 − 1/n of it.
            size /= np.mean(1 - 1 / np.bincount(inner.codes))
        return by_degrees(size, float(bias @ np.linalg.lstsq(noise, bias)[0]), count)

    def explained(self, logs: Floats) -> Floats:
        """Give the part of each row's log weight that its own residual explains.

        The regression is within groups, so a group's own weight drops out of it.
        """
        inner = self.mode.model.layout.terms[0]
        scores = self._scores(self.mode.model.layout.X)
        table = np.column_stack([scores, logs])
        table -= (inner.total(table) / np.bincount(inner.codes)[:, None])[inner.codes]
        slopes = np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=1e-6)[0]
        # A wild residual may not say more than any weight that was seen.
        furthest = 2 * np.abs(table[:, -1]).max()
        return np.asarray(np.clip(scores @ slopes, -furthest, furthest))

    def _scores(self, columns: Floats) -> Floats:
        """Give each row's unweighted scores, for some columns and for the family's parameters."""
        rows = self._evenly_weighted
        return np.hstack([columns * rows.score[:, None], rows.by_auxiliary])

    @cached_property
    def _evenly_weighted(self) -> Averages:
        """The rows when they count alike, since a heavy one draws its group's effect to itself."""
        state, inner = self.mode.state, self.mode.model.layout.terms[0]
        even = replace(self.mode.model, weights=inner.weights[inner.codes], group_nodes=0)
        return even.solve(state.hyperparameters, state, 0.01).rows


def by_degrees(bias: float, chi_square: float, df: int) -> float:
    """Give the pairs' share for a bias in standard errors, given its test.

    It rises smoothly with both, so that no single row switches the method.
    """
    by_significance = np.interp(chi_square, chdtri(df, _P_VALUES), (0, 1))
    return float(np.interp(bias, _BIAS, (0, 1)) * by_significance)


def intraclass_correlation(mode: Mode) -> float:
    """Give the share of a typical row's variance, on the scale of η, that is its group's."""
    state, inner = mode.state, mode.model.layout.terms[0]
    between = np.sum(inner.Z @ np.linalg.inv(state.precisions[0]) * inner.Z, axis=1)
    ratio = np.average(between * state.sites.curvature, weights=mode.model.weights)
    return float(ratio / (1 + ratio))
