"""``Fit``: a fitted model and the questions that it answers."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities, pool
from svybayes.answers import (
    check,
    contrasts,
    description,
    margins,
    population,
    predictions,
    storage,
    summaries,
)
from svybayes.answers.groups import groups_of
from svybayes.answers.means import direct_means
from svybayes.answers.outcomes import prediction_intervals, simulated
from svybayes.answers.probability import probability
from svybayes.engine import ess_bulk, r_hat
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, as_path, check_count, check_flag
from svybayes.frames.conversion import as_pandas
from svybayes.inference.posterior import Posterior
from svybayes.inference.sample import RowCounts
from svybayes.inference.settings import Adjustment, Settings
from svybayes.models import Model, Parameters, PriorChoice
from svybayes.models.links import LOG
from svybayes.models.stated import prior_from_plain
from svybayes.numerics.arrays import Floats

if TYPE_CHECKING:
    import xarray

_VALUES_AT_ONCE = 1_000_000  # of fitted values, which bounds the memory of a prediction


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. `fit` and `load` make one; it never changes.

    Every table has these columns, with NaN for whatever is not estimable:

    - ``mean``, ``sd``, ``lower`` and ``upper``, of the adjusted posterior;
    - ``design_se``, the sandwich standard error before any correction for few PSUs;
    - ``unadjusted_sd``, the pseudo-posterior's own spread, and ``deff``, the design effect;
    - ``df``, the design's degrees of freedom; after pooling imputations, Barnard and Rubin's;
    - ``effective_df``, those of the row's own interval;
    - ``mcse``, the Monte Carlo error of the interval's ends, which is 0 in closed form;
    - ``note``, which says why a row was withheld, or that it rests on few PSUs.

    A method that takes ``against`` then adds ``probability``, that each row is above that value,
    and ``p_value``, for the two-sided test of it.

    Attributes
    ----------
    settings
        The arguments of the fit, and the versions of the software.
    components
        The posterior from each imputation; one, if there are none.
    """

    settings: Settings
    components: tuple[Posterior, ...]

    kind: ClassVar[str] = "regression"
    """Names the class in a saved fit."""

    @property
    def terms(self) -> list[str]:
        """The names of the parameters in the summary."""
        return self.parameters.terms

    @property
    def model(self) -> Model:
        """The formula and family, with the levels and ranges learnt from the data."""
        return self.components[0].regression

    @property
    def parameters(self) -> Parameters:
        """The parameters' names and scales. Even a Stan program, with no `model`, has these."""
        return self.components[0].model

    @property
    def rows(self) -> RowCounts:
        """How many rows were used, and why the others were not."""
        return deepcopy(self.components[0].counts)

    @property
    def n(self) -> int:
        """The number of rows in the fit."""
        return self.rows.used

    @property
    def df(self) -> int:
        """The design's degrees of freedom, counting the PSUs and strata with rows in the fit."""
        return min(component.sandwich.df for component in self.components)

    @property
    def draws(self) -> pd.DataFrame:
        """The adjusted draws, with a column per term; NaN for one that is not estimable."""
        if not self._is_adjusted:
            return self.unadjusted_draws
        pooled, bounds = self._reported(with_draws=True), self.parameters.bounds
        draws = pooled.draws(summaries.on_few_psus(pooled))
        return self._frame(draws if bounds is None else draws.clip(*bounds), adjusted=True)

    @property
    def unadjusted_draws(self) -> pd.DataFrame:
        """The pseudo-posterior's own draws, chain after chain. They are sampled on first use."""
        draws = np.vstack([each.model.report(each.theta) for each in self.components])
        return self._frame(draws, adjusted=False)

    @property
    def notes(self) -> list[str]:
        """Whatever a reader of the summary should be told."""
        return [*description.row_notes(self.summary()), *self.parameters.notes(self.df)]

    def describe(self) -> dict[str, str]:
        """Say what was fitted: a line each on the model, design, domain, rows and draws."""
        return description.describe(self.settings, self.components)

    def summary(self, level: float = 0.95, *, against: float | None = None) -> pd.DataFrame:
        """Tabulate the parameters, coefficients first, with ``ess_bulk`` and ``r_hat``."""
        bounds, sizes = self.parameters.bounds, self._diagnostics["ess_bulk"] * len(self.components)
        table = summaries.tabulate(
            self._parameters, level, self._is_adjusted, bounds=bounds, sizes=sizes, against=against
        )
        table.insert(0, "term", self.terms)
        last = {name: table.pop(name) for name in table.loc[:, "effective_df":].columns}
        return table.assign(**self._diagnostics, **last)

    def ratios(self, level: float = 0.95, *, against: float | None = None) -> pd.DataFrame:
        """Tabulate odds ratios, rate ratios or ratios of means, as `contrast` does."""
        model = self.model
        if model.family.ratio is None:
            raise InputError(
                f"The {model.family.name} family has no ratios with the "
                f"{model.family.link.name} link; use the summary."
            )
        if not model.effects:
            raise InputError("The model has no term with a ratio: only an intercept or splines.")
        return self.contrast(model.effects, level, exponentiate=True, against=against)

    def contrast(
        self,
        contrast: contrasts.Contrasts,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        against: float | None = None,
    ) -> pd.DataFrame:
        """Tabulate functions of the parameters.

        Parameters
        ----------
        contrast
            A sum such as ``"10 * age"`` or ``"`C(race)[T.2]` - `C(race)[T.3]`"``; a smooth
            function of a frame of draws, such as ``lambda d: d["a"] / d["b"]``; a list of sums;
            or a mapping from labels to either kind. ``"trend(grade)"`` is the slope of a factor's
            effects over its levels.
        level
            The intervals' probability.
        exponentiate
            Whether to report each one's exponential, such as an odds ratio. The table then gains
            ``ratio``, the exponential of the contrast's mean, which is the figure to quote: the
            exponential's own ``mean`` is pulled up by its skew.
        against
            A value to test each row against, on the table's own scale: 1 for no effect in a ratio.
        """
        check_flag(exponentiate, "exponentiate")
        named, parts = contrasts.expanded(self.components[0], contrasts.by_name(contrast)), []
        # Sums are evaluated together, and each function with draws of its own.
        for curved, run in groupby(named.values(), callable):
            for some in ([each] for each in run) if curved else [list(run)]:
                pooled = self._pool(contrasts.contrasted(each, some) for each in self.components)
                parts.append(self._table(pooled, level, against, exponentiate))
        table = pd.concat(parts, ignore_index=True)
        # A parameter that is positive or bounded has its interval on a scale of its own.
        special = self.parameters.is_scale | (self.parameters.bounds is not None)
        for row, each in enumerate(named.values() if special.any() and not exponentiate else ()):
            if (place := contrasts.alone(self.parameters, each)) is not None and special[place]:
                table.iloc[row] = self.summary(level, against=against).iloc[place][table.columns]
        table.insert(0, "term", list(named))
        return table

    def probability(self, statement: str) -> float:
        """Give the posterior probability of a statement about the parameters.

        Parameters
        ----------
        statement
            A comparison of sums, such as ``"obese > 0"`` or ``"race[T.b] > race[T.c]"``, which
            agrees exactly with the intervals. Any other condition, such as
            ``"a > 0 and exp(b) < 2"``, gets its share of the draws.
        """
        return probability(
            statement, lambda text, value: self.contrast(text, against=value), lambda: self.draws
        )

    def joint_test(self, hypotheses: str | Sequence[str]) -> contrasts.JointTest:
        """Test that several quantities are all zero, by the design's adjusted Wald F.

        Parameters
        ----------
        hypotheses
            Formula terms such as ``"C(race)"``, each standing for all its coefficients, or sums
            as in `contrast`. ``"trend(grade)"`` tests for a linear trend over a factor's levels,
            and ``"nonlinear(bmi)"`` whether a curve departs from a line. There may be no more
            quantities than degrees of freedom.
        """

        def single(text: contrasts.Expanded) -> Quantities:
            return self._pool(contrasts.contrasted(each, [text]) for each in self.components)

        return contrasts.joint_test(self.components, hypotheses, single)

    def predict(
        self,
        frame: pd.DataFrame | None = None,
        level: float = 0.95,
        *,
        scale: predictions.Scale = "response",
        adjusted: bool = True,
        interval: predictions.Interval = "mean",
        against: float | None = None,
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
        """
        outcomes, fit = predictions.predicted_outcomes(self.model, scale), self._under(adjusted)
        if interval != "mean" and (interval, scale, against) != ("prediction", "response", None):
            raise InputError(
                "The interval must be 'mean' or 'prediction', and the second takes neither "
                "scale='link' nor against."
            )
        if frame is None:
            frames = predictions.own_rows(fit.components)
        else:
            frames = [as_pandas(frame, "predictors' values")] * len(fit.components)
        if not len(frames[0]):
            raise InputError("Give the predictors' values as a DataFrame with at least one row.")
        width = sum(each.values_per_quantity for each in fit.components) * max(len(outcomes), 1)
        step = max(_VALUES_AT_ONCE // width, 1)
        pairs = list(zip(fit.components, frames, strict=True))
        pooled = (
            fit._pool(predictions.predicted(c, own.iloc[i : i + step], scale) for c, own in pairs)
            for i in range(0, len(frames[0]), step)
        )
        table = pd.concat(fit._table(quantities, level, against) for quantities in pooled)
        if interval == "prediction":
            withheld = np.where(table["lower"].isna(), np.nan, 0)
            spread = prediction_intervals(fit.components, frames, level)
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
            return table.reset_index(drop=True)
        fit, model = self._under(adjusted), self.model
        predictions.predicted_outcomes(model, scale)  # for its check
        base = predictions.with_values(grid, {x: reference}, self.components[0].sample.columns)
        pooled = fit._pool(predictions.differences(each, grid, base) for each in fit.components)
        is_ratio = scale == "response" and model.family.ratio is not None
        table = summaries.exactly(
            fit._table(pooled, level, against, is_ratio), pooled.model_variance == 0, is_ratio
        )
        outcomes = predictions.predicted_outcomes(model, "link")
        return summaries.labelled(grid, table, outcomes).reset_index(drop=True)

    def means(
        self,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        standardised: bool = False,
        fitted: bool = False,
        against: float | None = None,
    ) -> pd.DataFrame:
        """Tabulate the population's mean outcome: for a 0/1 outcome, its prevalence.

        By default these are the weighted means of the rows in the fit, whatever the model, and
        each group has its own ``deff`` and ``df``.

        Parameters
        ----------
        by
            Any of the design's columns whose levels define groups; if `standardised`, predictors.
        level
            The intervals' probability.
        standardised
            Whether to put the whole population in each group in turn (predictive margins), so
            that the groups share one distribution of the other predictors.
        fitted
            Whether to average the model's fitted values in place of the outcomes.
        against
            A value to test each mean against.
        """
        check_flag(standardised, "standardised")
        check_flag(fitted, "fitted")
        if standardised:
            return self._margins(
                margins.standardised_margins(self.components[0], by), [], level, against
            )
        names, outcomes = as_names(by, "by"), self.model.family.outcomes
        if fitted:
            return self._margins([margins.Margin({}, {})], names, level, against)
        labels, codes = groups_of([each.sample for each in self.components], names)
        parts, means, df = zip(*map(direct_means, self.components, codes), strict=True)
        pooled = self._pool(parts)
        table = self._table(pooled, level, against).assign(mean=np.mean(means, axis=0))
        table["df"] = np.minimum(np.min(df, axis=0), table["df"])
        return summaries.labelled(labels, table, outcomes).reset_index(drop=True)

    def marginal_effects(
        self,
        variables: margins.Variables = None,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        ratio: bool = False,
        against: float | None = None,
    ) -> pd.DataFrame:
        """Tabulate average marginal effects, on the scale of the fitted values.

        Parameters
        ----------
        variables
            The predictors; by default, all. A number gets its average slope, and a factor the
            difference of each level from the first. A mapping such as ``{"age": (40, 70)}``
            gives the difference between two values.
        by
            Any of the design's columns that define groups to average within.
        level
            The intervals' probability.
        ratio
            Whether to divide the two averages in place of subtracting them, as for a risk ratio
            from a logistic model. The table then gains ``ratio``, as in `contrast`.
        against
            A value to test each row against.
        """
        check_flag(ratio, "ratio")
        names = as_names(by, "by")
        wanted = margins.effect_margins(self.components[0], variables, names, ratio)
        return self._margins(wanted, names, level, against)

    def poststratify(
        self,
        cells: pd.DataFrame,
        level: float = 0.95,
        *,
        counts: str | None = None,
        by: str | Sequence[str] | None = None,
        finite: bool = False,
        against: float | None = None,
    ) -> pd.DataFrame:
        """Tabulate the mean fitted value in a known population. With a mixed model, this is MRP.

        Parameters
        ----------
        cells
            The predictors of every cell of a census table, or of every unit. A mixed model needs
            the columns of its domains too; a group with no sampled row has its effect drawn afresh.
        level
            The intervals' probability.
        counts
            The column that says how many units each row stands for; by default, one.
        by
            Any of the columns of `cells`, whose values make the rows of the table.
        finite
            Whether the interval is for the mean of those units' actual outcomes, which adds their
            own scatter to the uncertainty in their expected value.
        against
            A value to test each row against.

        Returns
        -------
        DataFrame
            A row for each group, and each category of the outcome, with its number of ``units``.
        """
        summaries.check_level(level)
        check_flag(finite, "finite")
        frame, outcomes = as_pandas(cells, "population"), self.model.family.outcomes
        columns = self._population_columns(frame)
        labels, merged = population.read_cells(frame, columns, counts, as_names(by, "by"))
        units, rng = merged.units, np.random.default_rng([self.settings.seed, 4])
        if finite and units.min() < 1:
            raise InputError(
                f"The counts of {population.area_name(labels, int(units.argmin()))} add up to "
                f"{units.min():g}. With finite, give numbers of units, not shares."
            )
        pooled = (self._poststratified(each, finite, rng) for each in merged.split(self._at_once))
        table = pd.concat([self._table(each, level, against) for each in pooled], ignore_index=True)
        units = np.repeat(units, max(len(outcomes), 1))
        table.insert(0, "units", units if (units % 1).any() else units.astype(int))
        return summaries.labelled(labels, self._noted(table, merged), outcomes).reset_index(
            drop=True
        )

    def simulate(self, count: int = 100, *, prior: bool = False) -> pd.DataFrame:
        """Simulate the outcome of each row in the fit, with a column for each of `count` draws.

        With ``prior=True`` these are prior predictive draws, and otherwise posterior ones.
        """
        check_count(count, "count")
        index = predictions.own_rows(self.components)[0].index
        outcomes = [y for _, y in simulated(self.components, count, self._prior_if(prior))]
        frame = pd.DataFrame(np.column_stack(outcomes), index=index)
        if levels := self.model.family.outcomes:
            return frame.map(lambda code: levels[int(code)])
        return frame

    def predictive_check(self, level: float = 0.95, *, prior: bool = False) -> pd.DataFrame:
        """Compare the outcome's weighted distribution with outcomes simulated from the fit.

        With ``prior=True`` they are simulated from its prior, to show what that prior implies.

        Returns
        -------
        DataFrame
            For each ``value``, or bin centred on it, the ``observed`` share of the population,
            and the ``mean``, ``lower`` and ``upper`` simulated share. Rows are simulated
            independently, so clustering can put an observed share a little outside its interval.
        """
        summaries.check_level(level)
        return check.predictive_check(self.components, level, self._prior_if(prior))

    def readjust(self, adjustment: Adjustment) -> Self:
        """Return the same fit under another of `fit`'s adjustments."""
        settings = replace(self.settings, adjustment=adjustment)
        components = tuple(each.readjusted(adjustment) for each in self.components)
        return replace(self, settings=settings, components=components)

    def to_arviz(self) -> "xarray.DataTree":
        """Return the draws as ArviZ reads them: groups ``posterior`` and ``unadjusted_posterior``.

        Each has one variable, ``parameter``, with dimensions chain, draw and term.
        """
        import xarray

        def group(draws: pd.DataFrame) -> xarray.Dataset:
            values = draws.to_numpy().reshape(-1, self.settings.draws, draws.shape[1])
            axes = {"chain": range(len(values)), "draw": range(self.settings.draws)}
            array = xarray.DataArray(values, axes | {"term": self.terms})
            return array.to_dataset(name="parameter")

        groups = {"posterior": self.draws, "unadjusted_posterior": self.unadjusted_draws}
        return xarray.DataTree.from_dict({name: group(draws) for name, draws in groups.items()})

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the fit to one ZIP file, which holds no row of the sample. `load` reads it.

        Parameters
        ----------
        path
            The file to write, such as ``"smoking.zip"``.
        overwrite
            Whether to replace a file of that name.
        """
        storage.save(as_path(path), self.kind, self.settings, self.components, overwrite)

    def __repr__(self) -> str:
        head = [f"{label}: {text}" for label, text in self.describe().items()]
        table = (
            self.summary()
            .drop(columns=["note", *summaries.DETAILS])
            .to_string(index=False, float_format="%.4g")
        )
        return "\n".join([*head, "", table, *self.notes])

    def _population_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        return population.spelt_as_fitted(frame, self.model.variables, self.components)

    def _poststratified(
        self, cells: population.Cells, finite: bool, rng: np.random.Generator
    ) -> Quantities:
        parts = []
        for each in self.components:
            parts.append(population.poststratified(each, cells))
            if finite:
                model, centre = each.regression, each.sandwich.centre[None]
                eta = model.eta(centre, model.matrices(cells.rows))[0]
                parts[-1] = population.realised(parts[-1], each, cells, eta, rng)
        return self._pool(parts)

    def _noted(self, table: pd.DataFrame, cells: population.Cells) -> pd.DataFrame:
        """Add whatever should be said of the areas in a poststratified table."""
        return table

    @property
    def _at_once(self) -> int:
        """How many areas to evaluate together, so that their draws fit in memory."""
        width = sum(c.n_draws for c in self.components) * max(len(self.model.family.outcomes), 1)
        return max(population.VALUES_AT_ONCE // width, 1)

    def _under(self, adjusted: bool) -> Self:
        check_flag(adjusted, "adjusted")
        return self if adjusted else self.readjust("none")

    @property
    def _is_adjusted(self) -> bool:
        return self.settings.adjustment != "none"

    @cached_property
    def _parameters(self) -> Quantities:
        return self._reported()

    def _reported(self, with_draws: bool = False) -> Quantities:
        parts = (
            c.quantities(c.model.report_logs, LOG, with_draws=with_draws) for c in self.components
        )
        return replace(self._pool(parts), linked=self.parameters.is_scale)

    @cached_property
    def _diagnostics(self) -> dict[str, Floats]:
        """Give the worst value over the imputations, whose chains have different targets."""
        parameters, count = self._parameters, self.components[0].n_draws
        if parameters.unadjusted is None:  # draws in closed form are independent
            return {
                "ess_bulk": np.full(len(self.terms), float(count)),
                "r_hat": np.ones(len(self.terms)),
            }
        shape = (len(self.components), self.settings.chains, self.settings.draws, -1)
        chains = parameters.shown(parameters.unadjusted).reshape(shape)
        return {
            "ess_bulk": np.stack([ess_bulk(each) for each in chains]).min(axis=0),
            "r_hat": np.stack([r_hat(each) for each in chains]).max(axis=0),
        }

    def _table(
        self,
        quantities: Quantities,
        level: float,
        against: float | None = None,
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        shown = replace(quantities, link=LOG) if exponentiate else quantities
        table = summaries.tabulate(shown, level, self._is_adjusted, against=against)
        if exponentiate:
            table.insert(0, "ratio", np.exp(self._table(quantities, level)["mean"]))
        return table

    def _prior_if(self, wanted: bool) -> PriorChoice | None:
        check_flag(wanted, "prior")
        return prior_from_plain(self.settings.prior) if wanted else None

    def _pool(self, parts: Iterable[Quantities]) -> Quantities:
        return pool(list(parts), np.random.default_rng([self.settings.seed, 1]))

    def _frame(self, draws: Floats, adjusted: bool) -> pd.DataFrame:
        withheld = list(map(bool, summaries.withheld(self._parameters, adjusted)))
        return pd.DataFrame(np.where(withheld, np.nan, draws), columns=self.terms)

    def _margins(
        self, wanted: list[margins.Margin], by: list[str], level: float, against: float | None
    ) -> pd.DataFrame:
        summaries.check_level(level)
        groups, codes = groups_of([each.sample for each in self.components], by)
        parts = zip(self.components, codes, strict=True)
        pooled = self._pool(margins.averaged(c, wanted, k) for c, k in parts)
        table = self._table(pooled, level, against, wanted[0].is_ratio)
        labels = pd.DataFrame([margin.label for margin in wanted], index=range(len(wanted)))
        groups = groups.rename(columns={name: f"{name}_data" for name in labels})
        labels = labels.merge(groups, how="cross")[[*groups, *labels]]
        return summaries.labelled(labels, table, self.model.family.outcomes).reset_index(drop=True)
