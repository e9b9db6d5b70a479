"""The one step from an estimate's influence and a design to its adjusted posterior.

The covariance is Binder's sandwich, H⁻¹ J H⁻¹, where J is the design's variance of the weighted
score total, with the priors' own share added. `design_sandwich` takes four steps:

1. Find J, and fit the working model of `working` to it (`_ScoreVariance`).
2. Blend the two into the variance that priors are weighed against, the methods page's W.
3. Combine the likelihood and the priors under W, and let the model refine that closed form.
4. Store the result in the whitened coordinates of `Sandwich`.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import orth

from svybayes.adjust.combine import combine
from svybayes.adjust.domains import Domains
from svybayes.adjust.influence import Influence
from svybayes.adjust.points import HEAVIEST_TAILS, Points
from svybayes.adjust.quantities import Quantities
from svybayes.adjust.refinement import ClosedForm, Refined
from svybayes.adjust.sandwich import MAX_UNSUPPORTED_SHARE, Sandwich, Unsupported
from svybayes.adjust.weighing import lost_by_holding, weighing_variance
from svybayes.adjust.working import WorkingVariance, fit_working_variance
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import inverse_root, power, quadratic, symmetric
from svybayes.numerics.scaled_rows import ScaledRows
from svybayes.survey import Design

_CHANCE = 2.0  # over √n, about the largest that the log of a mean of n squares errs by
_NO_RESIDUAL = 1e-4  # a share of a direction's variance, when its residuals keep next to none
_MAX_WEAK_SHARE = 0.9  # of a quantity's variance, in directions whose residuals keep only a little


def score_variance(scores: Floats | ScaledRows, design: Design, rows: Ints) -> Floats:
    """Give J, the design's variance of the scores' total under weights that average 1."""
    return design.total_variance(scores, rows) / design.weights[rows].mean() ** 2


@dataclass(frozen=True, eq=False)
class _ScoreVariance:
    """The variance of the score total, by its sources.

    Attributes
    ----------
    design, df
        J, and its degrees of freedom.
    working
        The working model that was fitted to J.
    steadied
        The factor by which the working variance is weighed against a prior.
    unseen
        What J lacks where the fit leaves no residual to vary.
    extra
        Any variance that is not the design's, such as that between domains' effects.
    """

    design: Floats
    df: int
    working: WorkingVariance
    steadied: float
    unseen: Floats
    extra: Floats

    @classmethod
    def of(cls, influence: Influence, design: Design, rows: Ints) -> Self:
        expansion = influence.expansion
        df = design.degrees_of_freedom(rows) if influence.df is None else influence.df
        J = score_variance(influence.scores, design, rows)
        penalty = influence.fitted_curvature - expansion.curvature
        hidden = 0 * J if influence.hidden_variance is None else influence.hidden_variance
        seen, domain = (J + hidden)[None], Domains([rows])
        working = fit_working_variance(influence, penalty, seen, design, domain, df).alone()
        if influence.single_unit is not None:
            single = np.hstack([working.single_psu, influence.single_unit])
            working = replace(working, single_psu=single)
        extra = 0 * J if influence.extra_variance is None else influence.extra_variance
        steadied = 1.0 if expansion.is_flat else _steadying_factor(influence, working)
        working = _without_gain_where_separated(influence, working, max(steadied, 1))
        unseen = hidden + _unseen_variance(influence, working, J + hidden, max(steadied, 1))
        return cls(J, df, working, steadied, unseen, extra)

    @property
    def whole(self) -> Floats:
        """The whole variance, by the design: right on average, but noisy."""
        return self.design + self.unseen + self.extra

    def weighing(self, influence: Influence) -> Floats:
        """Give the variance that priors are weighed against."""
        units = min(float(self.working.effective_units), max(self.df, 1))
        steady = self.steadied * self.working.total + self.extra
        return weighing_variance(influence, self.whole, steady, self.df, units)


def _steadying_factor(influence: Influence, working: WorkingVariance) -> float:
    """Give the factor that takes out of the working variance what is not the design's doing.

    In a simple random sample W should be H, so that the posterior is the ordinary one. The working
    variance departs from H there for three reasons, and this undoes them.
    """
    # First, it makes up for the fitted coefficients, as RSS/(n − p) does. So will the exact
    # likelihood, by itself, and that must not be counted twice.
    count = influence.information.n_coefficients
    fitted = np.linalg.solve(influence.fitted_curvature, working.total)
    allowance = 1 + max(np.trace(fitted[:count, :count]), 0) / len(influence.scores)
    # Second, its scale is estimated. The part of that which chance could explain is removed.
    chance = _CHANCE / np.sqrt(working.effective_rows)
    # Third, priors that hold the fitted values leave residuals that are too small.
    restored = (1 if influence.held is None else influence.held.shortfall) / allowance
    return float(restored * np.exp(-np.clip(np.log(working.inflation * restored), -chance, chance)))


def design_sandwich(influence: Influence, design: Design, rows: Ints) -> Sandwich:
    """Form the sandwich of an estimate from some rows, with its priors weighed against it."""
    variance = _ScoreVariance.of(influence, design, rows)
    expansion = influence.expansion
    is_needed = influence.refine is not None or not expansion.is_flat
    weighing = variance.weighing(influence) if is_needed else expansion.curvature
    if influence.held is not None:
        lost = lost_by_holding(influence.held, variance.whole, weighing, variance.steadied)
        variance = replace(variance, unseen=variance.unseen + lost)
    refined = Refined(combine(expansion, weighing))
    if influence.refine is not None:
        closed = ClosedForm(refined.estimate, expansion, weighing, variance.whole, variance.df)
        refined = influence.refine(closed)
    return _whitened(refined, influence, variance)


def _whitened(refined: Refined, influence: Influence, variance: _ScoreVariance) -> Sandwich:
    """Put the estimate on the user's scale, and its variances in the sandwich's coordinates z."""
    estimate, expansion, working = refined.estimate, influence.expansion, variance.working
    slope = np.eye(len(estimate.mean)) if influence.slope is None else influence.slope
    shift = 0 if influence.shift is None else influence.shift
    curvature = influence.model_curvature
    root, natural_root = _roots(
        expansion.penalised_curvature if curvature is None else curvature, slope
    )
    whiten = np.linalg.inv(root)
    gain = whiten @ estimate.gain

    def of_z(of_score: Floats) -> Floats:
        return symmetric(gain @ of_score @ gain.T)

    def spanned(directions: Floats | None) -> Floats:
        return gain @ _parts_along(directions, working)[1]

    from_priors = symmetric(whiten @ estimate.prior_variance @ whiten.T)
    sandwich = Sandwich(
        centre=shift + slope @ estimate.mean,
        mode=shift + slope @ (expansion.centre if influence.mode is None else influence.mode),
        peak=shift + slope @ (estimate.mean if refined.peak is None else refined.peak),
        anchor=shift + slope @ expansion.centre,
        root=natural_root,
        gain=slope @ gain.T,
        sampling_variance=of_z(variance.design),
        other_variance=of_z(variance.unseen + variance.extra) + from_priors,
        expected=of_z(working.expected),
        retained=of_z(working.retained),
        satterthwaite_forms=of_z(working.satterthwaite_forms),
        observed_forms=of_z(working.observed_forms),
        observed_total=of_z(working.observed_total),
        skew_basis=gain @ working.skew_basis,
        skew_forms=working.skew_forms,
        unsupported={
            Unsupported.SEPARATION: spanned(influence.unidentified),
            Unsupported.SINGLE_PSU: gain @ _resting_on_one_psu(influence, working),
            Unsupported.NO_VARIATION: spanned(influence.constant),
        },
        df=variance.df,
        is_rough=refined.is_rough,
    )
    if refined.points is None:
        return sandwich
    return replace(sandwich, points=_for_few_psus(refined.points.mapped(whiten), sandwich))


def _for_few_psus(points: Points, sandwich: Sandwich) -> Points:
    """Give points the tails of the function of θ that is furthest from normal."""
    if points.departures is None:
        return points.with_tails(max(sandwich.df, HEAVIEST_TAILS))
    worst = points.departures[:, np.argmax(np.sum(points.departures**2, axis=0))]
    gradient = np.linalg.lstsq(points.covariance, worst)[0][None]
    df = float(Quantities.of(np.zeros(1), gradient, sandwich).effective_df[0])
    return points.with_tails(max(df, HEAVIEST_TAILS))


def _resting_on_one_psu(influence: Influence, working: WorkingVariance) -> Floats:
    """Give columns for the directions that rest on one PSU, scaled by how far that rules them out.

    Where the residuals keep none of the variance, as for a level that is in one PSU, the PSU stands
    for nothing but itself. Where they keep a little, it only outweighs the others. The working
    variance and its few degrees of freedom then serve, for all but a quantity that has little else.
    """
    directions, given = working.single_psu, influence.single_unit
    is_empty = quadratic(directions.T, working.retained) < _NO_RESIDUAL
    if given is not None:  # they come last
        is_empty[len(is_empty) - given.shape[1] :] = True
    empty, weak = (_parts_along(directions[:, each], working)[1] for each in (is_empty, ~is_empty))
    return np.hstack([empty, np.sqrt(MAX_UNSUPPORTED_SHARE / _MAX_WEAK_SHARE) * weak])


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


def _without_gain_where_separated(
    influence: Influence, working: WorkingVariance, steadied: float
) -> WorkingVariance:
    """Raise the working variance to that of independent rows, where the likelihood has no maximum.

    It is less wherever residuals were seen to be small, or strata to explain them. That says
    nothing of rows that have no residuals; and if none has any, it is not a measurement at all.
    """
    _, parts = _parts_along(influence.separated, working)
    lacking = max(1 / (float(working.inflation) * steadied) - 1, 0)
    return replace(working, total=working.total + lacking * parts @ parts.T)


def _unseen_variance(
    influence: Influence, working: WorkingVariance, J: Floats, factor: float
) -> Floats:
    """Give what raises J to a multiple of the working variance where no residual can vary."""
    spans = (influence.separated, influence.constant, working.single_psu)
    basis, parts = _parts_along(np.hstack([s for s in spans if s is not None]), working)
    if not parts.size:
        return 0 * J
    return parts @ power(factor * np.eye(basis.shape[1]) - basis.T @ J @ basis, 1) @ parts.T


def _roots(curvature: Floats, slope: Floats) -> tuple[Floats, Floats]:
    """Give a root of the inverse curvature that `slope` carries to a Cholesky factor, and that."""
    root = inverse_root(curvature)
    rotation, triangle = np.linalg.qr((slope @ root).T)
    signs = np.sign(np.diag(triangle))
    return root @ rotation * signs, triangle.T * signs
