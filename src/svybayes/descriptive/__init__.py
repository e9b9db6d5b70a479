"""Describe a population: means, proportions, totals, ratios, quantiles and tables."""

from svybayes.descriptive.crosstab import Crosstab, crosstab
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.estimators import mean, proportion, quantile, ratio, total
from svybayes.descriptive.standard import us_standard_2000
from svybayes.descriptive.table_one import table_one

__all__ = [
    "Crosstab",
    "Estimates",
    "crosstab",
    "mean",
    "proportion",
    "quantile",
    "ratio",
    "table_one",
    "total",
    "us_standard_2000",
]
