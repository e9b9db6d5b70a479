"""The ROC curve of a model of a 0/1 outcome."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd
import plotnine as p9

from svybayes.errors import InputError
from svybayes.plots.style import coloured_plot

if TYPE_CHECKING:
    from svybayes.fitting import RegressionFit


def roc(fits: "RegressionFit | Mapping[str, RegressionFit]", level: float = 0.95) -> p9.ggplot:
    """Draw the weighted ROC curve of a fit, or of several by name, with each AUC."""
    named = dict(fits) if isinstance(fits, Mapping) else {"": fits}
    if not named or not all(hasattr(fit, "performance") for fit in named.values()):
        raise InputError("Give a fit of a 0/1 outcome, or several by name.")
    curves = []
    for name, fit in named.items():
        curve, area = fit.performance(curve=True), fit.performance(level=level).iloc[0]
        text = f"AUC {area['estimate']:.3f} ({area['lower']:.3f} to {area['upper']:.3f})"
        curves.append(curve.assign(model=f"{name}: {text}" if name else text))
    data = pd.concat(curves, ignore_index=True)
    data["false_positives"] = 1 - data["specificity"]
    return (
        coloured_plot(data, "model", x="false_positives", y="sensitivity")
        + p9.geom_abline(linetype="dashed", colour="#999999")
        + p9.geom_path(size=0.8)
        + p9.coord_fixed()
        + p9.guides(colour=p9.guide_legend(ncol=1))
        + p9.labs(x="1 − specificity", y="Sensitivity")
        + p9.theme(figure_size=(5, 5))
    )
