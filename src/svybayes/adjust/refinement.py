"""How a target improves on the closed form, where a normal likelihood will not do."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from svybayes.adjust.combine import Combination
from svybayes.adjust.influence import Expansion
from svybayes.adjust.points import Points
from svybayes.numerics.arrays import Floats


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
    parts: tuple[Floats, Floats, Floats, Floats]
    variance: Floats
    df: int


class Refined(NamedTuple):
    """A better normal approximation, with points about its mean if even that will not do."""

    estimate: Combination
    points: Points | None = None


class Refinement(Protocol):
    """What a target knows beyond its expansion."""

    def __call__(self, closed: ClosedForm) -> Refined:
        """Improve on the closed form."""
