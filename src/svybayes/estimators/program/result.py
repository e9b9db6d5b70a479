"""``StanFit``: the fit of a user's own program."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from svybayes.answers.fit import Fit
from svybayes.errors import InputError
from svybayes.errors.messages import suggestion
from svybayes.estimators.program.posterior import ProgramPosterior
from svybayes.estimators.program.saved import SAVED_PROGRAM


@dataclass(frozen=True, eq=False, repr=False)
class StanFit(Fit):
    """What `fit_stan` returns: a `Fit` whose terms are the program's variables, such as ``p[1]``.

    With no formula, it cannot predict. Compute what you need in the program's generated
    quantities, or with `contrast`.
    """

    _saved_form = SAVED_PROGRAM
    _instead = dict.fromkeys(
        (
            *("ratios", "predict", "curve", "means", "marginal_effects", "poststratify"),
            *(
                "margins",
                "attributable_fraction",
                "performance",
                "variance_inflation",
                "simulate",
                "predictive_check",
            ),
        ),
        "This needs a formula, and the fit is of a Stan program. Compute the quantity in its "
        "generated quantities, or as a contrast.",
    )

    def variable(self, name: str) -> pd.DataFrame:
        """Recompute any of the program's variables, reported or not, from the adjusted draws.

        Latent parameters keep the pseudo-posterior's own spread, given the others.

        Parameters
        ----------
        name
            Such as a group effect, or a simulated outcome in the generated quantities.

        Returns
        -------
        DataFrame
            A row for each draw, and a column for each element. Imputations are stacked.
        """
        if not isinstance(name, str):
            raise InputError(f"Name one variable, as text; not {name!r}.")
        frames = []
        for component in self.components:
            origin = cast(ProgramPosterior, component).origin
            target, posterior = origin.target, origin.posterior
            points, theta, adjusted = (
                target.points.copy(),
                posterior.theta,
                posterior.adjusted.tailed,
            )
            # Each latent draw follows θ by its regression on it, which keeps their correlation.
            slopes = np.linalg.lstsq(theta - theta.mean(axis=0), points[:, target.latent])[0]
            points[:, target.latent] += (adjusted - theta) @ slopes
            points[:, ~target.latent] = adjusted
            with target.program.running() as evaluator:
                if not len(columns := evaluator.columns(name)):
                    known = list(dict.fromkeys(evaluator.variables))
                    hint = suggestion(name, known, "variables")
                    raise InputError(f"The program has no variable {name!r}. {hint}")
                values = evaluator.outputs(points, columns, component.seed)
            frames.append(pd.DataFrame(values, columns=evaluator.names(columns)))
        return pd.concat(frames, ignore_index=True)
