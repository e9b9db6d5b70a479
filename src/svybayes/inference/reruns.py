"""Let the adjustment run a target's Stan program again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svybayes.adjust import Influence
from svybayes.adjust.sampled import Sampled
from svybayes.engine import Sampler
from svybayes.engine.diagnostics import ess_bulk, ess_tail
from svybayes.inference.target import Target
from svybayes.numerics.arrays import Floats


def with_reruns(
    influence: Influence, target: Target, sampler: Sampler, rng: np.random.Generator
) -> Influence:
    """If an influence follows Stan's draws, give it the means to ask for more."""
    sampled = influence.refine
    if not isinstance(sampled, Sampled) or sampled.method != "nuts":
        return influence
    assert influence.shift is not None
    assert influence.slope is not None
    source = _Reruns(target, sampler, rng, influence.shift, influence.slope)
    return replace(influence, refine=replace(sampled, source=source))


@dataclass(frozen=True, eq=False)
class _Reruns:
    """A target as a `Source`. The target's own θ is ``shift + slope @ θ``."""

    target: Target
    sampler: Sampler
    rng: np.random.Generator
    shift: Floats
    slope: Floats

    @property
    def is_quick(self) -> bool:
        return self.sampler.is_quick

    def tempered(self, deff: float) -> Self:
        self.sampler.announce(f"Sampling again, with the weights divided by {deff:.2g}.")
        return replace(self, target=self.target.tempered(deff))

    def runs(self) -> Iterator[Floats]:
        for number, theta in enumerate(self.target.runs(self.sampler, self.rng)):
            yield np.linalg.solve(self.slope, (theta - self.shift).T).T
            if not number:
                self.sampler.announce("Sampling on, until the ends of intervals are precise.")

    def effective_sizes(self, run: Floats) -> tuple[Floats, Floats]:
        chains = run.reshape(self.sampler.chains, self.sampler.draws, -1)
        return ess_bulk(chains), ess_tail(chains)

    def log_densities(self, theta: Floats) -> Floats | None:
        return self.target.stan_log_densities(self.shift + theta @ self.slope.T)
