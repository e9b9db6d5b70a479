"""The posterior from one completed data set. A ``Fit`` has one, or one for each imputation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from svybayes.adjust import AdjustedDraws, Function, Quantities, Sandwich, draws, score_variance
from svybayes.adjust.points import HEAVIEST_TAILS, Points
from svybayes.adjust.shape import UNBOUNDED, Shape
from svybayes.errors import ConvergenceError, InputError, StanError, SvybayesError
from svybayes.errors.messages import listed
from svybayes.inference.sample import RowCounts, Sample
from svybayes.inference.settings import Adjustment
from svybayes.models import Model, Parameters
from svybayes.models.links import IDENTITY, Link
from svybayes.numerics.arrays import Bools, Floats


@dataclass(eq=False)
class PseudoDraws:
    """The pseudo-posterior's own draws of θ and their method, or a way to get them when needed."""

    source: tuple[Floats, str] | Callable[[], tuple[Floats, str]] | SvybayesError

    @property
    def failure(self) -> SvybayesError | None:
        """Why they cannot be had, if they cannot. Finding out samples them."""
        if callable(self.source):
            try:
                self.source = self.source()
            except (ConvergenceError, StanError) as error:
                self.source = error
        return self.source if isinstance(self.source, SvybayesError) else None

    def get(self) -> tuple[Floats, str]:
        """Give them, sampling the first time."""
        if failure := self.failure:
            raise failure
        assert isinstance(self.source, tuple)
        return self.source


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior:
    """The posterior of θ, on the user's scale, with all that is needed to interpret it.

    Attributes
    ----------
    n_draws, seed
        How many draws it has, and the seed of any random numbers that its answers need.
    sampled
        Whether the pseudo-posterior was sampled whatever the adjustment.
    attached
        The rows in the fit. They are never saved, so a loaded fit may have none.
    stored
        The adjusted draws, if they were saved or need the rows.
    """

    model: Parameters
    counts: RowCounts
    sandwich: Sandwich
    pseudo: PseudoDraws
    n_draws: int
    seed: int
    sampled: bool
    attached: Sample | None
    adjustment: Adjustment = "sandwich"
    stored: AdjustedDraws | None = None

    @property
    def regression(self) -> Model:
        """The model, for an answer that needs its formula."""
        if not isinstance(self.model, Model):
            raise InputError(
                "This needs a formula, and the fit is of a Stan program. Compute the quantity in "
                f"its generated quantities, or as a contrast of {listed(self.model.terms)}."
            )
        return self.model

    @property
    def sample(self) -> Sample:
        """The rows in the fit."""
        if self.attached is None:
            raise InputError(
                "This needs the rows of the sample, which a saved fit does not hold. "
                "Load it with its design: load(path, design)."
            )
        return self.attached

    @property
    def theta(self) -> Floats:
        """The pseudo-posterior's draws, chain after chain."""
        return self.pseudo.get()[0]

    @property
    def method(self) -> str:
        """How they were made."""
        return self.pseudo.get()[1]

    @property
    def made_by(self) -> str:
        """The method that made the numbers in its tables."""
        if self.adjustment != "sandwich":
            return self.method
        return "closed" if self.sandwich.points is None else self.sandwich.points.method

    @property
    def has_points(self) -> bool:
        """Whether its tables take their shapes from the sandwich's points."""
        return self.adjustment == "sandwich" and self.sandwich.points is not None

    @property
    def uses_sampler(self) -> bool:
        """Whether its tables draw on them."""
        return self.sampled or self.adjustment != "sandwich"

    @property
    def values_per_quantity(self) -> int:
        """About how many numbers `quantities` holds for each one."""
        points = self.sandwich.points
        count = 2 * len(self.sandwich.root) if points is None else 2 * len(points.plain)
        return max(count, self.n_draws * self.uses_sampler)

    @cached_property
    def adjusted(self) -> AdjustedDraws:
        """The draws under its adjustment."""
        if self.stored is not None:
            return self.stored
        if self.adjustment == "none":
            return AdjustedDraws.without_tails(self.theta)
        return draws.draw(self.sandwich, self.n_draws, np.random.default_rng(self.seed))

    def quantities(
        self,
        function: Function,
        link: Link = IDENTITY,
        *,
        with_draws: bool = False,
        exact: Function | None = None,
        used: Bools | None = None,
        bent: Floats | None = None,
    ) -> Quantities:
        """Evaluate a function of θ that is nearly linear on the link's scale, which it returns.

        If it only stands for an `exact` one, it gives the estimates and their variances, and
        that gives the shapes. It saves time to mark the entries of θ that are `used`.
        `bent` says how far each must follow `exact`, from 0 to 1, even where θ is normal.
        """
        exact = exact or function
        sandwich = self.sandwich
        basis = None if used is None or used.all() else np.linalg.qr(sandwich.root[used].T)[0]
        within = sandwich if basis is None else sandwich.along(basis)
        gradients = within.gradients(function)
        found = Quantities.of(function(sandwich.centre[None])[0], gradients, within, link)
        if self.uses_sampler:
            found = replace(found, unadjusted=exact(self.theta))
        if self.adjustment != "sandwich":
            return found.as_drawn(exact(self.adjusted.plain))
        if with_draws:
            plain, tailed = function(self.adjusted.plain), function(self.adjusted.tailed)
            found = replace(found, drawn=replace(self.adjusted, plain=plain, tailed=tailed))
        if sandwich.points is None and bent is None:
            return found
        gradients = gradients if basis is None else gradients @ basis.T
        shares = 0 * found.df if sandwich.points is None else sandwich.points.shares(gradients)
        shape = self._shape(exact, found, gradients, shares) if shares.any() else None
        if bent is not None and (rest := bent * (1 - shares)).any():
            normal = Points.normal(sandwich.covariance).with_tails(max(sandwich.df, HEAVIEST_TAILS))
            curves = self._shape(exact, found, gradients, rest, normal)
            shape = (
                curves if shape is None else Shape.summed([shape, curves], found.design_variance)
            )
        return replace(found, shape=shape)

    def curved(self, function: Function) -> Quantities:
        """Evaluate one smooth function of θ, however far from linear."""
        found, sandwich = self.quantities(function), self.sandwich
        gradients, variance = sandwich.gradients(function), found.design_variance
        share = 0.0 if sandwich.points is None else float(sandwich.points.shares(gradients)[0])
        if share == 1 or self.adjustment != "sandwich":
            return found
        # As far as θ is normal, many points of its closed form follow the function's curvature.
        z = draws.points_for(sandwich, gradients[0], found.variance[0], found.effective_df[0])
        errors = function(sandwich.restore(z)) - found.estimate
        shape = Shape.of_draws(errors, found.variance, found.effective_df[0])
        shape = shape.rescaled(variance)
        if not share:
            return replace(found, shape=shape)
        parts = [shape, self._shape(function, found, gradients, np.ones(1))]
        shares = np.array([1 - share, share])
        return replace(found, shape=Shape.averaged(parts, np.array([variance] * 2), shares))

    def moves(self) -> Floats:
        """Give how far each row moves z, for each unit of its weight."""
        return self.model.scores(self.sandwich.anchor, self.sample) @ self.sandwich.gain

    def matches_its_rows(self) -> bool:
        """Tell whether the attached rows are those that were fitted."""
        sample, saved = self.sample, self.sandwich.sampling_variance
        if len(sample.rows) != self.counts.used or sample.df < self.sandwich.df:
            return False
        if (near := self.model.is_near(self.sandwich, sample)) is not None:
            return near
        return np.allclose(
            score_variance(self.moves(), sample.design, sample.rows), saved, 1e-4, 1e-6
        )

    def readjusted(self, adjustment: Adjustment) -> Self:
        """Return the posterior under another adjustment."""
        if adjustment != "none":
            refuse_zero_df(self.sandwich.df, self.counts.used)
        if adjustment == self.adjustment:
            return self
        if adjustment != "half_sample":
            return replace(self, adjustment=adjustment, stored=None)
        self.model.check_half_samples()
        sample, sandwich, rng = self.sample, self.sandwich, np.random.default_rng(self.seed)
        scores = self.model.scores(sandwich.mode, sample) @ sandwich.root / sample.weights.mean()
        variance = sample.design.half_sample_variance(scores, sample.rows, rng)
        published = draws.rescale_as_published(self._draws_to_adjust(), sandwich, variance)
        return replace(self, adjustment=adjustment, stored=published)

    def _shape(
        self,
        function: Function,
        linear: Quantities,
        gradients: Floats,
        shares: Floats,
        points: Points | None = None,
    ) -> Shape:
        """Read the maps off the points, for the quantities that have a share in them."""
        points, own = points or self.sandwich.points, np.flatnonzero(shares)
        assert points is not None
        errors = function(self._at(points))[:, own] - linear.estimate[own]
        errors = errors.clip(-UNBOUNDED, UNBOUNDED)
        shape = points.shape(gradients[own], errors, linear.design_variance[own])
        return replace(shape.faded(shares[own]), columns=own)

    def _at(self, points: Points) -> Floats:
        """Give θ at the points that have t tails."""
        return self.sandwich.restore(points.tailed)

    def _draws_to_adjust(self) -> Floats:
        return self.model.draws_to_adjust(self.theta, self.sandwich)


def refuse_zero_df(df: int, n: int) -> None:
    """Refuse to adjust for a design that shows no variation between PSUs."""
    if df < 1:
        raise InputError(
            f"Intervals are not estimable: the {n:,} rows of the fit have zero degrees of freedom, "
            "as when they lie in a single PSU, or in one PSU of each stratum. Widen the domain."
        )
