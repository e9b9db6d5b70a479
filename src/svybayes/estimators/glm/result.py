"""``RegressionFit``: the population's averages and simulated outcomes, under a regression."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, override

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities
from svybayes.answers import (
    check,
    population,
    predictions,
    storage,
    summaries,
)
from svybayes.answers.attribution import check_setting, fractions, log_ratios
from svybayes.answers.averages import Averages
from svybayes.answers.groups import groups_of
from svybayes.answers.margins import (
    Margin,
    Settings,
    Variables,
    as_quantities,
    averaged,
    effect_margins,
    standardised_margins,
)
from svybayes.answers.outcomes import PriorSampler, refuse_groups, simulated
from svybayes.answers.performance import Explained, fitted_value, linear_predictor, roc_curve
from svybayes.answers.predictions import predictor_names
from svybayes.answers.predictive_margins import Margins
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_count, check_flag
from svybayes.estimators.families import regression
from svybayes.estimators.glm.formula_fit import FormulaFit
from svybayes.estimators.glm.means import direct_means
from svybayes.estimators.glm.saved import SAVED_REGRESSION
from svybayes.frames.conversion import as_pandas
from svybayes.inference.posterior import Posterior
from svybayes.models.links import IDENTITY, ONTO
from svybayes.models.stated import prior_from_plain
from svybayes.numerics.arrays import Floats
from svybayes.numerics.concordance import Pairs

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(FormulaFit):
    """The fit of a regression whose outcome is seen in every row, as a censored time is not."""

    _saved_form: ClassVar[storage.SavedForm[Any]] = SAVED_REGRESSION

    def means(
        self,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        standardised: bool = False,
        fitted: bool = False,
        against: float | None = None,
        adjusted: bool = True,
    ) -> pd.DataFrame:
        """Tabulate the population's mean outcome: for a 0/1 outcome, its prevalence.

        By default these are what `mean` or `proportion` gives for the rows in the fit, whatever
        the model.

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
        adjusted
            Whether to allow for the design.
        """
        check_flag(standardised, "standardised")
        check_flag(fitted, "fitted")
        summaries.check_level(level)
        fit = self._under(adjusted)
        if standardised:
            wanted = standardised_margins(fit.components[0], by)
            return fit._margins(wanted, [], level, against)
        names, outcomes = as_names(by, "by"), self.model.family.outcomes
        if fitted:
            return fit._margins([Margin({}, {})], names, level, against)
        labels, codes = groups_of([each.sample for each in fit.components], names)
        table = direct_means(fit.components, codes, level, against)
        return summaries.labelled(labels, table, outcomes).reset_index(drop=True)

    def margins(self, by: Settings = None, *, within: str | Sequence[str] | None = None) -> Margins:
        """Give predictive margins as a result whose rows can be contrasted and tested.

        Parameters
        ----------
        by
            The predictors at each of whose levels the whole population is put in turn; or a
            mapping to the values, such as ``{"age": [40, 70]}``.
        within
            Any of the design's columns that define groups to average within.

        Examples
        --------
        >>> fit.margins("race").contrast("race[Black] - race[White]")
        """
        return self._as_margins(
            standardised_margins(self.components[0], by), as_names(within, "within")
        )

    def marginal_effects(
        self,
        variables: Variables = None,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        ratio: bool = False,
        against: float | None = None,
        adjusted: bool = True,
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
        adjusted
            Whether to allow for the design.
        """
        check_flag(ratio, "ratio")
        names = as_names(by, "by")
        wanted = effect_margins(self.components[0], variables, names, ratio)
        return self._under(adjusted)._margins(wanted, names, level, against)

    def attributable_fraction(
        self,
        setting: Mapping[str, Any],
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        against: float | None = None,
        adjusted: bool = True,
    ) -> pd.DataFrame:
        """Tabulate the share of the population's outcome that a change of exposures would remove.

        It is 1 less the mean fitted value with everyone at these values, over that with everyone
        as they are. It is causal if the model is right, and holds every common cause of the
        exposures and the outcome but nothing that they cause.

        Parameters
        ----------
        setting
            The value that everyone would have of some predictors, such as ``{"smokes": 0}``.
        by
            Any of the design's columns that define groups to average within.
        level
            The intervals' probability.
        against
            A fraction to test each against. Without it, the p-value is for a fraction of 0.
        adjusted
            Whether to allow for the design.
        """
        summaries.check_level(level)
        check_setting(setting)
        predictor_names(self.model.variables, list(setting))
        self.model.family.check_averages()
        fit = self._under(adjusted)
        groups, averagings = fit._averagings(by)
        wanted = [Margin({}, {}), Margin({}, dict(setting))]
        ratios = fit._pool(log_ratios(*averaged(each, wanted)) for each in averagings)
        table = fractions(ratios, level, against, fit._is_adjusted)
        return summaries.labelled(groups, table, self.model.family.outcomes).reset_index(drop=True)

    def performance(
        self,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        curve: bool = False,
        against: float | None = None,
        adjusted: bool = True,
    ) -> pd.DataFrame:
        """Tabulate how well the model tells the population's outcomes apart.

        That is the area under the ROC curve (AUC) for a 0/1 outcome, the concordance for an
        ordinal one, and otherwise R². It is measured on the rows that were fitted, so a model with
        many terms for its sample does better here than it would on new rows. A mixed model is
        judged without its groups' effects.

        Parameters
        ----------
        by
            Any of the design's columns that define groups to measure within.
        level
            The intervals' probability. They count the error in the coefficients too.
        curve
            Whether to give the ROC curve instead: the ``sensitivity`` and ``specificity`` of
            calling a fitted probability of at least each ``threshold`` a case.
        against
            A value to test each against, such as 0.5 for an AUC that is no better than chance.
        adjusted
            Whether to allow for the design. If not, the rows count as a simple random sample, with
            their weights as frequencies.
        """
        check_flag(curve, "curve")
        fit, family = self._under(adjusted), self.model.family
        outcomes = [each.regression.outcome(each.sample.columns) for each in self.components]
        is_binary = not family.outcomes and np.isin(np.hstack(outcomes), (0, 1)).all()
        if self.settings.quantile is not None or len(family.labels) > 1 < len(family.outcomes):
            raise InputError(
                f"The {family.name} family has no R² or AUC. Rank such models with compare."
            )
        if curve:
            if not is_binary:
                raise InputError("An ROC curve needs an outcome with two values.")
            if against is not None or not adjusted:
                raise InputError("An ROC curve has no intervals, so takes no against or adjusted.")
            return self._roc_curves(outcomes, by)
        if is_binary or family.outcomes:
            name = "auc" if is_binary else "concordance"
            return fit._performance(
                name, lambda y, at: Pairs.of_outcomes(y[at]), linear_predictor, by, level, against
            )
        return fit._performance(
            "r2", lambda y, at: Explained(y[at]), fitted_value, by, level, against
        )

    def poststratify(
        self,
        cells: pd.DataFrame,
        level: float = 0.95,
        *,
        counts: str | None = None,
        by: str | Sequence[str] | None = None,
        finite: bool = False,
        against: float | None = None,
        adjusted: bool = True,
        draws: bool = False,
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
        adjusted
            Whether to allow for the design.
        draws
            Whether to add a column ``draws``, which holds each row's posterior draws as an array.
            They are joint: ``numpy.column_stack(table["draws"])`` has a row for each draw.

        Returns
        -------
        DataFrame
            A row for each group, and each category of the outcome, with its number of ``units``.
        """
        summaries.check_level(level)
        check_flag(finite, "finite")
        frame, outcomes = as_pandas(cells, "population"), self.model.family.outcomes
        fit, columns = self._under(adjusted), self._population_columns(frame)
        labels, merged = population.read_cells(frame, columns, counts, as_names(by, "by"))
        if finite:
            population.refuse_shares(labels, merged)
        fit = fit._giving_draws(draws, len(labels) * max(len(outcomes), 1))
        rng = np.random.default_rng([self.components[0].seed, 4])
        pooled = (fit._poststratified(each, finite, rng) for each in merged.split(fit._at_once))
        table = pd.concat([fit._table(each, level, against) for each in pooled], ignore_index=True)
        units = np.repeat(merged.units, max(len(outcomes), 1))
        table.insert(0, "units", units if (units % 1).any() else units.astype(int))
        return summaries.labelled(labels, fit._noted(table, merged), outcomes).reset_index(
            drop=True
        )

    def simulate(self, count: int = 100, *, prior: bool = False) -> pd.DataFrame:
        """Simulate the outcome of each row in the fit, with a column for each of `count` draws.

        With ``prior=True`` these are prior predictive draws, and otherwise posterior ones.
        """
        check_count(count, "count")
        index = predictions.own_rows(self.components)[0].index
        outcomes = [y for _, y in simulated(self.components, count, self._prior_sampler(prior))]
        values = np.column_stack(outcomes)
        if levels := self.model.family.outcomes:
            values = pd.Index(levels).to_numpy()[values.astype(np.intp)]
        return pd.DataFrame(values, index=index)

    def predictive_check(
        self,
        level: float = 0.95,
        *,
        prior: bool = False,
        by: str | Sequence[str] | None = None,
        statistic: check.Statistics | None = None,
    ) -> pd.DataFrame:
        """Compare the outcome's weighted distribution with outcomes simulated from the fit.

        Parameters
        ----------
        level
            The intervals' probability.
        prior
            Whether to simulate from the prior instead, to show what that implies.
        by
            Any of the design's columns, in the model or not, whose groups are each checked.
        statistic
            What to compare in place of the distribution: ``"mean"``, ``"sd"``, ``"median"``,
            ``"min"``, ``"max"``, ``"zeros"`` for the share of zeros, or a function of the outcomes
            and weights. Several go in a list, or in a dict by name.

        Returns
        -------
        DataFrame
            For each ``value``, or bin centred on it, the ``observed`` share of the population,
            and the ``mean``, ``lower`` and ``upper`` simulated share. A ``statistic`` also has the
            ``probability`` that its simulated value is above the observed. Rows are simulated
            independently, so clustering can put what is observed outside its interval.
        """
        summaries.check_level(level)
        sampler, names = self._prior_sampler(prior), as_names(by, "by")
        return check.predictive_check(self.components, level, sampler, names, statistic)

    @override
    def _arviz_groups(self) -> dict[str, "xarray.Dataset"]:
        from svybayes.answers.arviz import row_groups

        return row_groups(self.components[0])

    def _roc_curves(self, outcomes: list[Floats], by: str | Sequence[str] | None) -> pd.DataFrame:
        groups, averagings = self._averagings(by)
        columns = [
            (
                fitted_value(
                    c.regression, c.sandwich.centre, c.regression.matrices(c.sample.columns)
                ),
                y,
                c.sample.weights,
            )
            for c, y in zip(self.components, outcomes, strict=True)
        ]
        curves = []
        for group in range(len(groups)):
            chosen = (
                [x[each.codes == group] for x in own]
                for own, each in zip(columns, averagings, strict=True)
            )
            curve = roc_curve(*zip(*chosen, strict=True))
            curves.append(summaries.labelled(groups.iloc[[group] * len(curve)], curve, ()))
        return pd.concat(curves, ignore_index=True)

    def _population_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        return population.spelt_as_fitted(frame, self.model.variables, self.components)

    def _poststratified(
        self, cells: population.Cells, finite: bool, rng: np.random.Generator
    ) -> Quantities:
        parts = []
        for each in self.components:
            parts.append(population.poststratified(each, cells, self._gives_draws))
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

    def _prior_sampler(self, wanted: bool) -> PriorSampler | None:
        check_flag(wanted, "prior")
        return self._draw_prior if wanted else None

    def _draw_prior(self, posterior: Posterior, count: int, rng: np.random.Generator) -> Floats:
        refuse_groups(posterior.regression, "Simulating from the prior")
        prior = prior_from_plain(self.settings.prior)
        return regression(posterior.regression, posterior.sample, prior).draw_prior(count, rng)

    def _margins(
        self, wanted: list[Margin], by: list[str], level: float, against: float | None
    ) -> pd.DataFrame:
        summaries.check_level(level)
        labels, each_imputation = self._averaged(wanted, by)
        found = [list(map(as_quantities, averages, wanted)) for averages in each_imputation]
        tables = [
            self._table(self._pool(parts), level, against, wanted[0].is_ratio)
            for parts in zip(*found, strict=True)
        ]
        table = pd.concat(tables, ignore_index=True)
        return summaries.labelled(labels, table, self.model.family.outcomes).reset_index(drop=True)

    def _as_margins(self, wanted: list[Margin], by: list[str]) -> Margins:
        labels, each_imputation = self._averaged(wanted, by)
        outcomes = self.model.family.outcomes
        rows = pd.DataFrame(index=range(len(labels) * max(len(outcomes), 1)))
        labels = summaries.labelled(labels, rows, outcomes).reset_index(drop=True)
        is_change = wanted[0].change is not None
        link = IDENTITY if is_change else ONTO[self.model.family.link.support]
        averages = [Averages.joined(list(each)) for each in each_imputation]
        return Margins(self, labels, averages, partial(self._margins, wanted, by), link)

    def _averaged(
        self, wanted: list[Margin], by: list[str]
    ) -> tuple[pd.DataFrame, list[Iterator[Averages]]]:
        """Label each margin in each group, and compute them one by one in each imputation."""
        groups, averagings = self._averagings(by)
        labels = pd.DataFrame([margin.label for margin in wanted], index=range(len(wanted)))
        groups = groups.rename(columns={name: f"{name}_data" for name in labels})
        labels = labels.merge(groups, how="cross")[[*groups, *labels]]
        return labels, [averaged(each, wanted) for each in averagings]
