"""Rubin's rules: pool the adjusted fits of several imputations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svybayes.adjust.draws import AdjustedDraws, t_factors
from svybayes.adjust.quantities import Quantities
from svybayes.adjust.shape import Shape, even_quantiles
from svybayes.numerics.arrays import Floats


def pool(parts: Sequence[Quantities], rng: np.random.Generator) -> Quantities:
    """Pool the same quantities from each imputation."""
    if len(parts) == 1:
        return parts[0]

    def mean(name: str) -> Floats:
        return np.mean([getattr(part, name) for part in parts], axis=0)

    def least(name: str) -> Floats:
        return np.min([getattr(part, name) for part in parts], axis=0)

    m, estimates = len(parts), np.array([part.estimate for part in parts])
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    design, corrected = mean("design_variance") + between, mean("variance") + between
    with np.errstate(invalid="ignore"):
        missing, small_sample_factor = (
            np.nan_to_num(between / design),
            np.nan_to_num(corrected / design),
        )
        skewness = mean("skewness") * (1 - np.nan_to_num(between / corrected)) ** 1.5
        own_df = pooled_df(np.nan_to_num(between / corrected), least("effective_df"), m)
    unadjusted = [part.unadjusted for part in parts if part.unadjusted is not None]
    variances = np.array([part.design_variance for part in parts])
    pooled = replace(
        parts[0],
        estimate=estimates.mean(axis=0),
        sampling_variance=design,
        other_variance=0 * design,
        model_variance=mean("model_variance"),
        small_sample_factor=small_sample_factor,
        sampling_df=own_df,
        sampling_skewness=skewness,
        df=pooled_df(missing, least("df"), m),
        reasons=[
            next(filter(None, reasons), None)
            for reasons in zip(*(part.reasons for part in parts), strict=True)
        ],
        drawn=None,
        shape=Shape.averaged([part.shape for part in parts], variances),
        unadjusted=np.vstack(unadjusted) if len(unadjusted) == m else None,
    )
    drawn = [part.drawn for part in parts if part.drawn is not None]
    if len(drawn) < m:
        return pooled

    # Stacking the draws would leave out the factor 1 + 1/m. So each draw is the pooled mean, plus
    # a deviation within an imputation, plus one between them.
    means = np.array([each.plain.mean(axis=0) for each in drawn])
    spread = np.vstack([each.plain - own for each, own in zip(drawn, means, strict=True)])
    spread += rng.standard_normal((len(spread), m)) @ _between_root(estimates)
    centre = means.mean(axis=0)
    if drawn[0].tails is None:
        return pooled.as_drawn(centre + spread)
    tails = rng.permutation(even_quantiles(len(spread)))
    tailed = centre + spread * t_factors(tails, pooled.df)
    together = AdjustedDraws(centre + spread, tailed, tails, drawn[0].constrained)
    return replace(pooled, drawn=together)


def rubin_covariance(estimates: Floats, covariances: Floats) -> Floats:
    """Add the covariance between imputations to the mean of that within them."""
    m, deviations = len(estimates), estimates - estimates.mean(axis=0)
    return covariances.mean(axis=0) + (1 + 1 / m) * deviations.T @ deviations / max(m - 1, 1)


def total_covariance(estimates: Floats, covariances: Floats, df: float) -> tuple[Floats, float]:
    """Pool the covariance of a vector, and give its df at the mean missing information.

    Between-imputation variance has rank m − 1 at most, so, as in Li, Raghunathan and Rubin's
    test, it is taken to be proportional to the variance within.
    """
    within, m = covariances.mean(axis=0), len(estimates)
    if m == 1:
        return within, df
    root = _between_root(estimates)
    increase = np.trace(np.linalg.solve(within, root.T @ root)) / len(within)
    # Averaging over the vector gives the between variance that many times the degrees of freedom.
    pooled = pooled_df(increase / (1 + increase), np.array(df), 1 + len(within) * (m - 1))
    return (1 + increase) * within, float(pooled)


def pooled_df(missing_information: Floats, complete_df: Floats, m: int) -> Floats:
    """Give the degrees of freedom after pooling `m` imputations: to one decimal, and at least 1.

    This is Satterthwaite's approximation for the sum of the variances within and between them.
    Barnard and Rubin's rule takes missing values to cost degrees of freedom, as lost rows do. But
    a survey's are counted in PSUs, which are not lost, and its 90% intervals then cover up to 99%.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        within = np.nan_to_num((1 - missing_information) ** 2 / complete_df)
        return np.maximum(np.round(1 / (missing_information**2 / (m - 1) + within), 1), 1)


def _between_root(estimates: Floats) -> Floats:
    """Return R with R′R = (1 + 1/m) B."""
    m = len(estimates)
    return (estimates - estimates.mean(axis=0)) * np.sqrt((1 + 1 / m) / (m - 1))
