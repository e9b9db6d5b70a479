"""``MultilevelFit``: a fit with effects that vary by group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle
from typing import TYPE_CHECKING, Any, cast, override

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities
from svybayes.answers import population as poststrata
from svybayes.answers import predictions, summaries
from svybayes.answers.matching import LABELS_OR_CODES
from svybayes.answers.population import Cells
from svybayes.errors import InputError
from svybayes.errors.arguments import check_flag
from svybayes.errors.messages import listed, suggestion
from svybayes.estimators.glm.result import RegressionFit
from svybayes.estimators.mixed import GroupTerm, MultilevelModel, components
from svybayes.estimators.mixed.effects import GroupEffects
from svybayes.estimators.mixed.finite import actual_means
from svybayes.estimators.mixed.saved import SAVED_MULTILEVEL
from svybayes.frames.conversion import as_pandas
from svybayes.models.links import LOG, LOGIT, Link
from svybayes.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import xarray

UNSEEN = "no sampled row: its effect is drawn from those of all groups"


@dataclass(frozen=True, eq=False, repr=False)
class MultilevelFit(RegressionFit):
    """The fit of a mixed model: a formula with terms such as ``(1 + x | group)``.

    Its summary ends with each grouping's standard deviations, such as ``sd(group)`` and
    ``sd(group: x)``, and their correlations. Coefficients and their ratios compare rows of one
    group. `curve`, `marginal_effects` and fitted or standardised `means` average over the
    distribution of the effects.
    """

    _saved_form = SAVED_MULTILEVEL

    @property
    def groups(self) -> list[str]:
        """The names of the groupings, such as ``"school"`` or ``"school:class"``."""
        return [term.name for term in self.model.groupings]

    @property
    def group(self) -> str:
        """The first of them."""
        return self.groups[0]

    @property
    @override
    def model(self) -> MultilevelModel:
        return cast(MultilevelModel, super().model)

    @override
    def describe(self) -> dict[str, str]:
        lines, scheme = super().describe(), self.model.scheme
        draws, text = lines.pop("Draws"), "; ".join(map(self._described, self.model.groupings))
        if scheme.weighting == "unit":
            text += "; weighted by row only"
        elif share := np.mean([each.model.pair_share for each in self._effects]):
            text += "; pairwise likelihood"
            text += f" ({max(share, 0.01):.0%} of the fit)" * bool(share < 0.995)
            if over := self.model.attrition_over:
                text += f", weighted for attrition over {over}"
            elif scheme.weighting == "auto":
                text += ", since selection within groups is informative"
        return lines | {"Groups": text, "Draws": draws}

    def variance_components(self, level: float = 0.95, *, adjusted: bool = True) -> pd.DataFrame:
        """Tabulate the variance that each grouping adds to the linear predictor, and the residual.

        With varying slopes, it is averaged over the population. For a binary or ordinal outcome the
        residual is that of the latent variable, which the link fixes.
        """
        return self._under(adjusted)._of_variances(components.log_variances, LOG, level)

    def icc(self, level: float = 0.95, *, adjusted: bool = True) -> pd.DataFrame:
        """Tabulate intraclass correlations: each grouping's share of `variance_components`."""
        return self._under(adjusted)._of_variances(components.log_odds_of_shares, LOGIT, level)

    def group_effects(
        self,
        level: float = 0.95,
        *,
        group: str | None = None,
        adjusted: bool = True,
        against: float | None = None,
        draws: bool = False,
    ) -> pd.DataFrame:
        """Tabulate each sampled group's effects on the linear predictor, with its rows ``n``.

        Parameters
        ----------
        level
            The intervals' probability.
        group
            One of `groups`. Without it, several groupings are stacked, and told apart by the
            columns ``group`` and ``level``. Where slopes vary, the column ``effect`` names each.
        adjusted
            Whether to use the adjusted draws.
        against
            A value to test each effect against.
        draws
            Whether to add a column of each effect's draws, which pair with those of `draws`.
        """
        if group is None and len(self.groups) > 1:
            parts = []
            for term in self.model.groupings:
                table = self.group_effects(
                    level, group=term.name, adjusted=adjusted, against=against, draws=draws
                )
                levels = table.iloc[:, : len(term.groups)].astype(str).agg(":".join, axis=1)
                named = pd.DataFrame({"group": term.name, "level": levels, "effect": "Intercept"})
                parts.append(named.assign(**table.iloc[:, len(term.groups) :]))
            return pd.concat(parts, ignore_index=True)
        summaries.check_level(level)
        k = self._position(group)
        fit = self._under(adjusted)
        labels, names = fit._effects[0].labels(k), self.model.groupings[k].effects
        fit = fit._giving_draws(draws, len(labels) * len(names))
        step = max(fit._at_once // len(names), 1)
        blocks = (labels.iloc[i : i + step] for i in range(0, len(labels), step))
        pooled = (fit._pool(each.of_groups(k, block) for each in fit._effects) for block in blocks)
        table = pd.concat([fit._table(each, level, against) for each in pooled], ignore_index=True)
        if draws:
            coefficients = fit.draws.to_numpy()[:, : self.model.n_coefficients]
            pairs = zip(fit._effects, np.split(coefficients, len(fit._effects)), strict=True)
            paired = np.vstack([each.paired_with(own, k, labels) for each, own in pairs])
            table["draws"] = list(np.where(table["lower"].isna(), np.nan, paired).T)
        table.insert(0, "n", np.repeat(np.bincount(fit._effects[0].row_codes(k)), len(names)))
        if names != ["Intercept"]:
            table.insert(0, "effect", names * len(labels))
        repeated = labels.loc[labels.index.repeat(len(names))].reset_index(drop=True)
        return summaries.labelled(repeated, table, ())

    @override
    def predict(
        self,
        frame: pd.DataFrame | None = None,
        level: float = 0.95,
        *,
        scale: predictions.Scale = "response",
        adjusted: bool = True,
        interval: predictions.Interval = "mean",
        against: float | None = None,
        group_effect: bool | None = None,
        draws: bool = False,
    ) -> pd.DataFrame:
        """Tabulate the fitted value of each row, in its own groups or averaged over groups.

        Parameters
        ----------
        frame, level, scale, adjusted, interval, against, draws
            As in `FormulaFit.predict`.
        group_effect
            Whether to include the effects of each row's groups; by default, those whose columns
            `frame` has. A group with no row in the fit gets the uncertainty of a new one.
        """
        if frame is None:
            frames = predictions.own_rows(self.components)
        else:
            frames = [frame := as_pandas(frame, "predictors' values")]
        shown = predictions.shared_values(frames)
        if group_effect is not None:
            check_flag(group_effect, "group_effect")
        within = [] if group_effect is False else self._present(shown, required=bool(group_effect))
        if not within or not len(shown) or interval != "mean":
            return super().predict(
                frame,
                level,
                scale=scale,
                adjusted=adjusted,
                interval=interval,
                against=against,
                draws=draws,
            )
        summaries.check_level(level)
        fit, outcomes = self._under(adjusted), predictions.predicted_outcomes(self.model, scale)
        fit = fit._giving_draws(draws, len(shown) * max(len(outcomes), 1))
        areas, counts = np.arange(len(shown)), np.ones(len(shown))
        cells = [Cells(self._read(each, within), areas, counts) for each in frames]
        pooled = (
            fit._pool(
                each.averages(block, within, scale == "link")
                for each, block in zip(fit._effects, cycle(blocks))
            )
            for blocks in zip(*(each.split(fit._at_once) for each in cells), strict=True)
        )
        table = pd.concat([fit._table(each, level, against) for each in pooled], ignore_index=True)
        return summaries.labelled(shown, self._noted(table, cells[0], check_names=False), outcomes)

    @override
    def curve(
        self,
        x: str,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        **options: Any,
    ) -> pd.DataFrame:
        # Averaged over groups even if their column is a predictor too, as in year + (1 | year).
        averaged = RegressionFit(self.settings, self.components)
        return averaged.curve(x, by, level, **options)

    def group_means(
        self,
        population: pd.DataFrame | None = None,
        level: float = 0.95,
        *,
        group: str | None = None,
        counts: str | None = None,
        finite: bool | None = None,
        adjusted: bool = True,
        against: float | None = None,
        draws: bool = False,
    ) -> pd.DataFrame:
        """Tabulate small-area estimates: `poststratify` by group, beside the direct estimates.

        Parameters
        ----------
        population
            As in `poststratify`. It may have groups that were not sampled, but needs at least one
            that was. By default it is the weighted rows of the fit.
        level, counts, draws, adjusted, against
            As in `poststratify`.
        finite
            Whether the intervals are for the means of the groups' actual outcomes, and not their
            expected values. By default they are, if `population` counts whole units, and more of
            them than were sampled. It must then include the units that were.
        group
            One of `groups`, if there are several.

        Returns
        -------
        DataFrame
            A row per group, with its ``units`` in the population, its rows ``n`` in the fit, and
            ``direct``, their weighted mean outcome.
        """
        k, first = self._position(group), self._effects[0]
        columns, sample = list(self.model.groupings[k].groups), self.components[0].sample
        if population is None:
            if counts is not None:
                raise InputError("counts= names a column of the population. Give that frame too.")
            population, counts = sample.columns.assign(**{" weight": sample.weights}), " weight"
            if finite:
                raise InputError("finite= needs the population's units. Give that frame too.")
            finite = False
        elif finite is None:
            finite = self._lists_units(as_pandas(population, "population"), counts, k)
        table = self.poststratify(
            population,
            level,
            counts=counts,
            by=columns,
            finite=finite,
            draws=draws,
            adjusted=adjusted,
            against=against,
        )
        labels = table.iloc[:, : len(columns)].set_axis(columns, axis=1)
        found = first.codes_of(k, poststrata.spelt_as_fitted(labels, [], self.components, columns))
        direct = np.mean([self._direct(each, k, labels) for each in self._effects], axis=0)
        category = np.arange(len(table)) % direct.shape[1]
        place = list(table.columns).index("units") + 1
        table.insert(place, "direct", direct[np.arange(len(table)), category])
        table.insert(place, "n", np.append(np.bincount(first.row_codes(k)), 0)[found])
        return table

    @override
    def _arviz_groups(self) -> dict[str, "xarray.Dataset"]:
        from svybayes.answers.arviz import effect_group

        tables = {name: self.group_effects(group=name, draws=True) for name in self.groups}
        return super()._arviz_groups() | {
            "group_effects": effect_group(tables, self.settings.draws)
        }

    @override
    def _population_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        within = self._present(frame, required=False)
        # A domain's effect is part of the population; a sampled group's may be averaged over.
        domains = [k for k, term in enumerate(self.model.groupings) if not term.sampled]
        return self._read(frame, sorted({*within, *domains}))

    @override
    def _poststratified(self, cells: Cells, finite: bool, rng: np.random.Generator) -> Quantities:
        within = self._present(cells.rows, required=False)
        if finite:
            return self._pool([actual_means(each, cells, within, rng) for each in self._effects])
        return self._pool([each.averages(cells, within) for each in self._effects])

    @override
    def _noted(self, table: pd.DataFrame, cells: Cells, check_names: bool = True) -> pd.DataFrame:
        """Mark the areas that hold groups with no sampled row."""
        notes, first = table["note"], self._effects[0]
        for k in self._present(cells.rows, required=False):
            codes, term = first.codes_of(k, cells.rows), self.model.groupings[k]
            share = np.repeat((codes < 0) @ cells.shares, len(table) // len(cells.units))
            hint = self._check_names(k, cells, codes) if check_names else ""
            some = f"some {term.name} in it has {UNSEEN}"
            text = pd.Series(some + hint, table.index).mask(
                whole := share > 1 - 1e-9, UNSEEN + hint
            )
            if len(self.groups) > 1:
                text = text.mask(whole, f"its {term.name} has " + text)
            notes = notes.mask(share > 0, (notes + "; " + text).str.removeprefix("; "))
        return table.assign(note=notes)

    @cached_property
    def _effects(self) -> list[GroupEffects]:
        return list(map(GroupEffects, self.components))

    def _lists_units(self, population: pd.DataFrame, counts: str | None, k: int) -> bool:
        """Tell a population's units from its shares, its mean predictors, or the sample itself."""
        columns, first = self._population_columns(population), self._effects[0]
        by = self.model.groupings[k].groups
        cells = poststrata.read_cells(population, columns, counts, by)[1]
        codes, rows = first.codes_of(k, cells.rows), self.components[0].counts
        sampled = np.isin(first.row_codes(k), codes).sum() * (1 + rows.incomplete / rows.used)
        is_whole = not (cells.counts % 1).any()
        return bool(is_whole and cells.counts[codes >= 0].sum() > sampled + 0.5)

    def _described(self, term: GroupTerm) -> str:
        if term.sampled:
            place = f"{term.crossing:,} of them in several PSUs"
            text = f"{term.count:,} sampled values of {term.name}, "
            text += place if term.crossing else "each in one PSU"
            if self.model.scheme.weighting != "unit":
                text += f", with group weights from {term.weights or 'their rows'}"
        else:
            text = f"{term.count:,} values of {term.name}, as domains"
        if term.in_doubt:
            text += " (the design does not show their kind, which makes little difference)"
        return text

    def _of_variances(
        self, function: Callable[[Any, Floats], Floats], link: Link, level: float
    ) -> pd.DataFrame:
        parts = (c.quantities(partial(function, c.model), link) for c in self.components)
        with np.errstate(divide="ignore", invalid="ignore"):  # a latent residual is a constant
            table = self._table(self._pool(parts), level)
        table.insert(0, "group", components.names(self.model)[: len(table)])
        return table

    def _position(self, group: str | None) -> int:
        if group is None and len(self.groups) > 1:
            raise InputError(f"Say which grouping with group=: {listed(self.groups)}.")
        if group is not None and group not in self.groups:
            hint = suggestion(group, self.groups, "groupings")
            raise InputError(f"The fit has no grouping {group!r}. {hint}")
        return self.groups.index(group or self.group)

    def _present(self, frame: pd.DataFrame, required: bool) -> list[int]:
        """List the groupings whose columns a frame has; or all, if it must have them."""
        terms = enumerate(self.model.groupings)
        return [k for k, term in terms if required or set(term.groups) <= set(frame.columns)]

    def _read(self, frame: pd.DataFrame, within: Sequence[int]) -> pd.DataFrame:
        ids = [name for k in within for name in self.model.groupings[k].groups]
        if ids:
            _ = self.components[0].sample  # a loaded fit needs its rows, so say that first
        return poststrata.spelt_as_fitted(frame, self.model.variables, self.components, ids)

    def _check_names(self, k: int, cells: Cells, codes: Ints) -> str:
        """Check a population's groups against the sample's: a misspelt one passes for unsampled."""
        term, sampled = self.model.groupings[k], self._effects[0].labels(k)
        lacking = ~np.isin(np.arange(len(sampled)), codes)
        absent = _named(sampled[lacking])
        if lacking.all():
            raise InputError(
                f"No {term.name} of the population is in the fit: it has "
                f"{listed(_named(cells.rows[list(term.groups)]))}, and the fit has "
                f"{listed(absent)}. {LABELS_OR_CODES} If none of them was sampled, add a group "
                "that was."
            )
        if not absent:
            return ""
        return f"; check its name, as the population lacks the sampled {listed(absent)}"

    def _direct(self, effects: GroupEffects, k: int, labels: pd.DataFrame) -> Floats:
        """Give each group's weighted mean outcome in one imputation, or NaN if it has no rows."""
        sample, codes = effects.posterior.sample, effects.row_codes(k)
        outcomes = effects.model.family.observed(effects.model.outcome(sample.columns))
        totals = np.column_stack([np.bincount(codes, sample.weights * y) for y in outcomes.T])
        means = np.vstack([(totals.T / np.bincount(codes, sample.weights)).T, np.nan * totals[:1]])
        spelt = poststrata.spelt_as_fitted(labels, [], self.components, list(labels.columns))
        return np.asarray(means[effects.codes_of(k, spelt)])


def _named(groups: pd.DataFrame) -> list[Any]:
    rows = groups.drop_duplicates()
    return [
        row[0] if len(row) == 1 else ":".join(map(str, row))
        for row in rows.to_numpy(object).tolist()
    ]
