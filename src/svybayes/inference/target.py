"""What the pipeline needs from any kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from svybayes.adjust import Influence
from svybayes.adjust.sampled import Sampled
from svybayes.engine import Sampler
from svybayes.engine.transport import Transport
from svybayes.inference.sample import Sample
from svybayes.models import Parameters
from svybayes.numerics.arrays import Floats


class Target(ABC):
    """A pseudo-posterior on the rows of one sample."""

    model: Parameters

    needs_draws: bool = False
    """Whether the adjusted posterior takes its shape from the sampler's draws."""

    @abstractmethod
    def draw(self, sampler: Sampler, rng: np.random.Generator) -> tuple[Floats, str]:
        """Give draws of θ on the user's scale, chain after chain, and the method that made them."""

    @abstractmethod
    def influence(self, sample: Sample) -> Influence:
        """Give the estimate, and how each row moves it. If `needs_draws`, `draw` has been run."""

    def following(self, influence: Influence, theta: Floats, method: str) -> Influence:
        """Make the adjusted posterior follow a sampler's draws, which are on the user's scale."""
        return replace(influence, refine=Sampled.of(influence, theta, method))

    def tempered(self, deff: float) -> "Target":
        """Divide the weights by a design effect. Only a target that names one is asked to."""
        raise NotImplementedError

    def runs(self, sampler: Sampler, rng: np.random.Generator) -> Iterator[Floats]:
        """Give further draws by Stan, a run like that of `draw` at a time."""
        while True:
            yield self.draw(sampler, rng)[0]

    def stan_log_densities(self, theta: Floats) -> Floats | None:
        """Ask the Stan program for its density at each row, if that is smooth and of θ alone."""
        return None

    def data_for_seed(self, sample: Sample) -> list[Any]:
        """List what sets this fit apart from others, so that it gets random numbers of its own."""
        columns = [values for _, values in sample.columns.items()]
        return [sample.rows, sample.weights / sample.weights.mean(), *columns]

    def _without_stan(
        self, sampler: Sampler, rng: np.random.Generator, transport: Callable[[], Transport]
    ) -> tuple[Floats, str] | None:
        """Draw the standardised θ through a transport; or give None if Stan is needed."""
        if sampler.algorithm == "nuts":
            return None
        fitted = transport()
        # A child generator, so that after a refusal NUTS draws what it would have anyway.
        found = sampler.approximate(fitted.log_ratios, fitted.dimension, rng.spawn(1)[0])
        if found is None:
            sampler.announce("The built-in sampler did not pass its check, so this needs Stan.")
            return None
        return fitted.theta(found[0]), found[1]

    def _nuts(
        self,
        sampler: Sampler,
        rng: np.random.Generator,
        program: str,
        data: Mapping[str, Any],
        mode: Mapping[str, Any],
        metric: Floats,
        natural: Callable[[Floats], Floats],
    ) -> tuple[Floats, str]:
        """Run a built-in program from its mode. `natural` maps its values to rows of θ."""

        def reported(values: Floats) -> Floats:
            return self.model.report(natural(values)).reshape(*values.shape[:2], -1)

        names = self.model.terms
        runs = sampler.runs(
            program, data, mode=mode, covariance=metric, monitor=reported, names=names, rng=rng
        )
        return natural(next(runs)), "nuts"
