"""How a target improves on the closed form, where a normal likelihood will not do."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from svybayes.adjust.combine import Combination, combine
from svybayes.adjust.influence import Expansion
from svybayes.adjust.points import Points
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """The adjusted posterior if the likelihood were its own quadratic expansion.

    Attributes
    ----------
    estimate, expansion
        That posterior, and that expansion.
    weighing
        The variance of the score total that the priors were weighed against.
    variance, df
        The design's own variance of it, and the design's degrees of freedom.
    """

    estimate: Combination
    expansion: Expansion
    weighing: Floats
    variance: Floats
    df: int

    def without_design(self, deff: float = 1.0) -> "ClosedForm":
        """Give that of the pseudo-posterior, with its weights divided by one design effect."""
        H = self.expansion.curvature
        W = deff * (power(H, 1) + 1e-10 * np.trace(H) * np.eye(len(H)))
        return ClosedForm(combine(self.expansion, W), self.expansion, W, W, self.df)


class Refined(NamedTuple):
    """A better normal approximation, with points about its mean if even that will not do.

    `peak` is its mode, if that is not its mean. `is_rough` says that points were needed, but that
    none could be found. `deff` is the design effect by which Stan, to draw the same shape,
    should divide the weights: δ₀, or 1 as far as the normal will do.
    """

    estimate: Combination
    points: Points | None = None
    peak: Floats | None = None
    is_rough: bool = False
    deff: float = 1.0


class Refinement(Protocol):
    """What a target knows beyond its expansion."""

    def __call__(self, closed: ClosedForm) -> Refined:
        """Improve on the closed form."""
