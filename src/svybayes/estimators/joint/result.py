"""``JointFit``: a fitted joint model."""

from dataclasses import dataclass
from typing import cast, override

import pandas as pd

from svybayes.errors.messages import Advised, listed
from svybayes.estimators.glm.result import RegressionFit
from svybayes.estimators.joint import JointModel
from svybayes.estimators.joint.saved import SAVED_JOINT

FALSE_ALARMS = 0.01
"""The nominal chance that the notes doubt a joint model that is right."""


@dataclass(frozen=True, eq=False, repr=False)
class JointFit(RegressionFit):
    """A regression fitted jointly with a model of selection. `fit_joint` makes one.

    Coefficients, ``sigma`` and fitted values describe the population, as in any `Fit`. The
    summary goes on to the selection model: ``kappa``, the slope of log π on the outcome at the
    average predictors, and the terms named ``kappa.`` and ``selection.``. In every table,
    ``unadjusted_sd`` and ``deff`` refer to the joint posterior, which takes the rows to be
    independent.
    """

    _saved_form = SAVED_JOINT
    _method_names = ("joint_unadjusted", "joint")

    @property
    @override
    def model(self) -> JointModel:
        return cast(JointModel, super().model)

    @override
    def summary(
        self, level: float = 0.95, *, against: float | None = None, adjusted: bool = True
    ) -> pd.DataFrame:
        """Tabulate the parameters, with the ``weighted`` estimate beside each that has one."""
        table = super().summary(level, against=against, adjusted=adjusted)
        weighted = self.selection_check()
        beside = table["term"].map(weighted.set_index("term")["weighted"])
        table.insert(list(table.columns).index("upper") + 1, "weighted", beside)
        return table

    def selection_check(self) -> pd.DataFrame:
        """Test the joint model against the weighted estimates, which need no model of selection.

        Returns
        -------
        DataFrame
            For ``sigma`` and each unpenalised coefficient: the ``joint`` mode, the ``weighted``
            least-squares estimate, and the design-based ``t`` and ``p_value`` of their difference.
            A spline's penalised coefficients are held at the joint mode.
        """
        return pd.DataFrame(self.model.comparison)

    @property
    @override
    def notes(self) -> list[str]:
        table = self.selection_check()
        doubted = table.loc[table["p_value"] < FALSE_ALARMS / len(table), "term"]
        if doubted.empty:
            return super().notes
        return [
            Advised(
                "The joint model looks wrong: weighting gives a clearly different "
                f"{listed(doubted)}.",
                "See selection_check, or use fit, which needs no model of selection.",
            ),
            *super().notes,
        ]

    @override
    def describe(self) -> dict[str, str]:
        model, *others = super().describe().items()
        terms = [":".join(factor.text for factor in term) for term in self.model.selection.terms]
        right = " + ".join([self.model.formula.outcome.text, *terms])
        varying = ", with a varying kappa" if self.model.kappa_columns else ""
        return dict([model, ("Selection", f"log π ~ {right}, fitted jointly{varying}"), *others])
