"""``Fit``: what every fitted model answers about its parameters."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, override

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities, pool
from svybayes.answers import (
    description,
    hypotheses,
    storage,
    summaries,
)
from svybayes.answers.contrasts import Comparable, Contrasts, WeightedSum
from svybayes.answers.draws import refuse_too_many, with_draws
from svybayes.answers.probability import probability
from svybayes.answers.terms import ParameterTerms
from svybayes.engine import ess_bulk, r_hat
from svybayes.errors import InputError, NotOfferedError
from svybayes.errors.arguments import as_path, check_flag
from svybayes.frames.results import ResultFrame
from svybayes.inference.imputations import IGNORED_TERMS, imputation_notes
from svybayes.inference.posterior import Posterior
from svybayes.inference.sample import RowCounts
from svybayes.inference.settings import Adjustment, Settings
from svybayes.models import Model, Parameters
from svybayes.models.links import LOG
from svybayes.numerics.arrays import Floats

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Comparable):
    """A fitted model. `fit` and `load` make one; it never changes.

    Each kind of model has a subclass with its own answers: `RegressionFit`, `MultilevelFit`,
    `CoxFit`, `SurvivalFit`, `JointFit` and `StanFit`.

    Every table has these columns, with NaN for whatever is not estimable:

    - ``estimate``, the number to quote: the ``mean``, or in a table of ratios the ``ratio``;
    - ``mean``, ``sd``, ``lower`` and ``upper``, of the adjusted posterior;
    - ``design_se``, the sandwich standard error before any correction for few PSUs;
    - ``unadjusted_sd``, the pseudo-posterior's own spread, and ``deff``, the design effect;
    - ``df``, the design's degrees of freedom; after pooling imputations, Satterthwaite's;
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
    _gives_draws: bool = field(default=False, kw_only=True)  # in a column of every table

    _saved_form: ClassVar[storage.SavedForm[Any]]
    _instead: ClassVar[Mapping[str, str]] = {}
    """For each method that only other kinds of fit have, what to use with this kind."""
    _method_names: ClassVar[tuple[str, str]] = ("unadjusted", "adjusted")
    """What a figure calls its answers before and after the default adjustment."""

    if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

        def __getattr__(self, name: str) -> Any:
            if name in self._instead:
                raise NotOfferedError(self._instead[name])
            return object.__getattribute__(self, name)

    @property
    @override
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
        ignored = self.settings.options.get(IGNORED_TERMS, ())
        return [
            *description.row_notes(self.summary()),
            *description.method_notes(self.components),
            *self.parameters.notes(self.df),
            *imputation_notes(self.settings.design, ignored),
            *self.rows.undecided.notes(),
        ]

    def describe(self) -> dict[str, str]:
        """Say what was fitted: a line each on the model, design, domain, rows and draws."""
        return description.describe(self.settings, self.components)

    @override
    def summary(
        self, level: float = 0.95, *, against: float | None = None, adjusted: bool = True
    ) -> pd.DataFrame:
        """Tabulate the parameters, coefficients first, with ``ess_bulk`` and ``r_hat``."""
        fit = self._under(adjusted)
        bounds, sizes = fit.parameters.bounds, fit._diagnostics["ess_bulk"] * len(fit.components)
        columns = summaries.summary_columns(
            fit._parameters, level, fit._is_adjusted, bounds=bounds, sizes=sizes, against=against
        )
        names = list(columns)
        last = {name: columns.pop(name) for name in names[names.index("effective_df") :]}
        return ResultFrame({"term": fit.terms} | columns | fit._diagnostics | last)

    @override
    def contrast(
        self,
        contrast: Contrasts,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        against: float | None = None,
        adjusted: bool = True,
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
        adjusted
            Whether to allow for the design. Without it, the table is the pseudo-posterior's.
        """
        return Comparable.contrast(
            self._under(adjusted), contrast, level, exponentiate=exponentiate, against=against
        )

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

    def readjust(self, adjustment: Adjustment) -> Self:
        """Return the same fit under another of `fit`'s adjustments."""
        settings = replace(self.settings, adjustment=adjustment)
        components = tuple(each.readjusted(adjustment) for each in self.components)
        return replace(self, settings=settings, components=components)

    def to_arviz(self) -> "xarray.DataTree":
        """Return the fit as ArviZ reads it, for its plots and diagnostics.

        The groups ``posterior`` and ``unadjusted_posterior`` have a variable for each term, and a
        factor has a dimension for its levels. A regression that has its rows adds
        ``observed_data``, ``posterior_predictive`` and, in ``constant_data``, the weights; a mixed
        model adds ``group_effects``. There is no ``log_likelihood``, since leaving out one row at a
        time ignores clusters and weights: use `compare`.
        """
        import xarray

        from svybayes.answers.arviz import parameter_group

        sets = {"posterior": self.draws, "unadjusted_posterior": self.unadjusted_draws}
        groups = {
            name: parameter_group(draws, self.parameters, self.settings.draws)
            for name, draws in sets.items()
        }
        if self.components[0].attached is not None:
            groups |= self._arviz_groups()
        return xarray.DataTree.from_dict(groups)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the fit to one ZIP file, which holds no row of the sample. `load` reads it.

        Parameters
        ----------
        path
            The file to write, such as ``"smoking.zip"``.
        overwrite
            Whether to replace a file of that name.
        """
        storage.save(as_path(path), self._saved_form, self.settings, self.components, overwrite)

    def __repr__(self) -> str:
        head = [f"{label}: {text}" for label, text in self.describe().items()]
        table = (
            summaries.for_reading(self.summary())
            .drop(columns="note")
            .to_string(index=False, float_format="%.4g")
        )
        return "\n".join([*head, "", table, *self.notes])

    def _arviz_groups(self) -> dict[str, "xarray.Dataset"]:
        """Give ArviZ's groups that need the rows."""
        return {}

    def _giving_draws(self, draws: bool, rows: int) -> Self:
        """Return the fit whose tables have a column of draws, if that is wanted."""
        check_flag(draws, "draws")
        if not draws:
            return self
        refuse_too_many(rows, sum(each.n_draws for each in self.components))
        return replace(self, _gives_draws=True)

    @override
    def _table(
        self,
        quantities: Quantities,
        level: float,
        against: float | None = None,
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        table = Comparable._table(self, quantities, level, against, exponentiate)
        return with_draws(table, quantities) if self._gives_draws else table

    def _under(self, adjusted: bool) -> Self:
        check_flag(adjusted, "adjusted")
        return self if adjusted else self.readjust("none")

    @property
    @override
    def _is_adjusted(self) -> bool:
        return self.settings.adjustment != "none"

    @cached_property
    def _parameters(self) -> Quantities:
        return self._reported()

    def _reported(self, with_draws: bool = False) -> Quantities:
        parts = (
            c.quantities(c.model.report_logs, LOG, with_draws=with_draws) for c in self.components
        )
        pooled = self._giving_draws(with_draws, 0)._pool(parts)
        return replace(pooled, linked=self.parameters.is_scale)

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

    @cached_property
    @override
    def _completed(self) -> list[ParameterTerms]:
        return list(map(ParameterTerms, self.components))

    @override
    def _sum(self, text: str) -> WeightedSum:
        shapes = hypotheses.shape_sums(self.components[0], text)
        if len(shapes) > 1:
            raise InputError(f"{text} stands for several quantities. Test it with joint_test.")
        if shapes:
            return shapes[0]
        hypotheses.refuse_variable_for_term(self.parameters, text)
        return super()._sum(text)

    @override
    def _several(self, text: str) -> list[WeightedSum] | None:
        shapes = hypotheses.shape_sums(self.components[0], text)
        return shapes or list(map(self._sum, self.parameters.members(text))) or None

    @override
    def _has_own_interval(self, place: int) -> bool:
        return bool(self.parameters.is_scale[place]) or self.parameters.bounds is not None

    @override
    def _pool(self, parts: Iterable[Quantities]) -> Quantities:
        # Draws that a user sees must share no noise with another fit's.
        seed = self.components[0].seed if self._gives_draws else self.settings.seed
        return pool(list(parts), np.random.default_rng([seed, 1]))

    def _frame(self, draws: Floats, adjusted: bool) -> pd.DataFrame:
        withheld = list(map(bool, summaries.withheld(self._parameters, adjusted)))
        return pd.DataFrame(np.where(withheld, np.nan, draws), columns=self.terms)
