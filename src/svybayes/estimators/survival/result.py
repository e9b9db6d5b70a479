"""``SurvivalFit``: survival curves from a fit, and a test of proportional hazards."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.adjust import score_variance
from svybayes.answers import summaries
from svybayes.answers.contrasts import wald_test
from svybayes.answers.predictions import combinations, predictor_names
from svybayes.errors import InputError
from svybayes.estimators.glm.formula_fit import FormulaFit
from svybayes.estimators.glm.saved import SAVED_REGRESSION
from svybayes.estimators.survival.curves import CoxCurves, Curves, WeibullCurves
from svybayes.estimators.survival.families import Cox
from svybayes.estimators.survival.risk_sets import BEYOND, NO_EVENT, choose_times
from svybayes.frames.conversion import as_pandas
from svybayes.inference.posterior import Posterior
from svybayes.numerics.arrays import Floats, Ints

_NOTES = ("", NO_EVENT, BEYOND)
_CURVE_TIMES = 100


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalFit(FormulaFit):
    """A fit of ``Surv(time, event)``, in the weibull family; or, as a `CoxFit`, in the cox."""

    _saved_form = replace(SAVED_REGRESSION, kind="survival")
    _curves: ClassVar[type[Curves]] = WeibullCurves
    _instead: ClassVar[Mapping[str, str]] = {
        "means": "Censored times have no mean. Use the fit's survival(), or kaplan_meier().",
        "marginal_effects": "For a time to an event, average the curves with survival(by=...).",
        "poststratify": (
            "An average of the cells' median times or relative hazards describes no population. "
            "Average the curves with survival(by=...), or get each cell's with survival(frame=...)."
        ),
        **dict.fromkeys(
            ("simulate", "predictive_check"),
            "A censored outcome cannot be simulated. Compare survival() with kaplan_meier().",
        ),
        "proportional_hazards": "The test rests on Cox's residuals. Fit the cox family to make it.",
    }

    def survival(
        self,
        times: ArrayLike | None = None,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        frame: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Tabulate the probability of surviving beyond each time: adjusted survival curves.

        Parameters
        ----------
        times
            By default, up to 100 of the times of events.
        by
            Predictors or strata. The whole population is put in each of their groups in turn, so
            that the curves share one distribution of the other predictors.
        level
            The intervals' probability. They are pointwise, on the log(−log) scale.
        frame
            In place of the population's average, a curve for each of these rows.
        """
        summaries.check_level(level)
        first, model = self.components[0], self.model
        columns, known = first.sample.columns, [*model.variables, *model.formula.strata]
        times = choose_times(times, model.outcome(columns), _CURVE_TIMES)
        if frame is None:
            labels = combinations(columns, predictor_names(known, by))
        elif by is not None or not len(labels := as_pandas(frame, "predictors' values")):
            raise InputError("Give either by, or a frame with at least one row of predictors.")
        curves = [self._curves(each, times) for each in self.components]
        parts = []
        for i in range(len(labels)):
            row = labels.iloc[[i]]
            found = [each.average(row) if frame is None else each.of(row) for each in curves]
            risks, notes = zip(*found, strict=True)
            table = summaries.tabulate(self._pool(risks), level)
            parts.append(_as_survival(table, np.max(notes, axis=0)))
        table = pd.concat(parts, ignore_index=True)
        table.insert(0, "time", np.tile(times, len(labels)))
        repeated = labels.iloc[np.repeat(np.arange(len(labels)), len(times))]
        return summaries.labelled(repeated, table, ()).reset_index(drop=True)


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(SurvivalFit):
    """A fit of Cox's proportional hazards model."""

    _curves = CoxCurves

    def proportional_hazards(self) -> pd.DataFrame:
        """Test whether each term's hazard ratio changes with time, and then all terms together.

        This is Grambsch and Therneau's score test, as in R's ``cox.zph``, with the design's
        variance. Time is measured by the share of the population's events that have happened.

        Returns
        -------
        DataFrame
            For each ``term``, the F ``statistic``, its degrees of freedom and ``p_value``. For a
            term with one coefficient, ``trend`` is about how far that coefficient moves from the
            first event to the last.
        """
        model = self.model
        trends = [_trend_scores(each) for each in self.components]
        terms = {term: np.isin(model.columns, own) for term, own in model.term_columns.items()}
        if len(terms) > 1:
            terms["All terms"] = np.ones(len(model.columns), dtype=bool)
        withheld = self.summary()["design_se"].isna().to_numpy()
        rows: list[dict[str, Any]] = []
        for term, own in terms.items():
            block = np.ix_(own, own)
            breads = np.array([np.linalg.pinv(curvature[block]) for _, curvature, _ in trends])
            estimates = np.matvec(breads, [score[own] for score, _, _ in trends])
            covariances = breads @ [variance[block] for _, _, variance in trends] @ breads
            row = {"term": term, "trend": estimates.mean() if own.sum() == 1 else np.nan}
            if (withheld & own).any() or np.linalg.matrix_rank(covariances[0]) < own.sum():
                note = "not estimable: too few events or PSUs inform it"
                rows.append({"term": term, "note": note})
                continue
            try:
                rows.append(row | asdict(wald_test(estimates, covariances, self.df)) | {"note": ""})
            except InputError as error:
                rows.append({"term": term, "note": str(error)})
        names = ["term", "trend", "statistic", "df_numerator", "df_denominator", "p_value", "note"]
        return pd.DataFrame(rows, columns=names)


def _as_survival(risks: pd.DataFrame, notes: Ints) -> pd.DataFrame:
    """Turn a table of chances of an event into one of survival. `notes` index `_NOTES`."""
    table = risks[["mean", "sd", "lower", "upper", "design_se", "df", "note"]].assign(
        mean=1 - risks["mean"], lower=1 - risks["upper"], upper=1 - risks["lower"]
    )
    table.loc[notes > 0, ["sd", "lower", "upper", "design_se"]] = np.nan
    table.loc[notes == 1, ["mean", "note"]] = 1.0, _NOTES[1]
    table.loc[notes == 2, ["mean", "note"]] = np.nan, _NOTES[2]
    return table


def _trend_scores(posterior: Posterior) -> tuple[Floats, Floats, Floats]:
    """Give the efficient score for each column times time, its curvature, and its variance."""
    sample, sandwich = posterior.sample, posterior.sandwich
    partial = Cox.partial_likelihood(*posterior.regression.evaluated(sandwich.anchor, sample))
    sets = partial.sets
    _, position = np.unique(sets.times[sets.slots], return_inverse=True)
    shares = np.bincount(position, partial.event_weights) / partial.event_weights.sum()
    clock = (np.cumsum(shares) - shares / 2 - 0.5)[position]
    cross = partial.information(clock)
    through = np.linalg.pinv(partial.information(), hermitian=True) @ cross
    scores = partial.scores(clock) - partial.scores() @ through
    curvature = partial.information(clock**2) - cross @ through
    return partial.weights @ scores, curvature, score_variance(scores, sample.design, sample.rows)
