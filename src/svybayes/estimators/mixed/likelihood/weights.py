"""Give the groups of every term a weight, and scale the weights of what lies within them.

A group's likelihood is calibrated when its units' weights, relative to its own, add up to their
effective number. That fixes the ratio of the two; what kind of group it is fixes their level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svybayes.errors import InputError
from svybayes.estimators.mixed.likelihood.clustering import Members, WeightLevels, of_groups
from svybayes.estimators.mixed.likelihood.covariance import Covariance
from svybayes.estimators.mixed.likelihood.layout import is_nested
from svybayes.numerics.arrays import Floats, Ints

MAX_CROSSED = 3000
"""The most effects in terms that are crossed with the largest one, whose algebra is dense."""

_FEW_CROSSED = 300  # so few effects cost little, wherever they are put
_NOMINAL_CORRELATION = 0.1


@dataclass(frozen=True, eq=False)
class Varying:
    """A grouping term, and how its groups came to be in the sample.

    Attributes
    ----------
    name, codes, Z, covariance
        Its name in messages, and the rest as in `Grouping`.
    sampled
        Whether the groups were themselves selected, as schools are. If not, they are domains.
    stated
        The groups' own sampling weights, if the survey gives them.
    """

    name: str
    codes: Ints
    Z: Floats
    covariance: Covariance
    sampled: bool
    stated: Floats | None = None

    @property
    def n_groups(self) -> int:
        """The number of groups."""
        return int(self.codes.max()) + 1

    @property
    def n_effects(self) -> int:
        """The number of effects in all the groups."""
        return self.n_groups * self.covariance.width


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights of the rows and of each term's groups, all on one scale.

    Attributes
    ----------
    rows, groups
        The weights.
    inherited
        The factor that each innermost group's weight owes to the levels above it.
    correlations
        For each term, the correlation of a group's units within a PSU.
    """

    rows: Floats
    groups: list[Floats]
    inherited: Floats
    correlations: list[float]


def arrange(terms: Sequence[Varying], weights: Floats, psus: Ints) -> tuple[list[int], int]:
    """Order the terms: a hierarchy from the inside out, then those crossed with it.

    Return the order and the hierarchy's length. It holds the sampled terms, and then the domains
    that clustering affects most, unless that would leave too many effects crossed with it.
    """

    def design_effect(term: Varying) -> float:
        members = Members(term.codes, psus, weights)
        sizes = members.effective_sizes(_NOMINAL_CORRELATION * members.is_clustered)
        return round(float(np.mean(members.effective_sizes(0) / sizes)), 1)

    def hierarchy(keys: list[tuple[float, ...]]) -> list[int]:
        chosen: list[int] = []
        for k in sorted(range(len(terms)), key=keys.__getitem__, reverse=True):
            pairs = ((terms[k].codes, terms[other].codes) for other in chosen)
            if all(is_nested(a, b) or is_nested(b, a) for a, b in pairs):
                chosen.append(k)
        return sorted(chosen, key=lambda k: -terms[k].n_groups)

    def left_over(chosen: list[int]) -> int:
        return sum(term.n_effects for k, term in enumerate(terms) if k not in chosen)

    if len(terms) == 1:
        return [0], 1
    effects = [design_effect(term) for term in terms]
    stated = [term.stated is not None for term in terms]
    nested = hierarchy(
        [(s, t.sampled, e, t.n_effects) for s, t, e in zip(stated, terms, effects, strict=True)]
    )
    if left_over(nested) > _FEW_CROSSED:
        by_size = hierarchy([(s, t.n_effects) for s, t in zip(stated, terms, strict=True)])
        nested = min(nested, by_size, key=left_over)
    crossed = sorted(set(range(len(terms))) - set(nested), key=lambda k: (-effects[k], k))
    if clash := [terms[k].name for k in crossed if stated[k]]:
        raise InputError(
            f"{clash[0]} and {terms[nested[0]].name} both have group weights, but neither is "
            "nested in the other. Give weights only for the stages of selection."
        )
    if left_over(nested) > MAX_CROSSED:
        raise InputError(
            f"The terms crossed with {terms[nested[0]].name} have {left_over(nested):,} effects, "
            f"and the limit is {MAX_CROSSED:,}. Remove a term or a slope, or merge groups. If one "
            "group lies within another, write it as (1 | outer/inner)."
        )
    return nested + crossed, len(nested)


def weigh(
    terms: Sequence[Varying],
    n_nested: int,
    weights: Floats,
    psus: Ints,
    residuals: Sequence[Floats] | None = None,
) -> Weights:
    """Weight the terms, which are in the order of `arrange`.

    `residuals` has those of each term's units, from which their clustering is estimated.
    """
    rows, inherited = weights / weights.mean(), np.ones(terms[0].n_groups)
    groups: list[Floats] = []
    correlations = []
    for k, term in enumerate(terms):
        members = members_of(terms, k, n_nested, psus, groups[k - 1] if 0 < k < n_nested else rows)
        correlations.append(0.0 if residuals is None else members.correlation(residuals[k]))
        calibrated = members.totals / members.effective_sizes(correlations[-1])
        if k >= n_nested:
            groups.append(calibrated)
            continue
        own = _own_weights(term, members, calibrated)
        factors = (own / own.mean() / calibrated)[term.codes]
        rows = rows * factors
        groups = [w * of_groups(factors, t.codes) for w, t in zip(groups, terms, strict=False)]
        groups.append(own / own.mean())
        if k:
            inherited = inherited * of_groups(factors, terms[0].codes)
    scale = groups[0].mean()
    return Weights(rows / scale, [w / scale for w in groups], inherited, correlations)


def members_of(
    terms: Sequence[Varying], k: int, n_nested: int, psus: Ints, weights: Floats
) -> Members:
    """Give the units of term `k`: the groups just inside it in the hierarchy, or else the rows."""
    if not 0 < k < n_nested:
        return Members(terms[k].codes, psus, weights)
    inner = terms[k - 1].codes
    crosses = Members(inner, psus, np.ones(len(inner))).crosses
    alone = psus.max() + 1 + np.arange(len(crosses))
    return Members(
        of_groups(terms[k].codes, inner), np.where(crosses, alone, of_groups(psus, inner)), weights
    )


def _own_weights(term: Varying, members: Members, calibrated: Floats) -> Floats:
    """Give the weights of the groups of a term in the hierarchy, on any scale."""
    if term.stated is not None:
        return term.stated
    if term.sampled:
        return calibrated  # so every unit keeps its weight
    # Each domain counts once, whatever its sampling rate. But if its few units happen to have large
    # weights, they must keep them.
    count = term.n_groups
    levels = WeightLevels.of(
        np.log(members.weights), members.cells, members.home, np.ones((count, 1))
    )
    return members.totals / members.effective_sizes(0) / np.exp(levels.level(np.arange(count)))
