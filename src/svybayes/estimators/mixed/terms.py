"""Bind a formula's varying terms to the rows of a sample."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.estimators.glm.scaling import orthonormaliser
from svybayes.estimators.mixed import grouping
from svybayes.estimators.mixed.likelihood.covariance import Covariance
from svybayes.estimators.mixed.model import GroupTerm, by_grouping
from svybayes.estimators.mixed.weights import kinds
from svybayes.estimators.mixed.weights.clustering import Members, of_groups
from svybayes.estimators.mixed.weights.scaling import Varying
from svybayes.estimators.mixed.weights.scheme import Scheme, stated_weights
from svybayes.expressions import resolve_name
from svybayes.inference.sample import Sample
from svybayes.models import Formula, PriorChoice
from svybayes.models.model import Part
from svybayes.models.stated import by_key
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.blocks import block_diagonal


def learn_groupings(
    formula: Formula, sample: Sample, scheme: Scheme, psus: Ints, prior: PriorChoice
) -> tuple[tuple[GroupTerm, ...], list[Ints], list[kinds.Reading]]:
    """Describe each grouping, and give each row's group in it, and how its kind was read."""
    gathered, found = by_grouping(formula), []
    codes = {":".join(groups): grouping.read_codes(sample, groups) for groups in gathered}
    columns = scheme.columns(sample, codes)
    stated, readings = scheme.kinds(codes, weighted=columns), []
    for (groups, terms), (name, own) in zip(gathered.items(), codes.items(), strict=True):
        parts, sizes = [], []
        for effects, correlated in terms:
            parts.append(Part.learn(effects, sample.columns))
            width = len(parts[-1].columns)
            sizes += [width] if correlated else [1] * width
        Z = np.hstack([part.predictors.matrix(sample.columns).values for part in parts])
        names, share = (
            [c for part in parts for c in part.columns],
            sample.weights / sample.weights.sum(),
        )
        _check_columns(Z, names, name, own)
        ends = np.cumsum([0, *sizes])
        blocks = (orthonormaliser(Z[:, a:b], names[a:b], share) for a, b in pairwise(ends))
        crossing = int(Members(own, psus, sample.weights).crosses.sum())
        if name in stated:
            readings.append(kinds.Reading(sampled=stated[name] == "sampled"))
        else:
            readings.append(kinds.read_from_design(sample, own, psus))
        term = GroupTerm(
            groups=groups,
            parts=tuple(parts),
            basis=block_diagonal(*blocks),
            moments=np.eye(len(names)),
            covariance=Covariance(tuple(sizes)),
            count=int(own.max()) + 1,
            crossing=crossing,
            sampled=readings[-1].sampled,
            in_doubt=readings[-1].tolerance is not None,
            weights=columns.get(name),
        )
        if any(resolve_name(key, term.terms) for key in by_key(prior)):
            term = _in_the_formulas_columns(term, Z, share)
        found.append(term)
    return tuple(found), list(codes.values()), readings


def varying_terms(
    terms: Sequence[GroupTerm], sample: Sample, codes: Sequence[Ints]
) -> list[Varying]:
    """Give the groupings as arrays."""
    found = []
    for term, own in zip(terms, codes, strict=True):
        stated = None
        if term.weights is not None:
            stated = stated_weights(sample, term.weights, term.groups, own)
        Z = term.matrix(sample.columns)
        found.append(Varying(term.name, own, Z, term.covariance, term.sampled, stated))
    return found


def _in_the_formulas_columns(term: GroupTerm, Z: Floats, share: Floats) -> GroupTerm:
    """Only rescale the columns, so that θ holds the standard deviations that a prior is about."""
    moments = Z.T * share @ Z
    basis = np.diag(np.diag(moments) ** -0.5)
    return replace(term, basis=basis, moments=basis @ moments @ basis)


def _check_columns(Z: Floats, names: list[str], group: str, codes: Ints) -> None:
    if len(names) > grouping.MAX_WIDTH:
        raise InputError(
            f"Each group of {group} would have {len(names)} effects, and the limit is "
            f"{grouping.MAX_WIDTH}. For a factor f with many levels, write (1 | {group}:f)."
        )
    if len(names) == 1:
        return
    lengths = np.maximum(np.linalg.norm(Z, axis=0), np.finfo(float).tiny)
    if np.linalg.matrix_rank(Z / lengths, tol=1e-8) < len(names):
        raise InputError(
            f"The effects {listed(names)} of {group} are collinear. If two terms each give it an "
            f"intercept, write the second as (0 + x | {group})."
        )
    constant = (of_groups(Z, codes)[codes] == Z).all(axis=0)
    if "Intercept" in names and (fixed := np.array(names)[constant].tolist()) != ["Intercept"]:
        fixed.remove("Intercept")
        raise InputError(
            f"{listed(fixed)} never varies within a group of {group}, so no group has a slope for "
            "it. Keep it among the fixed terms only."
        )
