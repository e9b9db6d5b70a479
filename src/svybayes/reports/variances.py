"""A mixed model's own rows of a table: its variances, intraclass correlations and groups."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from svybayes.answers.fit import Fit
from svybayes.errors import InputError
from svybayes.estimators.mixed.result import MultilevelFit

_RESIDUAL = "residual"


def variance_records(fit: Fit, labels: Mapping[str, str], level: float) -> list[dict[str, Any]]:
    """List the rows of the variance components and the ICC, and those of any varying slopes."""
    if not isinstance(fit, MultilevelFit):
        return []
    tables = {"Variance": fit.variance_components(level).set_index("group")}
    if _has_latent_residual(fit):
        tables["Variance"] = tables["Variance"].drop(index=_RESIDUAL)
    if slopes := _of_slopes(fit):
        tables["Varying effects"] = fit.summary(level).set_index("term").loc[slopes]
    with suppress(InputError):  # a count has no residual variance to compare with
        tables["Intraclass correlation"] = fit.icc(level).set_index("group")
    rows = pd.concat(tables, names=["variable", "term"]).reset_index()
    named = {**labels, _RESIDUAL: "Residual"}
    rows["level"] = [named.get(term, term) for term in rows["term"]]
    rows = rows.assign(kind="variance")
    kept = ["variable", "level", "kind", "term", "estimate", "lower", "upper", "note"]
    return [dict(zip(kept, row, strict=True)) for row in rows[kept].to_numpy().tolist()]


def restated_terms(fit: Fit) -> set[str]:
    """Name the parameters that `variance_records` already shows."""
    if not isinstance(fit, MultilevelFit):
        return set()
    return {"sigma", *(term for term in fit.terms if term.startswith(("sd(", "cor(")))}


def group_counts(fit: Fit, labels: Mapping[str, str]) -> dict[str, float]:
    """Count the groups of each grouping, under the label of its row."""
    groupings = fit.model.groupings if isinstance(fit, MultilevelFit) else []
    return {f"Groups: {labels.get(each.name, each.name)}": each.count for each in groupings}


def variance_note(fit: Fit) -> str:
    """Say what scale the variances are on, if that is not the outcome's."""
    if not isinstance(fit, MultilevelFit) or fit.model.family.link.name == "identity":
        return ""
    note = f"Variances are on the {fit.model.family.link.name} scale"
    if _has_latent_residual(fit):
        residual = fit.variance_components()["estimate"].iloc[-1]
        note += f", where the intraclass correlation takes the residual's to be {residual:.2f}"
    return f"{note}."


def _has_latent_residual(fit: MultilevelFit) -> bool:
    """Tell whether the link fixes the residual variance, which is then no estimate."""
    last = fit.variance_components().iloc[-1]
    return last["group"] == _RESIDUAL and not last["upper"] > last["lower"]


def _of_slopes(fit: MultilevelFit) -> list[str]:
    """Name the standard deviations and correlations, where a slope varies."""
    if all(each.effects == ["Intercept"] for each in fit.model.groupings):
        return []
    return [term for term in fit.terms if term.startswith(("sd(", "cor("))]
