"""``sensitivity``: how far a fit's conclusions lean on its prior."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from svybayes.answers.fit import Fit
from svybayes.errors import InputError
from svybayes.fitting.again import check_refittable, refit
from svybayes.models.stated import PriorChoice, by_key, prior_from_plain

_FITTED = "as fitted"
_MOVED, _STRETCHED = 0.5, 1.5  # in standard errors; and as a ratio of the intervals' widths


def sensitivity(
    fit: Fit, priors: Mapping[str, PriorChoice] | None = None, level: float = 0.95
) -> pd.DataFrame:
    """Fit the model again under other priors, and say which conclusions change.

    Parameters
    ----------
    fit
        The fitted model.
    priors
        The other priors, by name, such as ``{"sceptical": {"x": Normal(0, 0.1)}}``. By default,
        stated priors are made half and twice as wide, and then dropped for the default; and the
        default is compared with a flat prior.
    level
        The intervals' probability.

    Returns
    -------
    DataFrame
        A row for each ``term`` and ``prior``, with its ``estimate``, ``mean``, ``lower`` and
        ``upper``; the ``probability`` that it is positive; its ``shift`` from the fit, in the fit's
        standard errors; and a ``note`` wherever the conclusion leans on the prior.
    """
    check_refittable(fit)
    fits = {_FITTED: fit} | (_alternatives(fit) if priors is None else _chosen(fit, priors))
    terms = [term for term in fit.terms if term not in fit.parameters.spline_terms]
    tables = {
        name: each.summary(level, against=0).set_index("term").loc[terms]
        for name, each in fits.items()
    }
    judged = {name: _judged(table, tables[_FITTED]) for name, table in tables.items()}
    stacked = pd.concat(judged, names=["prior"]).swaplevel().loc[terms]
    return stacked.reset_index()


def _alternatives(fit: Fit) -> dict[str, Fit]:
    choice = prior_from_plain(fit.settings.prior)
    fits = {}
    for name, factor in {"half as wide": 0.5, "twice as wide": 2}.items():
        if stated := by_key(choice):
            fits[name] = refit(fit, prior={k: each.widened(factor) for k, each in stated.items()})
    if choice != "default":
        return fits | {"default": refit(fit, prior="default")}
    with suppress(InputError):
        return {"flat": refit(fit, prior="flat")}
    raise InputError(
        "The model is not estimable under a flat prior, as the notes in its summary explain. "
        "Name the priors to compare, as in {'wide': Normal(0, 10)}."
    )


def _chosen(fit: Fit, priors: Mapping[str, PriorChoice]) -> dict[str, Fit]:
    if not isinstance(priors, Mapping) or not priors or _FITTED in priors:
        raise InputError("Name each prior, as in {'sceptical': {'x': Normal(0, 0.1)}}.")
    return {name: refit(fit, prior=prior) for name, prior in priors.items()}


def _judged(table: pd.DataFrame, base: pd.DataFrame) -> pd.DataFrame:
    def side(rows: pd.DataFrame) -> pd.Series:
        return (rows["lower"] > 0).astype(int) - (rows["upper"] < 0)

    shift = (table["mean"] - base["mean"]) / base["design_se"]
    stretch = (table["upper"] - table["lower"]) / (base["upper"] - base["lower"])
    findings = {
        "it is estimable under only one of them": table["lower"].isna() != base["lower"].isna(),
        "the interval now includes zero": (side(table) == 0) & (side(base) != 0),
        "the interval now excludes zero": (side(table) != 0) & (side(base) == 0),
        "the sign is reversed": side(table) * side(base) < 0,
        "the estimate moves": shift.abs() > _MOVED,
        "the interval's width changes": (stretch > _STRETCHED) | (stretch < 1 / _STRETCHED),
    }
    notes = np.select([*findings.values()], [f"leans on the prior: {x}" for x in findings], "")
    shown = table[["estimate", "mean", "lower", "upper", "probability"]]
    return shown.assign(shift=shift, note=notes)
