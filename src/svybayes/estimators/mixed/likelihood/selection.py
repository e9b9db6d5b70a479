"""The effects of the sampled groups, which need not be distributed as the population's are.

If large effects made groups likely to be selected, shrinking the sampled ones towards the
population's mean would miss them. They are shrunk towards their own distribution instead.
"""

import numpy as np

from svybayes.estimators.mixed.likelihood.marginal import State
from svybayes.numerics.arrays import Floats

_STEPS = 25
_PRIOR_GROUPS = 5  # at the population's distribution, which steady the estimate


def towards_the_sample(state: State) -> tuple[Floats, Floats]:
    """Give each innermost group's new mean, and the matrix that rescales its draws."""
    root, precision = state.factor.inner_root(), state.precisions[0]
    weights, before = state.model.layout.terms[0].weights, np.linalg.inv(root @ root.mT)
    information, pull = before - precision, before @ state.effects[0]
    covariance = np.linalg.inv(precision)

    def posterior(mean: Floats, spread: Floats) -> tuple[Floats, Floats]:
        inverse = _inverses(spread)
        variances = _inverses(information + inverse)
        return variances @ (pull + inverse @ mean), variances

    def fitted(weights: Floats) -> tuple[Floats, Floats]:
        """Estimate the effects' distribution by EM."""
        shares = weights / weights.mean() / (len(weights) + _PRIOR_GROUPS)
        mean, spread = np.zeros((len(precision), 1)), covariance
        for _ in range(_STEPS):
            means, variances = posterior(mean, spread)
            mean = (means.T @ shares).T
            spread = (variances + (means - mean) * (means - mean).mT).T @ shares
            spread += (1 - shares.sum()) * covariance
        return mean, np.linalg.cholesky(spread)

    # Only the change that the weights make is used, so equal weights change nothing.
    (own_mean, own_root), (mean, weighted_root) = fitted(np.ones(len(weights))), fitted(weights)
    stretch = own_root @ np.linalg.inv(weighted_root)
    means, variances = posterior(own_mean - mean, stretch @ covariance @ stretch.T)
    return means, np.linalg.cholesky(variances) @ np.linalg.inv(np.linalg.cholesky(root @ root.mT))


def _inverses(blocks: Floats) -> Floats:
    # For one effect, LAPACK's overhead for each block would dwarf the work.
    return 1 / blocks if blocks.shape[-1] == 1 else np.asarray(np.linalg.inv(blocks))
