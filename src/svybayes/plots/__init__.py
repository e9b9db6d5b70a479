"""Figures, as plotnine ``ggplot`` objects: add layers, labels or facets to them with ``+``."""

from svybayes.plots.curves import convergence, lines
from svybayes.plots.descriptive import estimates
from svybayes.plots.distributions import violins
from svybayes.plots.fits import coefficients, curve, design_effects, draws, predictive_check
from svybayes.plots.forest import forest
from svybayes.plots.groups import group_effects, pooling
from svybayes.plots.maps import map
from svybayes.plots.matrices import deviation_magnitude, deviation_sign, heatmap
from svybayes.plots.performance import coverage
from svybayes.plots.points import intervals, scatter
from svybayes.plots.roc import roc
from svybayes.plots.style import label, theme_svybayes
from svybayes.plots.survival_curves import survival

__all__ = [
    "coefficients",
    "convergence",
    "coverage",
    "curve",
    "design_effects",
    "deviation_magnitude",
    "deviation_sign",
    "draws",
    "estimates",
    "forest",
    "group_effects",
    "heatmap",
    "intervals",
    "label",
    "lines",
    "map",
    "pooling",
    "predictive_check",
    "roc",
    "scatter",
    "survival",
    "theme_svybayes",
    "violins",
]
