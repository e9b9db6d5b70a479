"""León-Novelo and Savitsky's joint model of an outcome and its inclusion probability."""

from svybayes.estimators.joint.model import (
    JointModel,
    JointRows,
    build_joint_model,
    selection_formula,
)
from svybayes.estimators.joint.posterior import JointPosterior, prepare_joint
from svybayes.estimators.joint.target import joint

__all__ = [
    "JointModel",
    "JointPosterior",
    "JointRows",
    "build_joint_model",
    "joint",
    "prepare_joint",
    "selection_formula",
]
