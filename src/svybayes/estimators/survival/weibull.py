"""A Weibull regression as a target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self, override

from scipy.linalg import block_diag

from svybayes.estimators.glm.target import Regression
from svybayes.models import Model, ModelMatrix, PriorChoice
from svybayes.numerics.arrays import Floats


class WeibullRegression(Regression):
    """Under censoring its scale multiplies the coefficients, so Jeffreys's term covers it too."""

    @classmethod
    @override
    def prepare(
        cls,
        model: Model,
        matrices: Sequence[ModelMatrix],
        y: Floats,
        weights: Floats,
        choice: PriorChoice,
        takes_scale_prior: bool,
    ) -> Self:
        target = super().prepare(model, matrices, y, weights, choice, takes_scale_prior)
        prior = target.posterior.prior
        if prior.default is None or prior.scale.inverse_scale:
            return target
        return replace(
            target, posterior=target.posterior.with_prior(default=block_diag(prior.default, [1.0]))
        )
