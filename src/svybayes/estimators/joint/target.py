"""The joint model as a target."""

from dataclasses import dataclass
from typing import override

import numpy as np

from svybayes.adjust import Influence, Information
from svybayes.engine import Sampler
from svybayes.estimators.joint.model import JointModel
from svybayes.estimators.joint.posterior import JointPosterior, prepare_joint
from svybayes.inference.sample import Sample
from svybayes.inference.target import Target
from svybayes.models import PriorChoice
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import symmetric
from svybayes.numerics.newton import Mode, find_mode


@dataclass(frozen=True, eq=False)
class Joint(Target):
    """The joint posterior of an outcome and its inclusion probability, with its mode."""

    model: JointModel
    posterior: JointPosterior
    mode: Mode

    @override
    def draw(self, sampler: Sampler, rng: np.random.Generator) -> tuple[Floats, str]:
        posterior = self.posterior
        return self._nuts(
            sampler,
            rng,
            "joint",
            posterior.stan_data(),
            posterior.stan_parameters(self.mode.theta),
            symmetric(np.linalg.inv(self.mode.curvature)),
            lambda values: posterior.to_natural(posterior.from_stan(values)),
        )

    @override
    def influence(self, sample: Sample) -> Influence:
        # Each row's density is right whatever its neighbours, so dependence enters only through J.
        posterior, theta = self.posterior, self.mode.theta
        scores = self.model.scores(posterior.to_natural(theta), sample) @ posterior.slope
        plain = scores * (sample.weights / sample.weights.mean())[:, None]
        constant = posterior.outcome.constant_directions()
        return Influence(
            expansion=posterior.expanded(self.mode),
            scores=scores,
            information=Information.of_scores(plain, np.ones(len(plain))),
            model_curvature=self.mode.curvature,
            shift=posterior.to_natural(0 * theta),
            slope=posterior.slope,
            constant=np.pad(constant, [(0, len(theta) - len(constant)), (0, 0)]),
        )


def joint(model: JointModel, sample: Sample, prior: PriorChoice) -> Joint:
    """Build the joint posterior of a sample."""
    posterior = prepare_joint(model, model.rows(sample.columns, sample.weights), prior)
    return Joint(model, posterior, find_mode(posterior, posterior.start))
