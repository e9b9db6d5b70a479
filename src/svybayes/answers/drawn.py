"""Terms that are known by their posterior draws alone, as an area-level model's are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from svybayes.adjust import Function, Quantities
from svybayes.answers.terms import ENDLESS_DF, JointSums, Linearised, Terms
from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

_NO_DESIGN = (
    "An area-level fit has no design, so its covariance with other results is unknown. Its own "
    "contrast() compares its areas."
)


@dataclass(frozen=True, eq=False)
class DrawnTerms(Terms):
    """Independent draws, with a column for each term; and why any term has none."""

    draws: Floats
    reasons: Sequence[str | None]

    @cached_property
    @override
    def estimate(self) -> Floats:
        return self.draws.mean(axis=0)

    @cached_property
    @override
    def scales(self) -> Floats:
        return self.draws.std(axis=0)

    @property
    @override
    def design(self) -> Design:
        raise InputError(_NO_DESIGN)

    @override
    def df(self, used: Ints) -> float:
        return ENDLESS_DF

    @override
    def linearised(self, weights: Floats) -> Linearised:
        raise InputError(_NO_DESIGN)

    @override
    def sums(self, weights: Floats, constants: Floats) -> Quantities:
        values = np.column_stack([self.draws[:, row != 0] @ row[row != 0] for row in weights])
        return of_draws(values + constants, list(map(self._reason, weights)))

    @override
    def curved(self, function: Function) -> Quantities:
        reason = self._reason(self.differentiated(function)[1][0])
        return of_draws(self.draws[:, :1] * np.nan if reason else function(self.draws), [reason])

    @override
    def jointly(self, weights: Floats, constants: Floats) -> JointSums:
        used = weights.any(axis=0)
        if reason := self._reason(used):
            raise InputError(f"The joint test is {reason}. Leave that area out of it.")
        values = self.draws[:, used] @ weights[:, used].T + constants
        if np.linalg.matrix_rank(values - values[0]) < len(weights):
            raise InputError("The joint test is not estimable: some contrast has no variance.")
        return JointSums.of_draws(values)

    def _reason(self, weights: np.ndarray) -> str | None:
        return next(filter(None, (self.reasons[k] for k in np.flatnonzero(weights).tolist())), None)


def of_draws(values: Floats, reasons: Sequence[str | None]) -> Quantities:
    """Give quantities the distribution of their draws, a column each."""
    shifted = values - values[0]  # so that a constant suffers no rounding
    variance, endless = shifted.var(axis=0), np.full(values.shape[1], np.inf)
    return Quantities(
        estimate=values[0] + shifted.mean(axis=0),
        sampling_variance=variance,
        other_variance=0 * variance,
        model_variance=variance,
        small_sample_factor=np.ones(len(variance)),
        sampling_df=endless,
        df=endless,
        reasons=reasons,
    ).as_drawn(values)
