"""The standardised scale on which a model is fitted.

The unpenalised columns are made orthonormal under the weights, and an outcome with units is
centred and scaled. Priors, numerics and results are then the same whatever the units, origins
or coding of the variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.models.coding import Products
from svybayes.models.families import Family
from svybayes.models.predictors import ModelMatrix
from svybayes.numerics.arrays import Bools, Floats
from svybayes.numerics.blocks import block_diagonal, row_blocks
from svybayes.numerics.matrices import weighted_product

# A column is collinear when this share of its length, or less, is left unexplained.
_COLLINEAR = 1e-9
_WELL_APART = 1e-6
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Standardised:
    """The way back from the standardised scale.

    Attributes
    ----------
    baseline
        The standardised coefficients at which no term matters.
    unit
        The size of one standardised unit of the outcome.
    shift, slope
        θ on the user's scale is ``shift + slope @ θ``.
    """

    baseline: Floats
    unit: float
    shift: Floats
    slope: Floats

    def to_natural(self, theta: Floats) -> Floats:
        """Map standardised parameters, in the last axis, to the user's scale."""
        return self.shift + theta @ self.slope.T


def standardise(
    matrices: Sequence[ModelMatrix],
    y: Floats,
    weights: Floats,
    family: Family,
    centres: Floats | None = None,
) -> tuple[Standardised, tuple[Floats, ...], Floats, Floats]:
    """Give the scale, and on it each predictor's matrix, the outcome and the offsets.

    A coefficient with a number in `centres` keeps an axis of its own, whose origin is that number.
    """
    share, distinct = weights / weights.sum(), {}
    ends = np.cumsum([len(matrix.names) for matrix in matrices])
    centres = np.full(ends[-1], np.nan) if centres is None else centres
    origin, kept = np.where(np.isnan(centres), 0, centres), np.split(~np.isnan(centres), ends[:-1])
    for key, matrix in {id(matrix): matrix for matrix in matrices}.items():
        apart = np.any([k for k, m in zip(kept, matrices, strict=True) if m is matrix], axis=0)
        free = ~matrix.penalised.any(axis=0) & ~apart
        to_natural = np.eye(len(free))
        if not free.any() and family.has_intercept:
            raise InputError("A t or shrinkage prior on every term needs an intercept beside them.")
        names = np.array(matrix.names)[free].tolist()
        columns = matrix.columns if free.all() else matrix.values[:, free]
        if free.any():
            to_natural[np.ix_(free, free)] = orthonormaliser(columns, names, share)
        if apart.any():
            _set_apart(to_natural, matrix.values, free, apart, share)
        X, means = _mapped(matrix.columns if free.all() else matrix.values, to_natural, share)
        # The last holds the coefficients that come closest to a column of 1s.
        distinct[key] = X, to_natural, np.where(free, means, 0)
    Xs, maps, constants = zip(*(distinct[id(matrix)] for matrix in matrices), strict=True)

    offset = np.column_stack([matrix.offset for matrix in matrices])
    if origin.any():
        if len(matrices) > 1:
            raise InputError(f"In the {family.name} family, centre a StudentT prior at 0.")
        offset = offset + (matrix.values @ origin)[:, None]
    origin = np.append(origin, np.zeros(family.n_auxiliary))
    levels = family.baseline(y, offset[:, 0], weights)
    if family.own_label:
        levels[1:] -= share @ offset[:, 1:]
    baseline = np.concatenate([a * b for a, b in zip(levels, constants, strict=True)])
    slope = block_diagonal(*maps, np.eye(family.n_auxiliary))
    if not family.in_outcome_units:
        return Standardised(baseline, 1.0, origin, slope), Xs, y, offset

    centred = y - offset[:, 0] - X @ baseline
    unit = family.unit(centred, share)
    residuals = centred - X @ np.where(free, (share * centred) @ X, 0)
    if np.sqrt(share @ residuals**2) <= 1e-6 * unit:
        raise InputError(
            "The predictors determine the outcome exactly, so its uncertainty is not estimable. "
            "Remove any term that is derived from the outcome, or use more rows."
        )
    shift = np.append(to_natural @ baseline, np.full(family.n_auxiliary, np.log(unit)))
    slope[:, : len(free)] *= unit
    return Standardised(0 * baseline, unit, origin + shift, slope), Xs, centred / unit, 0 * offset


def _mapped(columns: Products | Floats, T: Floats, share: Floats) -> tuple[Floats, Floats]:
    """Multiply some columns by T, and give the new columns' means."""
    X, means = np.empty((len(share), len(T))), np.zeros(len(T))
    for rows in row_blocks(len(X), len(T), least=_ROWS_AT_ONCE):
        means += share[rows] @ np.matmul(columns[rows], T, out=X[rows])
    return X, means


def _set_apart(to_natural: Floats, X: Floats, free: Bools, apart: Bools, share: Floats) -> None:
    """Scale some columns, and take out of all but indicators what the free ones explain.

    An indicator is left whole, so that the others' default prior does not bound a heavy tail.
    """
    own = X[:, apart]
    sds = np.sqrt(share @ (own - share @ own) ** 2)
    is_indicator = np.isin(own, (0, 1)).all(axis=0)
    units = 1 / np.where(is_indicator | (np.ptp(own, axis=0) == 0), 1, 2 * sds)
    T = to_natural[np.ix_(free, free)]
    to_natural[np.ix_(free, apart)] = (
        -T @ (T.T @ ((X[:, free].T * share) @ own)) * units * ~is_indicator
    )
    to_natural[apart, apart] = units


def orthonormaliser(columns: Products | Floats, names: list[str], share: Floats) -> Floats:
    """Return the matrix T that makes some columns orthonormal under the weights `share`."""
    if len(share) <= len(names):
        raise InputError(
            f"The model has {len(names)} coefficients and only {len(share)} rows, so it is not "
            "estimable. Simplify it, or widen the domain."
        )
    R = _triangle(columns, len(names), share)
    lengths = np.linalg.norm(R, axis=0)
    dependent = np.abs(np.diag(R)) <= _COLLINEAR * lengths
    if dependent.any():
        j = int(dependent.argmax())
        parts = np.abs(solve_triangular(R[:j, :j], R[:j, j])) * lengths[:j]
        partners = [names[i] for i in np.flatnonzero(parts > 1e-6 * lengths[j])]
        if not lengths[j] and ":" in names[j]:
            raise InputError(
                f"No row of the fit has the combination {names[j]!r}, so it is not estimable. "
                "Merge levels, leave that level out with a domain, or drop the interaction."
            )
        if partners in ([], ["Intercept"]):
            raise InputError(
                f"The term {names[j]!r} is the same in every row of the fit, so it is collinear "
                "with the intercept. Remove it, merge empty levels, or widen the domain."
            )
        raise InputError(
            f"The term {names[j]!r} is collinear with {listed(partners)} in the rows of the fit, "
            "so their effects cannot be told apart. Remove one of them from the formula."
        )
    return np.linalg.inv(R * np.sign(np.diag(R))[:, None])


def _triangle(X: Products | Floats, width: int, share: Floats) -> Floats:
    """Give the R with R′R = X′ diag(share) X."""
    blocks, gram = row_blocks(len(share), width, least=_ROWS_AT_ONCE), np.zeros((width, width))
    for rows in blocks:
        block = X[rows]
        gram += weighted_product(block, block, share[rows])
    lengths = np.sqrt(np.maximum(np.diag(gram), np.finfo(float).tiny))
    if np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0] > _WELL_APART:
        return np.linalg.cholesky(gram).T
    R = gram[:0]  # QR is several times slower, but keeps twice the digits
    for rows in blocks:  # the triangle of the earlier rows stands in for them
        R = np.linalg.qr(np.vstack([R, X[rows] * np.sqrt(share[rows, None])]), mode="r")
    return R
