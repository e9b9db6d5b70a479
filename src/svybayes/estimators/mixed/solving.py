"""From a formula and a sample to a mixed model's target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np

from svybayes.adjust import score_variance
from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag
from svybayes.estimators.families import prepare
from svybayes.estimators.glm.target import Regression
from svybayes.estimators.mixed import grouping, priors
from svybayes.estimators.mixed.likelihood.estimation import Rows, solve_mixed
from svybayes.estimators.mixed.likelihood.marginal import FixedPrior
from svybayes.estimators.mixed.likelihood.quadrature import RowLikelihood
from svybayes.estimators.mixed.model import MultilevelModel
from svybayes.estimators.mixed.target import Multilevel
from svybayes.estimators.mixed.terms import learn_groupings, varying_terms
from svybayes.estimators.mixed.weights import kinds
from svybayes.estimators.mixed.weights.clustering import Members
from svybayes.estimators.mixed.weights.scaling import Varying, arrange
from svybayes.estimators.mixed.weights.scheme import Scheme
from svybayes.estimators.mixed.weights.waves import Waves, read_waves
from svybayes.inference.sample import Sample
from svybayes.models import Model, PriorChoice
from svybayes.models.families import Family
from svybayes.numerics.arrays import Floats, Ints

_SOLVED: "WeakKeyDictionary[Sample, Multilevel]" = WeakKeyDictionary()


def multilevel(model: Model, sample: Sample, prior: PriorChoice, scheme: Scheme) -> Multilevel:
    """Add the formula's varying terms to its single-level model, and find the mode."""
    psus = grouping.read_psus(sample)
    groupings, codes, readings = learn_groupings(model.formula, sample, scheme, psus, prior)
    mixed = MultilevelModel.of(model, groupings=groupings, scheme=scheme, prior=prior)
    mixed.refuse_repeated_names()
    problem = _Problem(mixed, sample, codes, psus)
    problem.refuse_unfit_terms()
    target = problem.solve(problem.terms)
    for k, reading in enumerate(readings):
        if reading.tolerance is not None:
            gap = problem.gap_to_other_reading(target, k, reading.skew)
            kinds.refuse_if_material(groupings[k].name, reading, gap, len(groupings) > 1)
    if scheme.weighting == "auto" and target.solution.rows.terms[0].sampled:
        target.solution.response.refuse_if_in_doubt(target.solution.pair_share)
    _SOLVED[sample] = target = problem.with_scale_priors(target)
    return target


def solved(model: MultilevelModel, sample: Sample) -> Multilevel:
    """Give the target of a fit, finding its mode again if the fit was loaded from a file."""
    if (found := _SOLVED.get(sample)) is not None and found.model.groupings is model.groupings:
        return found
    codes = [grouping.read_codes(sample, term.groups) for term in model.groupings]
    problem = _Problem(model, sample, codes, grouping.read_psus(sample))
    target = problem.solve(problem.terms, pair_share=model.pair_share)
    _SOLVED[sample] = target = problem.with_scale_priors(target)
    return target


@dataclass(frozen=True, eq=False)
class _Problem:
    """A mixed model with its rows, each row's group in every grouping, and each row's PSU."""

    model: MultilevelModel
    sample: Sample
    codes: list[Ints]
    psus: Ints

    @cached_property
    def flat(self) -> Regression:
        """The single-level regression, from which the search starts."""
        single, columns = Model.of(self.model), self.sample.columns
        prior = priors.of_coefficients(self.model)
        return prepare(single, single.matrices(columns), self._outcome, self.sample.weights, prior)

    @cached_property
    def terms(self) -> list[Varying]:
        """The groupings, in the formula's order."""
        return varying_terms(self.model.groupings, self.sample, self.codes)

    def refuse_unfit_terms(self) -> None:
        """Refuse terms that the rows, or the weighting, cannot support."""
        density, outcome = self.flat.posterior, self.model.formula.outcome.text
        free_columns = density.X[0][:, density.prior.free]
        grouping.refuse_inestimable(self.terms, free_columns, self._outcome, outcome)
        inner = self.terms[arrange(self.terms)[0][0]]
        if self.model.scheme.weighting == "pairwise" and not inner.sampled:
            raise InputError(
                f"The pairwise likelihood is for sampled groups, and those of {inner.name} are "
                f"domains. Remove {argument_and_flag('weighting')}, or if they were sampled, say "
                f"so with {argument_and_flag('groups_are')}."
            )

    def solve(
        self,
        terms: Sequence[Varying],
        pair_share: float | None = None,
        scales: priors.ScalePriors | None = None,
    ) -> Multilevel:
        """Find the mode, under the default priors of the scales unless `scales` are given."""
        flat, sample, count = self.flat, self.sample, self.model.n_coefficients
        density, prior = flat.posterior, flat.posterior.prior
        order, n_nested = arrange(terms)
        rows = Rows(
            X=density.X[0],
            offset=density.offset[:, 0],
            weights=sample.weights,
            psus=self.psus,
            likelihood=partial(likelihood_of, density.family, density.y),
            terms=[terms[k] for k in order],
            n_nested=n_nested,
            waves=self._waves(terms[order[0]]),
        )
        fixed = FixedPrior(
            location=prior.location,
            precision=prior.precision,
            penalised=np.array([each.members for each in prior.penalties], bool).reshape(-1, count),
            shape=np.array([each.shape for each in prior.penalties]),
            rate=np.array([each.rate for each in prior.penalties]),
            scales=scales or {},
        )
        start = (flat.mode[:count], flat.mode[count:], np.log(prior.precisions))
        solution = solve_mixed(rows, fixed, *start, self.model.scheme.weighting, pair_share)
        scores = solution.scores * (sample.weights.mean() / sample.weights)[:, None]
        variance = score_variance(scores, sample.design, sample.rows)
        waves = rows.waves if solution.pair_share and solution.response.attrition else None
        over = None if waves is None else waves.name
        model = replace(self.model, pair_share=solution.pair_share, attrition_over=over)
        return Multilevel(model, flat, solution, order, variance)

    def gap_to_other_reading(self, target: Multilevel, k: int, skew: bool) -> float:
        """Give the most standard errors that an estimate moves if grouping `k` changes its kind."""
        term, weights = self.terms[k], self.sample.weights
        if not np.ptp(weights) and not Members(term.codes, self.psus, weights).is_clustered:
            return 0.0
        terms = [replace(t, sampled=not t.sampled) if t is term else t for t in self.terms]
        other = self.solve(terms)
        gaps = other.estimate - target.estimate
        if skew:
            gaps += other.mean_less_mode - target.mean_less_mode
        return float(np.max(np.abs(gaps) / target.standard_errors))

    def with_scale_priors(self, target: Multilevel) -> Multilevel:
        """Fit again if a scale has a stated prior, which is weighed by `target`'s design effect."""
        if not (scales := priors.of_scales(target)):
            return target
        return self.solve(self.terms, target.solution.pair_share, scales)

    def _waves(self, inner: Varying) -> Waves | None:
        """Look for a panel's waves, if its groups have lost rows and are weighted."""
        if not (inner.sampled and np.ptp(np.bincount(inner.codes)) and np.ptp(self.sample.weights)):
            return None
        return read_waves(self.sample.columns[sorted(self.model.variables)], inner.codes)

    @cached_property
    def _outcome(self) -> Floats:
        return self.model.outcome(self.sample.columns)


def likelihood_of(family: Family, y: Floats, rows: Ints) -> RowLikelihood:
    """Give the likelihood of the outcomes at some positions."""
    return partial(_evaluate, family, y[rows])


def _evaluate(family: Family, y: Floats, eta: Floats, logs: Floats) -> tuple[Floats, Floats]:
    y = y if len(eta) == 1 else np.concatenate([y] * len(eta))
    flat, aux = eta.reshape(-1, 1), np.exp(logs)
    heights, slopes = family.log_likelihood(y, flat, aux), family.derivatives(y, flat, aux)
    return heights.reshape(eta.shape), slopes.reshape(*eta.shape, -1)
