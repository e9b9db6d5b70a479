"""Functions of θ: the one place where intervals are made or withheld."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri, roots_hermitenorm, stdtr, stdtrit

from svybayes.adjust.draws import AdjustedDraws, even_quantiles, t_factors
from svybayes.adjust.sandwich import Sandwich, Unsupported, satterthwaite
from svybayes.adjust.warp import Warp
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
_MARKS = 200  # even quantiles, over which a warped quantity's spread is taken
_FAR = 12.0  # the inverse sinh of a t statistic of 80,000
_MANY_DF = 200  # beyond which two terms of its expansion give a t quantile to five digits


@dataclass(frozen=True, eq=False)
class Drawn:
    """Adjusted draws of some quantities, with a column each.

    Attributes
    ----------
    plain, tailed, tails
        As in `AdjustedDraws`.
    variance, df
        The variance that the draws stand for, and the degrees of freedom of their tails.
    """

    plain: Floats
    tailed: Floats
    tails: Floats | None
    variance: Floats
    df: Floats

    @cached_property
    def centre(self) -> Floats:
        """The means."""
        return np.asarray(self.plain.mean(axis=0))

    def quantile(self, probability: float | Floats) -> Floats:
        """Interpolate a quantile of the tailed draws; or a different quantile of each."""
        ordered, each = self._ordered, np.arange(len(self._ordered))
        place = np.asarray(probability) * (ordered.shape[1] - 1)
        low, high = (ordered[each, f(place).astype(int)] for f in (np.floor, np.ceil))
        return np.where(np.isnan(ordered[:, -1]), np.nan, low + (high - low) * (place % 1))

    @cached_property
    def _ordered(self) -> Floats:
        """A table asks for six quantiles, and one sort is quicker than finding any of them."""
        return np.sort(np.ascontiguousarray(self.tailed.T))


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantities:
    """The adjusted posteriors of some quantities, with an entry for each.

    All is on the scale of `link`. There each is Student's t, unless its shape comes from draws.

    Attributes
    ----------
    estimate
        Their value at the sandwich's centre.
    sampling_variance, other_variance, model_variance
        The two parts of their sandwich variance; and their variance if the design is ignored.
    small_sample_factor, sampling_df
        The factor by which the sampling variance falls short, and its degrees of freedom.
    df
        The design's degrees of freedom.
    reasons
        Why each is not estimable, or None.
    link, linked
        The scale, and which quantities are on it; the others are as they will be shown.
    plug_in
        Whether the estimate itself serves as the mean, so that shares still add up to 1.
    drawn, from_draws
        Their draws, if any are needed, and which quantities take their shape from them.
    unadjusted
        Their draws from the pseudo-posterior, if it has been sampled.
    warp
        The map from the t's errors to the true ones, if the score is far from linear.
    limits
        The least and greatest value that they can take, if the link does not see to it.
    """

    estimate: Floats
    sampling_variance: Floats
    other_variance: Floats
    model_variance: Floats
    small_sample_factor: Floats
    sampling_df: Floats
    df: Floats
    reasons: list[Unsupported | None]
    link: Link = IDENTITY
    linked: Bools | bool = True
    plug_in: bool = False
    drawn: Drawn | None = None
    from_draws: Bools | bool = False
    unadjusted: Floats | None = None
    warp: Warp | None = None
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
            df=np.full(len(estimate), float(sandwich.df)),
            reasons=sandwich.reasons(gradients),
            link=link,
        )

    def with_draws(
        self, function: Function, draws: AdjustedDraws, where: Bools | bool = True
    ) -> "Quantities":
        """Add the function's values at draws that have the sandwich's covariance and df.

        Draws with no t tails are another method's, and are not corrected for few PSUs.
        """
        plain = function(draws.plain)
        if draws.tails is None:
            endless = np.full(len(self.df), np.inf)
            drawn = Drawn(plain, plain, None, self.design_variance, endless)
            uncorrected = np.ones(len(self.df))
            return replace(
                self,
                drawn=drawn,
                from_draws=True,
                small_sample_factor=uncorrected,
                sampling_df=endless,
            )
        drawn = Drawn(plain, function(draws.tailed), draws.tails, self.design_variance, self.df)
        return replace(self, drawn=drawn, from_draws=where)

    @classmethod
    def concatenated(cls, parts: Sequence["Quantities"]) -> "Quantities":
        """Join quantities that have no draws."""
        joined: dict[str, Any] = {
            name: np.concatenate([vars(each)[name] for each in parts]) for name in _ARRAYS
        }
        return replace(parts[0], **joined, reasons=[r for each in parts for r in each.reasons])

    def on_scale(self, link: Link) -> "Quantities":
        """Put quantities that have no draws on a link's scale, by the delta method."""
        estimate = link(self.estimate)
        with np.errstate(over="ignore", invalid="ignore"):
            factor = np.exp(-2 * link.log_slope(estimate))
            scaled: dict[str, Any] = {
                name: vars(self)[name] * factor for name in _ARRAYS if "variance" in name
            }
        return replace(self, **scaled, estimate=estimate, link=link)

    def as_unadjusted(self) -> "Quantities":
        """Give the same quantities as if the design did not matter."""
        endless, plain = np.full(len(self.df), np.inf), replace(self, warp=None)
        if self.unadjusted is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                small_sample_factor = (
                    self.model_variance - self.other_variance
                ) / self.sampling_variance
            return replace(plain, small_sample_factor=small_sample_factor, sampling_df=endless)
        drawn = Drawn(self.unadjusted, self.unadjusted, None, self.variance, endless)
        return replace(plain, drawn=drawn, from_draws=True, sampling_df=endless)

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

    def shown(self, values: Floats) -> Floats:
        """Take values off the link's scale."""
        return np.where(self.linked, self.link.inverse(values), values)

    def slopes(self) -> Floats:
        """Differentiate `shown` at the estimates."""
        with np.errstate(over="ignore"):
            return np.where(self.linked, np.exp(self.link.log_slope(self.estimate)), 1)

    def quantile(self, probability: float | Floats) -> Floats:
        """Give a quantile of each, on the link's scale; or a different quantile of each."""
        own = np.sqrt(self.variance) * t_quantile(self.effective_df, probability)
        if self.drawn is None or self.warp is not None:
            return self._placed(own, np.sign(own))
        centre, found = self.drawn.centre, self.drawn.quantile(probability)
        stretched = centre + (found - centre) * self._stretch(probability)
        return self._limited(np.where(self.from_draws, stretched, self.estimate + own))

    def below(self, value: float | Floats) -> Floats:
        """Give the probability that each is below a value on the link's scale.

        It inverts `quantile`, so a test of that value and an interval always agree.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            exact = stdtr(self.effective_df, (value - self.estimate) / np.sqrt(self.variance))
        if self.warp is not None:
            return self._warped_below(value)
        if self.drawn is None:
            return exact
        least = 1 / len(self.drawn.plain)
        low, high = np.full(len(exact), least), np.full(len(exact), 1 - least)
        for _ in range(30):
            middle = (low + high) / 2
            under = self.quantile(middle) < value
            low, high = np.where(under, middle, low), np.where(under, high, middle)
        # Beyond the last draw, only the t has anything to say.
        found = np.where(low == least, np.minimum(exact, least), low)
        found = np.where(high == 1 - least, np.maximum(exact, high), found)
        return np.where(self.from_draws, found, exact)

    def moments(self) -> tuple[Floats, Floats]:
        """Give each one's mean and standard deviation as shown.

        The mean leaves out the t tails, with which that of an odds ratio would be infinite.
        """
        df, scale = self.effective_df, np.sqrt(self.variance)
        # With two degrees of freedom or fewer, only a probability has a finite variance.
        heavy = np.where(df > 2, np.sqrt(df / np.maximum(df - 2, 1e-9)), np.inf)
        mean, sd = self.estimate, scale * heavy
        with np.errstate(all="ignore"):
            if self.link != IDENTITY:
                weights, spread = _WEIGHTS / _WEIGHTS.sum(), np.outer(_NODES, scale)
                mean = weights @ self.shown(self.estimate + spread * (not self.plug_in))
                values = self.shown(self.estimate + spread * np.minimum(heavy, 3))
                sd = np.sqrt(weights @ (values - weights @ values) ** 2)
            if self.drawn is not None:
                drawn_mean = self.shown(self.drawn.plain).mean(axis=0)
                drawn_sd = self.shown(self._stretched()).std(axis=0, ddof=1)
                mean = np.where(self.from_draws, drawn_mean, mean)
                sd = np.where(self.from_draws, drawn_sd, sd)
        if self.warp and not self.warp.has_atoms:  # t tails have no moments once exponentiated
            mean, sd = self.shown(self.estimate), self.slopes() * scale * heavy
        elif self.warp:  # a mean would lie between heaps, so the estimate stands for it
            logs = self.linked & (self.link != IDENTITY)
            mean = np.where(logs, mean, self.warp.rounded(self.estimate))
            marks = t_quantile(df, even_quantiles(_MARKS)[:, None]) * scale
            sd = np.where(logs, sd, np.std(self._placed(marks) - self._limited(mean), axis=0))
        mean = mean if self.link != IDENTITY else self._limited(mean)
        bounded = self.linked & (self.link.support == "probability")
        return mean, np.where((df <= 2) & ~np.asarray(bounded), np.inf, sd)

    def monte_carlo_error(self, probability: float, sizes: Floats | None = None) -> Floats:
        """Give the standard error of a quantile as shown, from its draws' effective sizes."""
        if self.drawn is None or self.warp is not None:
            return np.zeros(len(self.df))
        count = len(self.drawn.plain) if sizes is None else sizes
        # The draws within three such errors of the quantile give the density there.
        error = np.sqrt(probability * (1 - probability) / count) + np.zeros(len(self.df))
        error = np.minimum(error, min(probability, 1 - probability) / 3.5)
        reach = 3 * error if np.ptp(error) else 3 * error[0]
        low, high = (self.shown(self.quantile(probability + s * reach)) for s in (-1, 1))
        return np.where(self.from_draws, (high - low) / 6, 0)

    def draws(self, where: Bools) -> Floats:
        """Give the adjusted draws as shown.

        Those that take their shape from draws keep any constraint that they share, unless marked
        in `where` to be corrected for few PSUs one by one.
        """
        assert self.drawn is not None
        drawn = self.drawn
        shaped = np.where(where, self._stretched(), drawn.tailed)
        if drawn.tails is None or np.all(self.from_draws):
            return self.shown(shaped)
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = np.nan_to_num(np.sqrt(self.variance / drawn.variance))
        spread = (drawn.plain - self.estimate) * scale * t_factors(drawn.tails, self.effective_df)
        return self.shown(np.where(self.from_draws, shaped, self._placed(spread)))

    def design_errors(self) -> Floats:
        """Give the sandwich standard errors as shown; through a warp, if there is one."""
        errors = np.sqrt(self.design_variance)
        if self.warp and self.warp.has_atoms:
            marks = ndtri(even_quantiles(_MARKS))
            spread = self._placed(np.outer(marks / marks.std(), errors))
            errors = np.std(spread - spread[0], axis=0)
        return self.slopes() * errors

    def _placed(self, errors: Floats, side: Floats | float = 0) -> Floats:
        """Give the values at which each has these errors on the linear scale."""
        if self.warp is None:
            return self._limited(self.estimate + errors)
        values = self.estimate + self.warp(errors, self.design_variance)
        return self._limited(self.warp.rounded(values, side))

    def _limited(self, values: Floats) -> Floats:
        return values if self.limits is None else values.clip(*self.limits)

    def _warped_below(self, value: float | Floats) -> Floats:
        """Find `below` by bisection. Where the value is an atom, take its point nearest a half."""
        ends = []
        for under in (np.less, np.less_equal):
            low, high = np.full((2, len(self.df)), [[-_FAR], [_FAR]])
            for _ in range(50):
                middle = (low + high) / 2
                errors = np.sinh(middle) * np.sqrt(self.variance)
                lower = under(self._placed(errors, np.sign(errors)), value)
                low, high = np.where(lower, middle, low), np.where(lower, high, middle)
            ends.append(stdtr(self.effective_df, np.sinh(low)))
        return np.clip(0.5, *ends)

    def _stretch(self, probability: float | Floats) -> Floats:
        """Give the factor that takes the draws' quantile to that of each quantity's own t."""
        assert self.drawn is not None
        far = np.maximum(np.maximum(probability, 1 - probability), 0.501)
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = np.nan_to_num(np.sqrt(self.variance / self.drawn.variance), nan=1, posinf=1)
        if self.drawn.tails is None:
            return scale
        return scale * t_quantile(self.effective_df, far) / t_quantile(self.drawn.df, far)

    def _stretched(self) -> Floats:
        assert self.drawn is not None
        centre = self.drawn.plain.mean(axis=0)
        return centre + (self.drawn.tailed - centre) * self._stretch(0.975)


def t_quantile(df: Floats, probability: float | Floats) -> Floats:
    """Give a quantile of Student's t, quickly when the degrees of freedom are many."""
    df, probability = np.broadcast_arrays(np.maximum(df, 1), probability)
    z = ndtri(probability)
    found = z * (1 + (z**2 + 1) / (4 * df) + (5 * z**4 + 16 * z**2 + 3) / (96 * df**2))
    few = df < _MANY_DF
    found[few] = stdtrit(df[few], probability[few])
    return found
