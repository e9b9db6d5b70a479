"""``FormulaFit``: the ratios, predictions and curves of any model with a formula."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from svybayes.answers import (
    predictions,
    summaries,
)
from svybayes.answers.as_prior import as_prior
from svybayes.answers.averages import Averaging
from svybayes.answers.collinearity import variance_inflation
from svybayes.answers.derived import in_brief
from svybayes.answers.fit import Fit
from svybayes.answers.groups import groups_of
from svybayes.answers.matching import answers_as_fitted
from svybayes.answers.outcomes import prediction_intervals
from svybayes.answers.performance import Measure, performance, tabulated
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.frames.conversion import as_pandas
from svybayes.frames.labelled import with_answers
from svybayes.models import JointNormal, Model, ModelMatrix
from svybayes.numerics.arrays import Floats, Ints

_VALUES_AT_ONCE = 1_000_000  # of fitted values, which bounds the memory of a prediction


@dataclass(frozen=True, eq=False, repr=False)
class FormulaFit(Fit):
    """The fit of any model with a formula, which can therefore predict."""

    def as_prior(self, terms: str | Sequence[str] | None = None) -> JointNormal:
        """Give the posterior of the coefficients as a joint normal prior, for a later sample.

        Parameters
        ----------
        terms
            The coefficients or formula terms to carry over; by default, all. The later model must
            have the same family and link, and each coefficient must mean the same in it.
        """
        return as_prior(self, self.model, None if terms is None else as_names(terms, "terms"))

    def ratios(
        self, level: float = 0.95, *, against: float | None = None, adjusted: bool = True
    ) -> pd.DataFrame:
        """Tabulate odds ratios, rate ratios or ratios of means, as `contrast` does."""
        model = self.model
        if model.family.ratio is None:
            raise InputError(
                f"The {model.family.name} family has no ratios with the "
                f"{model.family.link.name} link; use the summary."
            )
        if not model.effects:
            raise InputError("The model has no term with a ratio: only an intercept or splines.")
        return self.contrast(
            model.effects, level, exponentiate=True, against=against, adjusted=adjusted
        )

    def predict(
        self,
        frame: pd.DataFrame | None = None,
        level: float = 0.95,
        *,
        scale: predictions.Scale = "response",
        adjusted: bool = True,
        interval: predictions.Interval = "mean",
        against: float | None = None,
        draws: bool = False,
    ) -> pd.DataFrame:
        """Tabulate the fitted value of each row; for a categorical outcome, of each category.

        Parameters
        ----------
        frame
            The predictors' values. Its columns are kept in the result. By default, the rows in the
            fit, under the index that they had.
        level
            The intervals' probability.
        scale : {"response", "link"}
            The mean, probability or quantile; or the linear predictor.
        adjusted
            Whether to use the adjusted draws.
        interval : {"mean", "prediction"}
            Whether ``sd``, ``lower`` and ``upper`` are those of the fitted value, or of a new
            outcome, which they take from a simulation.
        against
            A value to test each fitted value against.
        draws
            Whether to add a column ``draws``, which holds each row's posterior draws as an array.
            They are joint: ``numpy.column_stack(table["draws"])`` has a row for each draw.
        """
        outcomes, fit = predictions.predicted_outcomes(self.model, scale), self._under(adjusted)
        if interval != "mean" and (
            draws or (interval, scale, against) != ("prediction", "response", None)
        ):
            raise InputError(
                "The interval must be 'mean' or 'prediction', and the second takes no "
                "scale='link', against or draws. For draws of outcomes, use simulate."
            )
        if frame is None:
            frames = predictions.own_rows(fit.components)
        else:
            frames = [as_pandas(frame, "predictors' values")] * len(fit.components)
        if not len(frames[0]):
            raise InputError("Give the predictors' values as a DataFrame with at least one row.")
        fit = fit._giving_draws(draws, len(frames[0]) * max(len(outcomes), 1))
        width = sum(each.values_per_quantity for each in fit.components) * max(len(outcomes), 1)
        step = max(_VALUES_AT_ONCE // width, 1)
        pairs = [
            (each, own if frame is None else answers_as_fitted(own, each))
            for each, own in zip(fit.components, frames, strict=True)
        ]
        first, kinds = predictions.kinds_of_row(self.model, [own for _, own in pairs])
        pooled = (
            fit._pool(predictions.predicted(c, own.iloc[rows], scale, draws) for c, own in pairs)
            for rows in np.split(first, range(step, len(first), step))
        )
        table = pd.concat(fit._table(quantities, level, against) for quantities in pooled)
        table = table.iloc[np.arange(len(table)).reshape(len(first), -1)[kinds].ravel()]
        if interval == "prediction":
            withheld = np.where(table["lower"].isna(), np.nan, 0)
            spread = prediction_intervals(fit.components, [own for _, own in pairs], level)
            table = table.assign(**{name: values + withheld for name, values in spread.items()})
        return summaries.labelled(predictions.shared_values(frames), table, outcomes)

    def curve(
        self,
        x: str,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        at: Mapping[str, Any] | None = None,
        points: int | Sequence[Any] = 100,
        reference: Any = None,
        scale: predictions.Scale = "response",
        adjusted: bool = True,
        against: float | None = None,
    ) -> pd.DataFrame:
        """Predict along one predictor, over its range in the sample.

        Parameters
        ----------
        x, by
            The predictor, and any whose levels each get a curve.
        level, scale, adjusted, against
            As in `predict`. The band is pointwise.
        at
            Values for other predictors. The rest stand at their weighted median or commonest level.
        points
            The number of values of `x`, unless it is a factor; or the values themselves.
        reference
            A value of `x` to compare the others with. The curve is then the ``ratio`` (of odds,
            rates or hazards) against it; or, with ``scale="link"`` or no such ratio, the
            difference in the linear predictor.
        """
        grid = predictions.curve_grid(self.components[0], x, by, {} if at is None else at, points)
        if reference is None:
            table = self.predict(grid, level, scale=scale, adjusted=adjusted, against=against)
            return with_answers(table).reset_index(drop=True)
        fit, model = self._under(adjusted), self.model
        predictions.predicted_outcomes(model, scale)  # for its check
        base = predictions.with_values(grid, {x: reference}, self.components[0].sample.columns)
        pooled = fit._pool(predictions.differences(each, grid, base) for each in fit.components)
        is_ratio = scale == "response" and model.family.ratio is not None
        table = summaries.exactly(
            fit._table(pooled, level, against, is_ratio), pooled.model_variance == 0, is_ratio
        )
        outcomes = predictions.predicted_outcomes(model, "link")
        return summaries.labelled(with_answers(grid), table, outcomes).reset_index(drop=True)

    def variance_inflation(self) -> pd.DataFrame:
        """Tabulate each term's variance inflation factor (VIF), a check for collinearity.

        Returns
        -------
        DataFrame
            For each ``term``, its number of ``coefficients``; ``vif``, Fox and Monette's
            generalised factor, from the predictors' weighted correlations; and ``se_factor``, by
            which the other terms multiply its standard errors.
        """
        tables = [variance_inflation(each) for each in self.components]
        mean = pd.concat(tables).groupby("term", sort=False).mean()
        return mean.astype({"coefficients": int}).reset_index()

    def _averagings(self, by: str | Sequence[str] | None) -> tuple[pd.DataFrame, list[Averaging]]:
        """Label the groups that some columns make, and give them in each imputation."""
        groups, codes = groups_of([each.sample for each in self.components], as_names(by, "by"))
        return groups, list(map(Averaging, self.components, codes))

    def _performance(
        self,
        name: str,
        measure_of: Callable[[Floats, Ints], Measure],
        scores_of: Callable[[Model, Floats, Sequence[ModelMatrix]], Floats],
        by: str | Sequence[str] | None,
        level: float,
        against: float | None,
    ) -> pd.DataFrame:
        """Tabulate a measure, given its maker from outcomes and rows, and the rows' scores."""
        summaries.check_level(level)
        groups, averagings = self._averagings(by)
        found = []
        for each in averagings:
            model, columns = each.posterior.regression, each.posterior.sample.columns
            measure = partial(measure_of, model.outcome(columns))
            found.append(performance(each, measure, partial(scores_of, model)))
        table = tabulated(found, lambda each: self._table(self._pool(each), level, against))
        table = in_brief(table)
        table.insert(0, "measure", name)
        return summaries.labelled(groups, table, ()).reset_index(drop=True)
