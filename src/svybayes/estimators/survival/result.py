"""``SurvivalFit``: survival curves from a fit, and a test of proportional hazards."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.adjust import score_variance
from svybayes.answers import summaries
from svybayes.answers.attribution import check_setting, fractions, log_ratios
from svybayes.answers.averages import Averages
from svybayes.answers.dependents import refuse_dependents
from svybayes.answers.margins import Settings, settings_grid
from svybayes.answers.matching import answers_as_fitted
from svybayes.answers.performance import linear_predictor
from svybayes.answers.predictive_margins import Margins
from svybayes.answers.wald import wald_test
from svybayes.errors import InputError
from svybayes.estimators.glm.formula_fit import FormulaFit
from svybayes.estimators.glm.saved import SAVED_REGRESSION
from svybayes.estimators.survival.curves import CoxCurves, Curves, WeibullCurves
from svybayes.estimators.survival.families import Cox
from svybayes.estimators.survival.risk_sets import BEYOND, NO_EVENT, choose_times
from svybayes.frames.conversion import as_pandas
from svybayes.frames.labelled import with_answers
from svybayes.inference.posterior import Posterior
from svybayes.models import Model, ModelMatrix
from svybayes.models.links import CLOGLOG
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.concordance import Pairs

_VALUES_AT_ONCE = 8_000_000  # of the rows' influences, which bounds the memory
_CURVE_TIMES = 100


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalFit(FormulaFit):
    """A fit of ``Surv(time, event)``, in the weibull family; or, as a `CoxFit`, in the cox."""

    _saved_form = replace(SAVED_REGRESSION, kind="survival")
    _curves: ClassVar[type[Curves]] = WeibullCurves
    _risk_sign: ClassVar[int] = -1  # the linear predictor is that of the time, not of the hazard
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
        by: Settings = None,
        level: float = 0.95,
        *,
        frame: pd.DataFrame | None = None,
        against: float | None = None,
        adjusted: bool = True,
    ) -> pd.DataFrame:
        """Tabulate the probability of surviving beyond each time: adjusted survival curves.

        Parameters
        ----------
        times
            By default, up to 100 of the times of events.
        by
            Predictors or strata. The whole population is put in each of their groups in turn, so
            that the curves share one distribution of the other predictors. A mapping such as
            ``{"age": [40, 70]}`` gives the values.
        level
            The intervals' probability. They are pointwise, on the log(−log) scale.
        frame
            In place of the population's average, a curve for each of these rows.
        against
            A probability to test each row against.
        adjusted
            Whether to allow for the design.
        """
        summaries.check_level(level)
        fit, chosen = self._under(adjusted), self._times(times)
        if frame is None:
            labels = self._settings(by)
        elif by is not None or not len(labels := as_pandas(frame, "predictors' values")):
            raise InputError("Give either by, or a frame with at least one row of predictors.")
        if against is not None and not (isinstance(against, Real) and 0 < against < 1):
            raise InputError(f"against must be a probability of surviving, not {against!r}.")
        rows = answers_as_fitted(labels, fit.components[0])
        labels = with_answers(labels) if frame is None else labels
        curves, parts = list(map(self._curves, fit.components)), []
        blocks = min(len(chosen) * self.n // _VALUES_AT_ONCE + 1, len(chosen))
        for i, some in product(range(len(labels)), np.array_split(chosen, blocks)):
            row = rows.iloc[[i]]
            found = (c.average(row, some) if frame is None else c.of(row, some) for c in curves)
            risks = fit._pool(each.quantities(CLOGLOG) for each in found)
            parts.append(_as_survival(fit._table(risks, level, against and 1 - against)))
        table = pd.concat(parts, ignore_index=True)
        table.insert(0, "time", np.tile(chosen, len(labels)))
        repeated = labels.iloc[np.repeat(np.arange(len(labels)), len(chosen))]
        return summaries.labelled(repeated, table, ()).reset_index(drop=True)

    def margins(self, times: ArrayLike, by: Settings = None) -> Margins:
        """Give the rows of `survival` as a result that can be contrasted and tested.

        Examples
        --------
        >>> fit.margins([60], "sex").contrast("Female - Male")  # the gap in five-year survival
        """
        chosen, settings = self._times(times), self._settings(by)
        rows = [settings.iloc[[i]] for i in range(len(settings))]
        averages = [
            Averages.joined([curves.average(row, chosen) for row in rows]).complements()
            for curves in map(self._curves, self.components)
        ]
        labels = with_answers(settings).rename(columns={"time": "time_data"})
        labels = labels.merge(pd.DataFrame({"time": chosen}), how="cross")

        def tabulate(level: float, against: float | None) -> pd.DataFrame:
            if isinstance(against, Real) and not 0 < against < 1:
                # As for any margin, a value outside its range has no test.
                return self.survival(chosen, by, level).assign(probability=np.nan, p_value=np.nan)
            return self.survival(chosen, by, level, against=against)

        return Margins(self, labels, averages, tabulate, CLOGLOG, _link_is_of_complements=True)

    def attributable_fraction(
        self,
        setting: Mapping[str, Any],
        times: ArrayLike,
        level: float = 0.95,
        *,
        against: float | None = None,
        adjusted: bool = True,
    ) -> pd.DataFrame:
        """Tabulate the share of the events by each time that a change of exposures would prevent.

        The other arguments, and what it assumes, are as in `RegressionFit.attributable_fraction`.
        """
        summaries.check_level(level)
        check_setting(setting)
        chosen, rows = self._times(times), (self._settings(None), self._settings(setting))
        fit = self._under(adjusted)
        ratios = fit._pool(
            log_ratios(*(curves.average(row, chosen) for row in rows))
            for curves in map(fit._curves, fit.components)
        )
        table = fractions(ratios, level, against, fit._is_adjusted)
        return pd.concat([pd.DataFrame({"time": chosen}), table], axis=1)

    def performance(
        self,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        against: float | None = None,
        adjusted: bool = True,
    ) -> pd.DataFrame:
        """Tabulate Harrell's concordance, as `RegressionFit.performance` does the AUC.

        It is the chance that the model puts the earlier of two times first, among the pairs in the
        population whose order would be seen. With ``strata()``, pairs are within strata.
        """

        def pairs(y: Floats, rows: Ints) -> Pairs:
            entry, time, event, *strata = y[rows].T
            return Pairs.of_times(
                entry, time, event == 1, np.astype(strata[0] if strata else 0 * time, np.intp)
            )

        def risk(model: Model, theta: Floats, matrices: Sequence[ModelMatrix]) -> Floats:
            return self._risk_sign * linear_predictor(model, theta, matrices)

        return self._under(adjusted)._performance("concordance", pairs, risk, by, level, against)

    def _times(self, times: ArrayLike | None) -> Floats:
        y = self.model.outcome(self.components[0].sample.columns)
        return choose_times(times, y, _CURVE_TIMES)

    def _settings(self, by: Settings) -> pd.DataFrame:
        known = [*self.model.variables, *self.model.formula.strata]
        grid = settings_grid(known, self.components[0].sample.columns, by)
        refuse_dependents(self.components[0], list(grid.columns))
        return grid


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(SurvivalFit):
    """A fit of Cox's proportional hazards model."""

    _curves = CoxCurves
    _risk_sign = 1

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


def _as_survival(risks: pd.DataFrame) -> pd.DataFrame:
    """Turn a table of chances of an event into one of survival."""
    table = risks.drop(columns=["unadjusted_sd", "deff", "effective_df", "mcse"])
    mean = (1 - risks["mean"]).mask(risks["note"] == NO_EVENT, 1).mask(risks["note"] == BEYOND)
    table = table.assign(
        estimate=mean, mean=mean, lower=1 - risks["upper"], upper=1 - risks["lower"]
    )
    return table.assign(probability=1 - table["probability"]) if "p_value" in table else table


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
