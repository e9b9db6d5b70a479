"""Multiple imputation of missing values, compatible with the design and the model of interest."""

from svybayes.imputation.completion import impute
from svybayes.imputation.ignored import ignored_terms
from svybayes.imputation.result import Imputations

__all__ = ["Imputations", "ignored_terms", "impute"]
