"""``compare``: how well models would predict PSUs that they have not seen."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from svybayes.adjust import Unsupported, score_variance
from svybayes.adjust.rubin import pooled_df
from svybayes.adjust.shape import t_quantile
from svybayes.answers.contrasts import Comparable
from svybayes.answers.fit import Fit
from svybayes.answers.summaries import check_level
from svybayes.errors import InputError
from svybayes.inference.posterior import Posterior
from svybayes.inference.sample import Sample
from svybayes.models import Model
from svybayes.numerics.arrays import Floats


class Predictive(NamedTuple):
    """Each row's predictive log density, its gradient by θ, and the optimism not due to θ."""

    densities: Floats
    scores: Floats
    optimism: float


@runtime_checkable
class HasEffects(Protocol):
    """A model that predicts a row by another density than the one that it was fitted by."""

    def predictive(self, theta: Floats, sample: Sample) -> Predictive:
        """Give that density."""


def compare(fits: Mapping[str, Fit], level: float = 0.95) -> pd.DataFrame:
    """Rank models of one outcome by how well they predict the population, without refitting.

    Each model's weighted log-likelihood is reduced by its optimism under the design, which is
    what leaving out one PSU at a time would show. Leaving out rows would favour large models in
    a cluster sample. With a vague prior, ``-2 * elpd`` is Lumley and Scott's design-based AIC.

    Parameters
    ----------
    fits
        The fits by name. They must have the same outcome, design and rows.
    level
        The probability of the differences' intervals.

    Returns
    -------
    DataFrame
        A row for each ``model``, best first. ``elpd`` is the expected log predictive density of
        as many new rows as the fit has, and ``optimism`` what was subtracted to get it.
        ``difference`` is from the best model, with its ``design_se``, ``lower`` and ``upper``.
    """
    check_level(level)
    check_fits(fits, "compare", least=2)
    m = max(len(fit.components) for fit in fits.values())
    _refuse_unlike(fits, m)
    scored = {name: list(map(_scored, fit.components)) for name, fit in fits.items()}
    scored = {name: parts * (m // len(parts)) for name, parts in scored.items()}
    samples = [each.sample for each in max((f.components for f in fits.values()), key=len)]

    totals, optimisms, centred = [], [], []
    for sample, *parts in zip(samples, *scored.values(), strict=True):
        densities, optimism = map(np.array, zip(*parts, strict=True))
        means = densities @ sample.weights / sample.weights.sum()
        totals.append(len(sample.rows) * means - optimism)
        optimisms.append(optimism)
        centred.append(densities.T - means)
    elpd = np.mean(totals, axis=0)
    best = int(np.argmax(elpd))
    within = [
        np.diag(score_variance(rows - rows[:, [best]], sample.design, sample.rows))
        for rows, sample in zip(centred, samples, strict=True)
    ]
    variance, df = np.mean(within, axis=0), np.full(len(fits), min(s.df for s in samples))
    if m > 1:
        between = (1 + 1 / m) * np.var([each - each[best] for each in totals], axis=0, ddof=1)
        variance += between
        df = pooled_df(between / np.maximum(variance, np.finfo(float).tiny), df, m)
    difference, reach = elpd - elpd[best], np.sqrt(variance) * t_quantile(df, (1 + level) / 2)
    table = pd.DataFrame(
        {
            "model": list(fits),
            "elpd": elpd,
            "optimism": np.mean(optimisms, axis=0),
            "difference": difference,
            "design_se": np.sqrt(variance),
            "lower": difference - reach,
            "upper": difference + reach,
        }
    )
    return table.sort_values("elpd", ascending=False, kind="stable", ignore_index=True)


def check_fits(fits: object, caller: str, least: int = 1) -> None:
    """Refuse anything but a mapping from names to enough fits."""
    given = list(fits.values()) if isinstance(fits, Mapping) else []
    if others := [
        each for each in given if isinstance(each, Comparable) and not isinstance(each, Fit)
    ]:
        raise InputError(
            f"{caller} takes models of a sample's rows, from fit(), and this "
            f"{type(others[0]).__name__} is not one. Its own summary() and contrast() tabulate it."
        )
    if len(given) < least or not all(isinstance(fit, Fit) for fit in given):
        raise InputError(f"{caller} takes fits by name, as in {{'Crude': a, 'Adjusted': b}}.")


def _scored(posterior: Posterior) -> tuple[Floats, float]:
    """Give each row's log density at the estimate, and the optimism of their total."""
    model, sample, sandwich = posterior.regression, posterior.sample, posterior.sandwich
    # The estimate has moved towards each PSU's own rows, and gained that move times their score.
    scores = model.scores(sandwich.anchor, sample)
    if isinstance(model, HasEffects):
        predictive = model.predictive(sandwich.centre, sample)
    else:
        predictive = Predictive(model.log_densities(sandwich.centre, sample), scores, 0.0)
    both = np.hstack([predictive.scores @ sandwich.root, scores @ sandwich.gain])
    size = len(sandwich.root)
    gains = score_variance(both, sample.design, sample.rows)[:size, size:]
    # The residuals hide part of that, as they do of any variance; and all of it, for a term that
    # rests on one PSU.
    axes = np.linalg.eigh(sandwich.expected - sandwich.retained)[1].T
    seen = np.vecdot(axes @ gains, axes) @ sandwich.few_psus(axes)[0]
    unseen = max(np.sum(sandwich.unsupported[Unsupported.SINGLE_PSU] ** 2), sandwich.hidden())
    return predictive.densities, float(seen + unseen + predictive.optimism)


def _refuse_unlike(fits: Mapping[str, Fit], m: int) -> None:
    for name, fit in fits.items():
        if type(fit.parameters) is not Model and not isinstance(fit.parameters, HasEffects):
            raise InputError(f"compare takes regressions from fit(), and {name!r} is not one.")
        if len(fit.components) not in (1, m):
            raise InputError("The fits have different numbers of imputations. Use the same ones.")
    (first_name, first), *others = sorted(fits.items(), key=lambda pair: -len(pair[1].components))
    for name, fit in others:
        pair, posteriors = f"{first_name!r} and {name!r}", fit.components * m
        if not all(map(_same_rows, first.components, posteriors)):
            raise InputError(
                f"{pair} were fitted to different rows or designs ({first.n:,} and {fit.n:,} "
                "rows), so their accuracy cannot be compared. Fit both to the rows that have "
                'every variable, with a domain such as "not is.na(income)", or impute the gaps.'
            )
        if not all(map(_same_variance, first.components, posteriors)):
            raise InputError(
                f"{pair} were fitted under different designs, which give different variances. "
                "Fit both to one Design."
            )
        a, b = first.model.family, fit.model.family
        alike = replace(a, link_name=None) == replace(b, link_name=None)
        if not alike and (a.measure is None or a.measure != b.measure):
            raise InputError(
                f"The likelihoods of {pair} ({a.name} and {b.name}) are not on one scale."
            )
        if not all(map(_same_outcome, first.components, posteriors)):
            has_strata = bool(first.model.formula.strata or fit.model.formula.strata)
            strata = ", or have different strata()" * has_strata
            raise InputError(
                f"{pair} model different outcomes, or one outcome on two scales{strata}."
            )


def _same_rows(a: Posterior, b: Posterior) -> bool:
    one, other = a.sample, b.sample
    if not np.array_equal(one.rows, other.rows) or one.df != other.df:
        return False
    return np.allclose(one.weights / one.weights.mean(), other.weights / other.weights.mean())


def _same_variance(a: Posterior, b: Posterior) -> bool:
    # The optimism is a design's variance, so a second design would shift it for one model alone.
    probe = 1 + np.cos(a.sample.rows)[:, None]
    one, other = (score_variance(probe, x.sample.design, x.sample.rows) for x in (a, b))
    return np.allclose(one, other)


def _same_outcome(a: Posterior, b: Posterior) -> bool:
    one, other = (each.regression.outcome(each.sample.columns) for each in (a, b))
    return np.array_equal(one, other)
