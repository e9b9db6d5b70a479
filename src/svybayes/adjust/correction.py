"""What the working model says of any quantity: how far its variance falls short, and its noise."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from svybayes.adjust.observed import observed_df
from svybayes.adjust.skewness import ThirdMoments, skewness
from svybayes.numerics.arrays import Floats
from svybayes.numerics.blocks import row_blocks
from svybayes.numerics.matrices import quadratic

LEAST_RETAINED = 0.1
"""A direction rests on one PSU when the residuals keep less than this share of its variance."""

_MANY_FORMS, _MANY_QUANTITIES = 12, 64  # from which `_summed_squares` is quicker another way


@dataclass(frozen=True, eq=False, kw_only=True)
class Correction:
    """The correction for few PSUs, for any combination c of some totals.

    For several domains, each matrix is a stack with one for each.

    Attributes
    ----------
    expected, retained
        Their variance under the working model: the part that the design could see, and the part
        that the fit leaves it to see.
    satterthwaite_forms
        A stack of matrices S. The sum of (c′Sc / c′ retained c)² is 1/df by Satterthwaite's
        approximation, if the PSUs' residual totals are taken to be independent.
    observed_forms, observed_total
        A stack D and a matrix T. The sum of (c′Dc / c′Tc)² says how far a few PSUs were seen to
        hold the variance of c, and is the K of `observed`. The stack is empty if no two rows share
        a PSU.
    skew_basis, skew_forms
        Their third moments under the working model, as in `skewness.ThirdMoments`.
    df
        The design's degrees of freedom.
    """

    expected: Floats
    retained: Floats
    satterthwaite_forms: Floats
    observed_forms: Floats
    observed_total: Floats
    skew_basis: Floats
    skew_forms: Floats
    df: int

    def few_psus(self, gradients: Floats) -> tuple[Floats, Floats]:
        """Give the factor by which each sampling variance falls short, and its degrees of freedom.

        A mean over k equal PSUs has k − 1 degrees of freedom however large the design, and its
        sandwich misses a share 1/k of the variance. This extends both to any quantity.
        """
        expected, retained = (quadratic(gradients, m) for m in (self.expected, self.retained))
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.clip(np.nan_to_num(retained / expected, nan=1), LEAST_RETAINED, 1)
            # The residuals' dependence costs as large a share of the degrees of freedom.
            noise = _summed_squares(gradients, self.satterthwaite_forms)
            df = np.clip(np.nan_to_num(share * retained**2 / noise, nan=np.inf), 1, max(self.df, 1))
            if len(self.observed_forms):
                # A variance that is small by chance is no sign that a few PSUs hold it.
                total = np.maximum(quadratic(gradients, self.observed_total), retained)
                df = observed_df(_summed_squares(gradients, self.observed_forms) / total**2, df)
        return 1 / share, df

    def hidden(self) -> float:
        """Give the trace of the variance that even the largest factor leaves out."""
        floor = (1e-10 * np.trace(self.expected) + 1e-300) * np.eye(len(self.expected))
        shares, axes = eigh(self.retained + floor, self.expected + floor)
        lacking = np.clip(1 - shares / LEAST_RETAINED, 0, 1)
        return float(lacking @ np.sum((self.expected @ axes) ** 2, axis=0))

    def skewness(self, gradients: Floats) -> Floats:
        """Give the skewness of each sampling error, as far as an interval is to follow it."""
        return skewness(gradients, ThirdMoments(self.skew_basis, self.skew_forms), self.expected)


def corrected(variance: Floats, expected: Floats, retained: Floats) -> Floats:
    """Stretch a variance by the ratio of the expected to the retained, along its own axes.

    This is the correction for bias: in one dimension, variance × expected / retained. The axes are
    the variance's eigenvectors relative to `expected`. Stretched along any others, a direction in
    which the variance is tiny would take on some of that of the rest.
    """
    sizes, axes = eigh(variance, expected)
    shares = np.clip(quadratic(axes.T, retained), LEAST_RETAINED, 1)
    return (expected @ axes * (sizes / shares)) @ (expected @ axes).T


def _summed_squares(gradients: Floats, forms: Floats) -> Floats:
    """Give Σ (c′Sc)² over a stack of matrices S, for each row c."""
    count, size = gradients.shape[-2:]
    if len(forms) < _MANY_FORMS or count < _MANY_QUANTITIES:
        return np.sum(np.vecdot(gradients @ forms, gradients) ** 2, axis=0)
    # Each c′Sc is also linear in the products of c's entries, which are half as many as S's.
    first, second = np.triu_indices(size)
    flat, starts = (
        forms[:, first, second] * (2 - (first == second)),
        np.flatnonzero(first == second),
    )
    sums, blocks = np.empty(count), row_blocks(count, len(first), least=4 * _MANY_QUANTITIES)
    room = np.empty((len(first), min(blocks[0].stop, count)))
    for block in blocks:
        columns = np.ascontiguousarray(gradients[block].T)
        products = room[:, : columns.shape[1]]
        for k, start in enumerate(starts):
            np.multiply(columns[k], columns[k:], out=products[start : start + size - k])
        parts = products.T @ flat.T
        sums[block] = np.vecdot(parts, parts)
    return sums
