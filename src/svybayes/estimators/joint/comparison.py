"""Hausman's test of the joint model against the weighted estimates.

Weighting is consistent whatever the selection. If the joint model is right, its residuals have
weighted mean zero along every predictor, and weighted mean square σ².
"""

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.special import stdtr

from svybayes.adjust import Quantities, Sandwich
from svybayes.estimators.joint.model import JointModel
from svybayes.inference.sample import Sample

_NEGLIGIBLE = 0.1  # a gap, in posterior standard deviations


def compare_with_weighted(model: JointModel, sample: Sample, sandwich: Sandwich) -> pd.DataFrame:
    """Tabulate each unpenalised coefficient, and σ, beside its weighted estimate."""
    matrix, count = model.predictors.matrix(sample.columns), model.n_coefficients
    X, free = matrix.values, np.flatnonzero(~matrix.penalised.any(axis=0))
    chosen, share = np.append(free, count), sample.weights / sample.weights.sum()
    residuals = model.outcome(sample.columns) - X @ sandwich.centre[:count]

    # Weighted least squares of the residuals: Σ share × solver × residual is how far β moves.
    Q, R = np.linalg.qr(X[:, free] * np.sqrt(share)[:, None])
    solver = solve_triangular(R, Q.T) / np.sqrt(share)
    moves = solver @ (share * residuals)
    left = residuals - X[:, free] @ moves
    square = share @ left**2
    gaps = np.append(moves, np.log(square) / 2 - sandwich.centre[count])

    # Linearise the gaps, which vary with the weighted sums and with the joint estimate.
    direct = np.column_stack([(solver * left).T, (left**2 / square - 1) / 2])
    by_theta = np.zeros((len(chosen), count + 1))
    by_theta[:, :count] = -np.vstack([solver, left / square]) * share @ X
    by_theta[-1, -1] = -1
    by_z, gradients = by_theta @ sandwich.root[: count + 1], sandwich.root[chosen]
    moved = model.scores(sandwich.anchor, sample) @ sandwich.gain / sample.weights.mean()
    influence = direct / sample.weights.sum() + moved @ by_z.T
    own = Quantities.of(sandwich.centre[chosen], gradients, sandwich)
    variance = np.diag(sample.design.total_variance(influence, sample.rows))
    # With weights that are nearly equal, the gap is only the prior's pull, which is no fault.
    variance = variance + np.sum(by_z @ sandwich.other_variance * by_z, axis=1)
    variance = np.maximum(variance, _NEGLIGIBLE**2 * own.model_variance)

    estimable = [reason is None for reason in own.reasons]
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(estimable, gaps / np.sqrt(variance * own.small_sample_factor), np.nan)
    joint = sandwich.centre[chosen]
    return pd.DataFrame(
        {
            "term": [model.terms[j] for j in chosen],
            "joint": np.append(joint[:-1], np.exp(joint[-1])),
            "weighted": np.append(joint[:-1] + moves, np.sqrt(square)),
            "t": t,
            "p_value": 2 * stdtr(own.sampling_df, -np.abs(t)),
        }
    )
