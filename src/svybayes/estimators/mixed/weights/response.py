"""Whether groups kept their rows for their effects, and whether the weights make up for that.

In the likelihood of whole groups, a group's second row says less about the mean than its first. So
a group that lost rows gets back too much by their weights, or too little by its own. In the pairs
every row counts by its weight, however many of its group are there.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag
from svybayes.estimators.mixed.likelihood.mode import Mode
from svybayes.estimators.mixed.weights.scaling import Varying
from svybayes.estimators.mixed.weights.waves import Waves
from svybayes.estimators.mixed.weights.within import by_degrees, intraclass_correlation
from svybayes.numerics.arrays import Floats, Ints

# How nearly the weights within groups must offset the groups' numbers of rows to begin to count as
# a correction for nonresponse, and to count wholly as one.
_OFFSET = (0.2, 0.6)
# A doubt is a reason to refuse beyond so many standard errors, and so many of its own.
_MATERIAL, _CLEAR = 1.0, 3.5


class Bias(NamedTuple):
    """A bias in standard errors, and the evidence for it as a normal score."""

    size: float
    score: float

    @property
    def pair_share(self) -> float:
        """The share of the likelihood that the pairs should have for it."""
        return by_degrees(self.size, self.score**2, 1)

    @property
    def is_material(self) -> bool:
        """Whether it is both too large and too clear to pass over."""
        return self.size > _MATERIAL and self.score > _CLEAR


@dataclass(frozen=True, eq=False)
class Response:
    """How the rows that the innermost groups have go with their effects, at the whole groups' mode.

    Attributes
    ----------
    term, weights
        The innermost term, and the rows' survey weights.
    inherited
        The factor that each group's weight owes to the levels above it.
    waves
        The rows' waves, if they may be those of a panel with attrition.
    """

    mode: Mode
    term: Varying
    weights: Floats
    inherited: Floats
    waves: Waves | None

    @property
    def attrition(self) -> float:
        """How plainly, from 0 to 1, the rows are those of a panel that people leave for good."""
        return 0.0 if self.waves is None else self.waves.attrition

    @property
    def pair_share(self) -> float:
        """The share of the likelihood that the pairs should have, for what the sample can tell."""
        by_attrition = self.attrition and self.attrition * self._growth.pair_share
        return max(by_attrition, self.share_for_lost_rows)

    @cached_property
    def share_for_lost_rows(self) -> float:
        """The same for groups with weights of their own, if their rows' other weights follow them.

        Those may stand for larger groups, and not for lost rows. But only lost rows leave a row
        with partners in proportion to their chance of answering.
        """
        if self.term.stated is None or not np.ptp(self._sizes):
            return 0.0
        units = np.bincount(self.term.codes, self.weights) / self.term.stated
        chances, partners = (
            each / np.average(each, weights=units) - 1
            for each in (self._sizes / units, self._sizes - 1)
        )
        if np.abs(chances).max() < 1e-9:
            return 0.0
        offset = units @ (chances * partners) / (units @ chances**2)
        nearness = min(offset, 1 / offset) if offset > 0 else 0
        bias = Bias(self._gap_to_rows, self._association(chances))
        return bias.pair_share * float(np.interp(nearness, _OFFSET, (0, 1)))

    def refuse_if_in_doubt(self, pair_share: float) -> None:
        """Refuse a fit that depends on how rows were lost, where the sample cannot tell that."""
        name, waves = self.term.name, self.waves
        if waves is not None and not waves.attrition and self._growth.is_material:
            raise InputError(
                f"The weights within each {name} change with {waves.name} according to its effect, "
                "as they do when they allow for attrition. But the fit cannot tell which wave a "
                "lone row is from. Add the wave's number to the formula, or give all of a group's "
                "rows its first weight."
            )
        if self.term.stated is not None or not np.ptp(self._sizes):
            return
        in_doubt = self._offset_by_weights * (1 - pair_share) * (1 - self.attrition)
        if (bias := Bias(in_doubt * self._gap_to_rows, self._association(self._sizes))).is_material:
            raise InputError(
                f"Groups of {name} with more rows have different effects, and smaller weights. "
                "They may be larger, or more of their rows may have answered, and an estimate "
                f"depends on which by about {bias.size:.2g} standard errors. Name the groups' own "
                f"weights with {argument_and_flag('group_weights')}. Or set "
                f"{argument_and_flag('weighting')} to 'pairwise' if the weights make up for rows "
                "that are missing from the groups, and to 'double' if they do not. For a panel "
                "with attrition, add the wave to the formula instead."
            )

    @property
    def _gap_to_rows(self) -> float:
        """How many standard errors the mean would move if every row counted by its weight."""
        fitted = self._counts / self._counts.sum()
        return abs(self._mean_effect(1.0)) / float(np.linalg.norm(fitted * self._effects))

    @property
    def _offset_by_weights(self) -> float:
        """How much of the association between sizes and effects the weights undo, from 0 to 1.

        Under nonresponse, counting each row by its number of partners moves the mean effect just as
        far as counting it by its chance of answering does.
        """
        chances = self._sizes / np.bincount(self.term.codes, self.weights)
        by_chances, by_partners = (
            self._mean_effect(each) - self._mean_effect(1.0)
            for each in (chances, self._sizes - 1.0)
        )
        return float(np.clip(by_chances / by_partners, 0, 1)) if by_partners else 0.0

    def _mean_effect(self, factors: ArrayLike) -> float:
        """Average the effects over the rows, with their weights times their group's factor."""
        totals = np.bincount(self.term.codes, self.weights) * self.inherited
        return float(np.average(self._effects, weights=np.multiply(totals, factors)))

    def _association(self, values: ArrayLike) -> float:
        """Give the normal score for the groups' effects going with some values of theirs.

        It takes no weights, which would only make it less sensitive.
        """
        both = np.array([values, self._effects])
        centred = both - np.average(both, axis=1, weights=self._information, keepdims=True)
        parts = self._information * centred[0] * centred[1]
        return float(abs(parts.sum()) / max(np.linalg.norm(parts), np.finfo(float).tiny))

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.term.codes)

    @cached_property
    def _growth(self) -> Bias:
        """Give the bias if the weights grow from wave to wave according to the groups' effects."""
        assert self.waves is not None
        earlier, later = self.waves.steps()
        steps, waves = (
            np.log(self.weights[later] / self.weights[earlier]),
            self.waves.numbers[later],
        )
        # What a wave's weights have in common is no sign of selection.
        steps -= np.bincount(waves, steps)[waves] / np.bincount(waves)[waves]
        if np.abs(steps).max() < 1e-9:
            return Bias(0.0, 0.0)
        growth = np.bincount(self.term.codes[later], steps, len(self._sizes))
        parts = self._counts * self._effects
        return Bias(float(abs(parts @ growth) / np.linalg.norm(parts)), self._association(growth))

    @cached_property
    def _information(self) -> Floats:
        """How many lone rows would say as much about the mean as each group does."""
        model, correlation = self.mode.model, intraclass_correlation(self.mode)
        inner = model.layout.terms[0]
        sizes = inner.total(model.weights) / inner.weights
        return sizes / (1 + (sizes - 1) * correlation)

    @cached_property
    def _counts(self) -> Floats:
        """How much each group counts in the fitted mean."""
        return self.mode.model.layout.terms[0].weights * self._information

    @cached_property
    def _effects(self) -> Floats:
        """Each group's mean effect on η, on a scale that undoes its shrinkage, and centred."""
        model, inner = self.mode.model, self.mode.model.layout.terms[0]
        by_row = model.weights * inner.times(self.mode.state.effects[0])[:, 0]
        effects = inner.total(by_row) / inner.total(model.weights) / self._information
        return np.asarray(effects - np.average(effects, weights=self._counts))
