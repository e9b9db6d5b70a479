"""An ordinal regression as a target. Its cutpoints can diverge, as well as its coefficients."""

from dataclasses import replace
from typing import override

import numpy as np

from svybayes.errors import InputError
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.identification import stated_only
from svybayes.estimators.glm.target import Regression
from svybayes.numerics.arrays import Floats
from svybayes.numerics.newton import Mode, find_mode


class OrdinalRegression(Regression):
    """A regression whose positive parameters are the gaps between cutpoints."""

    @staticmethod
    @override
    def _separated_directions(
        posterior: PseudoPosterior, weak: PseudoPosterior, top: Mode
    ) -> Floats:
        _refuse_diverging_cutpoints(posterior, top)
        return Regression._separated_directions(posterior, weak, top)


def _refuse_diverging_cutpoints(posterior: PseudoPosterior, mode: Mode) -> None:
    """Refuse the separation in which a gap between cutpoints grows with the coefficients."""
    count, prior, theta = posterior.n_coefficients, stated_only(posterior.prior), mode.theta
    spreads = np.exp(theta[count:]) * np.sqrt(np.diag(np.linalg.inv(mode.curvature))[count:])
    if spreads.max() < 0.5:  # a gap that only its prior holds has a standard deviation near 1
        return
    gaps, theta = [], find_mode(posterior, 0 * theta).theta
    for factor in (1e2, 1e4):  # weighting up all else weakens the gaps' prior
        firmer = replace(
            prior, precision=factor * prior.precision, precisions=factor * prior.precisions
        )
        heavier = replace(posterior, weights=factor * posterior.weights, prior=firmer)
        with np.errstate(over="ignore"):
            theta = find_mode(heavier, theta, 1e-4, steps=1000).theta
        gaps.append(np.exp(theta[count:]))
    if np.max(gaps[1] - gaps[0]) > 2:  # it grows by at least log 100 if nothing else holds it
        raise InputError(
            "The model is not estimable because of separation: the predictors tell the higher "
            "categories from the lower ones without error. Remove the term that does, merge "
            "categories, or set informative priors."
        )
