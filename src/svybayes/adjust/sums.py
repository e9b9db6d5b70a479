"""The variance and degrees of freedom of a sum of errors, such as a difference of two estimates.

Each part of the sum is corrected for few PSUs by its own working model (see `working`). The sum
then has Satterthwaite's degrees of freedom. Parts in separate PSUs have independently noisy
variances, which gives Welch's rule. Parts spread alike over the same PSUs gain nothing from each
other. Between the two, it goes by how far their PSUs overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, orth
from scipy.sparse import coo_array, csr_array, hstack

from svybayes.adjust.sandwich import Sandwich
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import covariance_map, inverse_root, power, quadratic
from svybayes.survey import Design
from svybayes.survey.grouping import Matrix, add_rows, dense, distinct

_TINY = np.finfo(float).tiny


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """One source of the sampling error of some quantities.

    Attributes
    ----------
    design, rows, values, jacobian
        To first order, the error is ``jacobian`` times that of the rows' weighted total of values.
    replicates
        The quantities' deviations in each replicate, whose squares sum to their variance, if they
        were computed afresh in each.
    sandwich, gradients
        The sandwich that holds its working model, and the quantities' gradients by that one's z.
    small_sample_factor, df
        Its correction for few PSUs, if it has no sandwich; one for each quantity, if they are
        never taken `jointly`.
    sample
        Parts from independent samples have different numbers.
    """

    design: Design
    rows: Ints
    values: Matrix
    jacobian: Floats
    replicates: Floats | None = None
    sandwich: Sandwich | None = None
    gradients: Floats | None = None
    small_sample_factor: Floats | float = 1.0
    df: Floats | float = np.inf
    sample: int = 0

    @cached_property
    def covariance(self) -> Floats:
        """The design's covariance of this part alone."""
        if self.replicates is not None:
            return self.replicates.T @ self.replicates
        return self.jacobian @ self.design.total_variance(self.values, self.rows) @ self.jacobian.T

    @property
    def deviations(self) -> Floats:
        """A root of `covariance`, whose rows line up with those of any part in the same sample."""
        if self.replicates is not None:
            return self.replicates
        return self.design.variance_root(self.values, self.rows) @ self.jacobian.T

    @property
    def steady_variance(self) -> Floats:
        """Each variance under the working model, which is less noisy than the design's."""
        if self.sandwich is None or self.gradients is None:
            return self.small_sample_factor * np.diag(self.covariance)
        return quadratic(self.gradients, self.sandwich.expected)

    @property
    def skewness(self) -> Floats:
        """The skewness of each error, which only a working model can tell."""
        if self.sandwich is None or self.gradients is None:
            return np.zeros(len(self.jacobian))
        return self.sandwich.skewness(self.gradients)

    def few_psus(self) -> tuple[Floats, Floats]:
        """Give the factor by which each variance falls short, and its degrees of freedom."""
        if self.sandwich is None or self.gradients is None:
            ones = np.ones(len(self.jacobian))
            return self.small_sample_factor * ones, np.maximum(self.df, 1) * ones
        return self.sandwich.few_psus(self.gradients)

    def jointly(self) -> tuple[Floats, Floats, float]:
        """Give roots of its covariance before and after the correction, and the latter's df."""
        if self.sandwich is None or self.gradients is None:
            axes = orth(self.jacobian)
            root = axes @ power(axes.T @ self.covariance @ axes, 0.5)
            return root, root * np.sqrt(self.small_sample_factor), max(float(self.df), 1)
        # The quantities may say less of this part than they are many, so take a basis of them.
        basis = orth(self.gradients.T).T
        corrected, df = self.sandwich.jointly(basis)
        plain, loadings = basis @ self.sandwich.covariance @ basis.T, self.gradients @ basis.T
        return loadings @ power(plain, 0.5), loadings @ power(corrected, 0.5), df


def design_covariance(parts: Sequence[Part]) -> Floats:
    """Give the design's covariance of the sum of some parts."""
    return np.sum([_in_one_sample(each) for each in _by_sample(parts)], axis=0)


def few_psus(parts: Sequence[Part]) -> tuple[Floats, Floats]:
    """Give the factor by which the variance of each sum falls short, and its degrees of freedom."""
    if len(parts) == 1:
        return parts[0].few_psus()
    factors, dfs = np.array([part.few_psus() for part in parts]).swapaxes(0, 1)
    variances = np.array([np.diag(part.covariance) for part in parts]) + _TINY
    factor = np.sum(factors * variances, axis=0) / variances.sum(axis=0)
    # A part in few PSUs may show almost no variance by chance, and its noise must count even so.
    steady = np.array([part.steady_variance for part in parts]) + _TINY
    noise = steady / steady.sum(axis=0) / np.sqrt(dfs)
    overlaps = _overlaps(parts, as_one=False)
    with np.errstate(divide="ignore"):
        return factor, np.maximum(1 / np.einsum("aq,qab,bq->q", noise, overlaps, noise), 1)


def skewness(parts: Sequence[Part]) -> Floats:
    """Give the skewness of each sum, as if the parts were independent."""
    own = np.array([part.skewness for part in parts])
    if len(parts) == 1 or not own.any():
        return own[0]
    steady = np.array([part.steady_variance for part in parts]) + _TINY
    return np.sum(own * (steady / steady.sum(axis=0)) ** 1.5, axis=0)


def jointly(parts: Sequence[Part], covariance: Floats) -> tuple[Floats, float]:
    """Correct the covariance of some sums, and give the df of a Wishart as noisy as it.

    For independent parts these are Nel and van der Merwe's degrees of freedom.
    """
    plain, corrected, dfs = zip(*(part.jointly() for part in parts), strict=True)
    before, after = np.hstack(plain), np.hstack(corrected)
    stretch = covariance_map(before @ before.T, after @ after.T)
    # In coordinates where the parts' covariances B add up to the identity, the noise that two of
    # them share goes with tr(B) tr(B′) + tr(B B′).
    whitened = inverse_root(after @ after.T).T @ after
    owners = block_diag(*(np.ones((root.shape[1], 1)) for root in corrected))
    traces = np.sum(whitened**2, axis=0) @ owners
    shared = np.outer(traces, traces) + owners.T @ (whitened.T @ whitened) ** 2 @ owners
    count, scales = len(covariance), 1 / np.sqrt(dfs)
    noise = scales @ (shared * _overlaps(parts, as_one=count > 1)[0]) @ scales
    return stretch @ covariance @ stretch.T, float(count * (count + 1) / max(noise, _TINY))


def _by_sample(parts: Sequence[Part]) -> list[list[Part]]:
    return [[p for p in parts if p.sample == k] for k in {part.sample for part in parts}]


def _in_one_sample(parts: Sequence[Part]) -> Floats:
    first = parts[0]
    if len(parts) == 1:
        return first.covariance
    if all(part.design is first.design and part.replicates is None for part in parts):
        return _side_by_side(parts).covariance  # this never holds a number for each PSU and sum
    total = np.zeros((0, len(first.jacobian)))
    for root in (part.deviations for part in parts):
        # A second phase of sampling adds rows, which the other designs lack.
        shorter, total = sorted((total, root.copy()), key=len)
        total[: len(shorter)] += shorter
    return total.T @ total


def _side_by_side(parts: Sequence[Part]) -> Part:
    """Make one part of several that have the same design."""
    design, jacobian = parts[0].design, np.hstack([part.jacobian for part in parts])
    if all(part.rows is parts[0].rows and isinstance(part.values, np.ndarray) for part in parts):
        values = np.hstack([dense(part.values) for part in parts])
        return Part(design=design, rows=parts[0].rows, values=values, jacobian=jacobian)
    rows = _all_rows(parts)
    spread = [_placed(part.values, np.searchsorted(rows, part.rows), len(rows)) for part in parts]
    return Part(design=design, rows=rows, values=hstack(spread, format="csr"), jacobian=jacobian)


def _placed(values: Matrix, places: Ints, count: int) -> csr_array:
    """Put the rows of a matrix at some places among `count` rows of zeros."""
    entries = coo_array(values)
    return csr_array((entries.data, (places[entries.row], entries.col)), (count, values.shape[1]))


def _all_rows(parts: Sequence[Part]) -> Ints:
    return distinct(np.concatenate([part.rows for part in parts]), len(parts[0].design.weights))


def _overlaps(parts: Sequence[Part], as_one: bool) -> Floats:
    """Give the cosines between the parts' variances by PSU, for each quantity or all as one."""
    count, every = 1 if as_one else len(parts[0].jacobian), range(len(parts))
    cosines = np.zeros((count, len(parts), len(parts)))
    for together in (each for each in _by_sample(parts) if len(each) > 1):
        design, places = together[0].design, [parts.index(part) for part in together]
        rows, unit = _all_rows(together), np.zeros(len(design.weights), dtype=np.intp)
        unit[rows] = design.variance_units(rows) + 1
        shares = np.stack([_by_unit(part, unit, as_one).T for part in together], axis=1)
        shares /= np.maximum(np.linalg.norm(shares, axis=2, keepdims=True), _TINY)
        cosines[np.ix_(range(count), places, places)] = shares @ shares.mT
    cosines[:, every, every] = 1
    return cosines


def _by_unit(part: Part, unit: Ints, as_one: bool) -> Floats:
    """Sum the rows' squared influences by unit, which is steadier than squaring the units' sums."""
    if as_one:
        squares = (part.values**2).dot(np.sum(part.jacobian**2, axis=0)[:, None])
    else:
        squares = part.values.dot(part.jacobian.T) ** 2
    units, count, weights = unit[part.rows], int(unit.max()) + 1, part.design.weights[part.rows]
    totals = dense(add_rows(squares, units, count, weights**2))
    if (unknown := ~totals.any(axis=0)).any():  # a statistic that is known only by its replicates
        totals[:, unknown] = np.bincount(units, weights**2, count)[:, None]
    return np.asarray(totals / np.maximum(totals.max(axis=0), _TINY))
