"""Chained equations: each incomplete column is predicted in turn from the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from svybayes.imputation.bands import spread_bands
from svybayes.imputation.clusters import Clusters, Subset
from svybayes.imputation.matching import Donors
from svybayes.imputation.moves import Move, followers
from svybayes.imputation.outcome import OutcomeDraw, OutcomeModel
from svybayes.imputation.regression import Draw, Regressions
from svybayes.imputation.variables import Sources, Variable, standardised, values_from
from svybayes.numerics.arrays import Bools, Floats, Ints

_CANDIDATES = 10  # for each gap in each sweep, when the outcome's likelihood chooses among them


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that are imputed: their recorded values, weights and clusters.

    The weights and their logarithms are standardised.
    """

    frame: pd.DataFrame
    weight: Floats
    log_weight: Floats
    clusters: Clusters
    _unanswered: dict[Variable, Subset] = field(default_factory=dict)
    _bands: dict[Variable, Ints] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: pd.DataFrame, weights: Floats, clusters: Ints) -> "Rows":
        """Gather rows that have these sampling weights, and clusters numbered from 0."""
        weight, log_weight = (standardised(x[:, None])[:, 0] for x in (weights, np.log(weights)))
        return cls(frame, weight, log_weight, Clusters.of(clusters, weights))

    def without(self, variable: Variable) -> Subset:
        """Give the rows that have no answer to a question."""
        if variable not in self._unanswered:
            self._unanswered[variable] = self.clusters.subset(np.flatnonzero(~variable.answered))
        return self._unanswered[variable]

    def bands(self, variable: Variable, predictors: Sequence[Variable]) -> Ints:
        """Give each row's band, by the spread of one of the model's `predictors`."""
        if variable not in self._bands:
            self._bands[variable] = spread_bands(variable, predictors, self.log_weight)
        return self._bands[variable]


class Equations:
    """The regressions among some variables, in one imputation, whose `sources` they change.

    Any `further` columns are predictors in them all.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        rows: Rows,
        sources: Sources,
        rng: np.random.Generator,
        further: Floats | None = None,
    ) -> None:
        self._variables, self._rows, self._sources, self._rng = variables, rows, sources, rng
        blocks = [np.ones((len(rows.frame), 1))]
        blocks += [x.coded[sources.get(x.name, slice(None))] for x in variables]
        ends = np.cumsum([block.shape[1] for block in blocks])
        self.columns = dict(zip(variables, map(np.arange, ends, ends[1:]), strict=False))
        # Few things are linear in a weight, and a line would mispredict the rows that count most.
        blocks.append(rows.log_weight[:, None])
        values = np.hstack(blocks if further is None else [*blocks, further])
        self._width = values.shape[1]
        self.regressions = Regressions(values, rows.weight, rows.clusters)

    def match(self, move: Move) -> None:
        """Fill each gap from a row that answered, and that the other variables make similar."""
        for place, variable in enumerate(move.variables):
            if variable.leaders is not None:
                self._match_clusters(variable, variable.leaders, move.variables[place:])
                continue
            rows = move.rows[variable.gaps[move.rows]]
            draw = self._regress(variable, move.variables[place:], self._rows.without(variable))
            wanted = draw.means.take(rows, axis=0)[:, None]
            donors = self._donors(variable, draw, variable.answered, rows, wanted, 1)
            self._assign(variable, rows, self._after_skips(variable, rows, donors, {})[:, 0])

    def weigh(self, move: Move, model: OutcomeModel, parameters: OutcomeDraw) -> None:
        """Propose donors without regard to the outcome, and let its likelihood choose among them.

        Being missing may depend on the outcome, so the rows that answered are not typical given
        the other predictors alone. Every row therefore takes part, with its present value.
        """
        rows, weight = move.rows, self.regressions.weight[move.rows, None, None]
        proposed: dict[str, Ints] = {}
        for place, variable in enumerate(move.variables):
            sources = self._sources[variable.name]
            pool = variable.answered[sources]
            skipped = None if pool.all() else self.regressions.marked(np.flatnonzero(~pool))
            draw = self._regress(variable, move.variables[place:], skipped)
            wanted = draw.means.take(rows, axis=0)[:, None]
            for earlier in move.variables[:place]:
                present = earlier.coded[self._sources[earlier.name][rows], None]
                change = earlier.coded.take(proposed[earlier.name], axis=0) - present
                own = self.columns[earlier]
                wanted = wanted + change @ (draw.slopes[own] + weight * draw.weight_slopes[own])
            bands = self._rows.bands(variable, self._variables)
            donors = sources[self._donors(variable, draw, pool, rows, wanted, _CANDIDATES, bands)]
            donors = self._after_skips(variable, rows, donors, proposed)
            proposed[variable.name] = np.where(variable.gaps[rows, None], donors, rows[:, None])

        candidates = {}
        for name in model.terms.read_with(list(proposed)) & self._sources.keys():
            candidates[name] = np.repeat(self._sources[name][rows, None], 1 + _CANDIDATES, axis=1)
            if name in proposed:
                candidates[name][:, 1:] = proposed[name]
        chosen = model.choose(parameters, list(proposed), candidates, rows, self._rng)
        for variable in move.variables:
            self._assign(variable, rows, candidates[variable.name][np.arange(len(rows)), chosen])

    def _match_clusters(
        self, variable: Variable, leaders: Ints, excluded: Sequence[Variable]
    ) -> None:
        """Copy a cluster's own value where a row has it, or else that of a similar cluster."""
        gaps = np.flatnonzero(variable.gaps)
        self._assign(variable, gaps, leaders[gaps])
        clusters = self._rows.clusters.codes
        heads = leaders[np.unique(clusters, return_index=True)[1]]
        known = variable.answered[heads]
        if known.all():
            return
        between = self.regressions.of_clusters()
        draw = self._regress(variable, excluded, between.marked(np.flatnonzero(~known)), between)
        values = variable.coded[heads, : variable.width]
        donors = Donors(np.flatnonzero(known), draw.means, values, draw.blur)
        heads[~known] = heads[donors.match(draw.means[~known, None], 1, self._rng)[:, 0]]
        self._assign(variable, gaps, heads[clusters[gaps]])

    def _regress(
        self,
        variable: Variable,
        excluded: Sequence[Variable],
        left_out: Subset | None,
        regressions: Regressions | None = None,
    ) -> Draw:
        is_predictor = np.ones(self._width, dtype=bool)
        for each in excluded:
            is_predictor[self.columns[each]] = False
        responses, predictors = self.columns[variable][: variable.width], is_predictor.nonzero()[0]
        regressions = regressions or self.regressions
        return regressions.draw(responses, predictors, left_out, self._rng)

    def _donors(
        self,
        variable: Variable,
        draw: Draw,
        pool: Bools,
        rows: Ints,
        wanted: Floats,
        count: int,
        bands: Ints | None = None,
    ) -> Ints:
        """Draw `count` rows of the `pool` for each of `rows`, within any `bands`."""

        def among(allowed: Bools) -> Donors:
            return Donors(allowed.nonzero()[0], draw.means, values, draw.blur)

        start = self.columns[variable][0]
        values = self.regressions.columns[:, start : start + variable.width]
        chosen = among(pool).match(
            wanted, count, self._rng, None if bands is None else (bands, bands[rows])
        )
        # One who answered a later question must have given an answer that leads to it.
        for later in followers(variable, self._variables):
            led, allowed = later.answered[rows], later.answered & variable.answered
            if led.any() and allowed.any():
                chosen[led] = among(allowed).match(wanted[led], count, self._rng)
        return chosen

    def _after_skips(self, variable: Variable, rows: Ints, donors: Ints, proposed: Sources) -> Ints:
        """Take back the donors of rows whose imputed answers would have skipped the question."""
        skip = variable.skip
        if skip is None or not (unknown := skip.unknown[rows]).any():
            return donors
        own = np.repeat(rows[unknown], donors.shape[1])
        sources = {name: each[own] for name, each in self._sources.items()}
        sources |= {name: each[unknown].ravel() for name, each in proposed.items()}
        applies = skip.applies(values_from(self._rows.frame, skip.condition.columns, sources, own))
        kept = np.where(
            applies, donors[unknown].ravel(), own if skip.filler is None else skip.filler
        )
        donors[unknown] = kept.reshape(-1, donors.shape[1])
        return donors

    def _assign(self, variable: Variable, rows: Ints, donors: Ints) -> None:
        self._sources[variable.name][rows] = donors
        self.regressions.assign(rows, self.columns[variable], variable.coded.take(donors, axis=0))
