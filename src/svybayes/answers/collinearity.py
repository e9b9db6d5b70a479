"""Variance inflation factors: how much each term's variance grows because of the other terms."""

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.inference.posterior import Posterior
from svybayes.numerics.matrices import weighted_product


def variance_inflation(posterior: Posterior) -> pd.DataFrame:
    """Give Fox and Monette's generalised factors, from the predictors' weighted correlations."""
    model, sample = posterior.regression, posterior.sample
    if not model.formula.intercept or not model.term_columns:
        raise InputError("Variance inflation factors need a model with an intercept and a term.")
    matrix, shares = model.predictors.matrix(sample.columns), sample.weights / sample.weights.sum()
    names = [name for columns in model.term_columns.values() for name in columns]
    X = matrix.values[:, [matrix.names.index(name) for name in names]]
    X -= shares @ X
    X /= np.sqrt(shares @ X**2)
    correlations = weighted_product(X, X, shares)

    def log_determinant(chosen: np.ndarray) -> float:
        return float(np.linalg.slogdet(correlations[np.ix_(chosen, chosen)])[1])

    owns = [np.isin(names, columns) for columns in model.term_columns.values()]
    whole = log_determinant(np.ones(len(names), dtype=bool))
    factors = np.exp([log_determinant(own) + log_determinant(~own) - whole for own in owns])
    counts = np.sum(owns, axis=1)
    return pd.DataFrame(
        {"coefficients": counts, "vif": factors, "se_factor": factors ** (0.5 / counts)},
        pd.Index(list(model.term_columns), name="term"),
    )
