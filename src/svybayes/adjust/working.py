"""A working model of how each PSU's score total varies, fitted to the design's own variance.

The design's variance J is right on average but noisy: its rank is at most the degrees of freedom.
The working model gives PSU g the variance M_g = φ Σ wᵢ² Hᵢ + ρ z_g z_g′, for independent rows and
an effect that they share. It is steady enough to weigh a penalty against. It also says how much of
any quantity's variance J misses because the fit has used those PSUs, and how noisy the rest is.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from svybayes.adjust.influence import Influence, Information
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import inverse_root, power, quadratic, symmetric, transport
from svybayes.survey import Design
from svybayes.survey.grouping import add_rows, dense

LEAST_RETAINED = 0.1
"""A direction rests on one PSU when the residuals keep less than this share of its variance."""

_MAX_GROUPS, _MIN_GROUPS = 128, 32
_STACK = 8_000_000  # numbers in one matrix for each group
_ROWS_AT_ONCE = 8192
_FEW_NUMBERS = 500_000  # numbers in one matrix for each row
_GOLDEN = (5**0.5 - 1) / 2
_RIDGE, _SMALL = 1e-10, 1e-4
_NEGLIGIBLE = 0.002  # of 1/df, which moves a t quantile by a thousandth


@dataclass(frozen=True, eq=False)
class WorkingVariance:
    """What the working model says of the score total.

    Attributes
    ----------
    total
        Its variance: of full rank wherever there is information.
    expected, retained
        The part of that which the design could see, and the part which the fit leaves it to see.
    unevenness
        A stack of matrices S. For a combination c, the sum of (c′Sc / c′ retained c)² is 1/df by
        Satterthwaite's approximation, if the PSUs' residual totals are taken to be independent.
    information
        The rows' total information.
    single_psu
        Columns that span the combinations which rest on one PSU, each of unit variance.
    """

    total: Floats
    expected: Floats
    retained: Floats
    unevenness: Floats
    information: Floats
    single_psu: Floats

    def corrected(self, variance: Floats) -> Floats:
        """Stretch the design's variance by what the fit hides of it."""
        return corrected(
            variance, self.expected + _SMALL * self.total, self.retained + _SMALL * self.total
        )


def corrected(variance: Floats, expected: Floats, retained: Floats) -> Floats:
    """Stretch a variance by the ratio of the expected to the retained, along its own axes.

    Along any others, a direction in which it is tiny would take on some of the rest.
    """
    sizes, axes = eigh(variance, expected)
    shares = np.clip(quadratic(axes.T, retained), LEAST_RETAINED, 1)
    return (expected @ axes * (sizes / shares)) @ (expected @ axes).T


def fit_working_variance(
    influence: Influence, held: Floats, J: Floats, design: Design, rows: Ints, df: int
) -> WorkingVariance:
    """Fit the working model, given J and the curvature `held` of any penalty in the estimate."""
    information, size = influence.information, len(J)
    lead = information.n_coefficients
    weights = design.weights[rows] / design.weights[rows].mean()
    # Each row's squared score: as it is, and beside the curvature, which shows up a rare level.
    scales = np.stack([np.ones(lead), 1 / np.diag(influence.expansion.curvature + held)[:lead]])
    blocks = np.split(influence.scores[:, :lead], range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    squares, leverages = weights**2 * np.hstack([scales @ np.square(each).T for each in blocks])
    groups = _Groups.of(design, rows, leverages, size, df)
    H, by_row, by_psu = groups.sums(information)

    total = H.sum(axis=0)
    floor = _RIDGE * np.trace(total) / size * np.eye(size) + np.finfo(float).tiny
    bread = np.linalg.inv(total + held + floor)
    shares = np.diag(groups.Q)
    pulls = np.tensordot(groups.Q, H, 1) @ bread

    def moments(M: Floats) -> tuple[Floats, Floats]:
        """Give Σ Q_gk Cov(s_g, s_k) for the PSUs' totals s, before and after fitting θ."""
        before = np.tensordot(shares, M, 1)
        cross = _summed_products(pulls, M * shares[:, None, None])
        return before, symmetric(before - 2 * cross + _summed_products(pulls @ before @ bread, H))

    # φ comes from the rows alone. With few coefficients, J could not tell it from ρ.
    phi = max(float(squares.sum() / np.trace(by_row.sum(axis=0)[:lead, :lead])), _RIDGE)
    M, (expected, retained) = phi * by_row, moments(phi * by_row)
    own = np.s_[:lead, :lead]
    if by_psu is not None:
        shared, kept = moments(by_psu)
        rho = phi * float(np.trace(by_row.sum(axis=0)[own]) / np.trace(by_psu.sum(axis=0)[own]))
        for _ in range(4):  # the quasi-likelihood equation of a Wishart J
            W = np.linalg.inv((expected + rho * shared + phi * floor)[own])
            W = W @ kept[own] @ W
            excess, scale = float(np.vdot(W, (J - retained)[own])), float(np.vdot(W, kept[own]))
            rho = excess / scale if excess > 0 and scale > 0 else 0.0
        M, expected, retained = M + rho * by_psu, expected + rho * shared, retained + rho * kept
    # A last factor takes up what strata, calibration and large sampling fractions gain.
    W = np.linalg.inv((expected + phi * floor)[own])
    seen = float(np.vdot(W, retained[own]))
    kappa = max(float(np.vdot(W, J[own]) / seen), _RIDGE) if seen > LEAST_RETAINED else 1.0

    floor, lonely = phi * floor, np.tensordot(groups.lonely, M, 1)
    whole = expected + lonely + floor
    left, directions = eigh(retained + floor, whole)
    # Each group's variance once θ is fitted, scaled to add up to what the design sees of them.
    hats = H @ bread
    residual = M + hats @ (expected @ hats.mT - 2 * M * shares[:, None, None])
    match = transport(
        symmetric(np.tensordot(shares, residual, 1)) + _SMALL * whole, retained + _SMALL * whole
    )
    residual = match @ symmetric(residual) @ match.T
    return WorkingVariance(
        total=kappa * whole,
        expected=kappa * expected,
        retained=kappa * retained,
        unevenness=kappa * _compressed(residual, groups.noise, whole),
        information=total + floor / phi,
        single_psu=directions[:, left < LEAST_RETAINED] / np.sqrt(kappa),
    )


@dataclass(frozen=True, eq=False)
class _Groups:
    """The design's independent units; or, if they are many, a bounded number of groups of them.

    Attributes
    ----------
    units, group
        Each row's unit, and each unit's group.
    Q, noise
        The design's variance of group totals s is s′Qs. If they are independent with variances d,
        its own variance is 2 d′ noise d.
    lonely
        Marks the group of rows that were sampled, but that add nothing to the design's variance.
    """

    units: Ints
    group: Ints
    Q: Floats
    noise: Floats
    lonely: Floats

    @classmethod
    def of(cls, design: Design, rows: Ints, leverages: Floats, size: int, df: int) -> "_Groups":
        labels = design.variance_units(rows) + 1  # 0 for the rows that add no variance
        present = np.bincount(labels, minlength=1) > 0
        present[0] = True
        units, count = (np.cumsum(present) - 1)[labels], int(present.sum()) - 1
        most = int(np.clip(_STACK // size**2, _MIN_GROUPS, _MAX_GROUPS))
        if count <= most:
            sizes = np.bincount(units, design.weights[rows])
            shares = csr_array((1 / sizes[units], (np.arange(len(rows)), units)))
            Q = design.total_variance(shares[:, 1:], rows)
            group, noise = np.arange(count + 1), Q**2
        else:
            # Units that weigh most are dealt first, so that no two of them share a group.
            weigh = np.bincount(units, leverages)[1:]
            first = np.argpartition(-weigh, min(16 * most, count - 1))[: 16 * most]
            group, rest = np.empty(count, dtype=np.intp), np.delete(np.arange(count), first)
            group[rest] = rest * _GOLDEN % 1 * most  # even, however the rows are sorted
            group[first[np.argsort(-weigh[first], kind="stable")]] = np.arange(len(first)) % most
            group, centring = np.append(0, 1 + group), np.eye(most) - 1 / most
            Q = centring * most / (most - 1)
            df = int(np.clip(df, 1, count - 1))
            noise = min(count / df, 2) * centring + 1 / df
        # A take-all stratum truly has no variance. Replicates do not show which rows are in one.
        passed_over = design.settings()["lonely_psu"] not in ("fail", "adjust")
        lonely = passed_over or design.multipliers is not None
        return cls(
            units, group, np.pad(Q, (1, 0)), np.pad(noise, (1, 0)), np.eye(len(Q) + 1)[0] * lonely
        )

    def sums(self, information: Information) -> tuple[Floats, Floats, Floats | None]:
        """Give each group's Σ wᵢ Hᵢ, Σ wᵢ² Hᵢ and, if any rows share a unit, Σ z z′."""
        size = information.runs[-1].stop
        count, groups = len(self.Q), self.group[self.units]
        totals = np.zeros((2, count, size, size))
        # A loop over the groups would take most of a small problem's time.
        if small := len(groups) * size**2 <= _FEW_NUMBERS:
            rows = information.of_each_row().reshape(len(groups), -1)
            for total, weights in zip(
                totals, (information.weights, information.weights**2), strict=True
            ):
                total[:] = dense(add_rows(rows, groups, count, weights)).reshape(total.shape)
        else:
            for g, own in enumerate(_members(groups, count)):
                for start in range(0, len(own), _ROWS_AT_ONCE):
                    totals[:, g] += information.totals(own[start : start + _ROWS_AT_ONCE])
        totals = information.completed(totals, groups)
        if not information.n_linear or len(self.group) - 1 == np.count_nonzero(self.units):
            return totals[0], totals[1], None
        shared, shifts = np.zeros_like(totals[0]), information.shifts(self.units)
        if small:
            np.add.at(shared, self.group, sum(z[:, :, None] * z[:, None] for z in shifts))
        else:
            for g, units in enumerate(_members(self.group, count)):
                shared[g] = sum(z[units].T @ z[units] for z in shifts)
        return totals[0], totals[1], shared


def _members(groups: Ints, count: int) -> list[Ints]:
    order = np.argsort(groups.astype(np.uint8), kind="stable")  # a radix sort
    return np.split(order, np.cumsum(np.bincount(groups, minlength=count))[:-1])


def _summed_products(left: Floats, right: Floats) -> Floats:
    return np.tensordot(left, right, ([0, 2], [0, 1]))


def _compressed(M: Floats, noise: Floats, whole: Floats) -> Floats:
    """Give the fewest S with Σ (c′Sc)² = d′ noise d, where d_g = c′ M_g c.

    They mix the groups, so a saved fit shows no one PSU's rows.
    """
    root = inverse_root(whole)
    flat = (root.T @ M @ root).reshape(len(M), -1)
    # Both products have the same eigenvalues, and the first is tiny for a mean.
    half = None if whole.size < len(M) else power(noise, 0.5)
    product = flat.T @ noise @ flat if half is None else half @ (flat @ flat.T) @ half
    values, vectors = np.linalg.eigh(product)
    kept = np.cumsum(values) > _NEGLIGIBLE
    kept[-1] = True
    if half is not None:
        return np.tensordot(vectors[:, kept].T @ half, M, 1)
    forms = (vectors * np.sqrt(np.maximum(values, 0)))[:, kept].T.reshape(-1, *whole.shape)
    return whole @ root @ forms @ root.T @ whole
