"""Averages of fitted values at each of many θ, at a cost that does not grow with the rows.

An average's value and gradient at one θ are known from all its rows. What they leave out is smooth
in the rows, so a few hundred of those give it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from svybayes.adjust.shape import even_quantiles
from svybayes.inference.posterior import Posterior
from svybayes.models.links import IDENTITY, Link
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.blocks import row_blocks
from svybayes.numerics.matrices import quadratic

_IN_ALL, _IN_EACH = 400, 8  # rows that are kept, and the fewest for any group


def averaged_at(posterior: Posterior) -> Floats:
    """Give the θ at which fitted values are averaged.

    At the mode, and not at the mean of θ, they average to the rates that were seen. Where they are
    linear in θ, the mean does that too, and makes a marginal effect equal its coefficient.
    """
    is_linear = posterior.regression.family.link == IDENTITY
    return posterior.sandwich.centre if is_linear else posterior.sandwich.peak


def thin(shares: csr_array, order: Floats) -> tuple[Ints, csr_array]:
    """Keep a few rows of each group, and give their shares of it, with a row for each group.

    A small group is kept whole. A large one is sampled by its shares, down its rows in `order`.
    """
    count = max(_IN_ALL // shares.shape[0], _IN_EACH)
    kept, masses = [], []
    for start, stop in zip(shares.indptr[:-1], shares.indptr[1:], strict=True):
        rows, own = shares.indices[start:stop], shares.data[start:stop]
        if len(rows) > count:
            ranked = np.argsort(order[rows], kind="stable")
            places = np.searchsorted(np.cumsum(own[ranked]), even_quantiles(count))
            places, times = np.unique(places, return_counts=True)
            rows, own = rows[ranked[places]], times / count
        kept.append(rows)
        masses.append(own)
    ends = np.cumsum([0, *map(len, kept)])
    return np.concatenate(kept), csr_array((np.concatenate(masses), np.arange(ends[-1]), ends))


def rough_averages(
    posterior: Posterior, rows: pd.DataFrame, shares: csr_array
) -> Callable[[Floats], Floats]:
    """Give the function of θ that averages some rows by group, and there for each category."""
    model = posterior.regression
    matrices = model.matrices(rows)

    def of_block(theta: Floats) -> Floats:
        fitted = model.response(theta, model.eta(theta, matrices), matrices)
        by_group = shares @ fitted.swapaxes(0, 1).reshape(len(rows), -1)
        return by_group.reshape(len(by_group), len(theta), -1).swapaxes(0, 1)

    def function(theta: Floats) -> Floats:
        with np.errstate(all="ignore"):  # far out in a heavy tail
            blocks = [of_block(theta[each]) for each in row_blocks(len(theta), len(rows), 16)]
        return np.concatenate(blocks).reshape(len(theta), -1)

    return function


@dataclass(frozen=True, eq=False)
class Followed:
    """Some averages as a function of θ.

    Attributes
    ----------
    values, gradients
        Those of all their rows at `averaged_at`; the gradients are by z.
    scale
        The scale on which they are nearly linear, and which keeps a risk or a rate in its range.
    thinned
        Makes the function that gives them from a few rows. It is called only if it is needed.
    """

    posterior: Posterior
    values: Floats
    gradients: Floats
    scale: Link
    thinned: Callable[[], Callable[[Floats], Floats]]

    def __call__(self, theta: Floats) -> Floats:
        """Give them at each row of `theta`."""
        sandwich, origin = self.posterior.sandwich, averaged_at(self.posterior)[None]
        z, linked = sandwich.whiten(theta) - sandwich.whiten(origin), self.scale(self.values)
        with np.errstate(all="ignore"):
            linked = linked + z @ self.gradients.T / np.exp(self.scale.log_slope(linked))
            if self._is_curved:
                rough, at_origin, gradients = self._rough
                held = sandwich.held_at_limits(theta)
                steps = sandwich.whiten(held) - sandwich.whiten(origin)
                remainder = self.scale(rough(held)) - at_origin - steps @ gradients.T
                linked += np.nan_to_num(remainder)
            return self.scale.inverse(linked)

    @property
    def departures(self) -> Floats:
        """How far from normal each would be off its scale, in the units of `points.NEGLIGIBLE`.

        A log rate's likelihood departs by two thirds of its standard deviation, so this gives the
        rate the same thresholds.
        """
        linked = self.scale(self.values)
        variances = np.abs(quadratic(self.gradients, self.posterior.sandwich.covariance))
        with np.errstate(all="ignore"):
            sds = np.sqrt(variances) / np.exp(self.scale.log_slope(linked))
        return np.nan_to_num(2 / 3 * sds * np.abs(self.scale.bend(linked)))

    @property
    def _is_curved(self) -> bool:
        # A mixed model's fitted values are integrals, too dear to take at every point. Its θ has
        # no mode apart from its mean, so the linear part alone is centred rightly.
        model = self.posterior.regression
        return model.family.link.support != "real" and not model.formula.varying

    @cached_property
    def _rough(self) -> tuple[Callable[[Floats], Floats], Floats, Floats]:
        """The thinned averages, with their own value and gradient on the scale."""
        rough, origin = self.thinned(), averaged_at(self.posterior)
        sandwich = replace(self.posterior.sandwich, centre=origin)
        gradients = sandwich.gradients(lambda theta: self.scale(rough(theta)))
        return rough, self.scale(rough(origin[None])), gradients
