"""Run a chain for each imputation, until they have all settled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np
from scipy.special import stdtrit

from svybayes.engine.threads import in_threads
from svybayes.imputation.chained import Equations, Rows
from svybayes.imputation.moves import Move, due, followers, in_order, is_monotone, plan_sweep
from svybayes.imputation.outcome import OutcomeDraw, OutcomeModel
from svybayes.imputation.variables import Sources, Variable, standardised
from svybayes.numerics.arrays import Bools, Floats

LEAST_SWEEPS = 10
"""The sweeps after which the chains are first checked. Each further check doubles them."""

COEFFICIENTS = "the model's coefficients"

_MATERIAL = 0.25  # a drift, in standard errors
_FALSE_ALARM = 0.01  # the chance of finding a drift in chains that have settled
_MEMORY = 0.05  # the most of its distance from its goal that a chain may keep to the end


@dataclass
class Chain:
    """The state of one imputation, and what was watched after each of its sweeps."""

    sources: Sources
    rng: np.random.Generator
    parameters: OutcomeDraw | None = None
    trace: list[Floats] = field(default_factory=list)


@dataclass(frozen=True)
class Completed:
    """Each imputation's sources, the sweeps that they took, and whatever was still drifting."""

    sources: list[Sources]
    sweeps: int
    unsettled: list[str]


class Chains:
    """The steps of an imputation.

    Parameters
    ----------
    predictors, outcomes
        The variables. Without a `model`, all count as predictors.
    """

    def __init__(
        self,
        predictors: Sequence[Variable],
        outcomes: Sequence[Variable],
        rows: Rows,
        model: OutcomeModel | None,
    ) -> None:
        self._predictors, self._outcomes, self._rows = predictors, outcomes, rows
        self._model, self._every_row = model, np.arange(len(rows.frame))
        self._incomplete = in_order([*predictors, *outcomes])
        ordered = in_order(predictors)
        self._moves = plan_sweep([x for x in ordered if x.leaders is None])
        self._cluster_moves = [
            Move([x, *followers(x, ordered)], self._every_row)
            for x in ordered
            if x.leaders is not None
        ]
        self._has_sweeps = bool(ordered) and not (model is None and is_monotone(ordered))
        # The variable that each column of the equations codes, between the constant and the weight.
        owners = [x for x in predictors for _ in x.coded.T]
        self._changing = np.array([False, *(x in ordered for x in owners), False])
        self._watched = [x for x in owners if x in ordered]

    def run(
        self,
        m: int,
        most_sweeps: int,
        rng: np.random.Generator,
        threads: int,
        report: Callable[[str], None],
    ) -> Completed:
        """Make `m` imputations, and `report` how far they have come."""
        chains, unsettled, sweeps = [Chain({}, own) for own in rng.spawn(m)], list[str](), 0

        def in_every_chain(step: Callable[[Chain], None], done: str) -> None:
            report(f"0 of {m} imputations {done}")
            for number, _ in enumerate(in_threads(step, chains, threads), start=1):
                report(f"{number} of {m} imputations {done}")

        in_every_chain(self._start, "started")
        while self._has_sweeps and sweeps < most_sweeps and (unsettled or not sweeps):
            sweeps = min(max(LEAST_SWEEPS, 2 * sweeps), most_sweeps)
            in_every_chain(partial(self._advance, sweeps=sweeps), f"at {sweeps} sweeps")
            unsettled = self._drifting(chains)
        in_every_chain(self._draw_outcomes, "finished")
        return Completed([chain.sources for chain in chains], max(sweeps, 1), unsettled)

    def _start(self, chain: Chain) -> None:
        """Fill each column from the complete ones and those already filled, the outcome too."""
        chain.sources = {variable.name: self._every_row.copy() for variable in self._incomplete}
        variables = [*self._predictors, *self._outcomes]
        equations = Equations(variables, self._rows, chain.sources, chain.rng)
        equations.match(Move(self._incomplete, self._every_row))

    def _advance(self, chain: Chain, sweeps: int) -> None:
        equations = Equations(self._predictors, self._rows, chain.sources, chain.rng)
        while len(chain.trace) < sweeps:
            watched, moves = [], due(self._moves, len(chain.trace))
            if self._cluster_moves:
                # No row's likelihood can weigh a whole cluster's value, so it is matched on the
                # outcome too.
                variables = [*self._predictors, *self._outcomes]
                with_outcomes = Equations(variables, self._rows, chain.sources, chain.rng)
                for move in self._cluster_moves:
                    with_outcomes.match(move)
                equations = Equations(self._predictors, self._rows, chain.sources, chain.rng)
            if self._model is None:
                for move in moves:
                    equations.match(move)
            else:
                chain.parameters = self._model.draw(
                    chain.sources,
                    chain.parameters,
                    chain.rng,
                    clusters_changed=bool(self._cluster_moves),
                )
                for move in moves:
                    equations.weigh(move, self._model, chain.parameters)
                watched = [chain.parameters.likelihood.regression.mode]
            products = equations.regressions.products[self._changing]
            chain.trace.append(np.concatenate([products.ravel(), *watched]))

    def _draw_outcomes(self, chain: Chain) -> None:
        """Fill the outcome's gaps last, by matching on all the model's terms."""
        if self._model is None or not (ordered := in_order(self._outcomes)):
            return
        terms = standardised(self._model.terms.matrix(chain.sources))
        equations = Equations(self._outcomes, self._rows, chain.sources, chain.rng, terms)
        equations.match(Move(ordered, self._every_row))
        for move in [] if is_monotone(ordered) else plan_sweep(ordered) * LEAST_SWEEPS:
            equations.match(move)

    def _drifting(self, chains: Sequence[Chain]) -> list[str]:
        """Name the columns whose means or products with others still drift, and any model."""
        traces = np.array([chain.trace for chain in chains])
        squares = [np.mean(x.coded[x.answered] ** 2, axis=0) for x in self._predictors]
        sizes = np.sqrt(np.concatenate([[1], *squares, [1]]))
        errors = np.outer(sizes[self._changing], sizes) / np.sqrt(len(self._every_row))
        products, coefficients = np.split(traces, [errors.size], axis=2)
        drifts = drifting(products, errors.ravel()).reshape(errors.shape).any(axis=1)
        names = list(dict.fromkeys(x.name for x in compress(self._watched, drifts)))
        if (parameters := chains[0].parameters) is None:
            return names
        errors = parameters.likelihood.regression.errors
        is_slow = (drifting(coefficients, errors) | remembering(coefficients, errors)).any()
        return names + [COEFFICIENTS] * bool(is_slow)


def drifting(traces: Floats, errors: Floats) -> Bools:
    """Mark the statistics that moved one way in all the chains between their middle and their end.

    `traces` has axes for chains, sweeps and statistics, and `errors` their standard errors. The
    chains are independent, so their own drifts give a t test. They need not mix with one another.
    """
    m, sweeps, count = traces.shape
    fifth = max(sweeps // 5, 1)
    middle = traces[:, (sweeps - fifth) // 2 :][:, :fifth]
    drifts = traces[:, -fifth:].mean(axis=1) - middle.mean(axis=1)
    noise = drifts.std(axis=0, ddof=1) / np.sqrt(m) * stdtrit(m - 1, 1 - _FALSE_ALARM / count / 2)
    return np.abs(drifts.mean(axis=0)) > np.maximum(noise, _MATERIAL * errors)


def remembering(traces: Floats, errors: Floats) -> Bools:
    """Mark the statistics that move too slowly to have forgotten where they started.

    A slow drift is hard to see in a few chains. But in an autoregression with coefficient ρ, the
    mean squared change over k sweeps is 1 + ρ + ... + ρᵏ⁻¹ times that over one.
    """
    sweeps = traces.shape[1]
    lag, later, most = sweeps // 2, traces[:, sweeps // 5 :], _MEMORY ** (1 / sweeps)
    short, long = (np.mean((later[:, k:] - later[:, :-k]) ** 2, axis=(0, 1)) for k in (1, lag))
    return np.asarray(long > np.maximum(short * (1 - most**lag) / (1 - most), errors**2))
