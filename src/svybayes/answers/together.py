"""``together``: the joint distribution of several fits or estimates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import override

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities, sums
from svybayes.adjust.points import normal_points
from svybayes.adjust.rubin import rubin_covariance
from svybayes.adjust.shape import Shape
from svybayes.answers.averages import Averages
from svybayes.answers.contrasts import Comparable, Contrasts, refuse_many
from svybayes.answers.derived import in_brief
from svybayes.answers.terms import Linearised, Terms
from svybayes.errors import InputError
from svybayes.errors.arguments import check_flag
from svybayes.errors.messages import listed
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import power
from svybayes.survey import Design
from svybayes.survey.sameness import overlap

_POINTS = 4000  # at which the shapes of several fits are joined
_TO_SHARE = "Estimate both from one Design, narrowing it with subset or domain="


def together(results: Mapping[str, Comparable], *, independent: bool = False) -> "Together":
    """Put fits and estimates together, so that their terms can be compared with one another.

    Those from one sample are correlated, as the design's variance of their stacked influences
    shows (seemingly unrelated estimation). They may differ in their rows, domains and weights.
    Those from samples that share no PSU are independent.

    Parameters
    ----------
    results
        Fits, descriptive estimates or margins, by names that then begin their terms. Those that
        are from one sample must have the same imputations, or none.
    independent
        Whether different designs are of independent samples, although their PSUs or rows are
        numbered alike, as those of two cycles may be. Results from one design stay correlated.

    Examples
    --------
    >>> sb.together({"crude": a, "full": b}).contrast("crude.poor - full.poor")
    """
    check_flag(independent, "independent")
    given = dict(results) if isinstance(results, Mapping) else {}
    if not given or not all(isinstance(each, Comparable) for each in given.values()):
        raise InputError("together takes fits or estimates by name, as in {'crude': a, 'full': b}.")
    if odd := [name for name in given if not (isinstance(name, str) and name.isidentifier())]:
        raise InputError(
            f"A name begins its terms, as in crude.age, so it must be one word that starts with a "
            f"letter. Rename {listed(odd)}."
        )
    counts = {len(each._completed) for each in given.values()}
    if len(counts - {1}) > 1:
        raise InputError("They have different numbers of imputations. Use as many for each.")
    designs = {name: each._completed[0].design for name, each in given.items()}
    return Together(given, _samples(designs, independent))


@dataclass(frozen=True, eq=False, repr=False)
class Together(Comparable):
    """Several results, whose terms are named as in ``crude.age``. `together` makes one.

    Attributes
    ----------
    results
        The results by name.
    """

    results: Mapping[str, Comparable]
    _samples: Sequence[int]

    @cached_property
    @override
    def terms(self) -> list[str]:
        """The name by which a contrast knows each row of the summary."""
        return [f"{name}.{term}" for name, each in self.results.items() for term in each.terms]

    @property
    def notes(self) -> list[str]:
        """A sentence that says which results were taken to be from one sample."""
        pairs = list(zip(self.results, self._samples, strict=True))
        groups = [" and ".join(n for n, k in pairs if k == sample) for sample in set(self._samples)]
        if len(groups) == 1:
            return ["They are from one sample, and their covariance is the design's."]
        return [f"These samples are taken to be independent: {'; '.join(groups)}."]

    @override
    def summary(self, level: float = 0.95, *, against: float | None = None) -> pd.DataFrame:
        """Stack the results' own summaries, with the columns that they share."""
        tables = [each.summary(level, against=against) for each in self.results.values()]
        table = in_brief(pd.concat(tables, join="inner", ignore_index=True))
        table.insert(0, "term", self.terms)
        return table

    @override
    def contrast(
        self,
        contrast: Contrasts,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        against: float | None = None,
    ) -> pd.DataFrame:
        """Tabulate sums or functions of the `terms`, with the arguments of `Fit.contrast`.

        A function is linearised. ``p_value`` tests for no difference, unless `against` is given.
        """
        against = int(exponentiate) if against is None else against
        table = super().contrast(contrast, level, exponentiate=exponentiate, against=against)
        return pd.concat([table["term"], in_brief(table)], axis=1)

    def covariance(self) -> pd.DataFrame:
        """Return the design's covariance of the terms, with a row and a column for each."""
        refuse_many(len(self.terms))
        known = np.flatnonzero(self.summary()["lower"].notna())
        estimates = np.array([each.estimate[known] for each in self._completed])
        within = np.array([each.covariance(known) for each in self._completed])
        whole = np.full((len(self.terms),) * 2, np.nan)
        whole[np.ix_(known, known)] = rubin_covariance(estimates, within)
        return pd.DataFrame(whole, self.terms, self.terms)

    def __repr__(self) -> str:
        table = self.summary().to_string(index=False, float_format="%.4g")
        return "\n".join([table, *self.notes])

    @cached_property
    @override
    def _completed(self) -> list["StackedTerms"]:
        members = [each._completed for each in self.results.values()]
        count = max(map(len, members))
        return [StackedTerms([m[i % len(m)] for m in members], self._samples) for i in range(count)]

    @override
    def _has_own_interval(self, place: int) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class StackedTerms(Terms):
    """Several sets of terms, one after another, with a number for the sample that each is from."""

    members: Sequence[Terms]
    samples: Sequence[int]

    @cached_property
    @override
    def estimate(self) -> Floats:
        return np.concatenate([each.estimate for each in self.members])

    @cached_property
    @override
    def scales(self) -> Floats:
        return np.concatenate([each.scales for each in self.members])

    @property
    @override
    def design(self) -> Design:
        raise InputError("together takes the fits and estimates themselves, all in one call.")

    @property
    @override
    def has_points(self) -> bool:
        return any(each.has_points for each in self.members)

    @override
    def df(self, used: Ints) -> float:
        marks = np.isin(np.arange(len(self.estimate)), used)[None].astype(float)
        return _in_all(
            [(k, each.df(np.flatnonzero(own))) for each, k, own in self._involved(marks)]
        )

    @override
    def linearised(self, weights: Floats) -> Linearised:
        found = [(k, each.linearised(own)) for each, k, own in self._involved(weights)]
        return Linearised(
            parts=[replace(part, sample=k) for k, errors in found for part in errors.parts],
            other_variance=np.sum([errors.other_variance for _, errors in found], axis=0),
            model_variance=np.sum([errors.model_variance for _, errors in found], axis=0),
            df=_in_all([(k, errors.df) for k, errors in found]),
            reason=next(filter(None, (errors.reason for _, errors in found)), None),
        )

    @override
    def sums(self, weights: Floats, constants: Floats) -> Quantities:
        (member, _, own), *others = self._involved(weights)
        # A sum within one fit has that fit's own posterior, whatever its shape.
        if not others:
            return member.sums(own, constants)
        found = super().sums(weights, constants)
        if not self.has_points:
            return found
        pairs = {
            k: pair
            for k, (row, variance) in enumerate(zip(weights, found.design_variance, strict=True))
            if not found.reasons[k] and (pair := self._paired_errors(row, variance))
        }
        if not pairs:
            return found
        columns, (linear, exact) = np.array(list(pairs)), np.stack(list(pairs.values()), axis=-1)
        shape = Shape.of_pairs(linear, exact, found.design_variance[columns])
        plug_in = all(isinstance(each, Averages) for each, _, _ in self._involved(weights))
        return replace(found, shape=replace(shape, columns=columns), plug_in=plug_in)

    def _paired_errors(self, row: Floats, variance: float) -> tuple[Floats, Floats] | None:
        """Give a sum's linear errors at some normal points, and those with each member's shape.

        The members' parts are correlated as the design says (a Gaussian copula). Where their errors
        cancel, as a crude and an adjusted effect's do, so do their departures from the normal.
        """
        involved = list(self._involved(row[None]))
        parts = [each.sums(own, np.zeros(1)) for each, _, own in involved]
        shapes = [None if p.shape is None or p.shape.stepped else p.shape for p in parts]
        if not any(shapes):
            return None
        owners = np.repeat(np.arange(len(self.members)), [len(m.estimate) for m in self.members])
        errors = self.linearised(row * (owners == np.unique(owners[row != 0])[:, None]))
        covariance = sums.design_covariance(errors.parts) + errors.other_variance
        sds = np.sqrt(np.diag(covariance))
        scores = normal_points(_POINTS, len(sds)) @ power(covariance / np.outer(sds, sds), 0.5)
        linear = exact = scores @ sds
        for part, shape, own in zip(parts, shapes, scores.T, strict=True):
            if shape is not None:
                whole = part.design_variance
                departure = shape(own[:, None], whole, whole)[:, 0] - own * np.sqrt(whole)
                exact = exact + np.minimum(variance / whole, 1) * departure
        return linear, exact

    def _involved(self, weights: Floats) -> Iterator[tuple[Terms, int, Floats]]:
        """Give each member that some sums use, with its sample and its columns of the weights."""
        ends = pairwise(np.cumsum([0, *(len(each.estimate) for each in self.members)]))
        for member, sample, (start, stop) in zip(self.members, self.samples, ends, strict=True):
            if (own := weights[:, start:stop]).any():
                yield member, sample, own


def _in_all(dfs: Sequence[tuple[int, float]]) -> float:
    """Add the degrees of freedom of independent samples, taking the most within each."""
    return sum(max(df for k, df in dfs if k == sample) for sample in {k for k, _ in dfs})


def _samples(designs: Mapping[str, Design], independent: bool) -> list[int]:
    """Give results from one sample one number, refusing any that might share only some rows."""
    first: dict[str, Design] = {}
    numbers = []
    for name, design in designs.items():
        earlier = enumerate(first.values())
        same = [k for k, other in earlier if design.same_sample(other, exactly=independent)]
        for other_name, other in () if same or independent else first.items():
            if shared := overlap(design, other):
                raise InputError(
                    f"{other_name!r} and {name!r} have different designs, but {shared}, so their "
                    f"covariance is unknown. {_TO_SHARE}; a statistic() brings replicates of its "
                    "own, unless that Design has some from with_replicates. If the samples are "
                    "independent, say so with independent=True."
                )
        numbers.append(same[0] if same else len(first))
        first |= {} if same else {name: design}
    if independent and len(first) == 1 < len(designs):
        raise InputError(
            "They are all from one sample, so leave out independent=True. If it holds several "
            "cycles whose PSUs are numbered alike, make its Design with pool_cycles."
        )
    return numbers
