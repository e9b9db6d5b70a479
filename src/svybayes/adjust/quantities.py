"""Functions of θ: the one place where intervals are made or withheld."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri, roots_hermitenorm, stdtr

from svybayes.adjust.draws import AdjustedDraws, t_factors
from svybayes.adjust.sandwich import Sandwich, satterthwaite
from svybayes.adjust.shape import UNBOUNDED, Shape, even_quantiles, rank_probabilities, t_quantile
from svybayes.adjust.skewness import lengthened, shortened
from svybayes.models.links import IDENTITY, Link
from svybayes.numerics.arrays import Bools, Floats
from svybayes.numerics.matrices import quadratic

type Function = Callable[[Floats], Floats]
"""Maps θ, with a row per draw, to some quantities, with a column each."""

_NODES, _WEIGHTS = roots_hermitenorm(15)
_ARRAYS = (
    *("estimate", "sampling_variance", "other_variance", "model_variance"),
    *("small_sample_factor", "sampling_df", "df"),
)
_NEIGHBOURS = 0.05  # the span of scores over which a map is taken to be straight
_FAR = 12.0  # the inverse sinh of a t statistic of 80,000


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantities:
    """The adjusted posteriors of some quantities, with an entry for each.

    All is on the scale of `link`. There each is Student's t, lengthened on one side by
    any `skewness`, and passed through its `shape` if it has one.

    Attributes
    ----------
    estimate
        Their value at the sandwich's centre.
    sampling_variance, other_variance, model_variance
        The two parts of their sandwich variance; and their variance if the design is ignored.
    small_sample_factor, sampling_df
        The factor by which the sampling variance falls short, and its degrees of freedom.
    sampling_skewness
        The skewness of the sampling error, beyond any that the likelihood has.
    df
        The design's degrees of freedom.
    reasons
        Why each is not estimable, or None.
    link, linked
        The scale, and which quantities are on it; the others are as they will be shown.
    plug_in
        Whether the estimate itself serves as the mean, so that shares still add up to 1.
    shape
        The maps from t scores to errors, of any that are not normal.
    drawn
        Their joint draws, if those were asked for. No interval rests on them but through `shape`.
    unadjusted
        Their draws from the pseudo-posterior, if it has been sampled.
    limits
        The least and greatest value that they can take, if the link does not see to it.
    """

    estimate: Floats
    sampling_variance: Floats
    other_variance: Floats
    model_variance: Floats
    small_sample_factor: Floats
    sampling_df: Floats
    sampling_skewness: Floats | float = 0.0
    df: Floats
    reasons: Sequence[str | None]
    link: Link = IDENTITY
    linked: Bools | bool = True
    plug_in: bool = False
    shape: Shape | None = None
    drawn: AdjustedDraws | None = None
    unadjusted: Floats | None = None
    limits: Floats | None = None

    @classmethod
    def of(
        cls, estimate: Floats, gradients: Floats, sandwich: Sandwich, link: Link = IDENTITY
    ) -> "Quantities":
        """Apply the delta method, given each quantity's gradient by z."""
        small_sample_factor, df = sandwich.few_psus(gradients)
        return cls(
            estimate=estimate,
            sampling_variance=np.maximum(quadratic(gradients, sandwich.sampling_variance), 0),
            other_variance=np.maximum(quadratic(gradients, sandwich.other_variance), 0),
            model_variance=np.vecdot(gradients, gradients),
            small_sample_factor=small_sample_factor,
            sampling_df=df,
            sampling_skewness=sandwich.skewness(gradients),
            df=np.full(len(estimate), float(sandwich.df)),
            reasons=sandwich.reasons(gradients),
            link=link,
        )

    def as_drawn(self, values: Floats) -> "Quantities":
        """Give them the distribution of another method's draws, with no allowance for few PSUs."""
        return replace(
            self,
            small_sample_factor=np.ones(len(self.df)),
            sampling_df=np.full(len(self.df), np.inf),
            sampling_skewness=0.0,
            shape=Shape.of_draws(values - self.estimate, self.design_variance),
            drawn=AdjustedDraws.without_tails(values),
        )

    @classmethod
    def concatenated(cls, parts: Sequence["Quantities"]) -> "Quantities":
        """Join quantities that are normal."""
        joined: dict[str, Any] = {
            name: np.concatenate([vars(each)[name] for each in parts]) for name in _ARRAYS
        }
        skews = [np.broadcast_to(each.sampling_skewness, len(each.df)) for each in parts]
        joined["sampling_skewness"] = np.concatenate(skews)
        return replace(parts[0], **joined, reasons=[r for each in parts for r in each.reasons])

    def on_scale(self, link: Link) -> "Quantities":
        """Put quantities that are normal on a link's scale, by the delta method."""
        estimate = link(self.estimate)
        with np.errstate(over="ignore", invalid="ignore"):
            factor = np.exp(-2 * link.log_slope(estimate))
            scaled: dict[str, Any] = {
                name: vars(self)[name] * factor for name in _ARRAYS if "variance" in name
            }
        return replace(self, **scaled, estimate=estimate, link=link)

    def as_unadjusted(self) -> "Quantities":
        """Give the same quantities as if the design did not matter."""
        if self.unadjusted is not None:
            return self.as_drawn(self.unadjusted)
        with np.errstate(divide="ignore", invalid="ignore"):
            factor = (self.model_variance - self.other_variance) / self.sampling_variance
        endless = np.full(len(self.df), np.inf)
        return replace(
            self, small_sample_factor=factor, sampling_df=endless, sampling_skewness=0.0, shape=None
        )

    @property
    def design_variance(self) -> Floats:
        """The sandwich variance, as R's `survey` gives it under a flat prior."""
        return self.sampling_variance + self.other_variance

    @property
    def variance(self) -> Floats:
        """The square of the t's scale: the sandwich variance, corrected for few PSUs."""
        return self.sampling_variance * self.small_sample_factor + self.other_variance

    @property
    def effective_df(self) -> Floats:
        """The t's degrees of freedom."""
        sampling = self.sampling_variance * self.small_sample_factor
        return satterthwaite(sampling, self.sampling_df, self.other_variance)

    @property
    def skewness(self) -> Floats:
        """The skewness of the whole error, of which a prior's share is symmetric."""
        if not np.any(self.sampling_skewness):
            return np.zeros(len(self.df))
        with np.errstate(divide="ignore", invalid="ignore"):
            share = self.sampling_variance * self.small_sample_factor / self.variance
        return np.nan_to_num(self.sampling_skewness * share**1.5)

    def shown(self, values: Floats) -> Floats:
        """Take values off the link's scale."""
        return np.where(self.linked, self.link.inverse(values), values)

    def slopes(self) -> Floats:
        """Differentiate `shown` at the estimates."""
        with np.errstate(over="ignore"):
            return np.where(self.linked, np.exp(self.link.log_slope(self.estimate)), 1)

    def quantile(self, probability: float | Floats) -> Floats:
        """Give a quantile of each, on the link's scale; or a different quantile of each."""
        scores = t_quantile(self.effective_df, probability)
        return self.at(scores, np.sign(scores))

    def at(self, scores: Floats, side: Floats | float = 0) -> Floats:
        """Give each one's value at some t scores. A step is rounded to `side`, if that is ±1."""
        scores = lengthened(scores, self.skewness)
        if self.shape is None:
            return self._limited(self.estimate + scores * np.sqrt(self.variance))
        values = self.estimate + self.shape(scores, self.variance, self.design_variance)
        values = np.where(np.abs(values) > UNBOUNDED**0.75, np.copysign(np.inf, values), values)
        return self._limited(self.shape.rounded(values, side))

    def below(self, value: float | Floats) -> Floats:
        """Give the probability that each is below a value on the link's scale."""
        return stdtr(self.effective_df, self.score(value))

    def score(self, value: float | Floats) -> Floats:
        """Give the t score at which each reaches a value; on a step, the one nearest zero.

        It inverts `quantile`, so a test of that value and an interval always agree.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = shortened((value - self.estimate) / np.sqrt(self.variance), self.skewness)
        if self.shape is None:
            return scores
        low, high = np.full((2, 2, len(self.df)), [[[-_FAR]], [[_FAR]]])
        for _ in range(50):  # bisect for the first score that reaches it, and for the last
            middle = (low + high) / 2
            first, last = self.at(np.sinh(middle), np.sign(middle))
            short = np.array([first < value, last <= value])
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.where(self._is_shaped, np.clip(0, *np.sinh(low)), scores)

    def moments(self) -> tuple[Floats, Floats]:
        """Give each one's mean and standard deviation as shown.

        The mean leaves out the t tails, with which that of an odds ratio would be infinite. Both
        leave out `skewness`, which allows for a standard error that may be too small.
        """
        if np.any(self.sampling_skewness):
            return replace(self, sampling_skewness=0.0).moments()
        df = self.effective_df
        # With two degrees of freedom or fewer, only a probability has a finite variance.
        heavy = np.where(df > 2, np.sqrt(df / np.maximum(df - 2, 1e-9)), np.inf)
        with np.errstate(all="ignore"):
            moments = self._normal_moments(heavy)
            if self.shape is not None:
                shaped = self._shaped_moments(self.shape, np.minimum(heavy, 3))
                moments = np.where(self._is_shaped, shaped, moments)
        bounded = self.linked & (self.link.support == "probability")
        return moments[0], np.where((df <= 2) & ~np.asarray(bounded), np.inf, moments[1])

    def monte_carlo_error(self, probability: float, sizes: Floats | None = None) -> Floats:
        """Give the standard error of a quantile as shown. Chains have these effective `sizes`."""
        if self.shape is None or not np.isfinite(self.shape.size):
            return np.zeros(len(self.df))
        count: Floats | float = self.shape.size
        if sizes is not None and self.unadjusted is not None:
            count = count * sizes / len(self.unadjusted)
        error = np.sqrt(probability * (1 - probability) / count)
        # The quantiles some way either side give the density there.
        reach = min(probability, 1 - probability) / 2
        low, high = (self.shown(self.quantile(probability + s * reach)) for s in (-1, 1))
        return np.where(self._is_shaped, error * (high - low) / (2 * reach), 0)

    def draws(self, where: Bools) -> Floats:
        """Give the adjusted draws as shown, each with the distribution that its interval has.

        Draws that may share a constraint keep it, except for those marked in `where`.
        """
        assert self.drawn is not None
        plain, tailed, tails = self.drawn.plain, self.drawn.tailed, self.drawn.tails
        if tails is None:
            return self.shown(tailed)
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.nan_to_num((plain - self.estimate) / np.sqrt(self.design_variance))
        shaped = self._is_shaped
        ranks = plain[:, shaped].argsort(axis=0).argsort(axis=0)
        scores[:, shaped] = ndtri(even_quantiles(len(plain)))[ranks]
        own = _within_finite(self.at(scores * t_factors(tails, self.effective_df)))
        return self.shown(np.where(where | (not self.drawn.constrained), own, tailed))

    def design_errors(self) -> Floats:
        """Give the sandwich standard errors as shown; through the shape, if that has steps."""
        errors = np.sqrt(self.design_variance)
        if self.shape is not None and self.shape.stepped:
            marks = ndtri(even_quantiles(len(self.shape.scores)))[:, None]
            spread = _within_finite(self._uncorrected.at(marks / marks.std()))
            errors = np.std(spread - spread[0], axis=0)
        return self.slopes() * errors

    @property
    def _uncorrected(self) -> "Quantities":
        return replace(self, small_sample_factor=np.ones(len(self.df)), sampling_skewness=0.0)

    @property
    def _is_shaped(self) -> Bools:
        shaped = np.zeros(len(self.df), dtype=bool)
        shaped[[] if self.shape is None else self.shape.columns] = True
        return shaped

    def _limited(self, values: Floats) -> Floats:
        return values if self.limits is None else values.clip(*self.limits)

    def _normal_moments(self, heavy: Floats) -> Floats:
        """Give the means and standard deviations, if t tails widen the second by `heavy`."""
        scale = np.sqrt(self.variance)
        if self.link == IDENTITY:
            return np.array([self._limited(self.estimate), scale * heavy])
        weights, spread = _WEIGHTS / _WEIGHTS.sum(), np.outer(_NODES, scale)
        mean = weights @ self.shown(self.estimate + spread * (not self.plug_in))
        values = self.shown(self.estimate + spread * np.minimum(heavy, 3))
        return np.array([mean, np.sqrt(weights @ (values - weights @ values) ** 2)])

    def _shaped_moments(self, shape: Shape, heavy: Floats) -> Floats:
        """Give the same through the shape."""
        # These marks are the knots of a sampler's draws, whose own moments they then give.
        count = len(shape.scores)
        every = ndtri(rank_probabilities(count)), np.full(count, 1 / count)
        # Along a smooth map, one mark serves its neighbours.
        few = every if shape.stepped else _merged_marks(*every)
        marks, masses = every if shape.are_draws else few
        mean = masses @ self.shown(self._uncorrected.at(marks[:, None]))
        marks, masses = every if np.isinf(self.sampling_df).all() else few
        values = self.shown(self.at(marks[:, None] * heavy))
        if shape.stepped:  # a mean would lie between heaps, so the estimate stands for it
            logs = self.linked & (self.link != IDENTITY)
            mean = np.where(logs, mean, self._limited(shape.rounded(self.estimate)))
        elif self.plug_in and not shape.are_draws:
            mean = self.shown(self.estimate)
        gaps = values - values[len(values) // 2]  # so that a constant has no spread at all
        sd = np.sqrt(masses @ (gaps - masses @ gaps) ** 2 * count / (count - 1))
        return np.array([mean, np.where(np.isinf(values).any(axis=0), np.inf, sd)])


def _merged_marks(marks: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Put each run of neighbouring scores at its mean, with its whole mass."""
    runs = np.unique(np.round(marks / _NEIGHBOURS), return_inverse=True)[1]
    totals = np.bincount(runs, masses).astype(np.float64)
    return np.bincount(runs, marks * masses) / totals, totals


def _within_finite(values: Floats) -> Floats:
    """Put any infinite values of each column at its furthest finite one."""
    finite = np.isfinite(values)
    low = values.min(axis=0, where=finite, initial=np.inf)
    high = values.max(axis=0, where=finite, initial=-np.inf)
    return np.where(np.isinf(values) & finite.any(axis=0), values.clip(low, high), values)
