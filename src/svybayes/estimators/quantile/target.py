"""A quantile regression as a target. A smoothed stand-in gives it a mode and a curvature."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self, override

from svybayes.adjust import Influence, score_variance
from svybayes.adjust.sampled import Sampled
from svybayes.estimators.glm import identification
from svybayes.estimators.glm.coordinates import Coordinates
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.target import Regression
from svybayes.estimators.quantile import kinks
from svybayes.estimators.quantile.coordinates import non_centred
from svybayes.inference.sample import Sample
from svybayes.models import Model, ModelMatrix, PriorChoice
from svybayes.numerics.arrays import Floats
from svybayes.numerics.newton import Mode


class QuantileRegression(Regression):
    """Its `mode` and `curvature` are those of the closest normal approximation."""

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
        # The scale belongs to a working likelihood, so a prior on it would mean nothing.
        return super().prepare(model, matrices, y, weights, choice, takes_scale_prior=False)

    @staticmethod
    @override
    def _for_search(density: PseudoPosterior) -> PseudoPosterior:
        return density  # the blur depends on the number of rows, and on their own weights

    @staticmethod
    @override
    def climb(density: PseudoPosterior, start: Floats) -> tuple[PseudoPosterior, Mode]:
        return kinks.smoothed_mode(density, start)

    @staticmethod
    @override
    def mode_of(density: PseudoPosterior, start: Floats) -> Mode:
        return kinks.smoothed_mode(density, start)[1]

    @property
    @override
    def exact_mode(self) -> Floats:
        return kinks.exact_mode(self.posterior, self.mode)

    @override
    def stan_coordinates(self, density: PseudoPosterior) -> Coordinates:
        return non_centred(density, self.mode, self.metric)

    @override
    def influence(self, sample: Sample) -> Influence:
        posterior, theta = self.posterior, self.maximum.theta
        scores = posterior.scores(theta)
        J = score_variance(scores, sample.design, sample.rows)
        curvature = kinks.curvature_for_design(posterior, theta, self.curvature, J)
        linear = self._linearised(scores, curvature - posterior.prior_curvature(theta), curvature)
        linear = replace(linear, extra_variance=kinks.tie_variance(posterior, theta))
        if inversion := kinks.inversion(posterior, linear.expansion):
            # The score's own inverse knows what a cell whose rows are all tied can say.
            return replace(linear, refine=inversion)
        return replace(linear, constant=self._padded(self.constant_directions()))

    @override
    def following(self, influence: Influence, theta: Floats, method: str) -> Influence:
        if kinks.has_ties(self.posterior):  # draws of a rounded-off loss know nothing of its heaps
            return influence
        sampled = Sampled.of(influence, theta, method)
        return replace(influence, refine=replace(sampled, kink=self.mode))

    @override
    def _with_jeffreys_term(self, density: PseudoPosterior) -> PseudoPosterior:
        return density  # a kink has no third derivative

    @override
    def constant_directions(self) -> Floats:
        posterior, theta = kinks.rounded_off(self.posterior, self.maximum.theta)
        return identification.constant_directions(posterior, theta, self.separated)

    @staticmethod
    @override
    def _released(
        weak: PseudoPosterior, top: Mode, separated: Floats
    ) -> tuple[PseudoPosterior, Mode]:
        return weak, top  # Newton's method cannot go on from the stand-in's mode
