"""How to read a mixed model's parameters, and to average its fitted values over the effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, override

import numpy as np
import pandas as pd

from svybayes.adjust import Sandwich
from svybayes.errors import InputError
from svybayes.estimators.mixed.likelihood.covariance import Covariance
from svybayes.estimators.mixed.likelihood.quadrature import normal_rule
from svybayes.estimators.mixed.weights.scheme import Scheme
from svybayes.inference.sample import Sample
from svybayes.models import Formula, Model, ModelMatrix, PriorChoice
from svybayes.models.links import IDENTITY
from svybayes.models.model import Part
from svybayes.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from svybayes.answers.comparison import Predictive
    from svybayes.estimators.mixed.target import Multilevel

_NODES = 21  # an averaged probability is then right to 0.0005 while the effects' sd is below 3
_NODES_PER_SD = 6.5  # with two more, they are as right for a smaller sd
_LARGEST_LOG = 100.0  # a t tail can overflow
# How far an earlier release's mode may be from today's: in standard errors, or standard deviations.
_NEAR, _NEAR_IN_STANDARD_UNITS = 2.0, 0.5


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """All the effects that vary by one grouping. It holds nothing about any one group.

    Attributes
    ----------
    groups
        The columns whose combinations make the groups.
    parts
        What varies, from each of the formula's terms for this grouping.
    basis
        It maps the effects that θ describes to those of the formula's columns. Within each set of
        correlated effects, the former have orthonormal columns, unless they have a stated prior.
    moments
        The population's mean products of those columns, within each such set.
    covariance
        Which effects are correlated.
    count, crossing
        The number of groups, and of those with rows in several PSUs.
    sampled, weights
        Whether the groups were selected, and the column of their own weights.
    in_doubt
        Whether neither the design nor the user said if they were, and it made little difference.
    """

    groups: tuple[str, ...]
    parts: tuple[Part, ...]
    basis: Floats
    moments: Floats
    covariance: Covariance
    count: int
    crossing: int
    sampled: bool
    weights: str | None
    in_doubt: bool = False

    @property
    def name(self) -> str:
        """The name of the grouping."""
        return ":".join(self.groups)

    @property
    def effects(self) -> list[str]:
        """The names of a group's effects."""
        return [name for part in self.parts for name in part.columns]

    @property
    def terms(self) -> list[str]:
        """The names of its standard deviations, and then of its correlations."""
        names, pairs = self.effects, zip(*self.covariance.correlated, strict=True)
        return [
            *(f"sd({self.name}{'' if each == 'Intercept' else f': {each}'})" for each in names),
            *(f"cor({self.name}: {names[j]}, {names[i]})" for i, j in pairs),
        ]

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """Give the columns that the effects in θ multiply."""
        return np.hstack([part.predictors.matrix(frame).values for part in self.parts]) @ self.basis

    def root(self, parameters: Floats) -> Floats:
        """Give a root of those effects' covariance, for each row of the term's parameters."""
        return self.covariance.root(parameters.clip(-_LARGEST_LOG, _LARGEST_LOG))

    def report(self, parameters: Floats) -> Floats:
        """Give the logs of the standard deviations, and the correlations."""
        root = self.basis @ self.root(parameters)
        sds = np.linalg.norm(root, axis=-1)
        rows, columns = ((root / sds[..., None])[:, each] for each in self.covariance.correlated)
        return np.hstack([np.log(sds), np.vecdot(rows, columns)])


@dataclass(frozen=True)
class MixedMatrix(ModelMatrix):
    """A model matrix, with the columns of each grouping's effects."""

    varying: list[Floats]


@dataclass(frozen=True)
class MultilevelModel(Model):
    """A model whose θ ends with each grouping's covariance parameters.

    The effects themselves follow from θ and the rows. Without a row's group, its fitted value is
    averaged over their distribution.

    Attributes
    ----------
    pair_share
        The share of the likelihood that comes from pairs of rows, and not from whole groups.
    attrition_over
        The predictor that showed a panel's attrition, if the pairs were weighted for that.
    exactly_repeatable
        False for a fit saved by an earlier release, whose mode today's methods find only nearly.
    """

    groupings: tuple[GroupTerm, ...]
    scheme: Scheme
    prior: PriorChoice
    pair_share: float = 0.0
    attrition_over: str | None = None
    exactly_repeatable: bool = True

    @cached_property
    def places(self) -> list[slice]:
        """Where each grouping's parameters are in θ."""
        counts = [term.covariance.n_parameters for term in self.groupings]
        ends = (self.n_coefficients + self.family.n_auxiliary + np.cumsum(counts)).tolist()
        return [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]

    @property
    @override
    def dimension(self) -> int:
        return int(self.places[-1].stop)

    @property
    @override
    def terms(self) -> list[str]:
        return [*super().terms, *self._own_terms]

    @property
    @override
    def is_scale(self) -> Bools:
        scales = {*self.family.scales, *(t for t in self._own_terms if t.startswith("sd("))}
        return np.array([term in scales for term in self.terms])

    @property
    @override
    def bounds(self) -> Floats | None:
        bounded = np.isin(self.terms, [t for t in self._own_terms if t.startswith("cor(")])
        return np.outer([-1, 1], np.where(bounded, 1, np.inf)) if bounded.any() else None

    @override
    def report_logs(self, theta: Floats) -> Floats:
        own = (t.report(theta[:, p]) for t, p in zip(self.groupings, self.places, strict=True))
        return np.hstack([super().report_logs(theta[:, : self.places[0].start]), *own])

    @override
    def matrices(self, frame: pd.DataFrame) -> list[ModelMatrix]:
        varying = [term.matrix(frame) for term in self.groupings]
        return [MixedMatrix(**vars(self.predictors.matrix(frame)), varying=varying)]

    @override
    def response(
        self, theta: Floats, eta: Floats, matrices: Sequence[ModelMatrix], rows: Ints | None = None
    ) -> Floats:
        return self.averaged(theta, eta, self._varying(matrices), rows)

    @override
    def linked(self, theta: Floats, matrices: Sequence[ModelMatrix]) -> Floats:
        return self.family.link(self.response(theta, self.eta(theta, matrices), matrices))

    @override
    def simulate(
        self, theta: Floats, matrices: Sequence[ModelMatrix], rng: np.random.Generator
    ) -> Floats:
        sd = self.effects_sd(theta[None], self._varying(matrices))[0]
        eta = rng.normal(self.eta(theta[None], matrices)[0], sd)
        return self.family.simulate(eta, self.aux(theta), rng)

    def averaged(
        self, theta: Floats, eta: Floats, varying: dict[int, Floats], rows: Ints | None = None
    ) -> Floats:
        """Average the response over the effects of some groupings, given their columns."""
        aux = self.aux(theta)[:, None]
        if not varying or self.family.link == IDENTITY:
            return self.family.response(eta, aux)
        sd = self.effects_sd(theta, varying)
        sd = sd if rows is None or sd.shape[1] == 1 else sd[:, rows]
        count = _NODES
        if eta.dtype == np.float32:  # as draws are, whose error need not be smooth in θ
            count = int(np.fmin(np.ceil(2 + _NODES_PER_SD * sd.max()), _NODES))
        sd, *rule = (each.astype(eta.dtype) for each in (sd, *normal_rule(count)))
        nodes = zip(*rule, strict=True)
        return np.asarray(sum(w * self.family.response(eta + z * sd, aux) for z, w in nodes))

    def solved(self, sample: Sample) -> "Multilevel":
        """Give the model's mode on the rows that it was fitted to."""
        from svybayes.estimators.mixed.solving import solved

        return solved(self, sample)

    def predictive(self, theta: Floats, sample: Sample) -> "Predictive":
        """Give what `compare` needs to know of how the model predicts its rows."""
        from svybayes.estimators.mixed.held_out import predictive

        return predictive(self, theta, sample)

    @override
    def scores(self, theta: Floats, sample: Sample) -> Floats:
        """Give the scores at the mode, which is the only `theta` that a sandwich needs."""
        target = self.solved(sample)
        return np.asarray(np.linalg.solve(target.slope.T, target.scores.T).T)

    @override
    def is_near(self, sandwich: Sandwich, sample: Sample) -> bool | None:
        if self.exactly_repeatable:
            return None
        target = self.solved(sample)
        counts = [int(term.codes.max()) + 1 for term in target.solution.rows.terms]
        if counts != [self.groupings[k].count for k in target.order]:
            return False
        gaps = target.estimate - sandwich.centre
        near = np.abs(gaps) < _NEAR * target.standard_errors
        if self.pair_share or any(term.sampled and term.crossing for term in self.groupings):
            # Earlier releases weighted these in ways that could be far out, in the variances
            # above all. So only the coefficients are compared, and loosely.
            standard = np.linalg.solve(target.slope, gaps)
            near = (near | (np.abs(standard) < _NEAR_IN_STANDARD_UNITS))[: self.n_coefficients]
        return bool(near.all())

    @override
    def weighting_sentence(self, design: Mapping[str, Any]) -> str:
        sentences = [super().weighting_sentence(design)]
        if self.scheme.weighting == "unit":
            return f"{sentences[0]} The groups themselves were not weighted."
        for term in () if design["equal_weights"] else self.groupings:
            if term.weights:
                counted = f"counted by its own weight ({term.weights})"
            elif term.sampled:
                counted = "counted by a weight derived from those of its rows"
            else:
                counted = "was a domain, which counted once whatever its total weight"
            sentences.append(f"Each group of {term.name} {counted}.")
        if self.attrition_over:
            sentences.append(
                f"To allow for attrition over {self.attrition_over}, each pair of a group's rows "
                "took the weight of the later one."
            )
        return " ".join(sentences)

    @override
    def check_half_samples(self) -> None:
        if crossing := sum(term.crossing for term in self.groupings):
            raise InputError(
                "Half samples of PSUs would miss the variance between groups, because "
                f"{crossing:,} groups have rows in several PSUs. Use the default adjustment."
            )

    @cached_property
    def _own_terms(self) -> list[str]:
        return [name for term in self.groupings for name in term.terms]

    def _varying(self, matrices: Sequence[ModelMatrix]) -> dict[int, Floats]:
        assert isinstance(matrices[0], MixedMatrix)
        return dict(enumerate(matrices[0].varying))

    def effects_sd(self, theta: Floats, varying: dict[int, Floats]) -> Floats:
        """Give the effects' standard deviation in η, with shape (draws, rows or 1, 1)."""
        variance = np.zeros((len(theta), 1, 1))
        for k, Z in varying.items():
            term = self.groupings[k]
            parts = (Z[:1] if term.effects == ["Intercept"] else Z) @ term.root(
                theta[:, self.places[k]]
            )
            variance = variance + np.sum(parts**2, axis=-1, keepdims=True)
        return np.sqrt(variance)


def by_grouping(formula: Formula) -> dict[tuple[str, ...], list[tuple[Formula, bool]]]:
    """Gather the varying terms of each grouping: what varies, and whether it is correlated."""
    found: dict[frozenset[str], tuple[str, ...]] = {}
    terms: dict[tuple[str, ...], list[tuple[Formula, bool]]] = {}
    for term in formula.varying:
        groups = found.setdefault(frozenset(term.groups), term.groups)
        terms.setdefault(groups, []).append((term.effects, term.correlated))
    return terms
