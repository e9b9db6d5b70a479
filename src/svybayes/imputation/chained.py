"""``impute``: chained equations over the columns of a design."""

import re
from collections.abc import Sequence
from copy import copy
from numbers import Integral

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.imputation.matching import choose_donors
from svybayes.models.columns import (
    is_factor,
    levels_of,
    numbers,
    plain,
    read_columns,
    refuse_numbers_as_text,
    refuse_two_spellings,
)
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

_SWEEPS = 10
_ROWS_PER_PREDICTOR = 20  # observed, for the slopes to be allowed to vary with the weight


def impute(design: Design, columns: Sequence[str], m: int = 20, *, seed: int = 1) -> list[Design]:
    """Fill in missing values several times over, for `fit` to pool by Rubin's rules.

    Each column is predicted in turn from the others, the weights and the PSUs (or the strata, if
    there are no clusters), and a missing value is copied from a row with a similar prediction:
    predictive mean matching in chained equations. Values are assumed to be missing at random.

    Parameters
    ----------
    design
        The sample. Only rows in its domain, with a positive weight, are used and filled in.
    columns
        The columns to complete and to predict from. Include the outcome and every predictor of
        the models to come. Write ``"C(race)"`` for a factor that is coded as numbers.
    m
        The number of imputations.
    seed
        The same seed gives the same imputations.

    Returns
    -------
    list of Design
        A completed design for each imputation.

    Examples
    --------
    >>> completed = impute(adults, ["smokes", "age", "C(race)", "income"])
    >>> fit("smokes ~ age + C(race) + income", completed, family="bernoulli").ratios()
    """
    if not isinstance(design, Design):
        raise InputError(f"impute takes one Design, not this {type(design).__name__}.")
    for name, value, least in (("m", m, 2), ("The seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
    rows = np.flatnonzero(design.in_domain & (design.weights > 0))
    frame, coded = _read(design.frame, columns, rows)
    clusters, weights = _clusters(design, rows), design.weights[rows]

    designs = []
    for rng in np.random.default_rng(seed).spawn(m):
        completed = design.frame
        for name, donors in _chain(coded, weights, clusters, rng).items():
            source = np.arange(len(frame))
            source[rows] = rows[donors]
            completed[name] = frame[name].array.take(source)
        designs.append(copy(design))
        designs[-1]._frame = completed
    return designs


def _read(
    frame: pd.DataFrame, columns: Sequence[str], rows: Ints
) -> tuple[pd.DataFrame, dict[str, Floats]]:
    """Select the columns, and code each as standardised numbers or indicators, NaN if missing."""
    if isinstance(columns, str) or len(columns) == 0:
        raise InputError("List the columns to impute and to predict from, as in ['y', 'C(race)'].")
    wrapped = {text: re.fullmatch(r"C\(`?(.+?)`?\)", str(text)) for text in columns}
    as_levels = {m[1] if m and text not in frame else text: bool(m) for text, m in wrapped.items()}
    frame = read_columns(frame, list(as_levels))
    coded = {}
    for name, is_coded in as_levels.items():
        observed = frame[name].notna().to_numpy()[rows]
        if observed.sum() < 2 * len(as_levels):
            raise InputError(
                f"{name} is known in only {observed.sum():,} rows of the domain, too few to "
                "impute it. Leave it out, or widen the domain."
            )
        values = plain(frame[name].iloc[rows[observed]])
        if not is_coded:
            refuse_numbers_as_text(values)
            refuse_two_spellings(values)
        if is_coded or is_factor(values):
            known = np.column_stack([values == x for x in levels_of(values, name)]).astype(float)
            known -= known.mean(axis=0)
        else:
            known = _standardised(numbers(values, name)[:, None])
        coded[name] = np.full((len(rows), known.shape[1]), np.nan)
        coded[name][observed] = known
    return frame, coded


def _clusters(design: Design, rows: Ints) -> Ints:
    """Give each row's PSU as a number; or its stratum, if each row is its own PSU."""
    units = pd.factorize(design.variance_units(rows))[0]
    strata = design.settings()["strata"]
    if strata is not None and np.bincount(units).max() == 1:
        return pd.factorize(design.frame[strata].iloc[rows])[0]
    return units


def _chain(
    coded: dict[str, Floats], weights: Floats, clusters: Ints, rng: np.random.Generator
) -> dict[str, Ints]:
    """Run one chain, and give for each incomplete column the row that each row's value is from."""
    observed = {name: ~np.isnan(values[:, 0]) for name, values in coded.items()}
    donors = {name: np.arange(len(weights)) for name in coded if not observed[name].all()}
    for name, source in donors.items():
        source[~observed[name]] = rng.choice(source[observed[name]], np.sum(~observed[name]))
    weight = _standardised(weights[:, None])
    for _ in range(_SWEEPS if len(donors) > 1 else 1):
        for name, source in donors.items():
            others = (x[donors.get(key, slice(None))] for key, x in coded.items() if key != name)
            X = np.hstack([np.ones_like(weight), *others])
            # With these products the residuals are orthogonal to X in the population as well as
            # in the sample, which a weighted analysis needs if slopes differ along the weights.
            enough = observed[name].sum() >= _ROWS_PER_PREDICTOR * X.shape[1]
            X = np.hstack([X, weight * X if enough else weight])
            source[~observed[name]] = choose_donors(coded[name], X, clusters, observed[name], rng)
    return donors


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=0)
    return centred / np.where(np.ptp(values, axis=0) > 0, centred.std(axis=0), np.inf)
