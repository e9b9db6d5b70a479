"""The adjusted Wald test that several quantities are all zero."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from svybayes.adjust import total_covariance
from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats


@dataclass(frozen=True)
class JointTest:
    """A Wald test that several contrasts are all zero.

    Attributes
    ----------
    statistic
        The F statistic.
    df_numerator
        The number of quantities tested.
    df_denominator
        The degrees of freedom of their variance.
    p_value
        The probability of a larger one.
    """

    statistic: float
    df_numerator: float
    df_denominator: float
    p_value: float


def wald_test(estimates: Floats, covariances: Floats, df: float) -> JointTest:
    """Test that a vector is zero, given its estimate and covariance from each imputation."""
    count = estimates.shape[1]
    covariance, pooled_df = total_covariance(estimates, covariances, df)
    refuse_beyond(count, pooled_df)
    estimate = np.mean(estimates, axis=0)
    # Hotelling's T²: a covariance from few PSUs has an inverse that is too large on average.
    denominator = round(float(pooled_df) - count + 1, 1)
    wald = estimate @ np.linalg.solve(covariance, estimate)
    statistic = float(wald * denominator / (pooled_df * count))
    return JointTest(statistic, count, denominator, float(fdtrc(count, denominator, statistic)))


def refuse_beyond(count: int, df: float) -> None:
    """Refuse to test more quantities than their variance has degrees of freedom."""
    if count > df:
        raise InputError(
            f"A joint test of {count} quantities is not estimable with {df:g} degrees of freedom. "
            "Test fewer at once; each one's own interval stands."
        )
