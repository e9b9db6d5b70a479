"""Describe a population: means, proportions, totals, ratios, quantiles, tables and more."""

from svybayes.descriptive.crosstab import Crosstab, crosstab
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.estimators import mean, proportion, quantile, ratio, total
from svybayes.descriptive.measures.inequality import inequality
from svybayes.descriptive.measures.poverty import poverty
from svybayes.descriptive.measures.spread import correlation, sd
from svybayes.descriptive.measures.statistic import statistic
from svybayes.descriptive.standard import us_standard_2000
from svybayes.descriptive.table_one import table_one

__all__ = [
    "Crosstab",
    "Estimates",
    "correlation",
    "crosstab",
    "inequality",
    "mean",
    "poverty",
    "proportion",
    "quantile",
    "ratio",
    "sd",
    "statistic",
    "table_one",
    "total",
    "us_standard_2000",
]
