"""Cox's pseudo-posterior, whose rows are tied together by their risk sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, override

import numpy as np

from svybayes.adjust import Information
from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.target import Regression
from svybayes.estimators.survival.risk_sets import (
    PartialLikelihood,
    RiskSets,
    log_partial_likelihoods,
)
from svybayes.numerics.arrays import Floats
from svybayes.numerics.blocks import row_blocks

_NO_INFORMATION = 1e-9  # for each event, in a standardised direction


@dataclass(frozen=True, eq=False)
class PartialPosterior(PseudoPosterior):
    """The prior times the weighted partial likelihood, with Efron's rule for ties.

    Attributes
    ----------
    sorted_rows
        An outcome and its risk sets. A copy with another prior inherits them, and need not sort.
    """

    sorted_rows: tuple[Floats, RiskSets] | None = None

    @property
    def sets(self) -> RiskSets:
        """Who is at risk at each event."""
        assert self.sorted_rows is not None
        return self.sorted_rows[1]

    def __post_init__(self) -> None:
        if self.sorted_rows is None or self.sorted_rows[0] is not self.y:
            object.__setattr__(self, "sorted_rows", (self.y, RiskSets.of(self.y)))

    def at(self, theta: Floats) -> PartialLikelihood:
        """Evaluate the partial likelihood."""
        return PartialLikelihood(self.sets, self.X[0], self.eta(theta)[:, 0], self.weights)

    @override
    def refuse_uninformed(self, names: Sequence[str], slope: Floats) -> None:
        free = self.prior.free
        information = self.at(np.zeros(len(free))).information()[np.ix_(free, free)]
        values, vectors = np.linalg.eigh(information)
        if values.size and values[0] < _NO_INFORMATION * (self.weights @ self.y[:, 2]):
            parts = np.abs(slope[:, free] @ vectors[:, 0]) / np.linalg.norm(slope, axis=1)
            raise InputError(
                f"The effect of {listed(np.array(names)[parts > 1e-4].tolist())} is not "
                "estimable: it is the same for everyone at risk at each event, as a stratum's own "
                "variable is. Remove it, or merge its levels."
            )

    @override
    def merged(self) -> Self:
        return self  # Efron's rule counts the rows that are tied

    @override
    def condensed(self) -> Self:
        return self

    @override
    def log_likelihoods(self, thetas: Floats) -> Floats:
        blocks = row_blocks(len(thetas), len(self.y))
        etas = (self.eta(thetas[each].T)[:, 0] for each in blocks)
        return np.concatenate(
            [log_partial_likelihoods(self.sets, eta, self.weights) for eta in etas]
        )

    @override
    def likelihood_expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        partial = self.at(theta)
        return partial.value, partial.gradient, partial.information()

    @override
    def likelihood_gradients(self, thetas: Floats) -> Floats:
        return np.array([self.at(theta).gradient for theta in thetas])

    @override
    def information(self, theta: Floats) -> Information:
        partial = self.at(theta)
        return Information([partial.departures()], partial.expected[:, None, None], self.weights, 1)

    @override
    def derivatives(self, theta: Floats) -> Floats:
        return (self.y[:, 2] - self.at(theta).expected)[:, None]

    @override
    def unstored_scores(self, theta: Floats) -> Floats:
        return self.at(theta).scores()

    @override
    def stan_data(self) -> dict[str, Any]:
        sets, slots = self.sets, self.sets.slots
        data = super().stan_data() | {"E": len(slots), "events": sets.events + 1}
        for name, ends in {"exit": sets.last, "entry": sets.first}.items():
            data[f"by_{name}"] = np.argsort(-ends, kind="stable") + 1
            data[f"later_{name}"] = len(ends) - np.searchsorted(np.sort(ends), slots, "right") + 1
        return data | {
            "first_tied": np.searchsorted(slots, slots) + 1,
            "after_tied": np.searchsorted(slots, slots, "right") + 1,
            "tied_share": sets.tied_share,
            "event_weights": sets.tied_mean(self.weights[sets.events]),
        }


class CoxRegression(Regression):
    """Cox's model as a target."""

    density_class = PartialPosterior

    @override
    def check_divisible(self) -> None:
        raise InputError("The cox family compares rows with each other, so use fit.")
