"""A survey sample with its design."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, eye_array, issparse

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag, suggestion
from svybayes.expressions import evaluate, rows_where
from svybayes.frames.conversion import as_pandas, column_labels, with_labels
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey import calibration
from svybayes.survey.columns import choice, names, read_ids, read_weights
from svybayes.survey.grouping import Matrix, dense
from svybayes.survey.known_totals import KnownTotals
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.margins import Totals, read_margins
from svybayes.survey.masks import new_column, rows_marked
from svybayes.survey.replicates.making import make_replicates
from svybayes.survey.replicates.methods import METHODS, multipliers, read_type
from svybayes.survey.replicates.variance import Replication
from svybayes.survey.replicates.weights import find_columns, read_replicates
from svybayes.survey.stages import LONELY_RULES, read_stages
from svybayes.survey.steps import Step, count_exclusions, outline, replay

# Standard JSON has no infinity.
_LARGEST = float(np.finfo(np.float64).max)


class Design:
    """Sampled rows with their weights, and the strata, PSUs or replicates that give variances.

    A design never changes: `subset`, `calibrate` and the like return new ones, and later edits to
    `frame` do not reach it. Rows are known by position; the frame's index plays no part.

    Parameters
    ----------
    frame
        The whole sample. Study a subgroup with `subset`, not by deleting rows.
    weights
        The column of sampling weights. A row with weight zero stays in the design.
    strata
        The column of first-stage strata.
    psu
        The column of primary sampling units, or a column per stage. Ids may be reused across
        strata. Without it, each row is a PSU.
    fpc
        The column of population sizes or sampling fractions, or a column per stage. Without it,
        PSUs count as drawn with replacement.
    lonely_psu : {"fail", "adjust", "average", "remove", "certainty"}
        What to do about a stratum with one PSU, as in R's `survey`.
    replicates
        The columns of replicate weights: a list, or a regular expression that their names match.
    replicate_type : {"brr", "fay", "jk1", "jkn", "sdr", "bootstrap", "other"}
        How the replicates were made.
    fay_rho
        Fay's coefficient: each replicate multiplies a weight by ρ or 2 − ρ.
    multiplier
        The variance is the sum over replicates of this times the squared deviation from the
        full-sample estimate. One number, or one per replicate; it replaces the type's own.

    Examples
    --------
    >>> design = Design(frame, weights="WTMEC2YR", strata="SDMVSTRA", psu="SDMVPSU")
    >>> adults = design.subset("RIDAGEYR >= 20")
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        weights: str,
        strata: str | None = None,
        psu: str | Sequence[str] | None = None,
        *,
        fpc: str | Sequence[str] | None = None,
        lonely_psu: str = "fail",
        replicates: str | Sequence[str] | None = None,
        replicate_type: str | None = None,
        fay_rho: float | None = None,
        multiplier: float | Sequence[float] | None = None,
    ) -> None:
        frame = as_pandas(frame)
        if len(frame) == 0:
            raise InputError("The data have no rows. Check the file, and any join or filter.")
        # pandas copies on write, so this shares memory with the user's frame but not its edits.
        self._frame = frame.reset_index(drop=True)
        self._index = frame.index
        self._in_domain = np.ones(len(frame), dtype=bool)
        main = read_weights(self._frame, weights)
        psu, fpc = names(psu), names(fpc)
        lonely_psu = choice(lonely_psu, LONELY_RULES, "lonely_psu")
        self._settings: dict[str, Any] = {
            "weights": weights,
            "strata": strata,
            "psu": psu or None,
            "fpc": fpc or None,
            "lonely_psu": lonely_psu,
            "replicates": None,
            "replicate_type": None,
            "fay_rho": None,
            "multiplier": None,
        }
        self._steps: tuple[Step, ...] = ()
        self._variance: Linearisation | Replication
        options = {"replicate_type": replicate_type, "fay_rho": fay_rho, "multiplier": multiplier}
        if replicates is None:
            _refuse_unused(
                options,
                f"needs replicate weights. Name them with {argument_and_flag('replicates')}",
            )
            stages = read_stages(self._frame, strata, psu, fpc, lonely_psu)
            self._variance = self._declared = Linearisation(stages, main, lonely_psu)
            return

        name = read_type(replicate_type, fay_rho, has_multiplier=multiplier is not None)
        unused = ["fpc"] if name == "jkn" else ["strata", "psu", "fpc"]
        _refuse_unused(
            {key: self._settings[key] for key in unused},
            "cannot be combined with replicate weights, which stand for the whole design. "
            "Give one or the other",
        )
        columns = find_columns(self._frame, replicates, weights)
        matrix = read_replicates(self._frame, columns, main, weights)
        ids = None if strata is None else read_ids(self._frame, strata, "stratum")
        method = METHODS[name](matrix, main, ids, fay_rho)
        scales = multipliers(method, multiplier)
        self._variance = Replication(matrix, main, scales, method.describe())
        self._settings |= {"replicates": columns, "replicate_type": name}
        if fay_rho is not None:
            self._settings["fay_rho"] = float(fay_rho)
        if multiplier is not None:
            self._settings["multiplier"] = np.asarray(multiplier, dtype=np.float64).tolist()

    @property
    def frame(self) -> pd.DataFrame:
        """Every row of the sample, in the domain or not, indexed by position."""
        return self._frame.copy(deep=False)

    @property
    def index(self) -> pd.Index:
        """The index that the frame was given with."""
        return self._index

    @property
    def weights(self) -> Floats:
        """Every row's weight, on the scale given."""
        return _read_only(self._variance.weights)

    @property
    def in_domain(self) -> Bools:
        """Whether each row is in the domain, whatever its weight."""
        return _read_only(self._in_domain)

    @property
    def multipliers(self) -> Floats | None:
        """Each replicate's multiplier, whether given or derived; None without replicates."""
        if isinstance(self._variance, Replication):
            return _read_only(self._variance.multipliers)
        return None

    @property
    def replicate_weights(self) -> Floats | None:
        """The replicate weights as they now stand, a column each; None without replicates."""
        if isinstance(self._variance, Replication):
            return _read_only(self._variance.replicates)
        return None

    def assign(self, /, **columns: str | ArrayLike) -> "Design":
        """Add or replace columns. Each may use those before it.

        Parameters
        ----------
        **columns
            For each name, an expression or a value for each row.

        Examples
        --------
        >>> design.assign(obese="BMXBMI >= 30", band="cut(age, [20, 40, 60, Inf], right=False)")
        """
        declared = ("weights", "strata", "psu", "fpc", "replicates")
        reserved = {name for key in declared for name in names(self._settings[key])}
        design = self
        for name, given in columns.items():
            if name in reserved:
                raise InputError(
                    f"The design was made from the column {name!r}, so it cannot be replaced. "
                    "Choose another name, or change the frame and make a new Design."
                )
            frame = design.frame
            if isinstance(given, str):
                expression, frame[name] = (
                    given,
                    evaluate(given, frame, self.weights * self.in_domain),
                )
            else:
                expression, frame[name] = "<values>", new_column(name, given, self._index)
            if name in column_labels(frame):  # the label was the old column's
                del frame.attrs["labels"][name]
            design = design._after(Step("assign", {"name": name, "expression": expression}))
            design._frame = frame
        return design

    def with_labels(self, /, **labels: str) -> "Design":
        """Give columns the labels under which tables and figures show them.

        Examples
        --------
        >>> design.with_labels(RIDAGEYR="Age, years", obese="Obesity")
        """
        for name in labels:
            if name not in self._frame:
                hint = suggestion(name, self._frame.columns, "columns")
                raise InputError(f"There is no column {name!r} to label. {hint}")
        labelled, given = copy(self), {name: str(label) for name, label in labels.items()}
        labelled._frame = with_labels(self._frame, column_labels(self._frame) | given)
        return labelled

    def subset(self, expr_or_mask: str | ArrayLike, label: str | None = None) -> "Design":
        """Narrow the domain, keeping every row in the design.

        Parameters
        ----------
        expr_or_mask
            A condition such as ``"age >= 20 and sex == 'F'"``, or a boolean for each row. A row
            for which it is unknown, because a value is missing, is outside the domain.
        label
            What `exclusions` calls this step. By default, the condition.
        """
        if isinstance(expr_or_mask, str):
            condition, chosen = expr_or_mask, rows_where(self._frame, expr_or_mask)
        else:
            chosen = rows_marked(expr_or_mask, self._index)
            condition = f"<a mask of {chosen.sum():,} rows>"
        in_domain = self._in_domain & chosen
        label = None if label is None else str(label)
        narrowed = self._after(Step("subset", {"condition": condition, "label": label}, in_domain))
        narrowed._in_domain = in_domain
        if not (in_domain & (self.weights > 0)).any():
            found = "only rows of weight zero" if in_domain.any() else "no rows"
            raise InputError(
                f"The domain {narrowed._domain()} has {found}. Check it against the values and "
                "codes in the data."
            )
        return narrowed

    def exclusions(self) -> pd.DataFrame:
        """Account for the rows that each `subset` left out, as a flow diagram does.

        Returns
        -------
        DataFrame
            A row for each step: the rows `excluded`, the `n` that remain, and the `population`
            that they stand for. Rows with weight zero are excluded first.
        """
        return count_exclusions(self._steps, self.weights)

    def calibrate(
        self, totals: Totals, method: str = "raking", *, bounds: Sequence[float] | None = None
    ) -> "Design":
        """Adjust the domain's weights so that they reproduce known population totals.

        Every later estimate and fit has the calibrated design's variance. Replicate weights are
        each calibrated too. With one factor, every method is poststratification.

        Parameters
        ----------
        totals
            For each factor, the population count of every level; for each numeric column, its
            population total. A tuple of factors is crossed, and its levels are tuples.
        method : {"raking", "linear", "logit"}
            How the factor that multiplies a weight depends on the columns. ``"linear"`` gives
            the regression (GREG) estimator, and is refused if a weight would be negative.
        bounds
            The least and the most by which a weight may be multiplied. ``"logit"`` needs them.

        Examples
        --------
        >>> design.calibrate({"stype": {"E": 4421, "H": 755, "M": 1018}, "api99": 3914069})
        """
        method = choice(method, list(calibration.METHODS), "method")
        margins, limits = read_margins(totals), calibration.read_bounds(bounds, method)
        target = calibration.Calibration(margins, self._frame, self._weighted(), method, limits)
        arguments = {
            "margins": [margin.record() for margin in margins],
            "method": method,
            "bounds": None if bounds is None else [limits[0], min(limits[1], _LARGEST)],
        }
        return self._after(Step("calibrate", arguments, target), self._variance.calibrated(target))

    def trim(self, *, upper: float | None = None, lower: float | None = None) -> "Design":
        """Limit the domain's weights, scaling the others so that their sum is unchanged.

        Trimming undoes part of an earlier calibration, so calibrate last or give it bounds.

        Parameters
        ----------
        upper, lower
            The largest and smallest weights allowed, on the weights' own scale.
        """
        rows, weights = self._weighted(), self.weights.copy()
        weights[rows] = calibration.trimmed(weights[rows], lower, upper)
        given = {"upper": upper, "lower": lower}
        limits = {k: min(float(v), _LARGEST) for k, v in given.items() if v is not None}
        return self._after(Step("trim", limits, weights), self._variance.reweighted(weights))

    def with_replicates(
        self,
        replicate_type: str = "jkn",
        *,
        count: int | None = None,
        fay_rho: float | None = None,
        seed: int = 0,
    ) -> "Design":
        """Make replicate weights from the strata and PSUs, and take variances from them.

        Any earlier calibration is repeated in each replicate.

        Parameters
        ----------
        replicate_type : {"jkn", "jk1", "brr", "fay", "bootstrap"}
            The method. ``"brr"`` and ``"fay"`` need two PSUs in every stratum.
        count, seed
            The bootstrap's number of replicates, by default 500, and its seed.
        fay_rho
            Fay's coefficient, by default 0.5.
        """
        if isinstance(self._variance, Replication):
            raise InputError("This design has replicate weights already.")
        variance = make_replicates(self._declared, replicate_type, count, fay_rho, seed)
        for step in self._steps:
            if step.name == "calibrate":
                variance = variance.calibrated(step.result)
            elif step.name in ("trim", "with_equal_weights"):
                variance = variance.reweighted(step.result)
        arguments = {
            "replicate_type": replicate_type.lower(),
            "count": count and int(count),
            "fay_rho": fay_rho and float(fay_rho),
            "seed": int(seed),
        }
        return self._after(Step("with_replicates", arguments), variance)

    def with_equal_weights(self) -> "Design":
        """Return the same design and domain with every positive weight set to 1.

        Zero weights stay zero, so that both designs fit the same rows.
        """
        weights, variance = (self.weights > 0).astype(np.float64), self._variance
        if isinstance(variance, Linearisation):
            variance = replace(variance, regression=None)  # equal weights are not calibrated
        return self._after(Step("with_equal_weights", {}, weights), variance.reweighted(weights))

    def total_variance(self, values: Matrix, rows: Ints) -> Floats:
        """Estimate the design variance of the weighted total Σ wᵢ valuesᵢ.

        Parameters
        ----------
        values
            Unweighted values, of shape (m, k): an array, or a SciPy sparse matrix.
        rows
            The m row positions that they belong to. Every other row counts as zero.

        Returns
        -------
        ndarray of shape (k, k)
        """
        return self._variance.total_variance(*self._checked(values, rows))

    def replicate_deviations(self, values: Matrix, rows: Ints) -> Floats:
        """Give each replicate's weighted totals less the main weight's, with a row per replicate.

        The arguments are those of `total_variance`.
        """
        if not isinstance(self._variance, Replication):
            raise InputError(
                "This design has no replicate weights. Make them with with_replicates."
            )
        return self._variance.deviations(*self._checked(values, rows))

    def half_sample_variance(
        self, values: Floats, rows: Ints, rng: np.random.Generator, replicates: int = 100
    ) -> Floats:
        """Estimate `total_variance` from replicates that each hold half of every stratum's PSUs.

        This is the estimator of Williams and Savitsky (2021). Its expectation over the random
        halves is `total_variance`. A design with replicate weights uses those instead.
        """
        if replicates < 1:
            raise InputError(f"The number of half samples must be at least 1, not {replicates}.")
        checked, rows = self._checked(values, rows)
        return self._variance.half_sample_variance(dense(checked), rows, rng, replicates)

    def degrees_of_freedom(self, rows: Ints) -> int:
        """Count PSUs less strata among `rows`, or the rank of their replicate weights less 1."""
        rows = self._positions(rows)
        weighted = self.weights[rows] > 0
        return self._variance.degrees_of_freedom(rows if weighted.all() else rows[weighted])

    def variance_units(self, rows: Ints) -> Ints:
        """Label each of `rows` by the independent unit from which its variance is estimated.

        A coefficient whose rows all share one label has a falsely zero design variance. The
        unit is the PSU; inside a PSU taken with certainty, the next stage's unit; and with
        replicate weights, a group of rows whose weights move together. Rows that add no
        variance of their own have the label −1.
        """
        return self._variance.variance_units(self._positions(rows))

    def certainty_strata(self) -> Ints | None:
        """Label each row that `fpc` shows was certain at every stage, by its last stage's stratum.

        The other rows have the label −1. If there is no such row, the result is None. A weight that
        is not 1 shows nonresponse or a stage that was not declared, and rules its stratum out.
        """
        if self._settings["fpc"] is None:
            return None
        last = self._declared.stages[-1]
        certain, strata = last.reach * last.fraction == 1, last.stratum[last.unit]
        weights = self._declared.weights
        # Where every row is a unit, a weight below 1 can only have been rescaled.
        partial = (weights > 1) | (last.clustered & (weights > 0))
        certain[strata[partial & ~np.isclose(weights, 1)]] = False
        return np.where(certain[strata], strata, -1) if certain.any() else None

    def known_totals(self) -> KnownTotals | None:
        """Give the variables whose weighted totals are the same in every sample, if there are any.

        They are the margins of the last calibration; or the strata, if those have no clusters and
        each has one weight. There are none in a domain that other columns define.
        """
        steps, reweighting = self._steps, ("calibrate", "trim", "with_equal_weights")
        changes = [k for k, step in enumerate(steps) if step.name in reweighting]
        if changes and steps[changes[-1]].name == "calibrate":
            target, later = steps[changes[-1]].result, steps[changes[-1] :]
            matrix = target.matrix[:, target.independent]
            used = [name for margin in target.margins for name in margin.columns]
            return KnownTotals(target.rows, target.cells, matrix, self._frame, used).follow(later)
        if self._settings["replicates"] or (first := self._declared.stages[0]).clustered:
            return None
        strata, weights = first.stratum[first.unit], np.zeros(len(first.size))
        weights[strata] = self.weights
        if not np.array_equal(weights[strata], self.weights):
            return None
        matrix, used = eye_array(len(weights), format="csr"), names(self._settings["strata"])
        return KnownTotals(np.arange(len(strata)), strata, matrix, self._frame, used).follow(steps)

    def describe(self) -> str:
        """Summarise the whole design in one line."""
        parts = [f"{len(self._frame):,} rows", self._variance.describe(), *outline(self._steps)]
        return ", ".join(parts)

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, `domain` and `equal_weights`, ready for JSON.

        `domain` lists the conditions applied, in order; a mask is recorded by its size. A design
        that was prepared in any other way also has `steps`, which lists every call in order.
        """
        called = {step.name for step in self._steps}
        settings = self._settings | {
            "domain": self._conditions(),
            "equal_weights": "with_equal_weights" in called,
        }
        if called - {"subset", "with_equal_weights"}:
            settings["steps"] = [step.record() for step in self._steps]
        return deepcopy(settings)

    def prepared_as(self, settings: Mapping[str, Any]) -> "Design":
        """Take the steps that another design's `settings` record, and that this one lacks.

        Masks and assigned arrays are not recorded, so apply those first.
        """
        return replay(self, self._steps, settings)

    def __repr__(self) -> str:
        weights = f"weights {self._settings['weights']!r}"
        parts = [self.describe(), "equal weights" if self.settings()["equal_weights"] else weights]
        if self._conditions():
            parts.append(f"domain {self._domain()} ({self._in_domain.sum():,} rows)")
        return f"<Design: {'; '.join(parts)}>"

    def _after(self, step: Step, variance: Linearisation | Replication | None = None) -> "Design":
        design = copy(self)
        design._steps, design._variance = (*self._steps, step), variance or self._variance
        return design

    def _weighted(self) -> Ints:
        return np.flatnonzero(self._in_domain & (self.weights > 0))

    def _conditions(self) -> list[str]:
        return [step.arguments["condition"] for step in self._steps if step.name == "subset"]

    def _domain(self) -> str:
        return " and ".join(f"({condition})" for condition in self._conditions())

    def _positions(self, rows: Ints) -> Ints:
        rows, count = np.asarray(rows), len(self._frame)
        whole = rows.ndim == 1 and rows.dtype.kind in "iu"
        if not whole or rows.min(initial=0) < 0 or rows.max(initial=0) >= count:
            raise InputError(
                f"rows must be positions from 0 to {count - 1}; np.flatnonzero gives a mask's."
            )
        return rows.astype(np.intp, copy=False)

    def _checked(self, values: Matrix, rows: Ints) -> tuple[Matrix, Ints]:
        rows, form = self._positions(rows), csr_array if issparse(values) else np.asarray
        values = cast(Any, form)(values, dtype=np.float64)
        if values.ndim != 2 or values.shape[0] != len(rows):
            raise InputError(f"values must have shape ({len(rows)}, k), not {values.shape}.")
        return values, rows


def _refuse_unused(options: dict[str, Any], reason: str) -> None:
    for argument, value in options.items():
        if value is not None:
            raise InputError(f"{argument_and_flag(argument)} {reason}.")


def _read_only[T: np.generic](array: NDArray[T]) -> NDArray[T]:
    view = array.view()
    view.flags.writeable = False
    return view
