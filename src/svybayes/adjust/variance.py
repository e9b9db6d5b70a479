"""The one step from an estimate's influence and a design to its adjusted posterior."""

from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from svybayes.adjust.combine import combine
from svybayes.adjust.draws import fixed_points
from svybayes.adjust.influence import Influence
from svybayes.adjust.sandwich import Sandwich, Unsupported
from svybayes.adjust.skew import SCORES, expansion_for, profiled, with_marginals
from svybayes.adjust.working import WorkingVariance, fit_working_variance
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import inverse_root, power, symmetric, transport
from svybayes.survey import Design


def score_variance(scores: Floats, design: Design, rows: Ints) -> Floats:
    """Give J, the design's variance of the scores' total under weights that average 1."""
    return design.total_variance(scores, rows) / design.weights[rows].mean() ** 2


def design_sandwich(influence: Influence, design: Design, rows: Ints) -> Sandwich:
    """Form the sandwich of an estimate from some rows, with its priors weighed against it."""
    expansion, size = influence.expansion, influence.scores.shape[1]
    df = design.degrees_of_freedom(rows) if influence.df is None else influence.df
    J = score_variance(influence.scores, design, rows)
    extra = 0 * J if influence.extra_variance is None else influence.extra_variance
    before = expansion.penalised_curvature
    working = fit_working_variance(influence, before - expansion.curvature, J, design, rows, df)
    if influence.single_unit is not None:
        working = replace(
            working, single_psu=np.hstack([working.single_psu, influence.single_unit])
        )
    steady, unseen = working.total + extra, _unseen_variance(influence, working, J)
    whole = working.corrected(J) + unseen + extra

    estimate = combine(expansion, whole, steady, df)
    exact, count = influence.exact, influence.information.n_coefficients
    if exact and (again := expansion_for(estimate, expansion, exact, steady, count)):
        # The design effects found at the likelihood's own maximum are kept at the new point.
        carry = transport(before, again.penalised_curvature)
        estimate = combine(again, carry @ whole @ carry.T, carry @ steady @ carry.T, df)
        estimate = replace(estimate, gain=estimate.gain @ carry)
    skewed, shapes = np.zeros((size, 0)), np.zeros((0, len(SCORES)))
    if exact and influence.skewed is not None and len(influence.skewed):
        regular = 0 if influence.separated is not None and influence.separated.size else count
        estimate, skewed, shapes = profiled(
            estimate, exact, influence.skewed, J + unseen, extra, working.information, regular
        )
    elif influence.marginals:
        estimate, skewed, shapes = with_marginals(estimate, influence.marginals, J + unseen + extra)

    slope = np.eye(size) if influence.slope is None else influence.slope
    shift = 0 if influence.shift is None else influence.shift
    curvature = before if influence.model_curvature is None else influence.model_curvature
    root, natural_root = _roots(curvature, slope)
    whiten = np.linalg.inv(root)
    gain = whiten @ estimate.gain

    def carried(variance: Floats) -> Floats:
        return symmetric(gain @ variance @ gain.T)

    def spanned(directions: Floats | None) -> Floats:
        return gain @ _parts_along(directions, working)[1]

    sandwich = Sandwich(
        centre=shift + slope @ estimate.mean,
        mode=shift + slope @ (expansion.centre if influence.mode is None else influence.mode),
        anchor=shift + slope @ expansion.centre,
        root=natural_root,
        gain=slope @ gain.T,
        sampling_variance=carried(J),
        other_variance=carried(unseen + extra)
        + symmetric(whiten @ estimate.prior_variance @ whiten.T),
        expected=carried(working.expected),
        retained=carried(working.retained),
        unevenness=carried(working.unevenness),
        unsupported={
            Unsupported.SEPARATION: spanned(influence.unidentified),
            Unsupported.SINGLE_PSU: spanned(working.single_psu),
            Unsupported.NO_VARIATION: spanned(influence.constant),
        },
        skewed=whiten @ skewed,
        shapes=shapes,
        df=df,
    )
    if influence.inversion is None:
        return sandwich
    linear = fixed_points(sandwich, influence.inversion.n_points)
    centre, exact_points = influence.inversion(estimate.mean, estimate.mean + linear @ root.T)
    points = np.stack([linear, (exact_points - centre) @ whiten.T])
    return replace(sandwich, centre=shift + slope @ centre, carried=points)


def _parts_along(directions: Floats | None, working: WorkingVariance) -> tuple[Floats, Floats]:
    """Give uncorrelated combinations of the score, of variance 1, that span some directions.

    The second array reads off how much of each any combination holds. What is left of it then
    draws on other rows.
    """
    if directions is None or not directions.size:
        return (np.zeros((len(working.total), 0)),) * 2
    root = np.linalg.cholesky(working.total).T
    stretched = root @ directions
    basis = np.linalg.solve(root, orth(stretched / np.linalg.norm(stretched, axis=0), rcond=1e-4))
    informed = working.information @ basis
    return basis, np.linalg.solve(basis.T @ informed, informed.T).T


def _unseen_variance(influence: Influence, working: WorkingVariance, J: Floats) -> Floats:
    """Give what raises J to the working variance wherever the fit leaves no residual to vary."""
    spans = (influence.separated, influence.constant, working.single_psu)
    basis, parts = _parts_along(np.hstack([s for s in spans if s is not None]), working)
    return parts @ power(np.eye(basis.shape[1]) - basis.T @ J @ basis, 1) @ parts.T


def _roots(curvature: Floats, slope: Floats) -> tuple[Floats, Floats]:
    """Give a root of the inverse curvature that `slope` carries to a Cholesky factor, and that."""
    root = inverse_root(curvature)
    rotation, triangle = np.linalg.qr((slope @ root).T)
    signs = np.sign(np.diag(triangle))
    return root @ rotation * signs, triangle.T * signs
