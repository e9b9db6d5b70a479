"""The variance with which fits were made up to format 3, so that they still know their design.

Those fits took the factors of trimming and of equal weights as fixed, and pooled cycles from their
final weights alone. A loaded fit's other answers must rest on the same variance as its own.
"""

from dataclasses import replace
from typing import override

import numpy as np

from svybayes.numerics.arrays import Floats
from svybayes.survey.replicates.variance import Replication
from svybayes.survey.weighting.chain import Chain, Pooling
from svybayes.survey.weighting.equations import Equations
from svybayes.survey.weighting.step import EqualWeights, Weighting
from svybayes.survey.weighting.trimming import Trimming


def with_fixed_factors(chain: Chain) -> Chain:
    """Rebuild a chain as format 3 knew it."""
    if not any(isinstance(step, Trimming | EqualWeights | Pooling) for step in chain.steps):
        return chain
    rebuilt = Chain.of(chain.start)
    for step in chain.steps:
        if isinstance(step, Pooling):
            cycles = [with_fixed_factors(cycle) for cycle in step.cycles]
            rebuilt = rebuilt.then(Pooling(cycles, step.shares))
            pooled, were_replicated = rebuilt.variance, isinstance(cycles[0].start, Replication)
            if isinstance(pooled, Replication) and were_replicated:
                rebuilt = replace(rebuilt, variance=replace(pooled, origin=None))
        elif isinstance(step, Trimming | EqualWeights):
            rebuilt = rebuilt.then(_FixedFactors(step))
        else:
            rebuilt = rebuilt.then(step)
    return rebuilt


class _FixedFactors(Weighting):
    def __init__(self, step: Weighting) -> None:
        self.rows, self.before, self.after, self._step = step.rows, step.before, step.after, step

    @override
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        return weights * self.after / np.where(self.before > 0, self.before, np.inf)

    @override
    def linearise(self, earlier: Equations) -> Equations:
        return self._step.linearise(earlier) if isinstance(self._step, EqualWeights) else earlier
