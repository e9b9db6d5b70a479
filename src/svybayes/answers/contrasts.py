"""Contrasts of the reported parameters, and joint tests of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import fdtrc, stdtrit

from svybayes.adjust import Function, Quantities, total_covariance
from svybayes.answers.hypotheses import WeightedSum, shape_sums
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import listed
from svybayes.expressions import linear_contrast
from svybayes.inference.posterior import Posterior
from svybayes.models import Parameters
from svybayes.numerics.arrays import Floats

type Contrast = str | Callable[[pd.DataFrame], ArrayLike]
type Expanded = Contrast | WeightedSum
type Contrasts = Contrast | Sequence[str] | Mapping[str, Contrast]


@dataclass(frozen=True)
class JointTest:
    """A Wald test that several contrasts are all zero.

    Attributes
    ----------
    statistic
        The F statistic.
    df_numerator
        The number of quantities tested.
    df_denominator
        The degrees of freedom of their variance.
    p_value
        The probability of a larger one.
    """

    statistic: float
    df_numerator: float
    df_denominator: float
    p_value: float


def by_name(contrasts: Contrasts) -> dict[str, Contrast]:
    """Give each contrast a name: its own text, unless the user chose one."""
    if isinstance(contrasts, str):
        return {contrasts: contrasts}
    if callable(contrasts):
        return {"contrast": contrasts}
    if isinstance(contrasts, Mapping):
        named = dict(contrasts)
    else:
        named = {text: text for text in as_names(contrasts, "The contrasts")}
    if not named or not all(isinstance(c, str) or callable(c) for c in named.values()):
        raise InputError("Write each contrast as text, such as 'a - b', or as a function of draws.")
    return named


def expanded(posterior: Posterior, named: Mapping[str, Contrast]) -> dict[str, Expanded]:
    """Put its sum in the place of each ``trend(x)``."""
    sums = {k: shape_sums(posterior, c) if isinstance(c, str) else [] for k, c in named.items()}
    if several := [name for name, found in sums.items() if len(found) > 1]:
        raise InputError(f"{several[0]} stands for several quantities. Test it with joint_test.")
    return {name: next(iter(sums[name]), contrast) for name, contrast in named.items()}


def contrasted(posterior: Posterior, contrasts: Sequence[Expanded]) -> Quantities:
    """Evaluate some sums of parameters, or one function of them."""
    model = posterior.model
    function = contrast_function(model, contrasts)
    if callable(contrasts[0]):
        return posterior.curved(function)
    return posterior.quantities(function)


def alone(model: Parameters, contrast: Expanded) -> int | None:
    """Give the position of the parameter that a contrast merely names, if it does."""
    if not isinstance(contrast, str):
        return None
    weights, constant = linear_contrast(contrast, model.terms)
    used = np.flatnonzero(weights)
    return int(used[0]) if len(used) == 1 and weights[used[0]] == 1 and not constant else None


def contrast_function(model: Parameters, contrasts: Sequence[Expanded]) -> Function:
    """Return the function of θ that gives these contrasts."""
    functions = [
        checked_function(c, model.terms) if callable(c) else _linear(c, model.terms)
        for c in contrasts
    ]
    terms = pd.Index(model.terms)

    def function(theta: Floats) -> Floats:
        parameters = pd.DataFrame(model.report(theta), columns=terms)
        return np.column_stack([np.asarray(f(parameters), dtype=float) for f in functions])

    return function


def checked_function(
    function: Callable[[pd.DataFrame], ArrayLike], terms: list[str]
) -> Callable[[pd.DataFrame], ArrayLike]:
    """Wrap a user's function of the terms, so that its failures are explained."""

    def checked(parameters: pd.DataFrame) -> Floats:
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(function(parameters.copy()), dtype=float)
        except Exception as error:  # the user's function can fail in any way
            raise InputError(
                f"The contrast's function failed with {error!r}. It is given a frame of draws, "
                f"whose columns are {listed(terms, 20)}."
            ) from error
        if values.shape != (len(parameters),) or np.isnan(values).any():
            raise InputError(
                "The contrast's function must give one number for each draw, and never NaN, as "
                "the log of a negative draw is."
            )
        return values

    return checked


def _linear(text: str | WeightedSum, terms: list[str]) -> Callable[[pd.DataFrame], ArrayLike]:
    weights, constant = linear_contrast(text, terms) if isinstance(text, str) else (text.weights, 0)
    used = np.flatnonzero(weights)
    return lambda parameters: parameters.to_numpy()[:, used] @ weights[used] + constant


def joint_test(
    posteriors: Sequence[Posterior],
    hypotheses: str | Sequence[str],
    single: Callable[[Expanded], Quantities],
) -> JointTest:
    """Test that contrasts, or all the coefficients of some formula terms, are zero.

    One contrast is tested by its pooled posterior, from `single`, so as to agree with its interval.
    """
    contrasts: list[Expanded] = [
        contrast
        for text in as_names(hypotheses, "The hypotheses")
        for contrast in (
            shape_sums(posteriors[0], text) or posteriors[0].model.members(text) or [text]
        )
    ]
    count, df = len(contrasts), float(min(posterior.sandwich.df for posterior in posteriors))
    if not count:
        raise InputError("Name at least one term or contrast to test.")
    _refuse_beyond(count, df)
    estimates, covariances, dfs = [], [], []
    for posterior in posteriors:
        function, sandwich = contrast_function(posterior.model, contrasts), posterior.sandwich
        gradients = sandwich.gradients(function)
        directions = gradients / np.linalg.norm(gradients, axis=1, keepdims=True)
        if np.linalg.matrix_rank(directions, rtol=1e-8) < count:
            raise InputError("Some of these hypotheses follow from the others. Remove them.")
        if reason := sandwich.joint_reason(directions):
            raise InputError(f"The joint test is {reason}. Merge the levels concerned.")
        each = Quantities.of(function(sandwich.centre[None])[0], gradients, sandwich)
        own_df, (covariance, shared) = each.effective_df, sandwich.jointly(gradients)
        if count > max(shared, 1):
            fewest = [str(contrasts[own_df.argmin()])]
            raise InputError(
                f"The joint test is not estimable: {listed(fewest)} rests on only a few PSUs. "
                "Merge the levels concerned, or read each interval alone."
            )
        estimates.append(each.estimate)
        covariances.append(covariance)
        dfs.append(round(shared, 1))

    if count == 1:
        pooled = single(contrasts[0])
        below, own = float(pooled.below(0)[0]), float(pooled.effective_df[0])
        tail = min(below, 1 - below)
        # In closed form, the far tail keeps its precision.
        if (pooled.drawn is None and pooled.warp is None) or tail == 0:
            statistic = float(pooled.estimate[0] ** 2 / pooled.variance[0])
            return JointTest(statistic, 1, round(own, 1), float(fdtrc(1, own, statistic)))
        return JointTest(float(stdtrit(own, tail) ** 2), 1, round(own, 1), 2 * tail)

    return wald_test(np.array(estimates), np.array(covariances), min(dfs))


def wald_test(estimates: Floats, covariances: Floats, df: float) -> JointTest:
    """Test that a vector is zero, given its estimate and covariance from each imputation."""
    count = estimates.shape[1]
    covariance, pooled_df = total_covariance(estimates, covariances, df)
    _refuse_beyond(count, pooled_df)
    estimate = np.mean(estimates, axis=0)
    # Hotelling's T²: a covariance from few PSUs has an inverse that is too large on average.
    denominator = round(float(pooled_df) - count + 1, 1)
    wald = estimate @ np.linalg.solve(covariance, estimate)
    statistic = float(wald * denominator / (pooled_df * count))
    return JointTest(statistic, count, denominator, float(fdtrc(count, denominator, statistic)))


def _refuse_beyond(count: int, df: float) -> None:
    if count > df:
        raise InputError(
            f"A joint test of {count} quantities is not estimable with {df:g} degrees of freedom. "
            "Test fewer at once; each one's own interval stands."
        )
