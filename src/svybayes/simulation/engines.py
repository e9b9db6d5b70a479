"""Keeping Stan's results apart from those of a faster way to the same posterior."""

from typing import TYPE_CHECKING

from svybayes.errors import ConvergenceError

if TYPE_CHECKING:  # so that summarising results does not depend on the fitting code
    from svybayes.answers.fit import Fit

FAST = "_fast"
"""Ends the name of a method's twin, which reaches the same posterior without Stan."""


def without_stan[F: Fit](fitted: F) -> F:
    """Refuse a fit whose built-in sampler gave way to Stan, which would mix two engines."""
    if any(component.method == "nuts" for component in fitted.components):
        raise ConvergenceError("The built-in sampler failed its checks.")
    return fitted
