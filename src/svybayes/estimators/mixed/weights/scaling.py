"""Give the groups of every term a weight, and scale the weights of what lies within them.

A group's likelihood is calibrated when its units' weights, relative to its own, add up to their
effective number. That fixes the ratio of the two; what kind of group it is fixes their level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svybayes.errors import InputError
from svybayes.estimators.mixed.likelihood.covariance import Covariance
from svybayes.estimators.mixed.likelihood.layout import is_nested
from svybayes.estimators.mixed.weights.clustering import Members, of_groups, weight_levels
from svybayes.numerics.arrays import Floats, Ints

MAX_CROSSED = 3000
"""The most effects in terms that are crossed with the largest one, whose algebra is dense."""

_FEW_CROSSED = 300  # so few effects cost little, wherever they are put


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


def arrange(terms: Sequence[Varying]) -> tuple[list[int], int]:
    """Order the terms: a hierarchy from the inside out, then those crossed with it.

    Return the order and the hierarchy's length. It holds the sampled terms, and then the domains
    with the most effects, unless that would leave too many effects crossed with it.
    """

    def hierarchy(keys: list[tuple[float, ...]]) -> list[int]:
        chosen: list[int] = []
        for k in sorted(range(len(terms)), key=keys.__getitem__, reverse=True):
            pairs = ((terms[k].codes, terms[other].codes) for other in chosen)
            if all(is_nested(a, b) or is_nested(b, a) for a, b in pairs):
                chosen.append(k)
        return sorted(chosen, key=lambda k: -terms[k].n_groups)

    def left_over(chosen: list[int]) -> int:
        return sum(term.n_effects for k, term in enumerate(terms) if k not in chosen)

    stated = [term.stated is not None for term in terms]
    nested = hierarchy([(s, t.sampled, t.n_effects) for s, t in zip(stated, terms, strict=True)])
    if left_over(nested) > _FEW_CROSSED:
        by_size = hierarchy([(s, t.n_effects) for s, t in zip(stated, terms, strict=True)])
        nested = min(nested, by_size, key=left_over)
    crossed = sorted(set(range(len(terms))) - set(nested))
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
        holds_groups = 0 < k < n_nested
        members = members_of(terms, k, n_nested, psus, groups[k - 1] if holds_groups else rows)
        # The effect of a PSU is part of that of a sampled group, and cannot be told from it.
        correlation = 0.0
        if residuals is not None and not term.sampled:
            correlation = members.correlation(residuals[k])
        correlations.append(correlation)
        if k >= n_nested:
            groups.append(members.totals / members.effective_sizes(correlation))
            continue
        kept = members if term.sampled else replace(members, weights=_relative_to_level(members))
        # Without a weight of its own, a group takes the one at which every unit keeps its weight.
        own = kept.totals / kept.effective_sizes(0) if term.stated is None else term.stated
        own = own / own.mean()
        scaled = kept.shares * (own * kept.effective_sizes(correlation))[kept.codes]
        factors = scaled / members.weights
        if holds_groups:
            factors = factors[terms[k - 1].codes]
            inherited = inherited * of_groups(factors, terms[0].codes)
        rows = rows * factors
        groups = [w * of_groups(factors, t.codes) for w, t in zip(groups, terms, strict=False)]
        groups.append(own)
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


def _relative_to_level(members: Members) -> Floats:
    """Divide each unit's weight by its domain's usual weight, so that every domain counts once.

    A unit must not help to set the level that it is measured against. A heavy one would raise it,
    and so undo part of its own weight, which biases the fit when domains are small.
    """
    logs, codes, sizes = np.log(members.weights), members.codes, np.bincount(members.codes)
    levels, reliabilities = weight_levels(members)
    deviations = logs - (np.bincount(codes, logs) / sizes)[codes]
    own_part = deviations * (reliabilities / np.maximum(sizes - 1, 1))[codes]
    return np.asarray(np.exp(logs - levels[codes] + own_part))
