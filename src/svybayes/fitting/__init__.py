"""The calls that fit a model. Each chooses a target, and runs the one pipeline on it."""

from svybayes.answers.fit import Fit
from svybayes.answers.wald import JointTest
from svybayes.estimators.glm.result import RegressionFit
from svybayes.estimators.joint.result import JointFit
from svybayes.estimators.mixed.result import MultilevelFit
from svybayes.estimators.program.result import StanFit
from svybayes.fitting.joint import fit_joint
from svybayes.fitting.loading import load
from svybayes.fitting.program import fit_stan
from svybayes.fitting.regression import fit

__all__ = [
    "Fit",
    "JointFit",
    "JointTest",
    "MultilevelFit",
    "RegressionFit",
    "StanFit",
    "fit",
    "fit_joint",
    "fit_stan",
    "load",
]
