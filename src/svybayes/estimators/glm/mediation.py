"""``mediation``: natural direct and indirect effects, by the mediation formula.

Write Y(a, b) for the population's mean outcome if everyone had the exposure a, and a mediator
distributed as under the exposure b. The outcome's model gives each row's fitted value, the
mediator's gives its distribution, and the average over the rows is Y(a, b).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np
import pandas as pd

from svybayes.adjust.shape import t_quantile
from svybayes.answers import summaries
from svybayes.answers.averages import Averages, Averaging
from svybayes.answers.contrasts import Comparable
from svybayes.answers.counterfactuals import Counterfactuals
from svybayes.answers.dependents import refuse_dependents
from svybayes.answers.derived import Derived, in_brief
from svybayes.answers.groups import groups_of
from svybayes.answers.margins import two_values
from svybayes.answers.predictions import with_values
from svybayes.answers.terms import Linearised, Terms, adjusted_design, through_parameters
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_flag
from svybayes.estimators.glm.mediator import nodes
from svybayes.estimators.glm.result import RegressionFit
from svybayes.inference.posterior import Posterior
from svybayes.models.families.base import chain_rule
from svybayes.models.families.bernoulli import Bernoulli
from svybayes.models.families.gaussian import Gaussian
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

UNBOUNDED = "unbounded: the total effect may be zero"

_EFFECTS = ("direct", "indirect", "total", "share_mediated")
_WORLDS = ((0, 0), (1, 0), (1, 1))  # the outcome's exposure, and the mediator's
_DIFFERENCES = np.array([[-1.0, 1, 0], [0, -1, 1], [-1, 0, 1]])  # of those, for the first three


def mediation(
    mediator_fit: RegressionFit,
    outcome_fit: RegressionFit,
    exposure: str | Mapping[str, tuple[Any, Any]],
    *,
    by: str | Sequence[str] | None = None,
    ratio: bool = False,
) -> "Mediation":
    """Split an exposure's effect into a part through a mediator, and the rest.

    The natural direct effect changes the exposure, and leaves the mediator as it would be without
    it. The natural indirect effect then changes the mediator. They are causal if both models are
    right; if their other predictors hold every common cause of any two of the exposure, mediator
    and outcome; and if the exposure affects no common cause of the last two.

    Parameters
    ----------
    mediator_fit
        A fit of the mediator, in the gaussian or bernoulli family.
    outcome_fit
        A fit of the outcome to the same rows, with the exposure and the mediator among its
        predictors. They may interact.
    exposure
        A predictor with two values; or a mapping such as ``{"age": (40, 70)}``, from the value
        without the exposure to that with it.
    by
        Any of the design's columns that define groups to average within.
    ratio
        Whether the effects are ratios of means, such as risk ratios, in place of differences.

    Examples
    --------
    >>> weight = sb.fit("bmi ~ poor + age", design)
    >>> disease = sb.fit("diabetes ~ poor * bmi + age", design, family="bernoulli")
    >>> sb.mediation(weight, disease, "poor").summary()
    """
    check_flag(ratio, "ratio")
    mediator = _checked_mediator(mediator_fit, outcome_fit)
    name, values = two_values(outcome_fit.components[0], exposure)
    if name == mediator or name not in mediator_fit.model.variables:
        raise InputError(
            f"The exposure {name!r} must be a predictor in the mediator's formula too."
        )
    count = max(len(fit.components) for fit in (mediator_fit, outcome_fit))
    of_mediator, of_outcome = (
        fit.components * (count // len(fit.components)) for fit in (mediator_fit, outcome_fit)
    )
    refuse_dependents(of_mediator[0], [name])
    refuse_dependents(of_outcome[0], [name, mediator])
    for m, y in zip(of_mediator, of_outcome, strict=True):
        _refuse_other_values(m.sample.columns, y.sample.columns, (name, mediator))
    groups, codes = groups_of([each.sample for each in of_outcome], as_names(by, "by"))
    effects = [
        _effects(_Worlds.of(m, Averaging(y, own), mediator, name, values), ratio)
        for m, y, own in zip(of_mediator, of_outcome, codes, strict=True)
    ]
    change = f"{name} from {values[0]} to {values[1]}, through {mediator}"
    return Mediation(groups, change, ratio, effects)


@dataclass(frozen=True, eq=False, repr=False)
class Mediation(Comparable):
    """Natural direct and indirect effects, their total, and the share that is mediated.

    Attributes
    ----------
    groups
        The groups that they are averaged within.
    change
        The change of exposure, and the mediator, in words.
    ratio
        Whether the effects are ratios.
    """

    groups: pd.DataFrame
    change: str
    ratio: bool
    _effects: Sequence[Derived]

    @cached_property
    @override
    def terms(self) -> list[str]:
        """The name by which a contrast knows each row of the summary."""
        records = self.groups.astype(object).to_dict("records") or [{}]
        places = ["".join(f":{k}[{v}]" for k, v in row.items()) for row in records]
        return [effect + place for place in places for effect in _EFFECTS]

    @override
    def summary(self, level: float = 0.95, *, against: float | None = None) -> pd.DataFrame:
        """Tabulate them. The share mediated has Fieller's interval, and no test of its own."""
        summaries.check_level(level)
        tables = []
        for weights in np.eye(len(self.terms)).reshape(-1, len(_EFFECTS), len(self.terms)):
            effects = self._pool(each.sums(weights[:3], np.zeros(3)) for each in self._effects)
            share = self._pool(each.sums(weights[3:], np.zeros(1)) for each in self._effects)
            own = self._table(share, level)
            if not share.reasons[0]:
                own = self._with_fiellers_interval(own, weights, level)
            tables += [self._table(effects, level, against, self.ratio), own]
        table = in_brief(pd.concat(tables, ignore_index=True))
        table.insert(0, "effect", list(_EFFECTS) * len(self.groups))
        labels = self.groups.loc[self.groups.index.repeat(len(_EFFECTS))]
        return summaries.labelled(labels, table, ()).reset_index(drop=True)

    def __repr__(self) -> str:
        table = summaries.for_reading(self.summary()).to_string(index=False, float_format="%.4g")
        return f"{'Ratios' if self.ratio else 'Differences'} of means: {self.change}\n\n{table}"

    @cached_property
    @override
    def _completed(self) -> Sequence[Derived]:
        """The terms as the summary shows them: a ratio, and not its logarithm."""
        is_log = self.ratio & (np.tile(_EFFECTS, len(self.groups)) != "share_mediated")
        completed = []
        for each in self._effects:
            ratios = np.exp(np.where(is_log, each.values, 0))  # and 1 for any other term
            values = np.where(is_log, ratios, each.values)
            completed.append(Derived(each.base, values, ratios[:, None] * each.derivatives))
        return completed

    @override
    def _has_own_interval(self, place: int) -> bool:
        return True

    def _with_fiellers_interval(
        self, share: pd.DataFrame, weights: Floats, level: float
    ) -> pd.DataFrame:
        """Give the shares s for which the indirect effect less s times the total may be zero."""
        group = int(weights[0].argmax()) // len(_EFFECTS)
        sums = np.zeros((3, len(self._effects[0].base.estimate)))
        # The indirect effect and the total as differences, and their sum for their covariance.
        sums[:, group :: len(self.groups)] = [*_DIFFERENCES[1:], _DIFFERENCES[1:].sum(axis=0)]
        found = self._pool(each.base.sums(sums, np.zeros(3)) for each in self._effects)
        (indirect, total, _), (of_indirect, of_total, of_sum) = (
            found.estimate,
            found.design_variance,
        )
        estimate, covariance = indirect / total, (of_sum - of_indirect - of_total) / 2
        # The correction for few PSUs is that of the sum which is zero at the estimate.
        gap = sums[:1] - estimate * sums[1:2]
        at = self._pool(each.base.sums(gap, np.zeros(1)) for each in self._effects)
        reach = t_quantile(at.effective_df, (1 + level) / 2) ** 2 * at.variance / at.design_variance
        a, b = total**2 - reach.item() * of_total, indirect * total - reach.item() * covariance
        c = indirect**2 - reach.item() * of_indirect
        share = share.assign(estimate=estimate, design_se=np.sqrt(at.design_variance) / abs(total))
        if a <= 0:
            return share.assign(lower=-np.inf, upper=np.inf, note=UNBOUNDED)
        half = np.sqrt(max(b**2 - a * c, 0))
        return share.assign(lower=(b - half) / a, upper=(b + half) / a)


@dataclass(frozen=True, eq=False)
class _Worlds(Terms):
    """Y(0, 0), Y(1, 0) and Y(1, 1), each in every group.

    Attributes
    ----------
    averages
        They, as if the mediator's model were known.
    mediator, gradients
        That model's posterior, and their gradients by its z.
    """

    averages: Averages
    mediator: Posterior
    gradients: Floats

    @classmethod
    def of(
        cls,
        mediator: Posterior,
        averaging: Averaging,
        name: str,
        exposure: str,
        values: tuple[Any, Any],
    ) -> "_Worlds":
        outcome, shares = averaging.posterior, averaging.shares
        model, columns = outcome.regression, outcome.sample.columns
        averages, gradients = [], []
        for own, of_mediator in _WORLDS:
            rows = with_values(columns, {exposure: values[own]}, columns)
            given = mediator.sample.columns
            matrices = mediator.regression.matrices(
                with_values(given, {exposure: values[of_mediator]}, given)
            )
            fitted, by_outcome, by_mediator = np.zeros((3, 1))
            at = Counterfactuals(model, rows, outcome.sandwich.centre, shares)
            for node in nodes(mediator, matrices, outcome, name):
                part, gradient = at.with_column(name, node.values, node.chances)
                fitted, by_outcome = fitted + part, by_outcome + gradient
                by_mediator = by_mediator + part * node.scores
            averages.append(Averages.of_rows(averaging, fitted, by_outcome))
            slopes = chain_rule(by_mediator, [matrices[0].values])
            gradients.append(shares @ slopes @ mediator.sandwich.root)
        return cls(Averages.joined(averages), mediator, np.vstack(gradients))

    @property
    @override
    def estimate(self) -> Floats:
        return self.averages.estimate

    @property
    @override
    def scales(self) -> Floats:
        return self.averages.scales

    @property
    @override
    def design(self) -> Design:
        return self.averages.design

    @override
    def df(self, used: Ints) -> float:
        return self.averages.df(used)

    @override
    def linearised(self, weights: Floats) -> Linearised:
        found = self.averages.linearised(weights)
        if not (gradients := weights @ self.gradients).any():
            return found
        own = through_parameters(self.mediator, self._moves, gradients)
        return replace(
            found,
            parts=found.parts + own.parts,
            other_variance=found.other_variance + own.other_variance,
            model_variance=found.model_variance + own.model_variance,
            reason=found.reason or own.reason,
        )

    @cached_property
    def _moves(self) -> Floats:
        return self.mediator.moves()


def _effects(worlds: _Worlds, ratio: bool) -> Derived:
    """Give each group's three effects and its share mediated, as functions of its three means."""
    means = worlds.estimate.reshape(len(_WORLDS), -1).T
    if ratio and (means <= 0).any():
        raise InputError("A ratio needs positive means, and these are not. Leave out ratio=True.")
    values, derivatives = [], np.zeros((len(means), len(_EFFECTS), *means.T.shape))
    for group, own in enumerate(means):
        _, indirect, total = differences = _DIFFERENCES @ own
        values += [*(_DIFFERENCES @ np.log(own) if ratio else differences), indirect / total]
        derivatives[group, :3, :, group] = _DIFFERENCES / own if ratio else _DIFFERENCES
        derivatives[group, 3, :, group] = (
            _DIFFERENCES[1] - indirect / total * _DIFFERENCES[2]
        ) / total
    return Derived(worlds, np.array(values), derivatives.reshape(len(values), -1))


def _refuse_other_values(one: pd.DataFrame, other: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse two fits to which a column's name means different things."""
    for name in names:
        if not one[name].equals(other[name]) and one[name].tolist() != other[name].tolist():
            raise InputError(
                f"{name} has other values in the mediator's fit than in the outcome's. Fit both to "
                "one Design, with the same imputations or plausible values in the same order."
            )


def _checked_mediator(mediator_fit: object, outcome_fit: object) -> str:
    """Refuse fits that cannot be put together in this way, and give the mediator's name."""
    if not (type(mediator_fit) is RegressionFit and type(outcome_fit) is RegressionFit):
        raise InputError(
            "mediation takes two single-level regressions from fit(): the mediator's, and then the "
            "outcome's, which cannot be a time to an event."
        )
    first, second = mediator_fit.model, outcome_fit.model
    name = first.formula.outcome.text.strip("`")
    if name not in second.variables:
        raise InputError(
            f"The mediator, {name}, must be a column, and a predictor in the second fit. Give the "
            "mediator's fit first; and if it is an expression, make it a column with assign."
        )
    if circular := [each for each in second.formula.outcome.columns if each in first.variables]:
        raise InputError(
            f"The outcome, {circular[0]}, comes after the mediator, so take it out of the "
            "mediator's formula."
        )
    y = first.outcome(mediator_fit.components[0].sample.columns)
    if not (
        isinstance(first.family, Gaussian)
        or (isinstance(first.family, Bernoulli) and np.isin(y, (0, 1)).all())
    ):
        raise InputError(
            f"The mediator must be a number in the gaussian family, or have two values in the "
            f"bernoulli family. That of {name} is neither."
        )
    if second.family.outcomes:
        raise InputError("The outcome has several categories. Fit whether it is in one of them.")
    second.family.check_averages()
    if len({len(fit.components) for fit in (mediator_fit, outcome_fit)} - {1}) > 1:
        raise InputError("The fits have different numbers of imputations. Use the same ones.")
    designs = [adjusted_design(fit.components[0]) for fit in (mediator_fit, outcome_fit)]
    if not designs[0].same_sample(designs[1]):
        raise InputError("The fits are of different designs. Fit both to one Design.")
    one, other = (fit.components[0].sample for fit in (mediator_fit, outcome_fit))
    if not (np.array_equal(one.rows, other.rows) and np.allclose(one.weights, other.weights)):
        domain = f"not is.na({second.formula.outcome.columns[0]})"
        raise InputError(
            f"The fits have different rows or weights ({len(one.rows):,} and {len(other.rows):,} "
            f"rows). Fit both in one domain, such as {domain!r}, or impute the gaps."
        )
    return name
