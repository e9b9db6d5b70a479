"""Negative binomial regressions, whose likelihood can keep rising as ``cv`` goes to zero."""

from dataclasses import replace
from typing import override

from svybayes.adjust import Influence, Information, score_variance
from svybayes.estimators.glm.target import Regression
from svybayes.inference.sample import Sample
from svybayes.numerics.arrays import Floats


class NegativeBinomialRegression(Regression):
    """A regression whose scale may be held off zero by its prior alone."""

    @override
    def influence(self, sample: Sample) -> Influence:
        influence = super().influence(sample)
        # The likelihood is smooth in cv², so a slope in log cv adds twice itself to the curvature.
        # No score varies with that part, which is given the design effect of the rest.
        added = 2 * max(-self.maximum.gradient[-1], 0)
        scores, extra = self.posterior.derivatives(self.maximum.theta)[:, -1:], 0 * self.curvature
        J = score_variance(scores, sample.design, sample.rows).item()
        extra[-1, -1] = added * J / max(float(self.posterior.weights @ scores[:, 0] ** 2), 1e-300)
        return replace(influence, extra_variance=extra)


class TruncatedNegativeBinomialRegression(NegativeBinomialRegression):
    """A hurdle model, whose coefficients can make up for a change in ``cv``, along a ridge."""

    @override
    def _under_penalties(self, H: Floats, information: Information) -> Floats:
        return H  # on a ridge the cross terms nearly cancel the others, so they must match them
