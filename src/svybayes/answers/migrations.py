"""Bring a saved fit's document of any earlier format up to the current one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import orth

from svybayes.adjust.marginals import points_along
from svybayes.adjust.sampled import corrected
from svybayes.inference.sample import RowCounts, Sample
from svybayes.models import Formula
from svybayes.numerics.matrices import power

type Document = dict[str, Any]


def migrated(document: Document) -> Document:
    """Apply each migration that the document has not had."""
    for step in (_to_format_2, _to_format_3, _to_format_4)[document["format_version"] - 1 :]:
        step(document)
    return document


def rows_as_saved(sample: Sample, saved: RowCounts, formulas: Sequence[Formula]) -> Sample:
    """Narrow a sample to the rows that a fit from format 3 or before was made from.

    Those left out every row with a gap, needed or not, unless the column was read beside ``is.na``.
    """
    if len(sample.rows) <= saved.used:
        return sample
    parts = [each for formula in formulas for each in (formula.outcome, *formula.expressions)]
    needed = {name for each in parts for name in set(each.columns) - each.tested_for_missing}
    complete = sample.columns[list(needed)].notna().all(axis=1).to_numpy()
    columns = sample.columns[complete].reset_index(drop=True)
    return Sample(sample.design, sample.rows[complete], columns, saved)


def _to_format_2(document: Document) -> None:
    document["kind"] = "regression"
    document["settings"]["options"] = {}
    for part in document["components"]:
        part["method"] = "nuts"


def _to_format_3(document: Document) -> None:
    """Keep the adjusted draws as they were made, and restate the sandwich in today's terms."""
    for part in document["components"] if document["kind"] != "subset" else ():
        adjusted = part["adjusted"]
        adjusted["plain"], adjusted["tailed"] = adjusted.pop("rescaled"), adjusted.pop("widened")
        # A program's shares came from squared scores, so its small ones are only noise.
        sandwich = _sandwich(part["sandwich"], 0.3 if document["kind"] == "program" else 0)
        part |= {"keeps_shape": True, "sampled": True, "sandwich": sandwich}
        if document["kind"] == "joint":
            part |= {"products": [], "kappa_columns": []}
        if document["kind"] == "program":
            part["unshared"] = []
        else:
            part["own_parts"] = {}
            part["family"]["link_name"] = None
        if document["kind"] == "multilevel":
            part |= _one_intercept(part.pop("groups"), document["settings"]["options"])


def _to_format_4(document: Document) -> None:
    document["settings"]["design"]["fixed_factors"] = True  # see survey/weighting/format3.py
    for part in document["components"] if document["kind"] != "subset" else ():
        part["rows"] |= {"undecided": 0, "undecided_columns": []}  # they were not counted apart
        sandwich, J = part["sandwich"], part["sandwich"]["sampling_variance"]
        sandwich |= {"peak": sandwich["centre"], "observed_total": J, "is_rough": False}
        sandwich["observed_forms"] = np.zeros((0, *J.shape))
        sandwich |= {"skew_basis": np.zeros((len(J), 0)), "skew_forms": np.zeros((0, 0, 0))}
        part["points"] = _points(part, document["kind"], document["settings"]["adjustment"])
        if document["kind"] == "program":
            part["at_points"] = None
    for part in document["components"] if document["kind"] not in ("subset", "program") else ():
        varying = [each for grouping in part.get("groupings", []) for each in grouping["parts"]]
        for each in (part, *part["own_parts"].values(), *varying):
            each["ranks"] = _ranks(each["levels"])
            for spline in each["splines"].values():
                spline["leeway"] = 0.0
        if document["kind"] == "survival":
            part["family"]["merges_ties"] = False
        if document["kind"] == "multilevel":
            document["settings"]["options"]["groups_are"] = None
            part |= {"pair_share": float(part.pop("pairwise")), "exactly_repeatable": False}
            part["attrition_over"] = None
            for grouping in part["groupings"]:
                grouping |= {"moments": np.eye(len(grouping["basis"])), "in_doubt": False}


def _points(part: Document, kind: str, adjustment: str) -> Document | None:
    """Restate as points each of the three ways in which a posterior could be other than normal."""
    sandwich = part["sandwich"]
    covariance = sandwich["sampling_variance"] + sandwich["other_variance"]
    df = max(sandwich["df"], 1)
    common = {"covariance": covariance, "df": df, "masses": None, "departures": None, "size": None}
    common |= {
        "linear": None,
        "linear_masses": None,
        "stepped": False,
        "share": 1.0,
        "escapes": None,
    }
    if sandwich["carried"] is not None:
        linear, exact = sandwich["carried"]
        own = {"linear": linear, "plain": exact, "tailed": exact, "stepped": kind != "program"}
        return common | own | {"method": "laplace" if kind == "program" else "inversion"}
    if part["keeps_shape"]:
        # Under another adjustment, the saved draws are that one's.
        draws = part["adjusted"]["plain"] if adjustment == "sandwich" else part["theta"]
        z = (draws - sandwich["centre"]) @ np.linalg.pinv(sandwich["root"]).T
        z = z if adjustment == "sandwich" else corrected(z, np.eye(len(covariance)), covariance)
        return common | {
            "plain": z,
            "tailed": z,
            "method": part.get("method"),
            "size": len(z),
            "df": None,
        }
    if points := points_along(covariance, sandwich["skewed"], sandwich["shapes"]):
        return vars(points.with_tails(df)) | {"size": None}
    return None


def _ranks(factors: Document) -> dict[str, list[int]]:
    """Keep each factor's order for a trend, unless it is only that of the alphabet."""
    ranks = {}
    for term, levels in factors.items():
        words = all(isinstance(level, str) and level[:1].isalpha() for level in levels)
        stated = "levels=" in term or "cut(" in term
        numbers = all(isinstance(level, int | float) for level in levels)  # their own scores
        if not numbers and (stated or not words or levels != sorted(levels)):
            ranks[term] = list(range(len(levels)))
    return ranks


def _one_intercept(counts: Document, options: Document) -> Document:
    """Describe the only grouping that there could be, whose groups were all taken as sampled."""
    intercept = {"columns": ["Intercept"], "term_columns": {}}
    grouping = {
        "parts": [intercept | {"levels": {}, "splines": {}, "transforms": {}}],
        "basis": np.ones((1, 1)),
        "sizes": [1],
        "count": counts["total"],
        "crossing": counts["crossing"],
        "sampled": True,
        "weights": options["group_weights"],
    }
    pairwise = options["weighting"] == "pairwise"
    return {"groupings": [grouping], "pairwise": pairwise, "exactly_repeatable": False}


def _sandwich(old: Document, least_share: float) -> Document:
    J, prior, df = old["score_variance"], old["prior_curvature"], max(old["df"], 1)
    identity, directions, shares = np.eye(len(J)), old["influential"], old["leverages"]
    alone = shares > 0.9
    spans = {
        "separation": old["unidentified"],
        "single_psu": orth(directions[:, alone]),
        "no_variation": old["constant"],
    }
    # Where J was falsely small, the draws were given the model's variance.
    other = old["rounding"] + prior
    basis = orth(np.hstack([old["separated"], *spans.values()]), rcond=1e-6)
    other += basis @ power(basis.T @ (identity - J - other) @ basis, 1) @ basis.T

    # Only the PSUs that held much of some direction were recorded, each with its share.
    kept = ~alone & (shares > least_share)
    directions, shares, holders = directions[:, kept], shares[kept], old["holders"][kept]
    expected = power(identity - prior, 1)
    retained = power(expected - directions * shares**2 @ directions.T, 1)
    residual = directions * np.sqrt(shares * (1 - shares))
    by_psu = [residual[:, holders == h] @ residual[:, holders == h].T for h in np.unique(holders)]
    return {
        **dict.fromkeys(("centre", "mode", "anchor"), old["centre"]),
        **dict.fromkeys(("root", "gain"), old["root"]),
        "sampling_variance": J,
        "other_variance": other,
        "expected": expected,
        "retained": retained,
        "unevenness": np.array(by_psu or [retained / np.sqrt(df)]),
        "unsupported": spans,
        "skewed": identity[:, :0],
        "shapes": np.zeros((0, 0)),
        "df": old["df"],
        "carried": None,
    }
