"""From an estimate's influence and a design to intervals that cover, on plain arrays."""

from svybayes.adjust import draws
from svybayes.adjust.draws import AdjustedDraws, rescale_as_published
from svybayes.adjust.influence import Expansion, Influence, Information
from svybayes.adjust.quantities import Function, Quantities
from svybayes.adjust.rubin import pool, total_covariance
from svybayes.adjust.sandwich import Sandwich, Unsupported
from svybayes.adjust.variance import design_sandwich, score_variance

__all__ = [
    "AdjustedDraws",
    "Expansion",
    "Function",
    "Influence",
    "Information",
    "Quantities",
    "Sandwich",
    "Unsupported",
    "design_sandwich",
    "draws",
    "pool",
    "rescale_as_published",
    "score_variance",
    "total_covariance",
]
