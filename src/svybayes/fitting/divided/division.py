"""``divide``: a fit in three steps, of which the slow one can be spread over many jobs."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, override

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.adjust import Influence
from svybayes.adjust.barycenter import barycenter
from svybayes.answers.fit import Fit
from svybayes.engine import Sampler, one_blas_thread
from svybayes.errors import InputError
from svybayes.errors.arguments import check_count
from svybayes.errors.messages import listed
from svybayes.estimators.families import regression
from svybayes.estimators.glm.target import Regression
from svybayes.estimators.results import as_fit
from svybayes.fitting.divided.dealing import balancing_values, deal_at_random, deal_balanced
from svybayes.fitting.divided.subset_fit import SubsetFit
from svybayes.fitting.divided.subsets import Forecast, forecast, subset_target
from svybayes.fitting.regression import set_up
from svybayes.inference.pipeline import run
from svybayes.inference.sample import Sample
from svybayes.inference.settings import Adjustment, Settings
from svybayes.inference.target import Target
from svybayes.models import Model, PriorChoice
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

TOLERANCE = 0.3
"""The default limit on a division's error. A shift this large leaves a 95% interval 94%."""

_DEALING, _SAMPLING = range(2)  # independent streams of random numbers


class _Combined(Target):
    """The whole sample's pseudo-posterior, drawn as the barycenter of its subsets' draws."""

    needs_draws = True

    def __init__(self, whole: Regression, theta: Floats) -> None:
        self.model, self._whole, self._theta = whole.model, whole, theta

    @override
    def draw(self, sampler: Sampler, rng: np.random.Generator) -> tuple[Floats, str]:
        # Whitened by the whole sample's curvature, the barycenter does not depend on units.
        whole = self._whole
        root, mode = (
            whole.scale.slope @ np.linalg.cholesky(whole.metric),
            whole.scale.to_natural(whole.mode),
        )
        return mode + barycenter(
            (self._theta - mode) @ np.linalg.inv(root).T
        ) @ root.T, "barycenter"

    @override
    def influence(self, sample: Sample) -> Influence:
        return self._whole.influence(sample)

    @override
    def following(self, influence: Influence, theta: Floats, method: str) -> Influence:
        return self._whole.following(influence, theta, method)


@dataclass(frozen=True, eq=False, repr=False)
class Division:
    """A sample dealt into subsets, with the model that they share. `divide` makes one.

    Its length is the number of subsets. It holds the sample, and can be pickled.

    Attributes
    ----------
    settings
        The arguments of the division, and the versions of the software.
    forecast
        How far the combined fit will be from a fit of the whole sample.
    fingerprint
        A digest of the rows, their weights, their subsets and the model's terms.
    """

    settings: Settings
    forecast: Forecast
    fingerprint: str
    _sample: Sample
    _whole: Regression
    _subsets: tuple[Regression, ...]
    _dealt: Ints

    def __len__(self) -> int:
        return len(self._subsets)

    def __repr__(self) -> str:
        rows = self._sample.counts.used
        return f"<Division: {self.settings.formula}; {rows:,} rows in {len(self)} subsets>"

    def rows(self, subset: int) -> Ints:
        """Give the positions, in the design, of one subset's rows."""
        self._check_number(subset)
        return self._sample.rows[self._dealt == subset]

    def fit_subset(
        self, subset: int, *, cores: int | None = None, progress: bool = True
    ) -> SubsetFit:
        """Sample one subset's pseudo-posterior by NUTS.

        Parameters
        ----------
        subset
            Its number, from 0. Its draws do not depend on where or in what order it is fitted.
        cores, progress
            As in `fit`.

        Raises
        ------
        ConvergenceError
            If its chains fail a convergence check.
        """
        self._check_number(subset)
        sampler = Sampler(self.settings.chains, self.settings.draws, cores, progress, "nuts")
        sampler.announce(f"Fitting subset {subset} (of 0 to {len(self) - 1}).")
        rng = _stream(self.settings.seed, _SAMPLING, subset)
        theta = self._subsets[subset].draw(sampler, rng)[0]
        self.settings.record_cmdstan()
        return SubsetFit(self.settings, self.fingerprint, int(subset), theta)

    def combine(self, fits: Iterable[SubsetFit | str | Path]) -> Fit:
        """Take the subsets' barycenter, and adjust it with the whole design.

        Parameters
        ----------
        fits
            The fit of every subset, or the file that it was saved in, in any order.

        Raises
        ------
        InputError
            If a subset is missing, is given twice, or belongs to another division.
        """
        target = _Combined(self._whole, self._gather(fits))
        sampler = Sampler(self.settings.chains, self.settings.draws)
        return as_fit(self.settings, run(self.settings, sampler, [self._sample], lambda *_: target))

    def _check_number(self, subset: object) -> None:
        if not isinstance(subset, Integral) or not 0 <= int(subset) < len(self):
            raise InputError(f"The subsets are numbered 0 to {len(self) - 1}; not {subset!r}.")

    def _gather(self, fits: Iterable[SubsetFit | str | Path]) -> Floats:
        """Stack the subsets' draws in order, checking that they are this division's."""
        if isinstance(fits, str) or not isinstance(fits, Iterable):
            raise InputError(f"Give a list of the subsets' fits or files, not {fits!r}.")
        found, ours = [], _shared(self.settings)
        for given in fits:
            fit = given if isinstance(given, SubsetFit) else SubsetFit.load(given)
            theirs = _shared(fit.settings)
            changed = [name for name, value in ours.items() if theirs.get(name) != value]
            if changed or fit.fingerprint != self.fingerprint:
                raise InputError(
                    f"{f'Subset {fit.subset}' if fit is given else given} belongs to another "
                    f"division, which differs in {listed(changed) or 'its rows or weights'}. "
                    "Give divide the same data and arguments in every job."
                )
            found.append(fit)
        counts = Counter(fit.subset for fit in found)
        if repeated := [subset for subset, count in counts.items() if count > 1]:
            raise InputError(f"These subsets are repeated: {listed(repeated)}. Give each once.")
        if missing := [subset for subset in range(len(self)) if subset not in counts]:
            raise InputError(f"These subsets are missing: {listed(missing)}. Fit them too.")
        return np.array([fit.theta for fit in sorted(found, key=lambda fit: fit.subset)])


def divide(
    formula: str,
    design: Design,
    subsets: int,
    *,
    family: str = "gaussian",
    link: str | None = None,
    domain: str | ArrayLike | None = None,
    quantile: float | None = None,
    prior: PriorChoice = "default",
    adjustment: Adjustment = "sandwich",
    seed: int = 1,
    chains: int = 4,
    draws: int = 1000,
    balanced: bool = True,
    tolerance: float = TOLERANCE,
) -> Division:
    """Deal a sample into subsets that can be fitted in separate processes or jobs.

    Nothing is sampled. The same data and arguments give the same division in every job.

    Parameters
    ----------
    formula, family, link, domain, quantile, prior, adjustment, seed
        As in `fit`.
    design
        A single design, not a list of imputations.
    subsets
        The number of subsets, K.
    chains, draws
        The number of chains, and of draws from each: for every subset, and for the combined fit.
    balanced
        Whether to deal the rows so that each subset resembles the whole sample. Dealing at random
        is far less accurate.
    tolerance
        The largest `Forecast.shift` to accept. Half of it is the largest `Forecast.stretch`.

    Returns
    -------
    Division

    Raises
    ------
    InputError
        As `fit` does; or if the subsets are too small to stand for the whole sample.

    Examples
    --------
    >>> division = divide("y ~ x", design, subsets=10, family="bernoulli")
    >>> division.fit_subset(3).save("subset-3.zip")  # one job of ten
    >>> fit = division.combine(f"subset-{k}.zip" for k in range(10))  # when all have finished
    """
    check_count(subsets, "subsets", least=2)
    if not (isinstance(tolerance, Real) and tolerance > 0):
        raise InputError(f"The tolerance must be a positive number, not {tolerance!r}.")
    settings, (model, *others), (sample, *_) = set_up(
        formula,
        design,
        Sampler(chains, draws),
        family=family,
        link=link,
        domain=domain,
        quantile=quantile,
        prior=prior,
        adjustment=adjustment,
        seed=seed,
        subsets=int(subsets),
        balanced=bool(balanced),
    )
    if others:
        raise InputError("Imputations cannot be divided. Give one design, or use fit.")
    if sample.counts.used // subsets <= len(model.terms):
        raise InputError(
            f"{sample.counts.used:,} rows in {subsets:,} subsets leave each too few for "
            f"{len(model.terms)} parameters. Use fewer subsets."
        )
    with one_blas_thread():
        whole, rng = regression(model, sample, prior), _stream(seed, _DEALING)
        whole.check_divisible()
        if balanced:
            dealt = deal_balanced(balancing_values(whole), subsets, rng)
        else:
            dealt = deal_at_random(len(sample.rows), subsets, rng)
        parts = tuple(subset_target(whole, np.flatnonzero(dealt == k)) for k in range(subsets))
        expected = forecast(whole, parts)
    if not expected.is_within(tolerance):
        raise InputError(
            f"{subsets} subsets are too many for these {len(dealt):,} rows. Their barycenter "
            "would be "
            f"{expected.shift:.2f} standard deviations from the whole sample's fit, mostly in "
            f"{expected.term!r}, and its spread {expected.stretch:.0%} off; the limits are "
            f"{tolerance:g} and {tolerance / 2:.0%}. Use fewer subsets, merge rare levels, or fit "
            "the sample whole."
        )
    fingerprint = _fingerprint(model, sample, dealt)
    return Division(settings, expected, fingerprint, sample, whole, parts, dealt)


def fit_divided(
    formula: str,
    design: Design,
    subsets: int,
    *,
    executor: Executor | None = None,
    cores: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Fit:
    """Divide a sample, fit every subset and combine them, in one call.

    Parameters
    ----------
    formula, design, subsets, **options
        As in `divide`.
    executor
        What runs the subsets, such as a `concurrent.futures.ProcessPoolExecutor`. By default they
        run here, one after another. The draws are the same either way.
    cores, progress
        As in `fit`, for each subset.
    """
    if executor is not None and not hasattr(executor, "map"):
        raise InputError(
            f"executor must be one such as ProcessPoolExecutor(4), or None; not {executor!r}."
        )
    division = divide(formula, design, subsets, **options)
    fit_subset = partial(division.fit_subset, cores=cores, progress=progress)
    numbers = range(len(division))
    fits = map(fit_subset, numbers) if executor is None else executor.map(fit_subset, numbers)
    return division.combine(fits)


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def _shared(settings: Settings) -> dict[str, Any]:
    """Give the arguments on which a subset's draws depend. The design's variance is not one."""
    names = ("formula", "family", "quantile", "prior", "seed", "chains", "draws")
    return {name: getattr(settings, name) for name in names} | settings.options


def _fingerprint(model: Model, sample: Sample, dealt: Ints) -> str:
    """Digest the inputs alone: what is computed from them can differ in its last digits."""
    names = repr((model.terms, model.predictors.levels, model.family.outcomes))
    digest = hashlib.sha256(names.encode())
    for values in (pd.util.hash_pandas_object(sample.columns), sample.weights, dealt):
        digest.update(np.asarray(values).tobytes())
    return digest.hexdigest()
