"""``Fit``: what every fitted model answers about its parameters."""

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
    contrasts,
    description,
    storage,
    summaries,
)
from svybayes.answers.probability import probability
from svybayes.engine import ess_bulk, r_hat
from svybayes.errors import NotOfferedError
from svybayes.errors.arguments import as_path, check_flag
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
class Fit:
    """A fitted model. `fit` and `load` make one; it never changes.

    Each kind of model has a subclass with its own answers: `RegressionFit`, `MultilevelFit`,
    `CoxFit`, `SurvivalFit`, `JointFit` and `StanFit`.

    Every table has these columns, with NaN for whatever is not estimable:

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
            *self.parameters.notes(self.df),
            *imputation_notes(self.settings.design, ignored),
        ]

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
        storage.save(as_path(path), self._saved_form, self.settings, self.components, overwrite)

    def __repr__(self) -> str:
        head = [f"{label}: {text}" for label, text in self.describe().items()]
        table = (
            self.summary()
            .drop(columns=["note", *summaries.DETAILS])
            .to_string(index=False, float_format="%.4g")
        )
        return "\n".join([*head, "", table, *self.notes])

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
        # Draws that a user sees must share no noise with another fit's.
        rng = np.random.default_rng([self.components[0].seed, 1])
        pooled = pool(list(parts), rng) if with_draws else self._pool(parts)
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

    def _pool(self, parts: Iterable[Quantities]) -> Quantities:
        return pool(list(parts), np.random.default_rng([self.settings.seed, 1]))

    def _frame(self, draws: Floats, adjusted: bool) -> pd.DataFrame:
        withheld = list(map(bool, summaries.withheld(self._parameters, adjusted)))
        return pd.DataFrame(np.where(withheld, np.nan, draws), columns=self.terms)
